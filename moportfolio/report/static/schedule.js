// The selected portfolio over time: spend against each budget, and a Gantt chart.

import {
  CHARACTER_WIDTH,
  computeTicks,
  createScale,
  hideTooltip,
  renderChart,
  renderLegend,
  renderSvg,
  showTooltip,
} from "#report/chart.js";
import {
  computeExtent,
  createRange,
  formatCompact,
  formatCount,
  formatDecimal,
  formatInteger,
  html,
  renderSection,
  renderSelect,
  setChildren,
  sumNumbers,
  svg,
} from "#report/dom.js";
import { renderFilterNote, renderProjectLink, searchProjects } from "#report/projects.js";
import { renderLazyDetails, renderOverflow, renderTable } from "#report/tables.js";

const SPEND_CHART_HEIGHT = 230;
const VISIBLE_GANTT_ROW_COUNT = 60;
const VISIBLE_BUDGET_COUNT = 2;
const MAX_GROUPING_COUNT = 6;
const MAX_PHONE_PERIOD_COUNT = 12; // with more, a phone shows an amount only on a tap

/** Return one budget's figures for each period, and then for later spend. A missing figure is null. */
export function computeBudgetUse(budget, row) {
  let [carried, earlierSpend] = [0, 0];
  return budget.spend.map((series, index) => {
    const spend = series && series.values[row] - (budget.is_spend_cumulative ? earlierSpend : 0);
    const cap = budget.caps[index] ?? null;
    const period = {
      spend,
      cap,
      carried: cap === null ? null : carried,
      unspent: cap === null ? null : cap + carried - spend,
    };
    carried = budget.has_carry_over ? period.unspent : 0;
    earlierSpend += spend;
    return period;
  });
}

function drawSpendChart(periods, budget, row, width) {
  const use = computeBudgetUse(budget, row);
  const height = SPEND_CHART_HEIGHT;
  const [min, max] = computeExtent([0, ...use.flatMap(({ spend, cap, carried }) => [spend, cap, cap + carried])]);
  const domain = [min, max * 1.08 || 1];
  const ticks = computeTicks(domain, 4);
  const frame = {
    left: 12 + CHARACTER_WIDTH * Math.max(...ticks.map(({ text }) => text.length)),
    top: 8,
    bottom: height - 24,
  };
  const scaleY = createScale(domain, [frame.bottom, frame.top]);
  const labels = use.length > periods.length ? [...periods, "Later"] : periods;
  const bandWidth = (width - frame.left) / labels.length;
  const labelStep = Math.ceil((CHARACTER_WIDTH * Math.max(...labels.map((label) => label.length)) + 6) / bandWidth);
  const renderPeriod = (label, index) => {
    const center = frame.left + bandWidth * (index + 0.5);
    const halfWidth = Math.min(bandWidth * 0.42, 52);
    const renderBar = (className, start, end, barHalfWidth) =>
      svg.rect({
        class: className,
        x: center - barHalfWidth,
        width: 2 * barHalfWidth,
        y: scaleY(Math.max(start, end)),
        height: Math.abs(scaleY(start) - scaleY(end)),
        rx: 2,
      });
    const { spend, cap, carried, unspent } = use[index];
    return [
      cap !== null && renderBar("budget-bar", 0, cap, halfWidth),
      carried > 0 && renderBar("carried-bar", cap, cap + carried, halfWidth),
      spend !== null &&
        renderBar(unspent < -1e-9 * Math.abs(cap) ? "spend-bar over" : "spend-bar", 0, spend, halfWidth * 0.62),
      index % labelStep === 0 && svg.text({ x: center, y: frame.bottom + 14, class: "tick centered" }, label),
    ];
  };
  return renderSvg(
    width,
    height,
    `Spend against ${budget.name} in each period`,
    {},
    svg.g(
      { class: "grid" },
      ticks.map(({ value }) => svg.line({ x1: frame.left, x2: width, y1: scaleY(value), y2: scaleY(value) })),
    ),
    ticks.map(({ value, text }) => svg.text({ x: frame.left - 8, y: scaleY(value), class: "tick end" }, text)),
    labels.map(renderPeriod),
  );
}

function renderBudget(periods, budget, row, budgetIndex) {
  const fields = [
    ["cap", "Budget"],
    budget.has_carry_over && ["carried", "Carried in"],
    ["spend", "Spend"],
    ["unspent", "Unspent"],
  ].filter(Boolean);
  const header = ["Period", ...fields.map(([, heading]) => heading)];
  const rows = computeBudgetUse(budget, row).map((period, index) => [
    periods[index] ?? "Later",
    ...fields.map(([key]) => (period[key] === null ? "" : budget.formatAmount(period[key]))),
  ]);
  return html.div(
    { class: "budget" },
    html.h3({}, budget.name),
    html.div(
      { class: "halves" },
      html.div(
        {},
        renderChart(null, (width) => drawSpendChart(periods, budget, row, width), { height: SPEND_CHART_HEIGHT }),
        renderLegend([
          ["swatch spend", "Spend"],
          ["swatch available", "Budget"],
          budget.has_carry_over && ["swatch carried", "Carried in"],
        ]),
      ),
      renderTable(`budget-${budgetIndex}`, { header, rows }),
    ),
  );
}

/** The text columns that split the projects into a readable number of groups, the most even first. */
const listGroupings = (result) =>
  result.projects.text_columns
    .filter((column) => column.largest_group_size)
    .sort((first, second) => first.largest_group_size - second.largest_group_size)
    .slice(0, MAX_GROUPING_COUNT);

function renderGantt(page) {
  const { result, state } = page;
  const { periods, schedule } = result.view;
  const { ids, names } = result.projects;
  const today =
    result.todayRow === undefined || state.row === result.todayRow ? new Map() : result.getChoices(result.todayRow);
  const matches = new Set(searchProjects(result.projects, state.ganttQuery));
  const choices = result.getChoices(state.row);
  const entries = [...choices]
    .filter(([project]) => matches.has(project))
    .map(([project, variable]) => {
      const [start, parts] = [result.getStartIndex(variable), result.getParts(variable)];
      const amounts = createRange(periods.length + 1).fill(0);
      for (const part of parts) {
        for (const [offset, amount] of schedule.profiles[schedule.profile_indices[part]].entries())
          amounts[Math.min(start + offset, periods.length)] += amount;
      }
      return { project, variable, start, end: schedule.ends[parts[0]], amounts, total: sumNumbers(amounts) };
    })
    .sort((first, second) => first.start - second.start || second.total - first.total);
  const labels = entries.some(({ end }) => end > periods.length) ? [...periods, "Later"] : periods;
  const renderCells = (amounts, start, end, previousStart) => {
    const peak = Math.max(...amounts.map(Math.abs)) || 1;
    return labels.map((label, index) => {
      if (index < start || index >= end) return html.span({ class: index === previousStart && "previous-start" });
      const className = `bar${index === start ? " first" : ""}${index === Math.min(end, labels.length) - 1 ? " last" : ""}`;
      return html.span(
        {
          class: className,
          title: `${label}: ${formatDecimal(amounts[index])}`,
          onclick: (event) => showTooltip(event, [event.currentTarget.title]),
          style: { "--intensity": Math.abs(amounts[index]) / peak },
        },
        amounts[index] !== 0 && html.span({}, formatCompact(amounts[index])),
      );
    });
  };
  const renderEntry = ({ project, variable, start, end, amounts }) => {
    const previousStart = today.has(project) ? result.getStartIndex(today.get(project)) : undefined;
    const details = [
      result.getOption(variable),
      previousStart !== undefined && previousStart !== start && `was ${periods[previousStart]}`,
    ].filter(Boolean);
    return html.div(
      { class: "gantt-row" },
      html.span(
        { class: "gantt-name", title: names[project] },
        renderProjectLink(ids[project], names[project]),
        details.length > 0 && html.small({}, details.join(", ")),
      ),
      renderCells(amounts, start, end, previousStart),
    );
  };
  const renderGroup = ([name, members]) => {
    const amounts = createRange(periods.length + 1).map((index) =>
      sumNumbers(members.map((entry) => entry.amounts[index])),
    );
    const [start, end] = computeExtent(members.flatMap((entry) => [entry.start, entry.end]));
    const summary = html.summary(
      { class: "gantt-row" },
      html.span(
        { class: "gantt-name", title: name },
        html.b({}, name || "(blank)"),
        html.small({}, formatInteger(members.length)),
      ),
      renderCells(amounts, start, end),
    );
    return renderLazyDetails({ class: "gantt-group" }, summary, () => members.map(renderEntry));
  };
  const grouping = !state.ganttQuery && listGroupings(result).find(({ name }) => name === state.grouping);
  const getGroupTotal = ([, members]) => sumNumbers(members.map(({ total }) => total));
  const body = grouping
    ? [...Map.groupBy(entries, ({ project }) => grouping.labels[grouping.codes[project]])]
        .sort((first, second) => getGroupTotal(second) - getGroupTotal(first))
        .map(renderGroup)
    : renderOverflow(entries, VISIBLE_GANTT_ROW_COUNT, (items) => items.map(renderEntry));
  const header = html.div(
    { class: "gantt-row gantt-header" },
    html.span({}, formatCount(entries.length, "project")),
    labels.map((label) => html.span({}, html.span({}, label))),
  );
  const query = state.ganttQuery.trim();
  return [
    renderFilterNote([query && `matching “${query}”`], entries.length, choices.size, "project"),
    html.div(
      {
        id: "gantt",
        class: labels.length > MAX_PHONE_PERIOD_COUNT && "dense",
        style: { "--period-count": labels.length },
        onpointerleave: ({ pointerType }) => pointerType === "mouse" && hideTooltip(),
      },
      html.div({ class: "gantt-head" }, header),
      html.div({ class: "gantt-body" }, body),
    ),
  ];
}

export function renderScheduleSection(page) {
  const { result, state } = page;
  const { periods, schedule } = result.view;
  if (state.grouping === undefined)
    state.grouping =
      result.projects.ids.length > 2 * VISIBLE_GANTT_ROW_COUNT ? (listGroupings(result)[0]?.name ?? null) : null;
  const { budgets } = result;
  const gantt = html.div({}, renderGantt(page));
  const updateGantt = (changes) => {
    Object.assign(state, changes);
    setChildren(gantt, renderGantt(page));
  };
  const groupingOptions = [[null, "Nothing"], ...listGroupings(result).map(({ name }) => [name, name])];
  return renderSection(
    "schedule",
    `Schedule of ${result.formatName(state.row)}`,
    null,
    renderOverflow(budgets, VISIBLE_BUDGET_COUNT, (items) =>
      items.map((budget) => renderBudget(periods, budget, state.row, budgets.indexOf(budget))),
    ),
    html.div(
      { class: "toolbar" },
      html.div(
        {},
        html.h3({}, "When each project runs"),
        schedule.column &&
          html.p(
            { class: "note" },
            `The figures are ${schedule.column} in each period; a stronger colour is more within a row.`,
          ),
      ),
      html.div(
        { class: "controls inline screen" },
        listGroupings(result).length > 0 &&
          renderSelect("gantt-grouping", "Group by", groupingOptions, state.grouping, (grouping) =>
            updateGantt({ grouping }),
          ),
        html.label(
          { class: "field" },
          html.span({}, "Search"),
          html.input({
            id: "gantt-search",
            type: "search",
            value: state.ganttQuery,
            oninput: ({ target }) => updateGantt({ ganttQuery: target.value }),
          }),
        ),
      ),
    ),
    gantt,
  );
}
