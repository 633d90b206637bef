// The panels of the setup screen on budgets, limits, funds and partial funding.

import { openFundBuilder } from "#web/builders.js";
import { listOptions, renderCheckbox, renderLimitGroups, renderNumberField } from "#web/controls.js";
import { openLimitBuilder } from "#web/limit-builder.js";
import {
  bindOption,
  renderOptionFlags,
  renderOptionList,
  renderOptionNumber,
  renderOptionSelect,
  renderPanel,
} from "#web/options.js";
import { ui } from "#web/view.js";

const renderBounds = (store, groups, idPrefix) =>
  renderLimitGroups(
    groups,
    () => store.document.bounds,
    (bounds) => store.updateDocument(() => ({ bounds })),
    idPrefix,
  );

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

export function renderLimits(store) {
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
    renderBounds(
      store,
      limits.filter(({ fund }) => fund === null),
    ),
    renderOptionList(store, "limit", "limit", (onAdd) => openLimitBuilder(columns, onAdd)),
  );
}

export const renderConstraints = (store) =>
  renderPanel("setup-limits", "Constraints", renderBounds(store, store.preview.limits));

export function renderFunds(store) {
  const { columns, funds, limits } = store.preview;
  const groups = funds.map(({ id, name, terms }) => ({
    ...(limits.find(({ fund }) => fund === id) ?? { name, key: id, bounds: [] }),
    terms,
  }));
  return renderPanel(
    "setup-funds",
    "Funds",
    ui.p(
      { class: "note" },
      "Funds pay all costs, and are drawn in this order. The solver chooses which pays for what.",
    ),
    renderBounds(store, groups, "fund-"),
    renderOptionList(store, "fund", "fund", (onAdd) => openFundBuilder(columns, onAdd)),
  );
}

export function renderPartialFunding(store) {
  const getShares = () => String(bindOption(store, "partial")[0]).match(/[\d.]+ ?%?/g) ?? [];
  const setShares = (least, step) =>
    store.setOptions({ partial: least ? `${least}${step ? ` in steps of ${step}` : ""}` : null });
  const [least, step] = getShares();
  const cost = store.document.options.cost ?? "cost";
  return renderPanel(
    "setup-partial",
    "Partial funding",
    ui.div(
      { class: "field-grid" },
      renderNumberField(
        "option-partial",
        "Least share of a project",
        least,
        (text) => setShares(text, getShares()[1]),
        { isShare: true, placeholder: "All or nothing" },
      ),
      renderNumberField("partial-step", "In steps of", step, (text) => setShares(getShares()[0] ?? text, text), {
        isShare: true,
        placeholder: "1%",
      }),
    ),
    least &&
      renderOptionFlags(
        store,
        "fixed",
        store.preview.columns.summable.filter((name) => name !== cost),
        (name) => `Count ${name} in full at any share`,
      ),
  );
}
