// The screen that says how a file is read and what the plan should achieve. Every change is stored at once.

import { truncateText } from "#report/dom.js";
import {
  openFilterBuilder,
  openFormulaBuilder,
  openFundBuilder,
  openLimitBuilder,
  openScoreBuilder,
} from "#web/builders.js";
import {
  listOptions,
  removeSeparators,
  renderButton,
  renderCheckbox,
  renderInput,
  renderLimitGroups,
  renderNumberField,
  renderObjectiveEditor,
  renderRemoveButton,
  renderSelect,
  renderTextField,
} from "#web/controls.js";
import { setRowState } from "#web/edits.js";
import { renderOutcome } from "#web/outcome.js";
import { renderPlanSelect } from "#web/plans.js";
import { renderRoleTable } from "#web/roles.js";
import { renderFileInput } from "#web/upload.js";
import { ui } from "#web/view.js";

const VISIBLE_SKIPPED_COUNT = 8;
const TIMINGS = [
  "every year from its start",
  "every year after it ends",
  "fixed years",
  "until it starts",
  "until it ends",
];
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

const renderPanel = (id, heading, ...children) => ui.section({ id, class: "panel" }, ui.h2({}, heading), children);
const bindOption = (store, name) => [
  store.document.options[name] ?? null,
  (value) => store.setOptions({ [name]: value }),
];
const addOptionValue = (store, name) => (text) =>
  text && store.setOptions({ [name]: [...store.listOptionValues(name), text] });

function renderOptionSelect(store, name, label, options) {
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

function renderOptionNumber(store, name, label, placeholder, convertText = removeSeparators) {
  const [value, onChange] = bindOption(store, name);
  return renderNumberField(`option-${name}`, label, value, (text) => onChange(text && convertText(text)), {
    placeholder,
  });
}

/** The values of a repeatable option, each editable as text. */
function renderOptionValues(store, name, label) {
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
function renderOptionList(store, name, label, openBuilder) {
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

function renderObjectives(store) {
  const {
    preview,
    document: { options },
  } = store;
  const typed = ["max", "min"].flatMap((sense) => store.listOptionValues(`${sense}imize`).map((name) => [name, sense]));
  const chosen = [...(options.objectives ?? []), ...typed];
  const setObjectives = (objectives) => store.setOptions({ objectives, maximize: null, minimize: null });
  return renderPanel(
    "setup-objectives",
    "Objectives",
    renderObjectiveEditor(
      chosen.length ? chosen : (preview.objectives ?? []),
      [...preview.columns.objectives, ...preview.columns.labels.map((name) => [name, "max"])],
      setObjectives,
      0,
    ),
    ui.h3({}, "Formulas, to use as objectives or in limits"),
    renderOptionList(store, "metric", "formula", (onAdd) =>
      openFormulaBuilder(preview.columns, preview.columns.funds, onAdd),
    ),
  );
}

function renderYearlyBudget(store) {
  const { amounts, carry_over: carriesOver } = store.document.yearly_budget;
  const updateBudget = (change) =>
    store.updateDocument(({ yearly_budget: budget }) => ({ yearly_budget: { ...budget, ...change(budget) } }));
  const setAmount = (period, text) =>
    updateBudget((budget) => ({
      amounts: Object.fromEntries(Object.entries({ ...budget.amounts, [period]: text }).filter(([, value]) => value)),
    }));
  const renderYear = (period, index) =>
    renderNumberField(`year-${index}`, period, amounts[period], (text) => setAmount(period, text), {
      placeholder: "No cap",
    });
  return [
    ui.h3({}, "A budget for each year"),
    ui.div({ id: "yearly-budget", class: "field-grid narrow" }, store.preview.columns.periods.map(renderYear)),
    renderCheckbox("carry-over", "What a year does not spend carries over", carriesOver, (isChecked) =>
      updateBudget(() => ({ carry_over: isChecked })),
    ),
  ];
}

function renderLimits(store) {
  const { columns, limits, budget, max_projects: maxProjects } = store.preview;
  const hasOwnBudget = Object.keys(store.document.yearly_budget.amounts).length > 0;
  return renderPanel(
    "setup-limits",
    "Budget and limits",
    ui.div(
      { id: "budget-fields", class: "field-grid" },
      renderOptionSelect(store, "cost", "Cost column", listOptions(columns.amounts, "As in the file")),
      renderOptionNumber(store, "budget", "Budget in all", budget ?? "None"),
      renderOptionNumber(store, "max_projects", "Most projects to choose", maxProjects ?? "Any number"),
    ),
    ui.div(
      { id: "year-fields" },
      columns.periods.length > 0 && (hasOwnBudget || !store.preview.has_yearly_budget) && renderYearlyBudget(store),
    ),
    renderLimitGroups(
      limits,
      () => store.document.bounds,
      (bounds) => store.updateDocument(() => ({ bounds })),
    ),
    renderOptionList(store, "limit", "limit", (onAdd) => openLimitBuilder(columns, onAdd)),
    ui.h3({}, "Funds, drawn in this order"),
    renderOptionList(store, "fund", "fund", (onAdd) => openFundBuilder(columns, onAdd)),
  );
}

/** Return the value and the setter of `column` in an option whose values read "COLUMN=VALUE". */
function bindColumnOption(store, name, column) {
  const isOwn = (entry) => entry.startsWith(`${column}=`);
  const setValue = (value) =>
    store.setOptions({
      [name]: [
        ...store.listOptionValues(name).filter((entry) => !isOwn(entry)),
        ...(value ? [`${column}=${value}`] : []),
      ],
    });
  return [
    store
      .listOptionValues(name)
      .find(isOwn)
      ?.slice(column.length + 1) ?? null,
    setValue,
  ];
}

function renderYears(store) {
  const { periods, summable } = store.preview.columns;
  const renderTiming = (column, index) =>
    ui.div(
      { class: "field-grid" },
      renderSelect(
        `timing-${index}`,
        `${column} falls`,
        listOptions(TIMINGS, "As in the file"),
        ...bindColumnOption(store, "timing", column),
      ),
      renderNumberField(
        `escalation-${index}`,
        "and rises each year by",
        ...bindColumnOption(store, "escalation", column),
        { isShare: true, placeholder: "As in the file" },
      ),
    );
  return renderPanel(
    "setup-years",
    "Years",
    ui.div(
      { class: "field-grid" },
      renderTextField(
        "option-periods",
        "First and last year",
        ...bindOption(store, "periods"),
        periods.length ? `${periods[0]}-${periods.at(-1)}` : "Such as 2027-2031",
      ),
      periods.length > 0 &&
        renderOptionNumber(store, "slip", "Years that a project may slip", "As in the file", Number),
    ),
    periods.length > 0 &&
      store.preview.role_keywords &&
      ui.details({}, ui.summary({}, "Timing and inflation of each column"), summable.map(renderTiming)),
  );
}

function renderUncertainty(store) {
  const { columns, suggestions } = store.preview;
  const chosen = store.listOptionValues("uncertain");
  const names = [...new Set([...(suggestions.uncertain ?? []), ...chosen])].sort();
  const inFile = columns.uncertain.filter((name) => !names.includes(name) && columns.summable.includes(name));
  const toggleColumn = (name, isChecked) =>
    store.setOptions({
      uncertain: [
        ...store.listOptionValues("uncertain").filter((other) => other !== name),
        ...(isChecked ? [name] : []),
      ],
    });
  return renderPanel(
    "setup-uncertainty",
    "Uncertainty",
    names.map((name, index) =>
      renderCheckbox(
        index ? `uncertain-${index}` : "option-uncertain",
        `Use the estimates of ${name}`,
        chosen.includes(name),
        (isChecked) => toggleColumn(name, isChecked),
      ),
    ),
    ui.p(
      { class: "note" },
      inFile.length > 0 && `The file makes ${inFile.join(" and ")} uncertain. `,
      names.length + inFile.length > 0
        ? "The worst outcomes of an uncertain column can be an objective or a limit."
        : "Give columns the roles low and high, or chance of success, to plan for a bad case.",
    ),
  );
}

function renderToday(store) {
  const { document: stored, preview } = store;
  const removePlan = (name) =>
    store.updateDocument(({ plans, current_plan: current }) => ({
      plans: plans.filter((plan) => plan.name !== name),
      current_plan: current === name ? null : current,
    }));
  return renderPanel(
    "setup-today",
    "Today's plan",
    ui.div(
      { class: "field-grid" },
      renderOptionSelect(
        store,
        "current",
        "Column that marks it",
        listOptions(
          preview.roles.map(({ heading }) => heading),
          "None, or as in the file",
        ),
      ),
      stored.plans.length > 0 &&
        renderPlanSelect(stored, (name) => store.updateDocument(() => ({ current_plan: name }))),
    ),
    ui.ul(
      { class: "items" },
      stored.plans.map(({ name, date }) =>
        ui.li(
          {},
          ui.span({ class: "item-name" }, name, ui.small({}, date)),
          renderRemoveButton(`Delete the plan ${name}`, () => removePlan(name)),
        ),
      ),
    ),
  );
}

function renderRows(workspace) {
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
    ui.p({ id: "row-link" }, ui.a({ href: `#${workspace.id}/projects` }, "See, edit, skip or keep any row")),
    renderCheckbox(
      "option-skip_incomplete",
      "Leave out projects that lack a needed number",
      ...bindOption(store, "skip_incomplete"),
    ),
    renderOptionList(store, "where", "filter", (onAdd) => openFilterBuilder(preview.columns, onAdd)),
    renderOptionList(store, "score", "rating scale", (onAdd) => openScoreBuilder(preview.columns, onAdd)),
  );
}

function renderFile(workspace) {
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
      renderOptionSelect(store, "decimal", "Decimal mark", [
        [null, "Detected"],
        [".", "Point: 1,200.50"],
        [",", "Comma: 1.200,50"],
      ]),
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

export function renderSetup(workspace) {
  const { store } = workspace;
  if (!store.preview) return ui.p({ class: "note" }, "Reading the file…");
  const hasTable = Boolean(store.preview.roles);
  return [
    renderOutcome(workspace),
    ui.div(
      { class: "setup setup-form", "aria-busy": String(store.isBusy) },
      ui.div(
        {},
        hasTable
          ? [
              renderObjectives(store),
              renderYears(store),
              renderLimits(store),
              renderUncertainty(store),
              renderToday(store),
            ]
          : renderFile(workspace),
      ),
      ui.div(
        {},
        hasTable && [
          renderPanel("setup-columns", "Columns", renderRoleTable(store)),
          renderRows(workspace),
          renderFile(workspace),
        ],
      ),
    ),
  ];
}
