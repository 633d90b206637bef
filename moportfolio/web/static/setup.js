// The setup screen, and its panels on objectives, uncertainty and today's plan.

import { listOptions, renderObjectiveEditor, renderRemoveButton } from "#web/controls.js";
import { openFormulaBuilder } from "#web/formula-builder.js";
import { renderConstraints, renderFunds, renderLimits, renderPartialFunding } from "#web/money.js";
import {
  listObjectives,
  renderOptionFlags,
  renderOptionList,
  renderOptionSelect,
  renderPanel,
  setObjectives,
} from "#web/options.js";
import { renderOutcome } from "#web/outcome.js";
import { renderPlanSelect } from "#web/plans.js";
import { renderRoleTable } from "#web/roles.js";
import { renderFile, renderRows } from "#web/source.js";
import { ui } from "#web/view.js";
import { renderYears } from "#web/years.js";

function renderObjectives({ store, isModel }) {
  const { columns, formulas } = store.preview;
  // A column of ratings, or a row of a model, becomes an amount once it is named.
  const others = (isModel ? columns.model_rows : columns.labels).filter((name) => !columns.amounts.includes(name));
  return renderPanel(
    "setup-objectives",
    "Objectives",
    renderObjectiveEditor(
      listObjectives(store),
      [...columns.objectives, ...others.map((name) => [name, "max"])],
      (objectives) => setObjectives(store, objectives),
      0,
    ),
    !isModel && [
      ui.h3({}, "Formulas, to use as objectives or in limits"),
      ui.ul(
        { id: "file-formulas", class: "items" },
        formulas.map((formula) => ui.li({}, formula)),
      ),
      renderOptionList(store, "metric", "formula", (onAdd) => openFormulaBuilder(columns, onAdd)),
    ],
  );
}

function renderUncertainty(store) {
  const { columns, suggestions } = store.preview;
  const chosen = store.listOptionValues("uncertain");
  const names = [...new Set([...(suggestions.uncertain ?? []), ...chosen])].sort();
  const inFile = columns.uncertain.filter((name) => !names.includes(name) && columns.summable.includes(name));
  return renderPanel(
    "setup-uncertainty",
    "Uncertainty",
    renderOptionFlags(store, "uncertain", names, (name) => `Use the estimates of ${name}`),
    ui.p(
      { class: "note" },
      inFile.length > 0 && `The file makes ${inFile.join(" and ")} uncertain. `,
      names.length + inFile.length > 0
        ? "The worst outcomes of an uncertain column can be an objective or a limit."
        : "To plan for a bad case, give columns the roles low and high, or chance of success, or add them under Projects.",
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

/** Return the panels of the left and of the right column. */
function listPanels(workspace) {
  const { store } = workspace;
  if (!store.preview.roles) return [[renderFile(workspace)], []];
  if (workspace.isModel) return [[renderObjectives(workspace), renderFile(workspace)], [renderConstraints(store)]];
  const settings = [renderYears, renderLimits, renderFunds, renderPartialFunding].map((render) => render(store));
  return [
    [renderObjectives(workspace), settings],
    [
      renderPanel("setup-columns", "Columns", renderRoleTable(store)),
      renderUncertainty(store),
      renderToday(store),
      renderRows(workspace),
      renderFile(workspace),
    ],
  ];
}

export function renderSetup(workspace) {
  const { store } = workspace;
  if (!store.preview) return ui.p({ class: "note" }, "Reading the file…");
  return [
    renderOutcome(workspace),
    ui.div(
      { class: "setup setup-form", "aria-busy": String(store.isBusy) },
      listPanels(workspace).map((panels) => ui.div({}, panels)),
    ),
  ];
}
