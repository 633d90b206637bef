// The panels of the setup screen on the file and its rows.

import { formatInteger, truncateText } from "#report/dom.js";
import { openFilterBuilder, openScoreBuilder } from "#web/builders.js";
import { listOptions, renderButton, renderCheckbox, renderSelect, renderTextField } from "#web/controls.js";
import { setRowState } from "#web/edits.js";
import { bindOption, renderOptionList, renderOptionSelect, renderOptionValues, renderPanel } from "#web/options.js";
import { renderFileInput } from "#web/upload.js";
import { ui } from "#web/view.js";

const VISIBLE_SKIPPED_COUNT = 8;
// Options that have no control of their own here, but that a remedy or the command line may have set.
const OTHER_OPTION_LABELS = {
  include: "Always in",
  exclude: "Never in",
  ignore: "Passed over",
  skip_rows: "Skipped title row",
  keep_rows: "Kept row",
  cell: "Typed cell",
  tags: "Tags",
};

export function renderRows(workspace) {
  const { store } = workspace;
  const { preview, table } = store;
  const renderSkipped = ([index, reason]) =>
    ui.tr(
      {},
      ui.td({}, table.first_row_number + index),
      ui.td({}, reason),
      ui.td({}, truncateText(table.rows[index]?.filter(Boolean).slice(0, 3).join(", ") ?? "", 60)),
      ui.td(
        {},
        table.rows[index]?.some(Boolean) &&
          renderButton("Keep", () => setRowState(store, table.keys[index], true), {
            "aria-label": `Keep row ${table.first_row_number + index}`,
          }),
      ),
    );
  return renderPanel(
    "setup-rows",
    "Rows",
    preview.skipped.length > 0 &&
      ui.table(
        { id: "preview-skipped" },
        ui.thead(
          {},
          ui.tr(
            {},
            ["Row", "Left out", "What it holds", ""].map((name) => ui.th({}, name)),
          ),
        ),
        ui.tbody({}, preview.skipped.slice(0, VISIBLE_SKIPPED_COUNT).map(renderSkipped)),
      ),
    ui.p(
      { id: "row-link" },
      preview.skipped.length > VISIBLE_SKIPPED_COUNT &&
        `${formatInteger(preview.skipped.length - VISIBLE_SKIPPED_COUNT)} more are left out. `,
      ui.a({ href: `#${workspace.id}/projects` }, "See, edit, skip or keep any row"),
    ),
    renderCheckbox(
      "option-skip_incomplete",
      "Leave out projects that lack a needed number",
      ...bindOption(store, "skip_incomplete"),
    ),
    renderOptionList(store, "where", "filter", (onAdd) => openFilterBuilder(preview.columns, onAdd)),
    renderOptionList(store, "score", "rating scale", (onAdd) => openScoreBuilder(preview.columns, onAdd)),
  );
}

export function renderFile(workspace) {
  const { store } = workspace;
  const { sheets = [], sheet, notes } = store.preview;
  const resetChoices = (options) =>
    store.updateDocument(() => ({ options, bounds: [], yearly_budget: { amounts: {}, carry_over: false } }));
  return renderPanel(
    "setup-file",
    "The file",
    ui.ul(
      { id: "notes", class: "note" },
      notes.map((note) => ui.li({}, note)),
    ),
    ui.div(
      { id: "file-fields", class: "field-grid" },
      sheets.length > 1 &&
        renderSelect("option-sheet", "Sheet of projects", listOptions(sheets), sheet, (name) =>
          resetChoices({ sheet: name }),
        ),
      !workspace.isModel &&
        renderOptionSelect(store, "decimal", "Decimal mark", [
          [null, "Detected"],
          [".", "Point: 1,200.50"],
          [",", "Comma: 1.200,50"],
        ]),
      store.preview.role_keywords !== null &&
        renderOptionSelect(store, "outflows", "Spending is typed as", [
          [null, "Detected"],
          ["positive", "Positive amounts"],
          ["negative", "Negative amounts"],
        ]),
      renderTextField("option-encoding", "Text encoding", ...bindOption(store, "encoding"), "Detected"),
    ),
    Object.entries(OTHER_OPTION_LABELS).map(
      ([name, label]) =>
        store.listOptionValues(name).length > 0 && [ui.h3({}, label), renderOptionValues(store, name, label)],
    ),
    ui.div(
      { id: "file-actions", class: "controls" },
      ui.label({ class: "button" }, "Replace with a newer version", renderFileInput("replace-file", workspace.id)),
      renderButton("Reset all choices", () => resetChoices({}), { id: "reset-options" }),
    ),
  );
}
