// How the document reads: its summary, or an error with its remedies as controls.

import { formatCount, formatInteger } from "#report/dom.js";
import { renderButton, renderTextField } from "#web/controls.js";
import { formatCountedOnce } from "#web/formula-builder.js";
import { listObjectives, setObjectives } from "#web/options.js";
import { ui } from "#web/view.js";

const SUGGESTION_LABELS = {
  periods: (years) => `Plan by year (${years})`,
  uncertain: (columns) => `Treat ${columns.join(", ")} as uncertain`,
};
// The controls that are not called `option-KEYWORD`.
const CONTROL_IDS = {
  maximize: "add-objective",
  minimize: "add-objective",
  role: "role-0",
  id: "role-0",
  option_column: "role-0",
  skip_rows: "open-projects",
  keep_rows: "open-projects",
};

function focusControl(workspace, keyword) {
  if (workspace.screen !== "setup") return workspace.navigateTo("setup");
  const control = document.getElementById(CONTROL_IDS[keyword] ?? `option-${keyword}`);
  control?.closest("details")?.setAttribute("open", "");
  control?.scrollIntoView({ block: "center" });
  control?.focus();
}

/** Apply a remedy's keywords: a list extends an option, and null leaves the value to the user. */
function applyResolution(workspace, changes) {
  const { store } = workspace;
  const entries = Object.entries(changes);
  const extendValue = ([name, value]) => [
    name,
    Array.isArray(value) ? [...store.listOptionValues(name), ...value] : value,
  ];
  store.setOptions(Object.fromEntries(entries.filter(([, value]) => value !== null).map(extendValue)));
  const open = entries.find(([, value]) => value === null);
  if (open) focusControl(workspace, open[0]);
}

/** An input for each of `cells`, a list of [row, column, text]. A number applies as soon as it is typed. */
function renderCellEditor(workspace, cells) {
  const renderCell = ([row, column, text]) =>
    renderTextField(
      `cell-${row}-${encodeURIComponent(column)}`,
      `Row ${row}, ${column}`,
      null,
      (value) => value && applyResolution(workspace, { cell: [`${row}:${column}=${value}`] }),
      text || "empty",
    );
  return ui.div({ id: "cell-editor", class: "controls" }, cells.map(renderCell));
}

/** Offer to replace `objective`, whose values repeat within each `group`, by a total without the repeats. */
function renderRepetitionOffer(store, [objective, group]) {
  const name = `${objective.replace(/[^\p{L}\d]+/gu, " ").trim()} reached`;
  const countOnce = () =>
    setObjectives(
      store,
      listObjectives(store).map(([other, sense]) => [other === objective ? name : other, sense]),
      {
        metric: [...store.listOptionValues("metric"), `${name} = ${formatCountedOnce(objective, group)}`],
      },
    );
  return renderButton(`Count ${objective} once for each ${group}`, countOnce, { class: "suggestion" });
}

async function showResults(workspace) {
  await workspace.store.loadPreview();
  if (workspace.store.preview.error) document.getElementById("outcome")?.focus();
  else workspace.navigateTo("results");
}

function formatRowCounts({ row_count: rowCount, skipped }) {
  return `${formatCount(rowCount, "row")}: ${formatInteger(rowCount - skipped.length)} used, ${formatInteger(skipped.length)} left out.`;
}

export function renderOutcome(workspace) {
  const {
    preview,
    document: { options },
  } = workspace.store;
  const { error, summary, suggestions = {} } = preview;
  const lacksObjectives = error?.resolutions.some(([, changes]) => changes.maximize === null);
  const message = lacksObjectives
    ? "Add one objective or more, such as the most benefit and the least risk."
    : (error?.message ?? summary);
  const offers = Object.entries(suggestions).filter(([name]) => !(name in options) && name in SUGGESTION_LABELS);
  const renderOffer = (label, changes, className) =>
    renderButton(label, () => applyResolution(workspace, changes), { class: className, "data-key": label });
  return ui.div(
    { id: "outcome", class: error && !lacksObjectives ? "callout problem" : "callout", role: "status", tabindex: -1 },
    ui.div(
      { id: "outcome-details" },
      ui.p({ id: "outcome-message" }, message),
      error?.cells.length > 0 && renderCellEditor(workspace, error.cells),
      ui.div(
        { id: "remedies", class: "controls" },
        !lacksObjectives && error?.resolutions.map(([label, changes]) => renderOffer(label, changes, "resolution")),
        offers.map(([name, value]) => renderOffer(SUGGESTION_LABELS[name](value), { [name]: value }, "suggestion")),
        preview.repetitions.map((entry) => renderRepetitionOffer(workspace.store, entry)),
      ),
      preview.skipped && !workspace.isModel && ui.p({ id: "row-counts", class: "note" }, formatRowCounts(preview)),
    ),
    renderButton("Find the best trade-offs", () => showResults(workspace), {
      id: "confirm-options",
      class: error ? null : "primary",
    }),
  );
}
