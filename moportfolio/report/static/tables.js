// Tables and lists that stay legible on paper and searchable by the browser at any length.

import { appendChildren, clampNumber, createRange, formatInteger, html, sumNumbers } from "#report/dom.js";

// More value columns than this do not fit A4 at a legible size, so the table continues below.
const MAX_VALUE_COLUMN_COUNT = 6;
const MIN_DEFERRED_ITEM_COUNT = 100;
const FILL_DELAY_MILLISECONDS = 1000;
/** @type {Map<Element, () => unknown> | null} */
let pendingFills = null;
let fillTimer;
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

/** From now on, draw the rows that are out of view after those in view. A page that often redraws calls this. */
export function enableDeferredRows() {
  pendingFills ??= new Map();
}

/** Return `element` with the content of `renderContent()`, which follows later if `canWait` and deferral is on. */
export function fillElement(element, canWait, renderContent) {
  if (canWait && pendingFills) {
    pendingFills.set(element, renderContent);
    clearTimeout(fillTimer);
    fillTimer = setTimeout(runNextFill, FILL_DELAY_MILLISECONDS);
  } else appendChildren(element, [renderContent()]);
  return element;
}

/** Fill one element in each task, and none that a newer result has replaced. */
function runNextFill() {
  for (const [element, renderContent] of pendingFills) {
    pendingFills.delete(element);
    if (!element.isConnected) continue;
    appendChildren(element, [renderContent()]);
    fillTimer = setTimeout(runNextFill);
    return;
  }
}

/** Render the first `visibleCount` items, and the others in a disclosure that the browser's find opens. */
export function renderOverflow(items, visibleCount, renderItems) {
  if (items.length <= visibleCount * 1.25) return renderItems(items);
  const summary = html.summary({}, `${formatInteger(items.length - visibleCount)} more`);
  const renderRest = () => renderItems(items.slice(visibleCount));
  return [
    renderItems(items.slice(0, visibleCount)),
    fillElement(html.details({}, summary), items.length >= MIN_DEFERRED_ITEM_COUNT, renderRest),
  ];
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
  while (pendingFills?.size) runNextFill();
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
