// The board's page: the selected plan, and what a signatory needs to know of it.

import { createRange, formatCount, formatInteger, html, renderSection, sumNumbers } from "#report/dom.js";
import { renderDifference, renderLimitUse, renderRowSelect } from "#report/portfolio.js";
import { renderProjectLink } from "#report/projects.js";
import { computeBudgetUse } from "#report/schedule.js";
import { renderTable } from "#report/tables.js";

// One A4 page holds this many table rows and lines of summary. The lists of projects get what is left.
const PAGE_ROW_COUNT = 30;
const LINE_LENGTH = 95;
const MIN_PROJECT_COUNT = 8;
const MAX_BUDGET_COUNT = 10;
const MAX_TOTAL_COUNT = 8;
const MAX_GROUP_COUNT = 25;
const WORD_LIST = new Intl.ListFormat("en-GB");
const lowerFirst = (text) => text[0].toLowerCase() + text.slice(1);

/** Return "Against A (most benefit), it has 20 less risk, for 300 less benefit." */
function formatTradeOff(result, row) {
  const isDifferent = (other) => result.objectives.some(({ units }) => units[row] !== units[other.row]);
  const other = result.view.board.references.map((mark) => result.findMarked(mark)).find(isDifferent);
  if (!other) return null;
  const phrases = { better: [], worse: [] };
  for (const series of result.objectives) {
    const { text, tone } = series.compareRows(row, series, other.row);
    const [noun, amount] = [
      series.counted_noun,
      text.replace(/^[+-]/, "").replace(/(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)/, "$1"),
    ];
    const direction = series.is_tail ? tone : text.startsWith("+") ? "more" : noun ? "fewer" : "less";
    phrases[tone]?.push(`${amount} ${direction} ${noun ? noun + (amount === "1" ? "" : "s") : series.label}`);
  }
  const sides = Object.values(phrases).filter((side) => side.length);
  return `Against ${other.mark} (${lowerFirst(other.label)}), it has ${sides.map((side) => WORD_LIST.format(side)).join(", for ")}.`;
}

function renderTotals(result, row) {
  const today = row === result.todayRow ? undefined : result.findFeatured(result.todayRow);
  const [count, todayCount] = [row, today?.row ?? row].map((index) => result.getChoices(index).size);
  const rows = result.columns
    .slice(0, Math.max(MAX_TOTAL_COUNT, result.objectives.length))
    .filter((series) => series.counted_noun !== "project")
    .map((series) => [
      series.label,
      html.b({}, series.formatRow(row)),
      today && series.formatRow(today.row),
      today && renderDifference(series.compareRows(row, series, today.row)),
    ]);
  rows.push(...result.view.ratios.map(({ name, texts }) => [name, html.b({}, texts[row]), today && texts[today.row]]));
  const countChange = `${count > todayCount ? "+" : ""}${formatInteger(count - todayCount)}`;
  rows.push([`${result.noun}s`, html.b({}, formatInteger(count)), formatInteger(todayCount), countChange]);
  const header = ["Total", "This plan", ...(today ? [today.fits ? "Today" : "Today (does not fit)", "Change"] : [])];
  return renderTable("board-totals", { header, rows });
}

function renderSpend(result, row) {
  const limits = result.limits.filter((limit) => limit.is_budget).slice(0, MAX_BUDGET_COUNT);
  const yearly = result.budgets[0];
  const periods = yearly && computeBudgetUse(yearly, row).slice(0, result.view.periods.length);
  const formatAmount = (amount) => (amount === null ? "" : yearly.formatAmount(amount));
  return html.div(
    { id: "board-spend" },
    yearly &&
      renderTable(null, {
        header: [yearly.name, "Spend", "Budget", yearly.has_carry_over ? "Carried on" : "Left"],
        rows: periods
          .slice(0, MAX_BUDGET_COUNT)
          .map(({ spend, cap, unspent }, index) => [
            result.view.periods[index],
            ...[spend, cap, unspent].map(formatAmount),
          ]),
      }),
    periods?.length > MAX_BUDGET_COUNT && html.p({ class: "note" }, "The schedule has the later periods."),
    html.ul(
      { class: "limit-list" },
      limits.slice(0, yearly ? 2 : undefined).map((limit) => renderLimitUse(limit, row)),
    ),
    result.view.details?.sources[row] && renderTable("board-sources", result.view.details.sources[row]),
  );
}

/** The projects that are in, and those that are out: changes from today first, then the largest. */
function renderMembership(result, row, maxCount) {
  const { ids, names } = result.projects;
  const choices = result.getChoices(row);
  const today = result.todayRow === undefined ? null : result.getChoices(result.todayRow);
  const [spend] = result.amounts;
  const entries = createRange(ids.length).map((project) => {
    const [variable, previous] = [choices.get(project), today?.get(project)];
    const isIn = variable !== undefined;
    const change = isIn ? (previous === undefined ? "new" : `was ${result.formatChoice(previous)}`) : "dropped";
    return {
      project,
      isIn,
      detail: isIn && result.formatChoice(variable),
      change: today && variable !== previous && change,
      amount: result.getAmount(spend, variable ?? previous ?? result.getFirstVariable(project)),
    };
  });
  entries.sort((first, second) => Number(!first.change) - Number(!second.change) || second.amount - first.amount);
  const hasAmounts = spend.name !== "count";
  const renderList = (isIn) => {
    const members = entries.filter((entry) => entry.isIn === isIn);
    const shownCount = members.length > maxCount + 1 ? maxCount : members.length;
    const rows = members
      .slice(0, shownCount)
      .map(({ project, detail, change, amount }) => [
        html.span(
          { class: "board-name" },
          renderProjectLink(ids[project], names[project]),
          detail && html.small({}, detail),
          change && html.small({ class: "caution" }, change),
        ),
        spend.formatValue(amount),
      ]);
    const rest = members.slice(shownCount).map(({ amount }) => amount);
    if (rest.length) rows.push([`and ${formatInteger(rest.length)} more`, spend.formatValue(sumNumbers(rest))]);
    const label = result.isModel ? (isIn ? "Not 0" : "At 0") : isIn ? "In" : "Out";
    const header = [`${label}: ${formatCount(members.length, result.noun)}`, ...(hasAmounts ? [spend.label] : [])];
    return renderTable(isIn ? "board-in" : "board-out", { header, rows });
  };
  return html.div({ class: "halves" }, renderList(true), renderList(false));
}

function renderGrouping({ name, groups }, row, index) {
  const counts = (group) => group.totals[0].values[row];
  const shown = groups.length > MAX_GROUP_COUNT ? groups.filter(counts) : groups;
  return [
    renderTable(`groups-${index}`, {
      header: [name, ...groups[0].totals.map((series) => series.label)],
      rows: shown.map(({ label, totals }) => [label, ...totals.map((series) => series.formatRow(row))]),
    }),
    shown.length < groups.length &&
      html.p({ class: "note" }, `Nothing is chosen in the other ${formatInteger(groups.length - shown.length)}.`),
  ];
}

export function renderBoardSection(page) {
  const { result, state, host } = page;
  const { row } = state;
  const entry = result.findFeatured(row);
  const hasLabel = entry && row < result.rowCount;
  const thresholds = result.criteria
    .filter(({ name }) => state.thresholds.has(name))
    .map(
      (series) =>
        `${series.label} at ${series.sense === "max" ? "least" : "most"} ${series.formatValue(state.thresholds.get(series.name))}`,
    );
  const sentences = [
    formatTradeOff(result, row),
    hasLabel && !result.view.board.beating_marks.includes(entry.mark) && result.view.board.today_note,
    ...result.chances.map((series) => `The ${series.label} is ${series.formatRow(row)}.`),
    thresholds.length > 0 &&
      page.listMatchingRows().includes(row) &&
      `It was picked with ${WORD_LIST.format(thresholds)}.`,
    ...(entry?.notes ?? []),
  ].filter(Boolean);
  const summaries = [renderTotals(result, row), renderSpend(result, row)];
  const groupings = result.groupings.map((grouping, index) => renderGrouping(grouping, row, index));
  const countRows = (element) => element.querySelectorAll("tr").length + 1.2 * element.querySelectorAll("li").length;
  const countLines = (text) => Math.ceil(text.length / LINE_LENGTH);
  const { aim, status } = result.view;
  const usedRowCount =
    Math.max(...summaries.map(countRows)) +
    sumNumbers(groupings.map(([table]) => countRows(table) + 0.5)) +
    sumNumbers([aim, status.sentence, ...status.caveats, sentences.join(" ")].map(countLines));
  return renderSection(
    "board",
    `The plan: ${result.formatName(row)}${hasLabel ? `, ${lowerFirst(entry.label)}` : ""}`,
    null,
    sentences.length > 0 && html.p({ id: "board-summary" }, sentences.join(" ")),
    html.p({ id: "board-proof", class: entry?.fits === false && "worse" }, entry?.proof ?? result.view.board.proof),
    html.div(
      { class: "controls inline screen" },
      result.rowCount + result.alternatives.length > 1 && renderRowSelect(page, "board-row"),
      host.renderPortfolioActions?.(row),
      host.renderBoardActions?.(),
    ),
    html.div({ class: "halves" }, summaries),
    renderMembership(result, row, Math.max(MIN_PROJECT_COUNT, Math.floor(PAGE_ROW_COUNT - usedRowCount))),
    html.p({ class: "signature" }, html.span({}, "Approved by"), html.span({}, "Date")),
    groupings,
  );
}
