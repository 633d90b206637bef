// The editable table of projects. Only the rows in view are in the page, so it scrolls alike at any length.

import { clampNumber, formatCount, formatInteger, html, normalizeText } from "#report/dom.js";
import { parseTypedNumber } from "#report/numbers.js";
import { openColumnBuilder } from "#web/builders.js";
import { listOptions, renderButton, renderSelect } from "#web/controls.js";
import { createRowKey, editRows, renderEditList, setRowState } from "#web/edits.js";
import { renderOutcome } from "#web/outcome.js";
import { listPastedChanges, parseClipboard } from "#web/paste.js";
import { patchChildren, renderSlot, ui } from "#web/view.js";

const ROW_HEIGHT = 30;
// A width in "ch" would differ between the bold header and the rows.
const CHARACTER_EMS = 0.58;
const OVERSCAN_ROW_COUNT = 6;
const [MIN_COLUMN_LENGTH, MAX_COLUMN_LENGTH, WIDTH_SAMPLE_COUNT] = [6, 34, 200];
const ROW_STEPS = { ArrowDown: 1, ArrowUp: -1, Enter: 1 };
const COLLATOR = new Intl.Collator("en", { numeric: true });

export class ProjectGrid {
  query = "";
  /** @type {string | null} The heading that the search is limited to. */
  searchedHeading = null;
  /** @type {{heading: string, direction: number} | null} */
  order = null;
  #allRows = [];
  #visibleRows = [];
  // The keys in view. They are kept while cells are edited, so that a row does not move away under the cursor.
  #arrangement = null;
  #drawnRows = new Map();

  constructor(workspace) {
    this.workspace = workspace;
    this.store = workspace.store;
    this.header = html.div({ class: "grid-row grid-header", role: "row" });
    this.body = html.div({ class: "grid-body", role: "rowgroup" });
    this.element = html.div(
      {
        id: "grid",
        role: "grid",
        "aria-label": "Projects",
        onscroll: () => this.redrawRows(),
        onchange: ({ target }) => this.#commitCell(target),
        onkeydown: (event) => this.#handleKey(event),
        onpaste: (event) => this.#pasteCells(event),
        onfocusin: ({ target }) => target.select?.(),
      },
      this.header,
      this.body,
    );
    new ResizeObserver(() => this.redrawRows()).observe(this.element);
  }

  #setView(changes) {
    Object.assign(this, changes);
    this.#arrangement = null;
    this.element.scrollTop = 0;
    this.workspace.requestRedraw();
  }

  /** Lay the document's edits over the file's rows, and arrange them. */
  #updateRows() {
    const {
      table,
      preview,
      document: { rows: edits },
    } = this.store;
    const reasons = new Map(preview.skipped);
    const keys = [...table.keys, ...Object.keys(edits).filter((key) => edits[key].state === "added")];
    this.#allRows = keys.map((key, index) => {
      const [edit, cells] = [edits[key], table.rows[index]];
      const edited =
        edit &&
        table.headings.map((heading, column) =>
          Object.hasOwn(edit.cells, heading) ? edit.cells[heading] : (cells?.[column] ?? ""),
        );
      const isUsed = edit?.state ? ["added", "kept"].includes(edit.state) : !reasons.has(index);
      return {
        key,
        number: table.first_row_number + index,
        cells: edited ?? cells,
        edit,
        isUsed,
        reason: reasons.get(index),
      };
    });
    if (this.#arrangement?.table !== table)
      this.#arrangement = { table, keys: this.#arrangeRows().map(({ key }) => key) };
    const rowsByKey = new Map(this.#allRows.map((row) => [row.key, row]));
    const addedKeys = keys.slice(table.keys.length);
    this.#arrangement.knownKeys ??= new Set(addedKeys);
    const shownKeys = [...this.#arrangement.keys, ...addedKeys.filter((key) => !this.#arrangement.knownKeys.has(key))];
    this.#visibleRows = shownKeys.map((key) => rowsByKey.get(key)).filter(Boolean);
    this.#drawnRows = new Map();
  }

  #arrangeRows() {
    const { headings, numeric_headings: numericHeadings } = this.store.table;
    const words = normalizeText(this.query).split(/\s+/).filter(Boolean);
    const matchesQuery = ({ cells }) => {
      const text = normalizeText(cells[headings.indexOf(this.searchedHeading)] ?? cells.join(" "));
      return words.every((word) => text.includes(word));
    };
    const rows = words.length ? this.#allRows.filter(matchesQuery) : this.#allRows;
    const column = headings.indexOf(this.order?.heading);
    if (column < 0) return rows;
    const isNumeric = numericHeadings.includes(this.order.heading);
    const getValue = (text) => (isNumeric ? parseTypedNumber(text)?.value : text || undefined);
    const { present = [], missing = [] } = Object.groupBy(
      rows.map((row) => ({ row, value: getValue(row.cells[column]) })),
      ({ value }) => (value === undefined ? "missing" : "present"),
    );
    present.sort(
      ({ value: first }, { value: second }) =>
        this.order.direction * (isNumeric ? first - second : COLLATOR.compare(first, second)),
    );
    return [...present, ...missing].map(({ row }) => row);
  }

  renderScreen() {
    const { preview, table } = this.store;
    if (!preview) return ui.p({ class: "note" }, "Reading the file…");
    if (!table) return renderOutcome(this.workspace);
    this.#updateRows();
    this.#redrawHeader();
    return [
      renderOutcome(this.workspace),
      ui.div(
        { id: "grid-toolbar", class: "controls" },
        ui.label(
          { class: "field" },
          ui.span({}, "Search"),
          ui.input({
            id: "grid-search",
            type: "search",
            value: this.query,
            oninput: ({ target }) => this.#setView({ query: target.value }),
          }),
        ),
        renderSelect(
          "searched-column",
          "in",
          listOptions(table.headings, "Any column"),
          this.searchedHeading,
          (heading) => this.#setView({ searchedHeading: heading }),
        ),
        renderButton(`Add a ${this.workspace.noun}`, () => this.#addRow(), { id: "add-row" }),
        renderButton("Add a column…", () => openColumnBuilder(this.store, (columns) => this.#addColumns(columns)), {
          id: "add-column",
        }),
        ui.span(
          { id: "grid-count", class: "note", role: "status" },
          this.query &&
            `${formatInteger(this.#visibleRows.length)} of ${formatCount(this.#allRows.length, "row")} match.`,
        ),
      ),
      ui.div(
        { id: "grid-layout" },
        renderSlot(this.element),
        ui.aside({ class: "panel", "aria-label": "Your edits" }, renderEditList(this.store)),
      ),
    ];
  }

  #redrawHeader() {
    const { headings, numeric_headings: numericHeadings, rows } = this.store.table;
    const sample = rows.slice(0, WIDTH_SAMPLE_COUNT);
    const widths = headings.map((heading, column) => {
      const length = Math.max(Math.min(heading.length + 2, 16), ...sample.map((cells) => cells[column].length));
      return `${CHARACTER_EMS * (clampNumber(length, MIN_COLUMN_LENGTH, MAX_COLUMN_LENGTH) + 3)}em`;
    });
    this.element.style.setProperty("--columns", widths.join(" "));
    this.element.ariaRowCount = String(this.#visibleRows.length + 1);
    this.body.style.height = `${this.#visibleRows.length * ROW_HEIGHT}px`;
    const renderHeading = (heading, column) => {
      const direction = this.order?.heading === heading ? this.order.direction : 0;
      const order = direction < 0 ? null : { heading, direction: direction ? -1 : 1 };
      return ui.span(
        {
          role: "columnheader",
          class: numericHeadings.includes(heading) && "number",
          "aria-sort": ["descending", null, "ascending"][direction + 1],
        },
        renderButton(heading, () => this.#setView({ order }), {
          id: `sort-${column}`,
          class: "link",
          title: `Sort by ${heading}`,
        }),
      );
    };
    patchChildren(
      this.header,
      ui.span({ role: "columnheader", class: "row-number" }, "Use"),
      headings.map(renderHeading),
    );
  }

  redrawRows() {
    if (!this.store.table) return;
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - OVERSCAN_ROW_COUNT);
    const count = Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 2 * OVERSCAN_ROW_COUNT;
    const indices = Array.from({ length: count }, (_, offset) => first + offset);
    // The focused row stays in the page when it scrolls out of view, with whatever is half typed in it.
    const focusedIndex = this.#getPosition(document.activeElement)?.row;
    if (focusedIndex !== undefined && !indices.includes(focusedIndex))
      indices.splice(focusedIndex < first ? 0 : count, 0, focusedIndex);
    const shown = indices.filter((index) => index < this.#visibleRows.length);
    patchChildren(
      this.body,
      shown.map((index) => this.#drawnRows.get(index) ?? this.#renderRow(index)),
    );
    this.#drawnRows = new Map([...this.body.children].map((element) => [Number(element.dataset.row), element]));
  }

  #renderRow(index) {
    const { key, number, cells, edit, isUsed, reason } = this.#visibleRows[index];
    const { headings, numeric_headings: numericHeadings } = this.store.table;
    const invalidCells = this.store.preview.error?.cells.filter(([row]) => row === number) ?? [];
    const renderCell = (heading, column) =>
      ui.input({
        role: "gridcell",
        value: cells[column],
        autocomplete: "off",
        class: `${numericHeadings.includes(heading) ? "number" : ""} ${edit && Object.hasOwn(edit.cells, heading) ? "edited" : ""}`,
        "aria-invalid": invalidCells.some(([, name]) => name === heading) && "true",
        "data-column": column,
        "aria-label": `${heading}, row ${number}`,
      });
    return ui.div(
      {
        class: isUsed ? "grid-row" : "grid-row unused",
        role: "row",
        title: !isUsed && reason,
        "data-key": key,
        "data-row": index,
        "aria-rowindex": index + 2,
        style: { top: `${index * ROW_HEIGHT}px` },
      },
      ui.label(
        { class: "row-number", role: "rowheader" },
        ui.input({ type: "checkbox", checked: isUsed, "aria-label": `Use row ${number}` }),
        number,
      ),
      headings.map(renderCell),
    );
  }

  #getPosition(input) {
    const row = this.body.contains(input) && input.closest("[data-row]");
    return row
      ? { row: Number(row.dataset.row), key: row.dataset.key, column: Number(input.dataset.column ?? 0) }
      : null;
  }

  #commitCell(input) {
    const { key, column } = this.#getPosition(input);
    if (input.type === "checkbox") setRowState(this.store, key, input.checked);
    else editRows(this.store, [[key, { cells: { [this.store.table.headings[column]]: input.value.trim() } }]]);
  }

  #focusCell(row, column) {
    const { scrollTop, clientHeight } = this.element;
    const top = row * ROW_HEIGHT;
    this.element.scrollTop = clampNumber(scrollTop, top + ROW_HEIGHT + this.header.offsetHeight - clientHeight, top);
    this.redrawRows();
    this.body.querySelector(`[data-row="${row}"] [data-column="${column}"]`)?.focus();
  }

  #handleKey(event) {
    const position = this.#getPosition(event.target);
    if (!position || event.target.type === "checkbox") return;
    if (event.key === "Escape") event.target.value = event.target.defaultValue;
    if (!(event.key in ROW_STEPS)) return;
    // Without a row to move to, the default action of Enter commits the cell.
    const row = position.row + (event.shiftKey ? -1 : 1) * ROW_STEPS[event.key];
    if (!this.#visibleRows[row]) return;
    event.preventDefault();
    this.#focusCell(row, position.column);
  }

  #pasteCells(event) {
    const position = this.#getPosition(event.target);
    const text = event.clipboardData.getData("text/plain");
    if (!position || !/[\t\n]/.test(text)) return;
    event.preventDefault();
    event.target.blur();
    // A rejected paste is reported like a failed request.
    Promise.resolve().then(() => {
      editRows(
        this.store,
        listPastedChanges(this.store.table, parseClipboard(text), this.#allRows, this.#visibleRows, position),
      );
      event.target.focus();
    });
  }

  async #addColumns(columns) {
    this.store.updateDocument(({ added_columns: added }) => ({ added_columns: [...added, ...columns] }));
    await this.store.loadPreview();
    this.#updateRows();
    this.#redrawHeader();
    this.#focusCell(0, this.store.table.headings.indexOf(columns[0].heading));
  }

  #addRow() {
    editRows(this.store, [[createRowKey(), { state: "added" }]]);
    this.#updateRows();
    this.#redrawHeader();
    this.#focusCell(this.#visibleRows.length - 1, 0);
  }
}
