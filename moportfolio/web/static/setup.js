// The screen that chooses how a file is read, beside a preview of the result.

import {
  formatCount,
  formatInteger,
  getFocusedField,
  html,
  renderButton,
  renderSelect,
  setChildren,
  truncateText,
} from "#report/dom.js";
import { renderOverflow, renderTable } from "#report/tables.js";
import {
  renderForm,
  renderObjectiveEditor,
  renderTextField,
  requestJson,
  sendRequest,
  showScreen,
  showToast,
} from "#web/api.js";
import { openWorkspace } from "#web/application.js";

const SUGGESTION_LABELS = {
  periods: (years) => `Plan by year (${years})`,
  uncertain: (columns) => `Treat ${columns.join(", ")} as uncertain`,
};

export class SetupScreen {
  constructor(workspace) {
    this.workspace = workspace;
    this.options = workspace.options;
    this.requestCount = 0;
    this.form = html.div({ class: "setup-form panel" });
    this.preview = html.div({ id: "preview" });
  }

  async showScreen() {
    await this.updateOptions({});
    showScreen(
      "setup",
      html.span({ class: "spacer file-name" }, this.workspace.name),
      html.main(
        {},
        html.h1({}, "What should the plan achieve?"),
        html.div({ class: "setup" }, this.form, this.preview),
      ),
    );
    if (this.workspace.has_outdated_rows)
      showToast(
        "The file has changed, so the rows that were skipped or kept, and the numbers that were typed, no longer apply.",
      );
  }

  /** Merge `changes` into the input options, where an empty value removes an option, and read the file again. */
  async updateOptions(changes) {
    const isSet = (value) => value !== "" && value !== null && value !== false && value.length !== 0;
    this.options = Object.fromEntries(
      Object.entries({ ...this.options, ...changes }).filter(([, value]) => isSet(value)),
    );
    const requestNumber = ++this.requestCount;
    this.form.ariaBusy = "true";
    const preview = await requestJson("POST", `workspaces/${this.workspace.id}/preview`, { options: this.options });
    if (requestNumber !== this.requestCount) return;
    this.form.ariaBusy = "false";
    this.table = preview.table ?? this.table;
    this.renderForm(preview);
    setChildren(this.preview, this.renderOutcome(preview), preview.table && this.renderRows(preview));
  }

  async confirmOptions() {
    await sendRequest("PUT", `workspaces/${this.workspace.id}/options`, { options: this.options });
    document.getElementById("toast")?.remove();
    await openWorkspace(this.workspace.id);
  }

  renderForm(preview) {
    const { options } = this;
    const { sheets = [], sheet, columns = [], numeric_columns: numericColumns = [] } = this.table ?? {};
    const setOption = (name) => (value) => this.updateOptions({ [name]: value });
    const renderColumnSelect = (name, label, names, emptyLabel) =>
      renderSelect(
        `option-${name}`,
        label,
        [[null, emptyLabel], ...names.map((column) => [column, column])],
        options[name] ?? null,
        setOption(name),
      );
    const renderText = (name, label, placeholder) =>
      renderTextField(`option-${name}`, label, options[name], setOption(name), placeholder);
    const renderLines = (name, label, placeholder) =>
      html.label(
        { class: "field" },
        html.span({}, label),
        html.textarea(
          {
            id: `option-${name}`,
            rows: 2,
            placeholder,
            onchange: ({ target }) =>
              setOption(name)(
                target.value
                  .split("\n")
                  .map((line) => line.trim())
                  .filter(Boolean),
              ),
          },
          [options[name] ?? []].flat().join("\n"),
        ),
      );
    // Text that is typed while a preview loads must survive the redraw.
    const { id: focusedId, value: typedText } = getFocusedField().matches("input:not([type=checkbox]), textarea")
      ? getFocusedField()
      : {};
    const objectiveColumns = [...new Set([...numericColumns, "count", ...columns])];
    setChildren(
      this.form,
      sheets.length > 1 &&
        renderSelect(
          "option-sheet",
          "Sheet",
          sheets.map((name) => [name, name]),
          sheet,
          (name) => {
            this.options = {};
            this.updateOptions({ sheet: name });
          },
        ),
      html.h3({}, "Objectives"),
      renderObjectiveEditor(
        options.objectives ?? preview.objectives ?? [],
        objectiveColumns,
        setOption("objectives"),
        0,
      ),
      html.h3({}, "Limits"),
      renderColumnSelect("cost", "Cost column", [...new Set([...numericColumns, ...columns])], "As in the file"),
      renderText("budget", "Budget", preview.budget ?? "None"),
      renderText("max_projects", "Most projects to choose", "Any number"),
      renderLines("limit", "Other limits, one on each line", "cost <= 500 where region=North"),
      html.h3({}, "Today's plan"),
      renderColumnSelect("current", "Column that marks it", columns, "None, or as in the file"),
      html.details(
        { open: this.isExpanded, ontoggle: ({ target }) => (this.isExpanded = target.open) },
        html.summary({}, "More ways to read the file"),
        renderColumnSelect("id", "Column of ids", columns, "Automatic"),
        renderColumnSelect("option_column", "Column that names the alternatives of one id", columns, "None"),
        renderLines("role", "What a column is", "Length=duration"),
        renderLines("where", "Keep only rows with", "status=approved"),
        renderLines("metric", "Formulas to use as columns", "net = benefit - cost"),
        renderLines("score", "Numbers for ratings", "rating:Red=5,Amber=3,Green=1"),
        renderText("periods", "Years of the plan", "2027-2031"),
        renderTextField(
          "option-slip",
          "Years by which a project may slip",
          options.slip,
          (text) => setOption("slip")(/^\d+$/.test(text) ? Number(text) : text),
          "0",
        ),
        renderText("encoding", "Text encoding", "Detected"),
        html.label(
          { class: "check" },
          html.input({
            id: "option-skip_incomplete",
            type: "checkbox",
            checked: Boolean(options.skip_incomplete),
            onchange: ({ target }) => setOption("skip_incomplete")(target.checked),
          }),
          "Leave out projects that lack a needed number",
        ),
        renderButton(
          "Reset all choices",
          () => {
            this.options = {};
            this.updateOptions({});
          },
          { id: "reset-options" },
        ),
      ),
    );
    if (focusedId && getFocusedField().id === focusedId) {
      getFocusedField().value = "";
      getFocusedField().value = typedText;
    }
  }

  renderOutcome({ error, resolutions, cells, suggestions, summary, is_objective_missing: isObjectiveMissing }) {
    const applyResolution = (changes) =>
      this.updateOptions(
        Object.fromEntries(
          Object.entries(changes).map(([name, value]) => [
            name,
            Array.isArray(value) ? [...[this.options[name] ?? []].flat(), ...value] : value,
          ]),
        ),
      );
    const message = isObjectiveMissing
      ? "Add one objective or more, such as the most benefit and the least risk."
      : (error ?? summary);
    return html.div(
      { id: "outcome", class: error && !isObjectiveMissing ? "callout problem" : "callout", role: "status" },
      html.p({}, message),
      cells.length > 0 && this.renderCellEditor(cells),
      html.div(
        { class: "controls" },
        resolutions.map(([label, changes]) =>
          renderButton(label, () => applyResolution(changes), { class: "resolution" }),
        ),
        Object.entries(suggestions ?? {})
          .filter(([name]) => !(name in this.options))
          .map(([name, value]) =>
            renderButton(SUGGESTION_LABELS[name](value), () => applyResolution({ [name]: value }), {
              class: "suggestion",
            }),
          ),
        !error &&
          renderButton("Find the best trade-offs", () => this.confirmOptions(), {
            id: "confirm-options",
            class: "primary",
          }),
      ),
    );
  }

  /** An input for each of `cells`, a list of [row, column, text]. The values go to the `cell` option, never to the file. */
  renderCellEditor(cells) {
    const inputs = cells.map(([, , text], index) =>
      html.input({ id: `cell-${index}`, inputmode: "decimal", autocomplete: "off", placeholder: text || "empty" }),
    );
    const applyOverrides = () => {
      const overrides = cells
        .map(([row, column], index) => [`${row}:${column}=`, inputs[index].value.trim()])
        .filter(([, value]) => value !== "");
      const earlier = [this.options.cell ?? []]
        .flat()
        .filter((entry) => !overrides.some(([prefix]) => entry.startsWith(prefix)));
      this.updateOptions({ cell: [...earlier, ...overrides.map((parts) => parts.join(""))] });
    };
    return renderForm(
      { id: "cell-editor", class: "controls" },
      applyOverrides,
      cells.map(([row, column], index) =>
        html.label({ class: "field" }, html.span({}, `Row ${row}, ${column}`), inputs[index]),
      ),
      html.button({ id: "apply-cells" }, cells.length > 1 ? "Use these numbers" : "Use this number"),
    );
  }

  renderRows({ table, notes, skipped, roles, unused_columns: unusedColumns = [] }) {
    const header = ["Row", ...table.columns];
    const numeric = header.map((name) => table.numeric_columns.includes(name));
    return [
      notes.length > 0 && [
        html.h3({}, "How it was read"),
        html.ul(
          { id: "notes", class: "note" },
          notes.map((note) => html.li({}, note)),
        ),
      ],
      unusedColumns.length > 0 &&
        html.p(
          { id: "unused-columns", class: "note" },
          `Not used: ${unusedColumns.map((name) => truncateText(name, 40)).join(", ")}.`,
        ),
      html.h3(
        {},
        `${table.rows.length < table.row_count ? `The first ${formatInteger(table.rows.length)} of ` : ""}${formatCount(table.row_count, "row")} read`,
      ),
      html.div(
        { id: "preview-rows", class: "table", tabindex: 0 },
        html.table(
          {},
          html.thead(
            {},
            html.tr(
              {},
              header.map((name, index) => html.th({ class: numeric[index] && "number" }, truncateText(name, 40))),
            ),
            roles &&
              html.tr(
                { id: "column-roles", class: "note" },
                header.map((name, index) =>
                  html.td(
                    { class: numeric[index] && "number" },
                    index ? (Object.hasOwn(roles, name) ? roles[name] : "–") : "Role",
                  ),
                ),
              ),
          ),
          html.tbody(
            {},
            table.rows.map((cells) =>
              html.tr(
                {},
                cells.map((cell, index) => html.td({ class: numeric[index] && "number" }, truncateText(cell, 40))),
              ),
            ),
          ),
        ),
      ),
      skipped.length > 0 && [
        html.h3({}, `${formatCount(skipped.length, "row")} skipped`),
        html.div(
          { id: "preview-skipped" },
          renderOverflow(skipped, 8, (rows) =>
            renderTable(null, { header: ["Row", "Why", "What it holds"], rows, numeric: [false, false, false] }),
          ),
        ),
      ],
    ];
  }
}
