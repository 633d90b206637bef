// Adopting a portfolio as today's plan, and comparing the plans that were adopted.

import { formatInteger, html } from "#report/dom.js";
import { renderChangeGroups } from "#report/portfolio.js";
import { renderTable } from "#report/tables.js";
import { requestJson } from "#web/api.js";
import {
  listOptions,
  openFormDialog,
  renderButton,
  renderForm,
  renderInput,
  renderSelect,
  showToast,
} from "#web/controls.js";
import { ui } from "#web/view.js";

const VISIBLE_CHANGE_COUNT = 8;

/** Return the choices of the selected portfolio by project id. */
function loadSelectedChoices(session) {
  const { result, state } = session.page;
  if (session.isStale) throw new Error("This portfolio is from before your last change. Wait for the new result.");
  const width = result.view.row_width;
  const bytes = result.selections.subarray(state.row * width, (state.row + 1) * width);
  const bits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return requestJson("POST", `${session.path}/choices`, { what_if: session.whatIf, bits });
}

/** `change` returns fields of the document. The result is solved again against the plan that is then today's. */
function updatePlans(session, change) {
  session.workspace.store.updateDocument(change);
  session.solveWhatIf();
}

async function openAdoptionDialog(session) {
  const { result, state } = session.page;
  const { store } = session.workspace;
  const title = `Adopt ${result.formatName(state.row)}`;
  const choices = await loadSelectedChoices(session);
  const initial = { name: `Plan ${store.document.plans.length + 1}`, date: new Date().toLocaleDateString("sv") };
  openFormDialog("adoption-dialog", title, initial, (fields, update, close) => {
    const renderField = (key, label, attributes) =>
      ui.label(
        { class: "field" },
        ui.span({}, label),
        renderInput(`plan-${key}`, fields[key], (text) => update({ [key]: text }), { required: true, ...attributes }),
      );
    const adoptPlan = () => {
      const { name, date } = fields;
      if (store.document.plans.some((plan) => plan.name === name))
        return showToast(`A plan named “${name}” exists. Choose another name.`);
      close();
      updatePlans(session, ({ plans }) => ({ plans: [...plans, { name, date, choices }], current_plan: name }));
    };
    return renderForm(
      {},
      adoptPlan,
      ui.p({}, "It becomes today's plan, and later changes count from it. Earlier plans stay available to compare."),
      ui.div(
        { class: "field-grid" },
        renderField("name", "Name", { maxlength: 80, pattern: ".*\\S.*" }),
        renderField("date", "Adopted on", { type: "date" }),
      ),
      ui.button({ id: "confirm-adoption", class: "primary" }, "Adopt"),
    );
  });
}

/** Group the projects that differ between two objects of choices by id, as `listChanges` does for two rows. */
function listPlanChanges(before, after, names) {
  const groups = { added: [], dropped: [], moved: [], resized: [] };
  const formatChoice = (choice) => Object.values(choice).join(", ");
  const addEntry = (group, id, detail) => groups[group].push({ id, name: names.get(id) ?? id, detail });
  for (const [id, choice] of Object.entries(after)) {
    const previous = Object.hasOwn(before, id) && before[id];
    if (!previous) addEntry("added", id, formatChoice(choice));
    else if (formatChoice(previous) !== formatChoice(choice)) {
      const isResized = previous.option !== choice.option || previous.quantity !== choice.quantity;
      addEntry(isResized ? "resized" : "moved", id, `${formatChoice(previous)} → ${formatChoice(choice)}`);
    }
  }
  for (const [id, choice] of Object.entries(before))
    if (!Object.hasOwn(after, id)) addEntry("dropped", id, formatChoice(choice));
  return groups;
}

async function openPlanDialog(session) {
  const { result, state } = session.page;
  const { plans, current_plan: currentName } = session.workspace.store.document;
  const [comparison, choices] = await Promise.all([
    requestJson("GET", `${session.path}/plans`),
    loadSelectedChoices(session),
  ]);
  const candidates = [...plans, { name: `${result.formatName(state.row)}, on screen`, choices }];
  const options = candidates.map((plan) => [plan, plan.name]);
  const initial = { before: plans.at(-2) ?? plans[0], after: plans.length > 1 ? plans.at(-1) : candidates.at(-1) };
  openFormDialog("plan-dialog", "Adopted plans", initial, ({ before, after }, update, close) => [
    ui.p({ class: "note" }, "Each plan's totals are at today's amounts."),
    renderTable("plan-table", {
      header: ["Plan", "Adopted", "Limits and rules", "Chosen", ...comparison.columns],
      numeric: [false, false, false],
      rows: plans.map((plan, index) => [
        [plan.name, plan.name === currentName && html.small({}, "today's plan")],
        plan.date,
        comparison.plans[index].fit,
        formatInteger(Object.keys(plan.choices).length),
        ...comparison.plans[index].totals,
      ]),
    }),
    ui.div(
      { class: "field-grid" },
      renderSelect("plan-before", "From", options, before, (plan) => update({ before: plan })),
      renderSelect("plan-after", "to", options, after, (plan) => update({ after: plan })),
      renderPlanSelect(session.workspace.store.document, (name) => {
        close();
        updatePlans(session, () => ({ current_plan: name }));
      }),
    ),
    renderChangeGroups(
      "plans",
      listPlanChanges(before.choices, after.choices, new Map(comparison.names)),
      VISIBLE_CHANGE_COUNT,
    ),
  ]);
}

export function renderPlanSelect({ plans, current_plan: currentName }, onChange) {
  const options = listOptions(
    plans.map(({ name }) => name),
    "As in the file",
  );
  return renderSelect("current-plan", "Today's plan", options, currentName, onChange);
}

export const renderPlanActions = (session) => [
  renderButton("Adopt as today's plan", () => openAdoptionDialog(session), { id: "adopt", class: "primary" }),
  session.workspace.store.document.plans.length > 0 &&
    renderButton("Adopted plans", () => openPlanDialog(session), { id: "compare-plans" }),
];
