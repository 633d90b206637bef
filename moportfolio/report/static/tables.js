// Tables and lists that stay legible on paper and searchable by the browser at any length.

import { appendChildren, clampNumber, createRange, formatInteger, html, sumNumbers } from "#report/dom.js";

// More value columns than this do not fit A4 at a legible size, so the table continues below.
const MAX_VALUE_COLUMN_COUNT = 6;
// Short numbers leave room for more columns, up to this many characters in a row.
const MAX_VALUE_LENGTH = 72;
const COLUMN_GAP = 2;

/** Return the characters that the value columns of `rows` need. */
function measureRow(rows) {
  const getLength = (cell) => String(cell?.textContent ?? cell ?? "").length;
  const measureColumn = (index) => rows.reduce((length, cells) => Math.max(length, getLength(cells[index])), 0);
  return sumNumbers(createRange(rows[0].length - 1).map((index) => measureColumn(index + 1) + COLUMN_GAP));
}

/** Render {header, rows, numeric}. A cell is text or a node, and the first column names the row. */
export function renderTable(id, { header, rows, numeric = null }) {
  const valueIndices = createRange(header.length).slice(1);
  const isSplit = valueIndices.length > MAX_VALUE_COLUMN_COUNT && measureRow([header, ...rows]) > MAX_VALUE_LENGTH;
  const partCount = isSplit ? Math.ceil(valueIndices.length / MAX_VALUE_COLUMN_COUNT) : 1;
  const partSize = Math.ceil(valueIndices.length / partCount);
  const getClass = (index) => (numeric?.[index] ?? index > 0) && "number";
  const renderPart = (partIndex) => {
    const indices = [0, ...valueIndices.slice(partIndex * partSize, (partIndex + 1) * partSize)];
    return html.table(
      {},
      html.thead(
        {},
        html.tr(
          {},
          indices.map((index) => html.th({ class: getClass(index), scope: "col" }, header[index])),
        ),
      ),
      html.tbody(
        {},
        rows.map((cells) =>
          html.tr(
            {},
            indices.map((index) => html.td({ class: getClass(index) }, cells[index])),
          ),
        ),
      ),
    );
  };
  return html.div({ id, class: "table" }, createRange(partCount).map(renderPart));
}

/** Render the first `visibleCount` items, and the others in a disclosure that the browser's find opens. */
export function renderOverflow(items, visibleCount, renderItems) {
  if (items.length <= visibleCount * 1.25) return renderItems(items);
  const summary = html.summary({}, `${formatInteger(items.length - visibleCount)} more`);
  return [renderItems(items.slice(0, visibleCount)), html.details({}, summary, renderItems(items.slice(visibleCount)))];
}

/** A disclosure whose content is built when it first opens, or before printing. */
export function renderLazyDetails(attributes, summary, renderContent) {
  const details = html.details(attributes, summary);
  const fillContent = () => details.childElementCount === 1 && appendChildren(details, [renderContent()]);
  details.addEventListener("toggle", fillContent);
  details.addEventListener("expand", fillContent);
  return details;
}

addEventListener("beforeprint", () => {
  const closed = /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll("main details:not([open])")]);
  for (const details of closed) {
    details.dispatchEvent(new Event("expand"));
    details.open = true;
  }
  addEventListener(
    "afterprint",
    () => {
      for (const details of closed) details.open = false;
    },
    { once: true },
  );
});

export function renderMeter(share, tone) {
  return html.span({ class: `meter ${tone ?? ""}`, style: { "--share": `${100 * clampNumber(share, 0, 1)}%` } });
}
