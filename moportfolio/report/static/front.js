// The charts of the front: a scatter plot of two objectives, and parallel coordinates for all.

import {
  CHARACTER_WIDTH,
  computeTicks,
  createLabelPlacer,
  createScale,
  getPointerPosition,
  hideTooltip,
  padExtent,
  renderChart,
  renderLegend,
  renderSvg,
  showTooltip,
} from "#report/chart.js";
import {
  clampNumber,
  computeExtent,
  createRange,
  formatCompact,
  formatCount,
  formatInteger,
  html,
  renderButton,
  renderSelect,
  svg,
  truncateText,
} from "#report/dom.js";
import { parseTypedNumber } from "#report/numbers.js";

const FRONT_CHART_HEIGHT = 380;
const MAX_DRAWN_POINT_COUNT = 1200;
const MAX_DRAWN_LINE_COUNT = 150;
const MAX_CLICK_DISTANCE = 28;
// Today's plan widens an axis by at most this multiple of the front's own range.
const MAX_AXIS_EXTENSION = 1;

const CROSS_SHAPE = "M0 -2L5 -7L7 -5L2 0L7 5L5 7L0 2L-5 7L-7 5L-2 0L-7 -5L-5 -7Z";

function listTooltipLines(result, row) {
  return [result.formatName(row), ...result.criteria.map((series) => `${series.label}: ${series.formatRow(row)}`)];
}

/** The extent of the front on one objective, widened to those `extraValues` that lie near it. */
function computeDomain(values, extraValues) {
  const [min, max] = computeExtent(values);
  const margin = max > min ? MAX_AXIS_EXTENSION * (max - min) : Infinity;
  return padExtent(
    computeExtent([min, max, ...extraValues.filter((value) => value >= min - margin && value <= max + margin)]),
    0.07,
  );
}

/** Keep one point for each cell of a grid, coarsened until few enough remain. */
function thinPoints(points) {
  for (let cellSize = 1; points.length > MAX_DRAWN_POINT_COUNT; cellSize *= 1.5) {
    const getCell = ({ x, y }) => Math.round(x / cellSize) * 4096 + Math.round(y / cellSize);
    points = [...new Map(points.map((point) => [getCell(point), point])).values()];
  }
  return points;
}

function drawFrontChart(page, width) {
  const { result, state, reference } = page;
  const height = FRONT_CHART_HEIGHT;
  const axes = state.axes.map((index) => result.objectives[index]);
  const referenceAxes = axes.map(({ name }) => reference?.result.objectives.find((series) => series.name === name));
  const referenceValues = referenceAxes.every(Boolean)
    ? referenceAxes.map(({ values }) => values.slice(0, reference.result.rowCount))
    : [[], []];
  const domains =
    state.zoom ??
    axes.map(({ values }, index) =>
      computeDomain(
        values.slice(0, result.rowCount),
        [...values.slice(result.rowCount), ...computeExtent(referenceValues[index])].filter(Number.isFinite),
      ),
    );
  const yTicks = computeTicks(domains[1], 6, 10 ** -axes[1].decimals);
  const frame = {
    left: 14 + CHARACTER_WIDTH * Math.max(2, ...yTicks.map(({ text }) => text.length)),
    right: width - 8,
    top: 26,
    bottom: height - 44,
  };
  const xTicks = computeTicks(domains[0], Math.max(2, (frame.right - frame.left) / 100), 10 ** -axes[0].decimals);
  const [scaleX, scaleY] = [
    createScale(domains[0], [frame.left, frame.right]),
    createScale(domains[1], [frame.bottom, frame.top]),
  ];
  const locateRow = (row) => ({ row, x: scaleX(axes[0].values[row]), y: scaleY(axes[1].values[row]) });
  const isInside = ({ x, y }) => x >= frame.left && x <= frame.right && y >= frame.top && y <= frame.bottom;
  const points = createRange(result.rowCount).map(locateRow).filter(isInside);
  const matching = new Set(page.listMatchingRows());
  const referencePoints = referenceValues[0]
    .map((value, row) => ({ x: scaleX(value), y: scaleY(referenceValues[1][row]) }))
    .filter(isInside);
  const radius = points.length > 300 ? 2.5 : 4;
  const renderPoints = (subset, className) =>
    svg.g(
      { class: className },
      thinPoints(subset).map(({ row, x, y }) =>
        svg.circle({ cx: x.toFixed(1), cy: y.toFixed(1), r: radius, "data-row": row }),
      ),
    );

  const placeLabel = createLabelPlacer({ ...frame, top: frame.top - 6 });
  const badges = result.shortlist
    .map(({ row, mark }) => ({ mark, anchor: locateRow(row) }))
    .filter(({ anchor }) => isInside(anchor))
    .map(({ mark, anchor }) => ({ ...placeLabel(anchor.x, anchor.y, 25, 25), row: anchor.row, mark, anchor }));
  // An alternative outside the axes is drawn as an arrow at the edge, so that it cannot flatten the front.
  const markers = result.alternatives.map(({ row, mark, fits }) => {
    const actual = locateRow(row);
    const [x, y] = [
      clampNumber(actual.x, frame.left + 8, frame.right - 8),
      clampNumber(actual.y, frame.top + 8, frame.bottom - 8),
    ];
    placeLabel(x, y, 14, 14);
    const isClamped = !isInside(actual);
    return {
      row,
      x,
      y,
      isClamped,
      fits,
      text: `${mark}${fits ? "" : ": does not fit"}${isClamped ? " (off the chart)" : ""}`,
      angle: Math.atan2(actual.y - y, actual.x - x),
    };
  });
  const renderMarker = ({ row, x, y, fits, isClamped, text, angle }) => {
    const label = placeLabel(x, y, CHARACTER_WIDTH * text.length + 4, 16);
    const shape = isClamped ? "M8 0L-6 7L-3 0L-6 -7Z" : fits ? "M0 -7L7 0L0 7L-7 0Z" : CROSS_SHAPE;
    return svg.g(
      { class: fits ? "alternative" : "alternative infeasible", "data-row": row },
      Math.hypot(label.x - x, label.y - y) > 30 && svg.line({ x1: x, y1: y, x2: label.x, y2: label.y }),
      svg.path({ d: shape, transform: `translate(${x} ${y}) rotate(${isClamped ? (angle * 180) / Math.PI : 0})` }),
      svg.text({ x: label.x, y: label.y, class: "halo centered" }, text),
    );
  };
  const targets = [...badges, ...markers, ...points];
  const selected = targets.find(({ row }) => row === state.row);

  const findTarget = ({ x, y }) => {
    const distances = targets.map((target) => Math.hypot(target.x - x, target.y - y));
    const badge = badges.find((_, index) => distances[index] <= 11);
    const [nearest] = computeExtent(distances);
    return badge ?? (nearest <= MAX_CLICK_DISTANCE ? targets[distances.indexOf(nearest)] : null);
  };
  // Only a mouse drags a zoom rectangle: a touch must scroll the page.
  const brush = svg.rect({ class: "brush" });
  let dragStart = null;
  const handlers = {
    onpointerdown: (event) => (dragStart = event.pointerType === "mouse" ? getPointerPosition(event) : null),
    onpointermove(event) {
      const position = getPointerPosition(event);
      if (dragStart && event.buttons) {
        const box = {
          x: Math.min(dragStart.x, position.x),
          y: Math.min(dragStart.y, position.y),
          width: Math.abs(dragStart.x - position.x),
          height: Math.abs(dragStart.y - position.y),
        };
        for (const entry of Object.entries(box)) brush.setAttribute(...entry);
        event.currentTarget.setPointerCapture(event.pointerId);
        return hideTooltip();
      }
      const target = event.pointerType === "mouse" && findTarget(position);
      return target ? showTooltip(event, listTooltipLines(result, target.row)) : hideTooltip();
    },
    onclick(event) {
      const position = getPointerPosition(event);
      if (dragStart && Math.abs(dragStart.x - position.x) > 8 && Math.abs(dragStart.y - position.y) > 8) {
        const zoom = Object.entries({ x: scaleX, y: scaleY }).map(([key, scale]) =>
          computeExtent([dragStart[key], position[key]].map(scale.invert)),
        );
        if (zoom.every(([min, max]) => max - min > 1e-12 * Math.abs(max))) page.updateState({ zoom });
      } else page.updateState({ row: findTarget(position)?.row ?? state.row });
    },
  };
  const titleLength = Math.floor((width - 20) / CHARACTER_WIDTH);
  return renderSvg(
    width,
    height,
    `${axes[1].label} against ${axes[0].label}`,
    handlers,
    svg.g(
      { class: "grid" },
      yTicks.map(({ value }) => svg.line({ x1: frame.left, x2: frame.right, y1: scaleY(value), y2: scaleY(value) })),
      xTicks.map(({ value }) => svg.line({ y1: frame.top, y2: frame.bottom, x1: scaleX(value), x2: scaleX(value) })),
    ),
    yTicks.map(({ value, text }) => svg.text({ x: frame.left - 8, y: scaleY(value), class: "tick end" }, text)),
    xTicks
      .filter(({ value, text }) => scaleX(value) + (text.length * CHARACTER_WIDTH) / 2 < width)
      .map(({ value, text }) => svg.text({ x: scaleX(value), y: frame.bottom + 14, class: "tick centered" }, text)),
    svg.text({ x: 0, y: 9, class: "axis-title y-title" }, truncateText(axes[1].title, titleLength)),
    svg.text(
      { x: frame.right, y: height - 9, class: "axis-title x-title end" },
      truncateText(axes[0].title, titleLength),
    ),
    renderPoints(referencePoints, "reference-points"),
    renderPoints(
      points.filter(({ row }) => !matching.has(row)),
      "filtered-points",
    ),
    renderPoints(
      points.filter(({ row }) => matching.has(row)),
      "points",
    ),
    markers.map(renderMarker),
    badges.map(({ row, x, y, mark, anchor }) =>
      svg.g(
        { class: "badge", "data-row": row },
        svg.line({ x1: anchor.x, y1: anchor.y, x2: x, y2: y }),
        svg.circle({ cx: x, cy: y, r: 11.5 }),
        svg.text({ x, y, class: "centered" }, mark),
      ),
    ),
    selected && svg.circle({ class: "selection", cx: selected.x, cy: selected.y, r: selected.mark ? 15.5 : 10 }),
    brush,
  );
}

function drawParallelChart(page, width) {
  const { result, state } = page;
  const height = 300;
  const columnWidth = (width - 30) / result.objectives.length;
  const getX = (index) => 30 + columnWidth * (index + 0.5);
  const frame = { top: 46, bottom: height - 26 };
  const axes = result.objectives.map((series) => {
    const extent = computeExtent(series.values.slice(0, result.rowCount));
    const [worst, best] = series.sense === "max" ? extent : extent.toReversed();
    const scale = worst === best ? () => frame.top : createScale([worst, best], [frame.bottom, frame.top]);
    const formatValue = (value) =>
      columnWidth < 110 ? formatCompact(value) : series.formatRow(series.values.indexOf(value));
    return {
      series,
      getY: (row) => clampNumber(scale(series.values[row]), frame.top, frame.bottom),
      worst: formatValue(worst),
      best: formatValue(best),
    };
  });
  const renderLine = (row, className) =>
    svg.polyline({
      class: className,
      points: axes.map(({ getY }, index) => `${getX(index)},${getY(row)}`).join(" "),
      onclick: () => page.updateState({ row }),
      onpointermove: (event) => showTooltip(event, listTooltipLines(result, row)),
    });
  const rows = page.listMatchingRows();
  const step = Math.ceil(rows.length / MAX_DRAWN_LINE_COUNT);
  const placeLabel = createLabelPlacer({ left: 0, right: getX(0) - 2, top: frame.top - 8, bottom: height });
  return renderSvg(
    width,
    height,
    "All objectives",
    { class: "parallel" },
    rows.filter((_, index) => index % step === 0).map((row) => renderLine(row, "sample")),
    result.shortlist.map(({ row, mark }) => {
      const { x, y } = placeLabel(getX(0) - 12, axes[0].getY(row), 14, 14);
      return [renderLine(row, "shortlisted"), svg.text({ x, y, class: "mark-text centered" }, mark)];
    }),
    renderLine(state.row, "selection"),
    axes.map(({ series, worst, best }, index) => [
      svg.line({ class: "axis", x1: getX(index), x2: getX(index), y1: frame.top, y2: frame.bottom }),
      svg.text(
        { x: getX(index), y: 10, class: "axis-title centered" },
        truncateText(series.label, Math.floor(columnWidth / CHARACTER_WIDTH)),
      ),
      svg.text({ x: getX(index), y: frame.top - 14, class: "tick centered" }, best),
      svg.text({ x: getX(index), y: frame.bottom + 14, class: "tick centered" }, worst),
    ]),
  );
}

function renderThresholdField(page, { name, label, sense, prefix, suffix }, index) {
  const formatThreshold = () => page.state.thresholds.get(name)?.toLocaleString("en-US", { maximumFractionDigits: 20 });
  const error = html.span({ class: "worse", role: "alert" });
  const applyThreshold = ({ target }) => {
    // In a column that counts millions, "120m" is 120.
    const parsed = parseTypedNumber(target.value.trim().replace(new RegExp(`(?<=[\\d ])${suffix}$`, "i"), ""));
    const isInvalid =
      target.value.trim() !== "" &&
      (!parsed || parsed.isPercent || (suffix && /[a-z]/i.test(target.value.toLowerCase().replace(suffix, ""))));
    error.textContent = isInvalid ? "Type a number, such as 1,200." : "";
    if (isInvalid) return;
    page.setThreshold(name, parsed?.value ?? null);
    target.value = formatThreshold() ?? "";
  };
  const unit = (prefix + suffix).trim();
  return html.label(
    { class: "field" },
    html.span({}, `${truncateText(label, 48)} ${sense === "max" ? "at least" : "at most"}${unit && ` (${unit})`}`),
    html.input({ id: `threshold-${index}`, type: "text", value: formatThreshold(), onchange: applyThreshold }),
    error,
  );
}

/** The section's content. Returns the elements, and a function that updates them for `page.state`. */
export function createFrontPanel(page) {
  const { result, state } = page;
  const chart = renderChart("front", (width) => drawFrontChart(page, width), { height: FRONT_CHART_HEIGHT });
  const parallel =
    result.objectives.length > 2 && renderChart("parallel", (width) => drawParallelChart(page, width), { height: 300 });
  Object.assign(chart, {
    tabIndex: 0,
    role: "group",
    ariaLabel: "The trade-offs. The arrow keys step through the portfolios.",
  });
  chart.addEventListener("keydown", (event) => {
    const { values } = result.objectives[state.axes[0]];
    const rows = page.listMatchingRows().toSorted((first, second) => values[first] - values[second]);
    const index = rows.indexOf(state.row);
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: rows.length - 1 }[event.key];
    if (next === undefined || !rows.length) return;
    event.preventDefault();
    page.updateState({ row: rows[clampNumber(next, 0, rows.length - 1)] });
  });
  const axisOptions = result.objectives.map(({ label }, index) => [index, label]);
  const axisControls =
    parallel &&
    ["Across", "Up"].map((label, axisIndex) =>
      renderSelect(`axis-${axisIndex}`, label, axisOptions, state.axes[axisIndex], (index) =>
        page.updateState({ axes: state.axes.with(axisIndex, index), zoom: null }),
      ),
    );
  const thresholds = result.criteria.map((series, index) => renderThresholdField(page, series, index));
  const matchCount = html.span({ id: "match-count", class: "note", role: "status" });
  const resetZoom = renderButton("Zoom out", () => page.updateState({ zoom: null }), { id: "zoom-out" });
  const updatePanel = () => {
    matchCount.textContent = state.thresholds.size
      ? `${formatInteger(page.listMatchingRows().length)} of ${formatCount(result.rowCount, result.portfolioNoun)} on this page match.`
      : "";
    resetZoom.hidden = !state.zoom;
    chart.redrawChart();
    if (parallel) parallel.redrawChart();
  };
  const legend = renderLegend([
    ["dot", `A ${result.portfolioNoun}`],
    result.alternatives.length > 0 && ["diamond", "Today's plan and its alternatives"],
    result.alternatives.some(({ fits }) => !fits) && ["cross", "Breaks a limit or rule"],
    page.reference && ["dot reference", page.reference.name],
  ]);
  const elements = [
    chart,
    legend,
    html.div({ class: "controls screen" }, axisControls, thresholds, resetZoom, matchCount),
    parallel && [
      html.h3({}, "All objectives at once"),
      html.p({ class: "note" }, `Each line is a ${result.portfolioNoun}, and higher is better on every axis.`),
      parallel,
    ],
  ];
  return { elements, updatePanel };
}
