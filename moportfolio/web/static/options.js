// Controls that are bound to the input options of the document.

import {
  removeSeparators,
  renderButton,
  renderCheckbox,
  renderInput,
  renderNumberField,
  renderRemoveButton,
  renderSelect,
} from "#web/controls.js";
import { ui } from "#web/view.js";

export const renderPanel = (id, heading, ...children) =>
  ui.section({ id, class: "panel" }, ui.h2({}, heading), children);
export const bindOption = (store, name) => [
  store.document.options[name] ?? null,
  (value) => store.setOptions({ [name]: value }),
];
const addOptionValue = (store, name) => (text) =>
  text && store.setOptions({ [name]: [...store.listOptionValues(name), text] });

/** Return the chosen objectives, or else the file's own, as a list of [name, sense]. */
export function listObjectives(store) {
  const typed = ["max", "min"].flatMap((sense) => store.listOptionValues(`${sense}imize`).map((name) => [name, sense]));
  const chosen = [...(store.document.options.objectives ?? []), ...typed];
  return chosen.length ? chosen : (store.preview.objectives ?? []);
}

export const setObjectives = (store, objectives, otherOptions = {}) =>
  store.setOptions({ objectives, maximize: null, minimize: null, ...otherOptions });

/** A checkbox for each of `values`, which a repeatable option may list. */
export function renderOptionFlags(store, name, values, formatLabel) {
  const setFlag = (value, isChecked) =>
    store.setOptions({
      [name]: [...store.listOptionValues(name).filter((other) => other !== value), ...(isChecked ? [value] : [])],
    });
  return values.map((value, index) =>
    renderCheckbox(
      index ? `${name}-${index}` : `option-${name}`,
      formatLabel(value),
      store.listOptionValues(name).includes(value),
      (isChecked) => setFlag(value, isChecked),
    ),
  );
}

export function renderOptionSelect(store, name, label, options) {
  const [selected, onChange] = bindOption(store, name);
  const isListed = options.some(([value]) => value === selected);
  return renderSelect(
    `option-${name}`,
    label,
    isListed ? options : [...options, [selected, selected]],
    selected,
    onChange,
  );
}

export function renderOptionNumber(store, name, label, placeholder, convertText = removeSeparators) {
  const [value, onChange] = bindOption(store, name);
  return renderNumberField(`option-${name}`, label, value, (text) => onChange(text && convertText(text)), {
    placeholder,
  });
}

/** The values of a repeatable option, each editable as text. */
export function renderOptionValues(store, name, label) {
  const replaceValue = (previous, text) =>
    store.setOptions({
      [name]: store
        .listOptionValues(name)
        .map((value) => (value === previous ? text : value))
        .filter(Boolean),
    });
  const renderValue = (value, index) =>
    ui.li(
      { "data-key": value },
      renderInput(`${name}-${index}`, value, (text) => replaceValue(value, text), {
        "aria-label": `${label} ${index + 1}`,
      }),
      renderRemoveButton(`Remove ${value}`, () => replaceValue(value, "")),
    );
  return ui.ul({ id: `${name}-list`, class: "items values" }, store.listOptionValues(name).map(renderValue));
}

/** `openBuilder(onAdd)` writes a value from plain controls; the field beside it takes one as text. */
export function renderOptionList(store, name, label, openBuilder) {
  const addValue = addOptionValue(store, name);
  return [
    renderOptionValues(store, name, label),
    ui.div(
      { id: `${name}-adder`, class: "inline-form" },
      renderButton(`Add a ${label}…`, () => openBuilder(addValue), { id: `add-${name}` }),
      renderInput(`option-${name}`, "", addValue, { placeholder: "or type one", "aria-label": `A new ${label}` }),
    ),
  ];
}
