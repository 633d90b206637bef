// Changes to the rows of the document, and their list.

import { formatInteger, truncateText } from "#report/dom.js";
import { renderRemoveButton } from "#web/controls.js";
import { ui } from "#web/view.js";

const MAX_LISTED_EDIT_COUNT = 200;
const STATE_PHRASES = { added: "added", removed: "removed", skipped: "skipped", kept: "kept as a project" };
const rowIndexMaps = new WeakMap();

/** Return the index of the file's row with `key`, or undefined for an added or vanished row. */
export function findRowIndex(table, key) {
  if (!rowIndexMaps.has(table)) rowIndexMaps.set(table, new Map(table.keys.map((rowKey, index) => [rowKey, index])));
  return rowIndexMaps.get(table).get(key);
}

export const getOriginalText = (table, key, heading) =>
  table.rows[findRowIndex(table, key)]?.[table.headings.indexOf(heading)] ?? "";
export const createRowKey = () => `added:${crypto.randomUUID()}`;

/** Apply `changes`, a list of [key, {state, cells}], as one step. A cell that equals the file's is no edit. */
export function editRows(store, changes) {
  const { table } = store;
  store.updateDocument((document) => {
    const rows = { ...document.rows };
    for (const [key, { cells: typed, ...fields }] of changes) {
      const edit = { state: null, ...rows[key], ...fields };
      const cells = Object.entries({ ...edit.cells, ...typed }).filter(
        ([heading, text]) => text !== getOriginalText(table, key, heading),
      );
      const isDeleted = rows[key]?.state === "added" && edit.state !== "added";
      if (isDeleted || !(edit.state || cells.length)) delete rows[key];
      else rows[key] = { state: edit.state, cells: Object.fromEntries(cells) };
    }
    return { rows };
  });
}

/** Use the row with `key` as a project, or leave it out. A second change takes back the first. */
export function setRowState(store, key, isUsed) {
  const state = isUsed ? "kept" : "removed";
  editRows(store, [[key, { state: store.document.rows[key]?.state ? null : state }]]);
}

/** Remove an added column with its cells. */
function removeColumn(store, heading) {
  const removeCell = ([
    key,
    {
      state,
      cells: { [heading]: _, ...cells },
    },
  ]) => [key, { state, cells }];
  store.updateDocument(({ added_columns: columns, rows }) => ({
    added_columns: columns.filter((column) => column.heading !== heading),
    rows: Object.fromEntries(
      Object.entries(rows)
        .map(removeCell)
        .filter(([, { state, cells }]) => state || Object.keys(cells).length),
    ),
  }));
}

function formatRowLabel(table, key, edit) {
  const index = findRowIndex(table, key);
  if (index === undefined && edit.state !== "added")
    return `${Object.values(JSON.parse(key)[0]).find(Boolean)} (no longer in the file)`;
  const getText = (heading) => (index === undefined ? edit.cells[heading] : getOriginalText(table, key, heading));
  const label = table.key_headings.map(getText).filter(Boolean).join(", ") || table.headings.map(getText).find(Boolean);
  return truncateText(label ?? "A new row", 50);
}

export function renderEditList(store) {
  const { table } = store;
  const rowEntries = Object.entries(store.document.rows).flatMap(([key, edit]) => {
    const label = formatRowLabel(table, key, edit);
    const cells = Object.entries(edit.state === "added" ? {} : edit.cells).map(([heading, text]) => {
      const original = getOriginalText(table, key, heading);
      return [
        `${label}, ${heading}: ${original || "empty"} → ${text || "empty"}`,
        [key, { cells: { [heading]: original } }],
      ];
    });
    return edit.state ? [[`${label}: ${STATE_PHRASES[edit.state]}`, [key, { state: null }]], ...cells] : cells;
  });
  const entries = [
    ...table.added_headings.map((heading) => [`Column ${heading}: added`, () => removeColumn(store, heading)]),
    ...rowEntries.map(([text, reversal]) => [text, () => editRows(store, [reversal])]),
  ];
  const renderEntry = ([text, revertEdit]) =>
    ui.li({}, ui.span({ class: "item-name" }, text), renderRemoveButton(`Take back: ${text}`, revertEdit));
  return [
    ui.h2({}, entries.length ? `Your edits (${formatInteger(entries.length)})` : "Your edits"),
    ui.p({ class: "note" }, "Type in any cell, or paste from a spreadsheet. Your file is never changed."),
    ui.ul({ id: "row-edits", class: "items" }, entries.slice(-MAX_LISTED_EDIT_COUNT).map(renderEntry)),
    entries.length > MAX_LISTED_EDIT_COUNT && ui.p({ class: "note" }, `The last ${MAX_LISTED_EDIT_COUNT} are listed.`),
  ];
}
