// The frame of a dialog that builds a value, such as the text of a limit, from plain controls.

import {
  listOptions,
  openFormDialog,
  renderCheckbox,
  renderForm,
  renderNumberField,
  renderSelect,
  renderTextField,
  showToast,
} from "#web/controls.js";
import { ui } from "#web/view.js";

export const quoteName = (name) => (/^[\p{L}_][\p{L}\d_]*$/u.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
export const formatCondition = ({ whereColumn, whereValue }) => whereColumn && `where ${whereColumn}=${whereValue}`;
export const joinParts = (parts, separator = " ") => parts.filter(Boolean).join(separator);

/** Return functions that render a control for one key of a dialog's state. */
function createFields(state, update, columns) {
  const bindKey = (key) => [state[key], (value) => update({ [key]: value })];
  const categories = new Map(columns.categories);
  const renderChoice = (key, label, options) => renderSelect(`field-${key}`, label, options, ...bindKey(key));
  return {
    renderChoice,
    renderText: (key, label, placeholder) => renderTextField(`field-${key}`, label, ...bindKey(key), placeholder),
    renderNumber: (key, label, attributes) => renderNumberField(`field-${key}`, label, ...bindKey(key), attributes),
    renderFlag: (key, label) => renderCheckbox(`field-${key}`, label, ...bindKey(key)),
    renderCondition: (label, emptyLabel = "All projects") => [
      renderSelect(
        "field-whereColumn",
        label,
        listOptions([...categories.keys()], emptyLabel),
        state.whereColumn,
        (name) => update({ whereColumn: name, whereValue: categories.get(name)?.[0] }),
      ),
      state.whereColumn && renderChoice("whereValue", "is", listOptions(categories.get(state.whereColumn))),
    ],
  };
}

/** `findMissing(state)` names what is still needed; otherwise `onAdd` receives `buildValue(state)`. */
export function openBuilder({ title, columns, state, renderFields, findMissing, buildValue, onAdd }) {
  openFormDialog("builder-dialog", title, state, (_, update, close) =>
    renderForm(
      {},
      () => {
        if (findMissing(state)) return showToast(`Give ${findMissing(state)}.`);
        close();
        onAdd(buildValue(state));
      },
      ui.div({ class: "field-grid" }, renderFields(createFields(state, update, columns), state, update)),
      ui.button({ id: "confirm-builder", class: "primary" }, "Add"),
    ),
  );
}
