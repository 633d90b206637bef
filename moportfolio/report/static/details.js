// What lies behind a portfolio's totals: doing nothing year by year, sources and uses, and cells.

import { CHARACTER_WIDTH, computeTicks, createScale, renderChart, renderLegend, renderSvg } from "#report/chart.js";
import { computeExtent, html, renderSection, svg } from "#report/dom.js";
import { Series } from "#report/result.js";
import { renderOverflow, renderTable } from "#report/tables.js";

const CHART_HEIGHT = 220;
const VISIBLE_ROW_COUNT = 24;

/** `lines` maps a class name to a value, or null, for each period. */
function drawLines(name, periods, lines, width) {
  const values = Object.values(lines)
    .flat()
    .filter((value) => value !== null);
  const [min, max] = computeExtent([0, ...values]);
  const domain = [min, max * 1.08 || 1];
  const ticks = computeTicks(domain, 4);
  const left = 12 + CHARACTER_WIDTH * Math.max(...ticks.map(({ text }) => text.length));
  const scaleY = createScale(domain, [CHART_HEIGHT - 24, 8]);
  const bandWidth = (width - left) / periods.length;
  const getX = (index) => left + bandWidth * (index + 0.5);
  const labelStep = Math.ceil((CHARACTER_WIDTH * Math.max(...periods.map((label) => label.length)) + 6) / bandWidth);
  const renderLine = ([className, series]) => {
    const points = series.flatMap((value, index) => (value === null ? [] : [[getX(index), scaleY(value)]]));
    return svg.g(
      { class: `series ${className}` },
      svg.polyline({ points: points.join(" ") }),
      points.map(([cx, cy]) => svg.circle({ cx, cy, r: 3 })),
    );
  };
  return renderSvg(
    width,
    CHART_HEIGHT,
    `${name} in each period, with the plan and with nothing done`,
    {},
    svg.g(
      { class: "grid" },
      ticks.map(({ value }) => svg.line({ x1: left, x2: width, y1: scaleY(value), y2: scaleY(value) })),
    ),
    ticks.map(({ value, text }) => svg.text({ x: left - 8, y: scaleY(value), class: "tick end" }, text)),
    periods.map(
      (label, index) =>
        index % labelStep === 0 && svg.text({ x: getX(index), y: CHART_HEIGHT - 10, class: "tick centered" }, label),
    ),
    Object.entries(lines).map(renderLine),
  );
}

function renderBaseline(periods, baseline, row, index) {
  baseline.series ??= baseline.totals.map((series) => new Series(series));
  const { name, series, do_nothing: doNothing, bounds } = baseline;
  const lines = { bound: bounds, baseline: doNothing, plan: series.map(({ values }) => values[row]) };
  const rows = periods.map((period, position) => [
    period,
    series[position].formatValue(doNothing[position]),
    series[position].formatRow(row),
  ]);
  return html.div(
    { class: "budget" },
    html.h3({}, `${name}, against doing nothing`),
    html.div(
      { class: "halves" },
      html.div(
        {},
        renderChart(null, (width) => drawLines(name, periods, lines, width), { height: CHART_HEIGHT }),
        renderLegend([
          ["swatch spend", "This plan"],
          ["swatch baseline", "Doing nothing"],
          bounds.some((bound) => bound !== null) && ["swatch bound", "The limit"],
        ]),
      ),
      renderTable(`baseline-${index}`, { header: ["Period", "Doing nothing", "This plan"], rows }),
    ),
  );
}

export function renderDetailSection(page) {
  const { result, state } = page;
  const { baselines, tables } = result.view.details;
  const renderDetail = ([heading, note, table], index) =>
    html.div(
      { id: `detail-${index}` },
      html.h3({}, heading),
      note && html.p({ class: "note" }, note),
      renderOverflow(table.rows, VISIBLE_ROW_COUNT, (rows) => renderTable(null, { ...table, rows })),
    );
  return renderSection(
    "details",
    `Behind the totals of ${result.formatName(state.row)}`,
    null,
    baselines.map((baseline, index) => renderBaseline(result.view.periods, baseline, state.row, index)),
    tables &&
      (tables[state.row]?.map(renderDetail) ??
        html.p({ class: "note" }, "Funding and cells are listed for the lettered portfolios and today's plan.")),
  );
}
