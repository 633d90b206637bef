// Read access to the JSON view that report/view.py builds.
// A row is a portfolio: first those of the front, then today's plan and its alternatives.

import { computeExtent, createRange, formatInteger, formatUnits, sumNumbers } from "#report/dom.js";

const addUnit = (number, { prefix, suffix }) => number.replace(/^-?/, (sign) => sign + prefix) + suffix;
const numberFormats = new Map();

/** Return a function that formats numbers with the `decimals`, `prefix` and `suffix` of `column`. */
function createAmountFormatter(column) {
  const decimals = Math.min(column.decimals, 20);
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: Math.max(2, decimals) };
  if (!numberFormats.has(decimals))
    numberFormats.set(decimals, new Intl.NumberFormat("en-US", { ...options, signDisplay: "negative" }));
  return (value) => addUnit(numberFormats.get(decimals).format(value), column);
}

/** The exact total of one column for each row. Parsed on first use, since most are never shown. */
export class Series {
  /** @type {number} */
  decimals;
  prefix = "";
  suffix = "";
  /** @type {"max" | "min" | undefined} */
  sense;
  #text;
  #units;
  #values;

  constructor({ units, ...fields }) {
    Object.assign(this, { label: fields.name }, fields);
    this.#text = units;
  }

  get units() {
    this.#units ??= this.#text.split(" ");
    return this.#units;
  }

  get values() {
    this.#values ??= this.units.map((units) => Number(`${units}e-${this.decimals}`));
    return this.#values;
  }

  formatRow(row) {
    return addUnit(formatUnits(this.units[row], this.decimals), this);
  }

  /** Format any number as an amount of this column. */
  formatValue(value) {
    return createAmountFormatter(this)(value);
  }

  /** Return the signed text of this row minus `otherRow` of `other`, and whether that is an improvement. */
  compareRows(row, other, otherRow) {
    const decimals = Math.max(this.decimals, other.decimals);
    const scaleUnits = (series, index) => BigInt(series.units[index]) * 10n ** BigInt(decimals - series.decimals);
    const difference = scaleUnits(this, row) - scaleUnits(other, otherRow);
    const tone =
      this.sense && difference !== 0n ? (difference > 0n === (this.sense === "max") ? "better" : "worse") : "";
    return { text: (difference > 0n ? "+" : "") + addUnit(formatUnits(difference, decimals), this), tone };
  }
}

export class Result {
  static async load(view) {
    const stream = new Blob([Uint8Array.from(atob(view.selections), (character) => character.charCodeAt(0))])
      .stream()
      .pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    // Each row is stored as its XOR with the previous row.
    for (let index = view.row_width; index < bytes.length; index++) bytes[index] ^= bytes[index - view.row_width];
    return new Result(view, bytes);
  }

  constructor(view, selections) {
    this.view = view;
    this.selections = selections;
    this.projects = view.projects;
    this.rowCount = view.row_count;
    this.columns = view.columns.map((column) => new Series(column));
    this.objectives = this.columns.filter((column) => column.sense);
    this.limits = view.limits.map((limit) => new Series(limit));
    this.featured = view.featured;
    this.shortlist = view.featured.filter((entry) => entry.row < this.rowCount);
    this.alternatives = view.featured.filter((entry) => entry.row >= this.rowCount);
    this.todayRow = this.alternatives[0]?.row;
    this.noun = view.noun;
    this.portfolioNoun = view.portfolio_noun;
    this.isModel = view.noun !== "project";
    const createSeries = (column) => column && new Series(column);
    this.amounts = view.amounts.map(createSeries); // by variable
    this.chances = view.risk?.chances.map(createSeries) ?? [];
    this.criteria = [...this.objectives, ...this.chances]; // what a threshold may bound
    this.groupings = view.board.groupings.map(({ name, groups }) => ({
      name,
      groups: groups.map(({ label, totals }) => ({ label, totals: totals.map(createSeries) })),
    }));
    this.budgets = (view.schedule?.budgets ?? []).map((budget) => ({
      ...budget,
      spend: budget.spend.map(createSeries),
      formatAmount: createAmountFormatter(budget),
    }));
  }

  findMarked(mark) {
    return this.featured.find((entry) => entry.mark === mark);
  }

  getFirstVariable(project) {
    return this.view.variables?.offsets[project] ?? project;
  }

  /** Return the variables of a choice: one, and with a finely divided quantity its increments too. */
  getParts(choice) {
    return typeof choice === "string" ? choice.split(" ").map(Number) : [choice];
  }

  /** Return the amount of one of `amounts` for a choice. */
  getAmount(series, choice) {
    return sumNumbers(this.getParts(choice).map((variable) => series.values[variable]));
  }

  getNumber(row) {
    return this.view.numbers?.[row] ?? row + 1;
  }

  findFeatured(row) {
    return this.featured.find((entry) => entry.row === row);
  }

  formatName(row) {
    const entry = this.findFeatured(row);
    if (row >= this.rowCount) return entry.label.startsWith(entry.mark) ? entry.label : `${entry.mark}: ${entry.label}`;
    const noun = this.portfolioNoun[0].toUpperCase() + this.portfolioNoun.slice(1);
    const number = `no. ${formatInteger(this.getNumber(row))}`;
    return entry ? `${noun} ${entry.mark} (${number})` : `${noun} ${number}`;
  }

  /** Return a map from each chosen project's index to its choice: an option, a start and a quantity. */
  getChoices(row) {
    const { row_width: width, variables } = this.view;
    const choices = new Map();
    for (let byteIndex = 0; byteIndex < width; byteIndex++) {
      for (
        let bits = this.selections[row * width + byteIndex], variable = 8 * byteIndex;
        bits;
        bits >>= 1, variable++
      ) {
        if (!(bits & 1)) continue;
        const project = variables?.projects[variable] ?? variable;
        choices.set(project, choices.has(project) ? `${choices.get(project)} ${variable}` : variable);
      }
    }
    return choices;
  }

  /** Return the option and the quantity as text, or null if the project has neither. */
  getOption(choice) {
    const { options, quantities } = this.view.variables ?? {};
    const parts = this.getParts(choice);
    const quantity = quantities && sumNumbers(parts.map((variable) => quantities[variable]));
    const texts = [options?.[parts[0]], quantity && `${this.isModel ? "=" : "×"} ${Number(quantity.toPrecision(15))}`];
    return texts.filter(Boolean).join(" ") || null;
  }

  getStartIndex(choice) {
    return this.view.variables.starts[this.getParts(choice)[0]];
  }

  getStart(choice) {
    return this.view.periods?.[this.getStartIndex(choice)] ?? null;
  }

  formatChoice(choice) {
    return [this.getOption(choice), this.getStart(choice)].filter((text) => text !== null).join(", ");
  }

  /** Return the row among `rows` that is nearest to `point`, a map from objective name to total. */
  findNearestRow(point, rows = createRange(this.rowCount)) {
    const axes = this.objectives
      .filter(({ name }) => point.has(name))
      .map(({ name, values }) => {
        const [min, max] = computeExtent(values.slice(0, this.rowCount));
        return { values, target: point.get(name), scale: max - min || 1 };
      });
    const distances = rows.map((row) =>
      sumNumbers(axes.map(({ values, target, scale }) => ((values[row] - target) / scale) ** 2)),
    );
    return rows[distances.indexOf(computeExtent(distances)[0])];
  }

  getPoint(row) {
    return new Map(this.objectives.map(({ name, values }) => [name, values[row]]));
  }

  findBestRow({ values, sense }) {
    return values.indexOf(computeExtent(values.slice(0, this.rowCount))[sense === "max" ? 1 : 0]);
  }
}

/** Group the projects that differ between two rows, which may belong to different results. */
export function listChanges(result, row, otherResult, otherRow) {
  const describeChoices = (source, index) =>
    new Map(
      [...source.getChoices(index)].map(([project, variable]) => [
        source.projects.ids[project],
        {
          name: source.projects.names[project],
          option: source.getOption(variable),
          text: source.formatChoice(variable),
        },
      ]),
    );
  const [after, before] = [describeChoices(result, row), describeChoices(otherResult, otherRow)];
  const groups = { added: [], dropped: [], moved: [], resized: [] };
  for (const [id, { name, option, text }] of after) {
    const previous = before.get(id);
    if (!previous) groups.added.push({ id, name, detail: text });
    else if (previous.text !== text) {
      const detail = `${previous.text} → ${text.replace(/^= /, "")}`;
      groups[previous.option === option ? "moved" : "resized"].push({ id, name, detail });
    }
  }
  for (const [id, { name, text }] of before) if (!after.has(id)) groups.dropped.push({ id, name, detail: text });
  return groups;
}
