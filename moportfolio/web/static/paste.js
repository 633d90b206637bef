// Cells pasted from a spreadsheet, as changes to rows.

import { normalizeText } from "#report/dom.js";
import { createRowKey } from "#web/edits.js";

/** Parse tab-separated text. Spreadsheets quote a cell that holds a tab or a line break. */
export function parseClipboard(text) {
  const rows = [[]];
  const cells = `${text.replace(/\r\n?/g, "\n").replace(/\n$/, "")}\n`.matchAll(
    /(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g,
  );
  for (const [, quoted, plain, separator] of cells) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (separator === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

/**
 * Return the changes of `editRows` for pasted `lines`. Under a header with the id, each line goes to the project with
 * its id; otherwise they fill the `visibleRows` from `position` on. Lines without a row become new projects.
 */
export function listPastedChanges(table, lines, allRows, visibleRows, position) {
  const findHeading = (text) => table.headings.find((heading) => normalizeText(heading) === normalizeText(text));
  const header = lines[0].map(findHeading);
  const isKeyed =
    lines.length > 1 &&
    table.key_headings.length > 0 &&
    table.key_headings.every((heading) => header.includes(heading));
  const headings = isKeyed ? header : table.headings.slice(position.column);
  if (isKeyed && header.includes(undefined))
    throw new Error(`The table has no column “${lines[0][header.indexOf(undefined)]}”. Nothing was pasted.`);
  if (lines.some((line) => line.slice(headings.length).some(Boolean)))
    throw new Error("The pasted cells reach past the last column. Nothing was pasted.");
  const formatId = (getText) => JSON.stringify(table.key_headings.map(getText));
  const rowsById =
    isKeyed && Map.groupBy(allRows, (row) => formatId((heading) => row.cells[table.headings.indexOf(heading)]));
  return lines.slice(isKeyed ? 1 : 0).map((line, index) => {
    const cells = Object.fromEntries(line.slice(0, headings.length).map((text, column) => [headings[column], text]));
    const [row, other] = isKeyed
      ? (rowsById.get(formatId((heading) => cells[heading])) ?? [])
      : [visibleRows[position.row + index]];
    if (other) throw new Error(`Several rows have the id “${cells[table.key_headings[0]]}”. Nothing was pasted.`);
    return row ? [row.key, { cells }] : [createRowKey(), { state: "added", cells }];
  });
}
