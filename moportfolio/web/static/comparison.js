// What a what-if changed against another, and all saved what-ifs side by side.

import { formatCount, formatInteger, html, openDialog, renderSelect, setChildren } from "#report/dom.js";
import { getDefaultRow } from "#report/page.js";
import { renderChangeGroups, renderDifference } from "#report/portfolio.js";
import { listChanges } from "#report/result.js";
import { renderTable } from "#report/tables.js";
import { ORIGINAL_NAME } from "#web/references.js";
import { EMPTY_WHAT_IF } from "#web/session.js";

/** Return the row of `target` that corresponds to `row` of `source`: the same kind of card, else the nearest point. */
export function matchRow(source, row, target) {
  const entry = source.findFeatured(row);
  const isUnique = (result) => result.featured.filter(({ label }) => label === entry.label).length === 1;
  if (entry && isUnique(source) && isUnique(target))
    return target.featured.find(({ label }) => label === entry.label).row;
  const point = source.getPoint(row);
  const hasCommonObjective = target.objectives.some(({ name }) => point.has(name));
  const rows = entry && target.shortlist.length ? target.shortlist.map((card) => card.row) : undefined;
  return hasCommonObjective ? target.findNearestRow(point, rows) : getDefaultRow(target);
}

const formatBestLabel = ({ name, sense }) => `${sense === "max" ? "Most" : "Least"} ${name} possible`;
const findObjective = (result, { name, sense }) =>
  result.objectives.find((series) => series.name === name && series.sense === sense);

function renderDifferences(page) {
  const {
    result,
    state: { row },
    reference,
  } = page;
  const other = reference.result;
  if (!result.rowCount || !other.rowCount) {
    return html.p(
      { class: "note" },
      `${reference.name} has ${formatCount(other.view.front_size, "portfolio")}, and this has ${formatInteger(result.view.front_size)}.`,
    );
  }
  const renderBest = (series) => {
    const [otherSeries, bestRow] = [findObjective(other, series), result.findBestRow(series)];
    const difference = otherSeries && series.compareRows(bestRow, otherSeries, other.findBestRow(otherSeries));
    return html.div(
      {},
      html.dt({}, formatBestLabel(series)),
      html.dd(
        {},
        html.b({}, series.formatRow(bestRow)),
        " ",
        difference && (difference.tone ? renderDifference(difference) : html.span({ class: "note" }, "no change")),
      ),
    );
  };
  const otherRow = matchRow(result, row, other);
  const isProven = [result, other].every(({ view }) => view.status.name === "complete");
  return [
    html.div(
      {},
      html.dl({ id: "best-totals" }, result.objectives.map(renderBest)),
      !isProven && html.p({ class: "note" }, "Among the portfolios found; a small difference may not be real."),
    ),
    html.div(
      {},
      html.p({ class: "note" }, `${result.formatName(row)}, against the earlier ${other.formatName(otherRow)}:`),
      renderChangeGroups("what-if", listChanges(result, row, other, otherRow), 3),
    ),
  ];
}

export function renderChangeBanner(session) {
  const { page } = session;
  const reference = session.references.findChosen();
  if (!reference) return null;
  const options = session.references.listEntries().map(({ id, name }) => [id, name]);
  return html.div(
    { id: "what-changed", class: "panel" },
    html.div(
      { class: "toolbar" },
      html.h2({}, "What changed"),
      html.div(
        { class: "controls inline" },
        renderSelect("reference", "against", options, reference.id, (id) => session.references.selectEntry(id)),
      ),
    ),
    page.reference
      ? page.bindToSelection(html.div({ class: "differences" }), renderDifferences)
      : html.p(
          { class: reference.errorMessage ? "worse" : "note" },
          reference.errorMessage ?? `Solving “${reference.name}”…`,
        ),
  );
}

/** `outcomes` has a Result or an Error for each of the first `entries`. */
function renderComparisonTable(entries, outcomes) {
  const results = outcomes.filter((outcome) => !(outcome instanceof Error));
  const objectives = [
    ...new Map(
      results.flatMap((result) => result.objectives).map((series) => [formatBestLabel(series), series]),
    ).values(),
  ];
  const original = outcomes[0].rowCount > 0 && outcomes[0];
  const renderBest = (result, objective) => {
    const [series, originalSeries] = [findObjective(result, objective), original && findObjective(original, objective)];
    if (!series || !result.rowCount) return "";
    const row = result.findBestRow(series);
    const difference = originalSeries && series.compareRows(row, originalSeries, original.findBestRow(originalSeries));
    return [series.formatRow(row), difference?.tone && html.div({}, renderDifference(difference))];
  };
  const renderCells = (outcome) =>
    outcome instanceof Error
      ? [html.span({ class: "worse" }, outcome.message)]
      : [
          outcome.view.status.label,
          formatInteger(outcome.view.front_size),
          ...objectives.map((objective) => renderBest(outcome, objective)),
        ];
  return renderTable("what-if-table", {
    header: ["What-if", "Result", "Trade-offs", ...objectives.map(formatBestLabel)],
    numeric: [false, false],
    rows: outcomes.map((outcome, index) => [entries[index].name, ...renderCells(outcome)]),
  });
}

export async function openComparisonDialog(session) {
  const entries = [{ name: ORIGINAL_NAME, what_if: EMPTY_WHAT_IF }, ...session.saved];
  const content = html.div({}, html.p({ class: "note" }, "Solving each what-if…"));
  const abortController = new AbortController();
  openDialog("comparison-dialog", "All what-ifs", content).addEventListener("close", () => abortController.abort());
  const outcomes = [];
  for (const entry of entries) {
    outcomes.push(
      await session.loadResult(entry.what_if, "comparison", abortController.signal).catch((error) => error),
    );
    if (abortController.signal.aborted) return;
    setChildren(
      content,
      renderComparisonTable(entries, outcomes),
      outcomes.length < entries.length && html.p({ class: "note" }, `Solving ${entries[outcomes.length].name}…`),
    );
  }
}
