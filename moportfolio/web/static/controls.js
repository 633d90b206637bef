// The form controls that the screens share. All can be patched.

import { html, openDialog, renderButton as renderPlainButton } from "#report/dom.js";
import { parseTypedNumber } from "#report/numbers.js";
import { patchChildren, scheduleRedraw, ui } from "#web/view.js";

const LIMIT_STEP = 0.1;
const VISIBLE_LIMIT_GROUP_COUNT = 6;

/** Show a message at the bottom of the window until it is dismissed or replaced. */
export function showToast(message, ...actions) {
  hideToast();
  const toast = html.div(
    { id: "toast", role: "alert", class: "screen" },
    html.span({}, message),
    actions,
    renderPlainButton("Dismiss"),
  );
  toast.addEventListener("click", ({ target }) => target.closest("button") && toast.remove());
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
}

export const hideToast = () => document.getElementById("toast")?.remove();

export const renderButton = (label, onClick, attributes = {}) =>
  ui.button({ type: "button", onclick: () => onClick(), ...attributes }, label);

export const renderRemoveButton = (label, onClick, attributes = {}) =>
  renderButton("×", onClick, { class: "remove", "aria-label": label, ...attributes });

const renderLabel = (id, label, control) => ui.label({ class: "field", "data-key": id }, ui.span({}, label), control);

/** A labelled select. `options` is a list of [value, text]; `onChange` receives the value. */
export function renderSelect(id, label, options, selected, onChange) {
  const items = options.map(([value, text], index) => ui.option({ value: index, selected: value === selected }, text));
  return renderLabel(id, label, ui.select({ id, onchange: ({ target }) => onChange(options[target.value][0]) }, items));
}

export const listOptions = (values, emptyLabel = null) => [
  ...(emptyLabel ? [[null, emptyLabel]] : []),
  ...values.map((value) => [value, value]),
];

/** A text input. `onChange` receives the trimmed text. */
export const renderInput = (id, value, onChange, attributes = {}) =>
  ui.input({
    id,
    value: value ?? "",
    autocomplete: "off",
    onchange: ({ target }) => onChange(target.value.trim()),
    ...attributes,
  });

export const renderTextField = (id, label, value, onChange, placeholder = null) =>
  renderLabel(id, label, renderInput(id, value, onChange, { placeholder }));

/** An input whose `onChange` receives the number as pages show it, or "". With `isShare`, 30 means 30%. */
export function renderNumberInput(id, value, onChange, options = {}) {
  const { isShare, ...attributes } = options;
  const commitNumber = ({ target }) => {
    const [typed, number] = [target.value.trim(), parseTypedNumber(target.value)];
    if (typed && !number) {
      target.value = target.defaultValue;
      showToast(`“${typed}” is not a number. Type one such as 1,250.5.`);
    } else onChange(typed && number.text + (isShare && !number.isPercent ? "%" : ""));
  };
  const shown = parseTypedNumber(String(value ?? ""))?.text ?? value;
  return renderInput(id, shown, null, { inputmode: "decimal", onchange: commitNumber, ...attributes });
}

export const renderNumberField = (id, label, value, onChange, attributes = {}) =>
  renderLabel(id, label, renderNumberInput(id, value, onChange, attributes));

/** Return a number of `renderNumberInput` without separators, which a file's decimal mark could reinterpret. */
export const removeSeparators = (text) => text.replaceAll(",", "");

export const renderCheckbox = (id, label, isChecked, onChange) =>
  ui.label(
    { class: "check", "data-key": id },
    ui.input({ id, type: "checkbox", checked: Boolean(isChecked), onchange: ({ target }) => onChange(target.checked) }),
    label,
  );

/** Buttons of which one is pressed. `options` is a list of [value, text]. */
export const renderSegments = (idPrefix, name, options, selected, onSelect) =>
  ui.span(
    { class: "segments", role: "group", "aria-label": name },
    options.map(([value, label]) =>
      renderButton(label, () => onSelect(value), {
        id: `${idPrefix}-${value}`,
        "aria-pressed": String(value === selected),
      }),
    ),
  );

/** `onSubmit` receives the form. */
export const renderForm = (attributes, onSubmit, ...children) =>
  ui.form(
    {
      ...attributes,
      onsubmit(event) {
        event.preventDefault();
        onSubmit(event.target);
      },
    },
    children,
  );

/** Open a dialog whose content `render(state, update, close)` draws. `update` merges its argument into `state`. */
export function openFormDialog(id, title, state, render) {
  const content = html.div({ class: "dialog-content" });
  const redraw = () =>
    patchChildren(
      content,
      render(state, update, () => dialog.close()),
    );
  const update = (changes) => {
    Object.assign(state, changes);
    scheduleRedraw(redraw);
  };
  const dialog = openDialog(id, title, content);
  redraw();
  content.querySelector("input, select")?.focus();
  return { dialog, update };
}

/** The objectives, each with its direction. `offered` and the argument of `onChange` are lists of [name, sense]. */
export function renderObjectiveEditor(objectives, offered, onChange, minCount) {
  const unused = offered.filter(([column]) => !objectives.some(([name]) => name === column));
  const senses = [
    ["max", "Most"],
    ["min", "Least"],
  ];
  const renderObjective = ([name, sense], index) =>
    ui.li(
      {},
      ui.span({ class: "item-name" }, name),
      renderSegments(`objective-${index}`, name, senses, sense, (value) =>
        onChange(objectives.with(index, [name, value])),
      ),
      renderRemoveButton(`Remove the objective ${name}`, () => onChange(objectives.toSpliced(index, 1)), {
        disabled: objectives.length <= minCount,
      }),
    );
  const options = [[null, "Choose…"], ...unused.map((entry) => [entry, entry[0]])];
  return [
    ui.ul({ class: "items", id: "objectives" }, objectives.map(renderObjective)),
    unused.length > 0 &&
      renderSelect("add-objective", "Add an objective", options, null, (entry) => onChange([...objectives, entry])),
  ];
}

/**
 * An input for each bound of `groups`. `getEdits` returns the current list of {limit, side, value}, and `onChange`
 * receives the next. It is a function since several inputs can change between two redraws.
 */
export function renderLimitGroups(groups, getEdits, onChange, idPrefix = "") {
  const isSame = (first, second) => first.limit === second.limit && first.side === second.side;
  const getText = (bound) => getEdits().find((edit) => isSame(edit, bound))?.value ?? bound.original;
  const isOriginal = (bound, text) =>
    text === bound.original || parseTypedNumber(text)?.text === parseTypedNumber(bound.original).text;
  const moveBounds = (changes) =>
    onChange([
      ...getEdits().filter((edit) => !changes.some(([bound]) => isSame(edit, bound))),
      ...changes
        .filter(([bound, text]) => text !== "" && !isOriginal(bound, text))
        .map(([{ limit, side }, value]) => ({ limit, side, value })),
    ]);
  // Steps are shares of the original value, so that one step up undoes one step down.
  const stepBound = (bound, direction) => {
    const original = parseTypedNumber(bound.original);
    const step = LIMIT_STEP * Math.abs(original.value);
    const { value } = parseTypedNumber(getText(bound)) ?? original;
    const moved = value + direction * (bound.is_integer ? Math.max(1, Math.round(step)) : step);
    return [bound, moved.toLocaleString("en-US", { maximumSignificantDigits: 15 }) + (original.isPercent ? "%" : "")];
  };
  const renderGroup = ({ name, key, bounds, terms }, groupIndex) => {
    const renderStep = (direction, label, id) =>
      renderButton(label, () => moveBounds(bounds.map((bound) => stepBound(bound, direction))), {
        id: `${idPrefix}limit-${groupIndex}-${id}`,
        "aria-label": `${name} ${label}`,
      });
    return ui.div(
      { class: "limit-group", "data-key": key },
      ui.div(
        { class: "limit-heading" },
        ui.span({ class: "item-name" }, name),
        bounds.length > 0 &&
          ui.span({ class: "segments" }, renderStep(-1, "−10%", "down"), renderStep(1, "+10%", "up")),
      ),
      terms ? ui.p({ class: "note" }, terms) : null,
      bounds.map((bound, index) =>
        ui.label(
          { class: isOriginal(bound, getText(bound)) ? "bound" : "bound edited" },
          ui.span({}, bound.caption),
          renderNumberInput(
            `${idPrefix}bound-${groupIndex}-${index}`,
            getText(bound),
            (text) => moveBounds([[bound, text]]),
            {
              isShare: bound.original.endsWith("%"),
              placeholder: bound.original,
              "aria-label": `${name}, ${bound.caption}`,
            },
          ),
        ),
      ),
    );
  };
  const elements = groups.map(renderGroup);
  return ui.div(
    { id: `${idPrefix}limit-groups` },
    elements.slice(0, VISIBLE_LIMIT_GROUP_COUNT),
    groups.length > VISIBLE_LIMIT_GROUP_COUNT &&
      ui.details(
        {},
        ui.summary({}, `${groups.length - VISIBLE_LIMIT_GROUP_COUNT} more`),
        elements.slice(VISIBLE_LIMIT_GROUP_COUNT),
      ),
  );
}
