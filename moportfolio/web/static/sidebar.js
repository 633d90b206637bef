// The controls that edit a what-if. Each one builds a new what-if and passes it to `session.applyWhatIf`.

import { formatInteger, html, renderButton, renderSelect, setChildren } from "#report/dom.js";
import { renderSentenceGroups, searchProjects } from "#report/projects.js";
import { renderForm, renderObjectiveEditor } from "#web/api.js";
import { openWorkspace } from "#web/application.js";
import { openComparisonDialog } from "#web/comparison.js";
import { formatKey } from "#web/session.js";

const MAX_SEARCH_RESULT_COUNT = 6;
const LIMIT_STEP = 0.1;
const VISIBLE_LIMIT_GROUP_COUNT = 6;

/** `decision` is "include", "exclude" or null. `pin` ({start, option}) narrows an inclusion. */
function decideProject(session, id, decision, pin = {}) {
  const others = session.whatIf.projects.filter((entry) => entry.id !== id);
  session.applyWhatIf({
    ...session.whatIf,
    projects: decision ? [...others, { id, decision, start: null, option: null, ...pin }] : others,
  });
}

function renderDecisionButtons(session, idPrefix, id, name) {
  const current = session.whatIf.projects.find((entry) => entry.id === id)?.decision ?? null;
  return html.span(
    { class: "segments", role: "group", "aria-label": name },
    [
      ["include", "In"],
      ["exclude", "Out"],
    ].map(([decision, label]) =>
      renderButton(label, () => decideProject(session, id, decision === current ? null : decision), {
        id: `${idPrefix}-${decision}`,
        "aria-pressed": String(decision === current),
      }),
    ),
  );
}

function renderProjectSearch(session) {
  const { ids, names } = session.controls.projects;
  const results = html.ul({ class: "items", id: "force-results" });
  const updateResults = () => {
    const matches = session.query ? searchProjects(session.controls.projects, session.query) : [];
    setChildren(
      results,
      matches.slice(0, MAX_SEARCH_RESULT_COUNT).map((project, index) =>
        html.li(
          {},
          html.span(
            { class: "item-name" },
            renderButton(names[project], () => session.openProject(ids[project]), { class: "link" }),
          ),
          renderDecisionButtons(session, `force-${index}`, ids[project], names[project]),
        ),
      ),
      matches.length > MAX_SEARCH_RESULT_COUNT &&
        html.li({ class: "note" }, `${formatInteger(matches.length - MAX_SEARCH_RESULT_COUNT)} more match.`),
      session.query !== "" && !matches.length && html.li({ class: "note" }, "No project matches."),
    );
  };
  updateResults();
  const search = html.input({
    id: "force-search",
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Project to force in or out",
    value: session.query,
    oninput() {
      session.query = search.value;
      updateResults();
    },
  });
  return [html.h3({}, "Force a project in or out"), search, results];
}

/** Replace the bounds in `changes`, a list of [bound, text]. Empty text restores the file's value. */
function moveBounds(session, changes) {
  const isChanged = (entry) => changes.some(([{ limit, side }]) => entry.limit === limit && entry.side === side);
  const moved = changes
    .filter(([bound, text]) => text !== "" && text !== bound.original)
    .map(([{ limit, side }, value]) => ({ limit, side, value }));
  session.applyWhatIf({
    ...session.whatIf,
    bounds: [...session.whatIf.bounds.filter((entry) => !isChanged(entry)), ...moved],
  });
}

function renderLimitGroup(session, { name, bounds }, groupIndex) {
  const getText = ({ limit, side, original }) =>
    session.whatIf.bounds.find((entry) => entry.limit === limit && entry.side === side)?.value ?? original;
  // Steps are shares of the file's value, so that one step up undoes one step down.
  const stepBound = (bound, direction) => {
    const [value, original] = [getText(bound), bound.original].map((text) =>
      Number.parseFloat(text.replaceAll(",", "")),
    );
    const step = LIMIT_STEP * Math.abs(original);
    const moved = value + direction * (bound.is_integer ? Math.max(1, Math.round(step)) : step);
    return [
      bound,
      moved.toLocaleString("en-US", { maximumSignificantDigits: 15 }) + (bound.original.endsWith("%") ? "%" : ""),
    ];
  };
  const renderStep = (direction, label, id) =>
    renderButton(
      label,
      () =>
        moveBounds(
          session,
          bounds.map((bound) => stepBound(bound, direction)),
        ),
      { id: `limit-${groupIndex}-${id}`, "aria-label": `${name} ${label}` },
    );
  return html.div(
    { class: "limit-group" },
    html.div(
      { class: "limit-heading" },
      html.span({ class: "item-name" }, name),
      html.span({ class: "segments" }, renderStep(-1, "−10%", "down"), renderStep(1, "+10%", "up")),
    ),
    bounds.map((bound, index) =>
      html.label(
        { class: getText(bound) === bound.original ? "bound" : "bound edited" },
        html.span({}, bound.caption),
        html.input({
          id: `bound-${groupIndex}-${index}`,
          inputmode: "decimal",
          autocomplete: "off",
          value: getText(bound),
          placeholder: bound.original,
          "aria-label": `${name}, ${bound.caption}`,
          onchange: ({ target }) => moveBounds(session, [[bound, target.value.trim()]]),
        }),
      ),
    ),
  );
}

function renderLimitControls(session) {
  const groups = session.controls.limits.map((group, index) => renderLimitGroup(session, group, index));
  // The text survives a redraw until it is accepted, so that a rejected limit can be corrected.
  if (session.whatIf.limits.includes(session.limitText)) session.limitText = "";
  const input = html.input({
    id: "new-limit",
    required: true,
    autocomplete: "off",
    placeholder: "cost <= 500 where …",
    "aria-label": "A new limit",
    value: session.limitText,
    oninput: () => (session.limitText = input.value),
  });
  return [
    html.h3({}, "Move a limit"),
    groups.slice(0, VISIBLE_LIMIT_GROUP_COUNT),
    groups.length > VISIBLE_LIMIT_GROUP_COUNT &&
      html.details(
        { open: session.isLimitListOpen, ontoggle: ({ target }) => (session.isLimitListOpen = target.open) },
        html.summary({}, `${groups.length - VISIBLE_LIMIT_GROUP_COUNT} more`),
        groups.slice(VISIBLE_LIMIT_GROUP_COUNT),
      ),
    renderForm(
      { class: "inline-form" },
      () => session.applyWhatIf({ ...session.whatIf, limits: [...session.whatIf.limits, input.value] }),
      input,
      html.button({ id: "add-limit" }, "Add limit"),
    ),
  ];
}

function renderEdits(session) {
  const { edits, warnings } = session.controls;
  const name = html.input({
    id: "what-if-name",
    required: true,
    maxlength: 80,
    autocomplete: "off",
    placeholder: "Name this what-if",
    "aria-label": "Name of this what-if",
  });
  return [
    html.div(
      { class: "toolbar" },
      html.h2({}, "What if…"),
      edits.length > 0 && renderButton("Reset", () => session.applyWhatIf(session.original), { id: "reset" }),
    ),
    edits.length === 0 &&
      html.p({ class: "note" }, "Change anything below, or click a project. Your file is never changed."),
    html.ul(
      { class: "items", id: "edits" },
      edits.map(({ text, without }) =>
        html.li(
          {},
          html.span({ class: "item-name" }, text),
          renderButton("×", () => session.applyWhatIf(without), {
            class: "remove",
            "aria-label": `Take back: ${text}`,
          }),
        ),
      ),
    ),
    warnings.map((warning) => html.p({ class: "caution note" }, warning)),
    edits.length > 0 &&
      renderForm(
        { class: "inline-form" },
        () => session.saveWhatIf(name.value),
        name,
        html.button({ id: "save" }, "Save"),
      ),
  ];
}

function renderSavedWhatIfs(session) {
  return (
    session.saved.length > 0 && [
      html.div(
        { class: "toolbar saved-heading" },
        html.h3({}, "Saved what-ifs"),
        renderButton("Compare all", () => openComparisonDialog(session), { id: "compare-all" }),
      ),
      html.ul(
        { class: "items", id: "saved" },
        session.saved.map((entry) =>
          html.li(
            {},
            html.span(
              { class: "item-name" },
              renderButton(entry.name, () => session.applyWhatIf(entry.what_if), {
                class: "link",
                "aria-current": formatKey(entry.what_if) === formatKey(session.whatIf) && "true",
              }),
            ),
            renderButton("×", () => session.deleteWhatIf(entry), {
              class: "remove",
              "aria-label": `Delete ${entry.name}`,
            }),
          ),
        ),
      ),
    ]
  );
}

export function renderSidebar(session) {
  const { objectives, columns } = session.controls;
  return [
    renderEdits(session),
    renderSavedWhatIfs(session),
    renderProjectSearch(session),
    renderLimitControls(session),
    html.h3({}, "Objectives"),
    renderObjectiveEditor(
      session.whatIf.objectives ?? objectives,
      columns,
      (changed) =>
        session.applyWhatIf({
          ...session.whatIf,
          objectives: formatKey(changed) === formatKey(objectives) ? null : changed,
        }),
      1,
    ),
    html.p(
      { class: "sidebar-footer" },
      renderButton(
        "Change how the file is read",
        () => openWorkspace(session.workspace.id, { isSetupRequested: true }),
        { id: "open-setup" },
      ),
    ),
  ];
}

/** The part of a project's dialog that only the application has: forcing, pinning and a live explanation. */
export function renderProjectActions(session, id, name) {
  const controls = html.div({ class: "controls project-actions" });
  const explanation = html.div({ id: "explanation", role: "status" });
  const abortController = new AbortController();
  const closeDialog = () => /** @type {HTMLDialogElement} */ (document.getElementById("project-dialog")).close();
  const entry = session.whatIf.projects.find((each) => each.id === id);
  const pin = { start: entry?.start ?? null, option: entry?.option ?? null };
  const choices = session.controls.choices.find((each) => each.id === id);
  const renderPin = (key, label, values) =>
    values?.length > 1 &&
    renderSelect(
      `pin-${key}`,
      label,
      [[null, "Any"], ...values.map((value) => [value, value])],
      pin[key],
      (value) => (pin[key] = value),
    );
  const renderAction = (label, decision, className) =>
    renderButton(
      label,
      () => {
        closeDialog();
        decideProject(session, id, decision, decision === "include" ? pin : {});
      },
      { id: `dialog-${decision ?? "release"}`, class: className, "aria-label": `${label}: ${name}` },
    );
  setChildren(
    controls,
    renderPin("start", "Start", choices?.starts),
    renderPin("option", "Option", choices?.options),
    renderAction("Force in", "include", "primary"),
    renderAction("Force out", "exclude"),
    entry && renderAction("Leave it open", null),
  );
  const loadExplanation = async () => {
    document.getElementById("project-dialog").addEventListener("close", () => abortController.abort());
    setChildren(explanation, html.p({ class: "note" }, "Working out what forcing it in or out would cost…"));
    for await (const event of session.streamEvents(
      "explain",
      "explanation",
      { what_if: session.whatIf, project: id },
      abortController.signal,
    )) {
      setChildren(
        explanation,
        event.type === "error" ? html.p({ class: "worse" }, event.message) : renderSentenceGroups(event.sections),
      );
    }
  };
  queueMicrotask(loadExplanation);
  return [controls, explanation];
}
