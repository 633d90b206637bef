// What all charts share: scales, ticks, label placement, the tooltip and redrawing on resize.

import { clampNumber, createRange, html, setChildren, svg, truncateText } from "#report/dom.js";

const PRINT_CHART_WIDTH = 680;
export const CHARACTER_WIDTH = 7;

/**
 * A linear map from `domain` to `range`, with its inverse.
 * @param {number[]} domain
 * @param {number[]} range
 */
export function createScale([domainStart, domainEnd], [rangeStart, rangeEnd]) {
  const slope = (rangeEnd - rangeStart) / (domainEnd - domainStart);
  const scaleValue = (value) => rangeStart + (value - domainStart) * slope;
  return Object.assign(scaleValue, { invert: (pixel) => domainStart + (pixel - rangeStart) / slope });
}

/** @param {number[]} extent */
export function padExtent([min, max], share) {
  const padding = (max - min) * share || Math.abs(max) * share || 1;
  return [min - padding, max + padding];
}

/** Return about `count` round values within the extent, each with its label. */
/** @param {number[]} extent */
export function computeTicks([min, max], count, minStep = 0) {
  const rawStep = Math.max((max - min) / count, minStep);
  const magnitude = 10 ** Math.floor(Math.log10(rawStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude * 1.3 >= rawStep);
  const largest = Math.max(Math.abs(min), Math.abs(max));
  const format = new Intl.NumberFormat("en-US", {
    notation: largest >= 1e6 ? "compact" : "standard",
    maximumSignificantDigits: clampNumber(Math.ceil(Math.log10(largest / step)) + 1, 1, 21),
  });
  const firstIndex = Math.ceil(min / step);
  return createRange(Math.floor(max / step) - firstIndex + 1).map((index) => ({
    value: (firstIndex + index) * step,
    text: format.format((firstIndex + index) * step + 0),
  }));
}

/** Return a function that gives each label the nearest position that no earlier label occupies. */
export function createLabelPlacer({ left, right, top, bottom }) {
  const boxes = [];
  const directions = [
    [0, 1],
    [1, 0],
    [0, -1],
    [-1, 0],
    [-1, -1],
    [1, 1],
    [1, -1],
    [-1, 1],
  ];
  return (x, y, width, height) => {
    const candidates = createRange(5).flatMap((ring) =>
      directions.map(([dx, dy]) => ({
        x: x + dx * ring * (width / 2 + 12),
        y: y + dy * ring * (height / 2 + 12),
        width,
        height,
      })),
    );
    const isFree = (box) =>
      box.x - width / 2 >= left &&
      box.x + width / 2 <= right &&
      box.y - height / 2 >= top &&
      box.y + height / 2 <= bottom &&
      boxes.every(
        (other) =>
          2 * Math.abs(box.x - other.x) >= width + other.width ||
          2 * Math.abs(box.y - other.y) >= height + other.height,
      );
    boxes.push(candidates.find(isFree) ?? candidates[0]);
    return boxes.at(-1);
  };
}

export function showTooltip(event, lines) {
  const tooltip =
    document.getElementById("tooltip") ?? document.body.appendChild(html.div({ id: "tooltip", role: "tooltip" }));
  setChildren(
    tooltip,
    lines.map((line) => html.div({}, truncateText(line, 80))),
  );
  tooltip.style.left = `${clampNumber(event.clientX + 14, 4, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${clampNumber(event.clientY + 14, 4, innerHeight - tooltip.offsetHeight - 4)}px`;
}

export const hideTooltip = () => document.getElementById("tooltip")?.remove();
addEventListener("scroll", hideTooltip, { passive: true });

/** An element that calls `draw(width)` for its content whenever its width changes. */
class ResponsiveChart extends HTMLElement {
  /** @type {(width: number) => unknown} */
  draw;
  printShare = 1;
  #width = 0;
  #observer = new ResizeObserver(([entry]) => matchMedia("print").matches || this.resizeTo(entry.contentRect.width));

  connectedCallback() {
    this.#observer.observe(this);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
  }

  resizeTo(width) {
    if (Math.floor(width) === this.#width || !width) return;
    this.#width = Math.floor(width);
    this.redrawChart();
  }

  redrawChart() {
    if (this.#width) setChildren(this, this.draw(this.#width));
  }
}
customElements.define("responsive-chart", ResponsiveChart);

/**
 * @param {string | null} id
 * @param {(width: number) => unknown} draw
 * @param {{printShare?: number, height?: number}} options
 */
export function renderChart(id, draw, { printShare = 1, height } = {}) {
  const chart = html["responsive-chart"]({ id, onpointerleave: hideTooltip, style: { "--height": `${height}px` } });
  return Object.assign(chart, { draw, printShare });
}

// A browser prints without running resize observers.
for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    /** @type {NodeListOf<ResponsiveChart>} */
    const charts = document.querySelectorAll("responsive-chart");
    for (const chart of charts) {
      chart.resizeTo(type === "beforeprint" ? PRINT_CHART_WIDTH * chart.printShare : chart.clientWidth);
    }
  });
}

export function renderSvg(width, height, label, attributes, ...children) {
  return svg.svg({ viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label, ...attributes }, children);
}

/** Return the position of a pointer event in the coordinates of the SVG that handles it. */
export function getPointerPosition(event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(event.currentTarget.getScreenCTM().inverse());
}

export function renderLegend(entries) {
  return html.p(
    { class: "legend" },
    entries.filter(Boolean).map(([kind, text]) => html.span({}, html.i({ class: kind }), text)),
  );
}
