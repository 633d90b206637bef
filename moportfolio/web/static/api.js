// Requests to the local server, and the helpers that all screens of the application share.

import { html, renderButton, renderSelect, renderThemeButton, setChildren } from "#report/dom.js";

const ACCESS_TOKEN = new URLSearchParams(location.search).get("token");
export const DISCONNECTED_MESSAGE =
  "The application does not answer. Start it again with “moportfolio serve” and open the address that it prints.";

/** Send a request. `body` is a file or a JSON value. Throws an Error with the server's message. */
export async function sendRequest(method, path, body, signal) {
  const request = {
    method,
    signal,
    headers: { Authorization: `Bearer ${ACCESS_TOKEN}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, request).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(DISCONNECTED_MESSAGE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const requestJson = async (...parameters) => (await sendRequest(...parameters)).json();

/** Yield each event of a response that has one JSON value on each line. */
export async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

/** Show a message at the bottom of the window until it is dismissed or replaced. */
export function showToast(message, ...actions) {
  document.getElementById("toast")?.remove();
  const toast = html.div(
    { id: "toast", role: "alert", class: "screen" },
    html.span({}, message),
    actions,
    renderButton("Dismiss"),
  );
  toast.addEventListener("click", ({ target }) => target.closest("button") && toast.remove());
  document.body.append(toast);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") showToast(event.reason.message);
});

export function showScreen(name, masthead, ...content) {
  const brand = html.a({ class: "brand", href: "#start", title: "Open another file" }, "moportfolio");
  setChildren(
    document.getElementById("screen"),
    html.div({ class: "masthead screen" }, brand, masthead, renderThemeButton()),
    content,
  );
  document.body.dataset.screen = name;
}

export function renderForm(attributes, onSubmit, ...children) {
  return html.form(
    {
      ...attributes,
      onsubmit(event) {
        event.preventDefault();
        onSubmit();
      },
    },
    children,
  );
}

/** A labelled text input. `onChange` receives the trimmed text. */
export function renderTextField(id, label, value, onChange, placeholder) {
  return html.label(
    { class: "field" },
    html.span({}, label),
    html.input({
      id,
      value,
      placeholder,
      autocomplete: "off",
      onchange: ({ target }) => onChange(target.value.trim()),
    }),
  );
}

/** The objectives, each with its direction, and a select that adds one. `onChange` receives a list of [column, sense]. */
export function renderObjectiveEditor(objectives, columns, onChange, minCount) {
  const unused = columns.filter((column) => !objectives.some(([name]) => name === column));
  const renderObjective = ([name, sense], index) =>
    html.li(
      {},
      html.span({ class: "item-name" }, name),
      html.span(
        { class: "segments", role: "group", "aria-label": name },
        [
          ["max", "Most"],
          ["min", "Least"],
        ].map(([value, label]) =>
          renderButton(label, () => onChange(objectives.with(index, [name, value])), {
            id: `objective-${index}-${value}`,
            "aria-pressed": String(sense === value),
          }),
        ),
      ),
      renderButton("×", () => onChange(objectives.toSpliced(index, 1)), {
        class: "remove",
        "aria-label": `Remove the objective ${name}`,
        disabled: objectives.length <= minCount,
      }),
    );
  return [
    html.ul({ class: "items", id: "objectives" }, objectives.map(renderObjective)),
    unused.length > 0 &&
      renderSelect(
        "add-objective",
        "Add an objective",
        [[null, "Choose a column…"], ...unused.map((name) => [name, name])],
        null,
        (name) => onChange([...objectives, [name, "max"]]),
      ),
  ];
}
