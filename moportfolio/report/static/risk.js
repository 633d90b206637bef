// The outcome distribution of the shortlist and of the selected portfolio, and the projects behind its downside.

import {
  CHARACTER_WIDTH,
  computeTicks,
  createScale,
  padExtent,
  renderChart,
  renderLegend,
  renderSvg,
} from "#report/chart.js";
import { computeExtent, createRange, html, renderSection, svg } from "#report/dom.js";
import { renderProjectLink } from "#report/projects.js";
import { Series } from "#report/result.js";
import { renderMeter, renderTable } from "#report/tables.js";

const DISTRIBUTION_ROW_HEIGHT = 58;

/** One histogram for each entry, all on one axis so that they compare. */
function drawDistributions(page, entries, width) {
  const height = entries.length * DISTRIBUTION_ROW_HEIGHT + 26;
  const domain = padExtent(computeExtent(entries.flatMap(({ profile }) => profile.bin_edges)), 0.02);
  const left = 14 + CHARACTER_WIDTH * Math.max(...entries.map(({ mark }) => mark.length));
  const scaleX = createScale(domain, [left, width - 16]);
  const ticks = computeTicks(domain, Math.max(2, width / 110));
  const renderEntry = ({ row, mark, profile: { bin_edges: edges, bin_shares: shares, p10, p50, p90 } }, index) => {
    const baseline = (index + 1) * DISTRIBUTION_ROW_HEIGHT - 8;
    const scaleHeight = (share) => (share / Math.max(...shares)) * (DISTRIBUTION_ROW_HEIGHT - 18);
    return svg.g(
      {
        class: row === page.state.row ? "distribution selected" : "distribution",
        onclick: () => page.updateState({ row }),
      },
      svg.text({ x: 0, y: baseline - 10, class: "mark-text" }, mark),
      shares.map((share, binIndex) =>
        svg.rect({
          x: scaleX(edges[binIndex]),
          width: Math.max(1, scaleX(edges[binIndex + 1]) - scaleX(edges[binIndex]) - 0.5),
          y: baseline - scaleHeight(share),
          height: scaleHeight(share),
        }),
      ),
      svg.line({ x1: scaleX(p10), x2: scaleX(p90), y1: baseline + 2, y2: baseline + 2 }),
      svg.circle({ cx: scaleX(p50), cy: baseline + 2, r: 3.5 }),
    );
  };
  return renderSvg(
    width,
    height,
    `The distribution of ${entries[0].profile.column} for each portfolio`,
    {},
    svg.g(
      { class: "grid" },
      ticks.map(({ value }) => svg.line({ x1: scaleX(value), x2: scaleX(value), y1: 0, y2: height - 24 })),
    ),
    ticks.map(({ value, text }) => svg.text({ x: scaleX(value), y: height - 10, class: "tick centered" }, text)),
    entries.map(renderEntry),
  );
}

function renderContributors({ mark, profile: { column, contributors } }) {
  const largest = Math.max(...contributors.map(([, , amount]) => Math.abs(amount)));
  return (
    contributors.length > 0 &&
    html.div(
      { class: "contributors" },
      html.h4({}, `What drives the bad outcomes of ${column} in ${mark}`),
      html.ul(
        { class: "limit-list" },
        contributors.map(([id, name, amount, text]) =>
          html.li(
            {},
            renderProjectLink(id, name),
            html.span({ class: "limit-use" }, text),
            renderMeter(Math.abs(amount) / largest, "worse"),
          ),
        ),
      ),
    )
  );
}

export function renderRiskSection(page) {
  const { result, state } = page;
  const { sentences, overruns, profiles } = result.view.risk;
  const rows = [...new Set([...result.shortlist, state].map(({ row }) => row))];
  const renderColumn = (view, columnIndex) => {
    const { name: column, extents, bins } = view;
    view.series ??= view.statistics.map((statistic) => new Series(statistic));
    const entries = rows.map((row) => {
      const [[low, high], count] = [extents[row], bins[row].length];
      const [, p10, p50, p90] = view.series.map(({ values }) => values[row]);
      const profile = {
        column,
        bin_edges: createRange(count + 1).map((index) => low + ((high - low) * index) / count),
        bin_shares: bins[row],
        p10,
        p50,
        p90,
        texts: view.series.map((series) => series.formatRow(row)),
        contributors: view.contributors[row] ?? [],
      };
      return { row, mark: result.findFeatured(row)?.mark ?? `No. ${result.getNumber(row)}`, profile };
    });
    const selected = entries.find(({ row }) => row === state.row);
    return [
      html.h3({}, column),
      html.div(
        { class: "halves" },
        html.div(
          {},
          renderChart(`distribution-${columnIndex}`, (width) => drawDistributions(page, entries, width), {
            height: entries.length * DISTRIBUTION_ROW_HEIGHT + 26,
          }),
          renderLegend([
            ["rule", "8 in 10 outcomes"],
            ["dot ink", "Median"],
          ]),
        ),
        html.div(
          {},
          renderTable(`outcomes-${columnIndex}`, {
            header: ["Portfolio", "Mean", "Low (P10)", "Median", "High (P90)"],
            rows: entries.map(({ mark, profile }) => [mark, ...profile.texts]),
          }),
          renderContributors(selected),
        ),
      ),
    ];
  };
  return renderSection(
    "risk",
    "How outcomes may vary",
    null,
    sentences.map((sentence) => html.p({}, sentence)),
    overruns.rows.length > 0 && renderTable("overruns", overruns),
    profiles.map(renderColumn),
  );
}
