import { openFormulaBuilder, openFundBuilder, openLimitBuilder } from "#web/builders.js";
import {
  listOptions,
  renderCheckbox,
  renderLimitGroups,
  renderNumberField,
  renderObjectiveEditor,
  renderRemoveButton,
  renderSelect,
  renderTextField,
} from "#web/controls.js";
import { bindOption, renderOptionList, renderOptionNumber, renderOptionSelect, renderPanel } from "#web/options.js";
import { renderOutcome } from "#web/outcome.js";
import { renderPlanSelect } from "#web/plans.js";
import { renderRoleTable } from "#web/roles.js";
import { renderFile, renderRows } from "#web/source.js";
import { ui } from "#web/view.js";

const TIMINGS = [
  "every year from its start",
  "every year after it ends",
  "fixed years",
  "until it starts",
  "until it ends",
];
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
