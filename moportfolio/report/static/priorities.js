// Priorities: sliders that pick a portfolio, where each project stays in, and pairwise questions.

import { createRange, formatCount, html, renderButton, renderSection, setChildren, sumNumbers } from "#report/dom.js";
import { renderProjectLink } from "#report/projects.js";
import { renderOverflow, renderTable } from "#report/tables.js";
import {
  computeWeightRanges,
  filterSamples,
  findQuestion,
  findWeightedRow,
  sampleWeights,
  setWeight,
} from "#report/weights.js";

const MAX_QUESTION_COUNT = 6;
const VISIBLE_PROJECT_COUNT = 16;

function listEligibleRows(page) {
  const rows = page.listMatchingRows();
  return rows.length ? rows : createRange(page.result.rowCount);
}

/** The ranges for the slider that moved last. With two objectives they do not depend on the weights. */
function getWeightRanges(page) {
  const { result, state } = page;
  const proportions = setWeight(state.weights, state.weightIndex, 0).map((weight) => weight.toFixed(6));
  const key = JSON.stringify([state.weightIndex, proportions, [...state.thresholds]]);
  if (result.weightRanges?.key !== key) {
    const ranges = computeWeightRanges(result, state.weights, state.weightIndex, listEligibleRows(page));
    result.weightRanges = { key, ranges };
  }
  return result.weightRanges.ranges;
}

const formatRanges = (ranges) =>
  ranges.map(([first, last]) => (first === last ? `${first}%` : `${first} to ${last}%`)).join(", ");

/** Return the sentence for a project's dialog. */
export function formatWeightRange(page, project) {
  const ranges = getWeightRanges(page).get(project);
  const subject = `weight on ${page.result.objectives[page.state.weightIndex].label}`;
  return ranges ? `It is in when the ${subject} is ${formatRanges(ranges)}.` : `No ${subject} brings it in.`;
}

function renderRanges(page) {
  const { result, state } = page;
  const { ids, names } = result.projects;
  const ranges = getWeightRanges(page);
  const getWidth = ([, spans]) => sumNumbers(spans.map(([first, last]) => last - first + 1));
  const varying = [...ranges].filter((entry) => getWidth(entry) <= 100).sort((a, b) => getWidth(b) - getWidth(a));
  const renderRow = ([project, spans]) => [
    renderProjectLink(ids[project], names[project]),
    html.span(
      { class: "band" },
      spans.map(([first, last]) =>
        html.span({ style: { left: `${first / 1.01}%`, width: `${(last - first + 1) / 1.01}%` } }),
      ),
    ),
    formatRanges(spans),
  ];
  const header = ["Stays in", `Weight on ${result.objectives[state.weightIndex].label}, 0 to 100%`, "Range"];
  return [
    html.p(
      { class: "note" },
      `${formatCount(ranges.size - varying.length, result.noun)} in at every weight, ${ids.length - ranges.size} at none, and ${varying.length} depending on it.`,
      result.objectives.length > 2 && " The other weights keep their proportions.",
    ),
    varying.length > 0 &&
      renderOverflow(varying, VISIBLE_PROJECT_COUNT, (items) =>
        renderTable(null, { header, rows: items.map(renderRow), numeric: [false, false, false] }),
      ),
  ];
}

function renderQuestions(page) {
  const { result } = page;
  const element = html.div({ id: "questions", class: "panel screen" });
  const showStart = (message, label) =>
    setChildren(
      element,
      html.p({ role: "status" }, message),
      renderButton(label, () => ask(sampleWeights(result, listEligibleRows(page)), 1), { id: "answer-0" }),
    );
  const ask = (samples, number) => {
    const pair = number <= MAX_QUESTION_COUNT && findQuestion(result, samples);
    if (!pair) {
      // The weights that agree with the answers form a convex set, so their mean agrees too.
      const weights = result.objectives.map(
        (_, index) => sumNumbers(samples.map((sample) => sample.weights[index])) / samples.length,
      );
      page.updateState({ weights, row: findWeightedRow(result, weights, listEligibleRows(page)) });
      return showStart(`Your answers point to ${result.formatName(page.state.row)}, now selected.`, "Start again");
    }
    const renderAnswer = (row, index) =>
      renderButton("This one", () => ask(filterSamples(result, samples, row, pair[1 - index]), number + 1), {
        id: `answer-${index}`,
        "data-row": row,
        "aria-label": `Prefer ${result.formatName(row)}`,
      });
    const renderTotal = (series, row, other) =>
      html.span({ class: series.compareRows(row, series, other).tone === "better" && "better" }, series.formatRow(row));
    const rows = result.objectives.map((series) => [
      series.title,
      ...pair.map((row, index) => renderTotal(series, row, pair[1 - index])),
    ]);
    setChildren(
      element,
      html.h3({}, `Which of these two? Question ${number} of at most ${MAX_QUESTION_COUNT}`),
      renderTable(null, {
        header: ["Total", ...pair.map((row) => result.formatName(row))],
        rows: [...rows, ["", ...pair.map(renderAnswer)]],
      }),
    );
  };
  showStart("Not sure of the weights? A few choices between two plans find them.", "Ask me");
  return element;
}

export function renderPrioritiesSection(page) {
  const { result, state } = page;
  const sliders = result.objectives.map((_, index) =>
    html.input({
      id: `weight-${index}`,
      type: "range",
      oninput({ target }) {
        const weights = setWeight(state.weights, index, target.value / 100);
        page.updateState({
          weights,
          weightIndex: index,
          row: findWeightedRow(result, weights, listEligibleRows(page)),
        });
      },
    }),
  );
  const outputs = sliders.map(() => html.b({}));
  const [pick, ranges] = [html.p({ id: "weighted-pick", role: "status" }), html.div({ id: "weight-ranges" })];
  let shownRanges;
  const updateSection = (changes) => {
    if (!("weights" in changes || "thresholds" in changes)) return;
    for (const [index, weight] of state.weights.entries()) {
      sliders[index].value = Math.round(100 * weight);
      outputs[index].textContent = `${sliders[index].value}%`;
    }
    const row = findWeightedRow(result, state.weights, listEligibleRows(page));
    const totals = result.objectives.map((series) => `${series.label} ${series.formatRow(row)}`);
    pick.textContent = `These weights pick ${result.formatName(row)}: ${totals.join(", ")}.`;
    ranges.style.setProperty("--weight", `${100 * state.weights[state.weightIndex]}%`);
    if (shownRanges === getWeightRanges(page)) return;
    shownRanges = getWeightRanges(page);
    setChildren(ranges, renderRanges(page));
  };
  page.updaters.push(updateSection);
  updateSection(state);
  return renderSection(
    "priorities",
    "Your priorities",
    "Each objective counts from its worst to its best on the chart. Moving a slider selects the best plan for the weights.",
    html.div(
      { class: "halves" },
      html.div(
        {},
        result.objectives.map(({ label }, index) =>
          html.label({ class: "slider" }, html.span({}, label), sliders[index], outputs[index]),
        ),
        pick,
        result.objectives.length > 2 && renderQuestions(page),
      ),
      ranges,
    ),
  );
}
