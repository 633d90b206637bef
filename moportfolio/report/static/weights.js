// Weighted sums over a front: the best row, each project's range of weights, and pairwise questions.

import { computeExtent, createRange, sumNumbers } from "#report/dom.js";

const WEIGHT_SAMPLE_COUNT = 400;
const MAX_SAMPLE_WORK = 2e7;
const MAX_QUESTION_CANDIDATE_COUNT = 16;
// A weight of 0 still breaks ties, so that the best row is never dominated on that objective.
const MIN_WEIGHT = 1e-9;

/** Each objective's totals on the front, scaled from 0 at the worst to 1 at the best. */
function getNormalizedTotals(result) {
  result.normalizedTotals ??= result.objectives.map(({ values, sense }) => {
    const totals = values.slice(0, result.rowCount);
    const [min, max] = computeExtent(totals);
    return Float64Array.from(totals, (value) => (sense === "max" ? value - min : max - value) / (max - min || 1));
  });
  return result.normalizedTotals;
}

function computeScore(totals, weights, row) {
  let score = 0;
  for (let index = 0; index < totals.length; index++) score += (weights[index] + MIN_WEIGHT) * totals[index][row];
  return score;
}

/** Return the row among `rows` with the highest weighted sum. */
export function findWeightedRow(result, weights, rows) {
  const totals = getNormalizedTotals(result);
  let [bestRow, bestScore] = [rows[0], -Infinity];
  for (const row of rows) {
    const score = computeScore(totals, weights, row);
    if (score > bestScore) [bestRow, bestScore] = [row, score];
  }
  return bestRow;
}

/** Return `weights` with entry `index` set to `share`; the others keep their proportions. */
export function setWeight(weights, index, share) {
  const others = sumNumbers(weights) - weights[index];
  const getProportion = (weight) => (others > MIN_WEIGHT ? weight / others : 1 / (weights.length - 1));
  return weights.map((weight, position) => (position === index ? share : (1 - share) * getProportion(weight)));
}

/** Map each project to the [first, last] whole percentages of weight `index` over which it is in. */
export function computeWeightRanges(result, weights, index, rows) {
  const ranges = new Map();
  let [row, choices] = [-1, new Map()];
  for (const percent of createRange(101)) {
    const best = findWeightedRow(result, setWeight(weights, index, percent / 100), rows);
    if (best !== row) [row, choices] = [best, result.getChoices(best)];
    for (const project of choices.keys()) {
      if (!ranges.has(project)) ranges.set(project, []);
      const last = ranges.get(project).at(-1);
      if (last?.[1] === percent - 1) last[1] = percent;
      else ranges.get(project).push([percent, percent]);
    }
  }
  return ranges;
}

/** Return evenly spread weight vectors, each with its best row, from a low-discrepancy sequence. */
export function sampleWeights(result, rows) {
  const steps = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37].map(Math.sqrt);
  const count = Math.min(WEIGHT_SAMPLE_COUNT, Math.ceil(MAX_SAMPLE_WORK / rows.length));
  return createRange(count).map((number) => {
    const draws = result.objectives.map(
      (_, index) => -Math.log(((number + 1) * (steps[index] ?? Math.log(index))) % 1),
    );
    const weights = draws.map((draw) => draw / sumNumbers(draws));
    return { weights, row: findWeightedRow(result, weights, rows) };
  });
}

/** Keep the samples under which `preferredRow` scores at least as high as `otherRow`. */
export function filterSamples(result, samples, preferredRow, otherRow) {
  const totals = getNormalizedTotals(result);
  return samples.filter(
    ({ weights }) => computeScore(totals, weights, preferredRow) >= computeScore(totals, weights, otherRow),
  );
}

/** Return the two likely rows that split `samples` most evenly, or null if only one is left. */
export function findQuestion(result, samples) {
  const rows = [...Map.groupBy(samples, ({ row }) => row)]
    .sort((first, second) => second[1].length - first[1].length)
    .slice(0, MAX_QUESTION_CANDIDATE_COUNT)
    .map(([row]) => row);
  const pairs = rows.flatMap((first, index) => rows.slice(index + 1).map((second) => [first, second]));
  const imbalances = pairs.map((pair) =>
    Math.abs(2 * filterSamples(result, samples, pair[0], pair[1]).length - samples.length),
  );
  return pairs[imbalances.indexOf(computeExtent(imbalances)[0])] ?? null;
}
