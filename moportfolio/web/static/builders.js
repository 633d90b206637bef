// Dialogs that write a limit, a formula, a fund or a rating scale from plain controls.

import {
  listOptions,
  openFormDialog,
  removeSeparators,
  renderButton,
  renderCheckbox,
  renderForm,
  renderNumberField,
  renderSelect,
  renderTextField,
  showToast,
} from "#web/controls.js";
import { ui } from "#web/view.js";

const quoteName = (name) => (/^[\p{L}_][\p{L}\d_]*$/u.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
const formatCondition = ({ whereColumn, whereValue }) => whereColumn && `where ${whereColumn}=${whereValue}`;
const joinParts = (parts, separator = " ") => parts.filter(Boolean).join(separator);

/** Return functions that render a control for one key of a dialog's state. */
function createFields(state, update, columns) {
  const bindKey = (key) => [state[key], (value) => update({ [key]: value })];
  const categories = new Map(columns.categories);
  const renderChoice = (key, label, options) => renderSelect(`field-${key}`, label, options, ...bindKey(key));
  return {
    renderChoice,
    renderText: (key, label, placeholder) => renderTextField(`field-${key}`, label, ...bindKey(key), placeholder),
    renderNumber: (key, label, attributes) => renderNumberField(`field-${key}`, label, ...bindKey(key), attributes),
    renderFlag: (key, label) => renderCheckbox(`field-${key}`, label, ...bindKey(key)),
    renderCondition: (label) => [
      renderSelect("field-whereColumn", label, listOptions([...categories.keys()], "All"), state.whereColumn, (name) =>
        update({ whereColumn: name, whereValue: categories.get(name)?.[0] }),
      ),
      state.whereColumn && renderChoice("whereValue", "is", listOptions(categories.get(state.whereColumn))),
    ],
  };
}

/** `findMissing(state)` names what is still needed; otherwise `onAdd` receives `formatText(state)`. */
function openBuilder({ title, columns, state, renderFields, findMissing, formatText, onAdd }) {
  openFormDialog("builder-dialog", title, state, (_, update, close) =>
    renderForm(
      {},
      () => {
        if (findMissing(state)) return showToast(`Type ${findMissing(state)}.`);
        close();
        onAdd(formatText(state));
      },
      ui.div({ class: "field-grid" }, renderFields(createFields(state, update, columns), state, update)),
      ui.button({ id: "confirm-builder", class: "primary" }, "Add"),
    ),
  );
}

export function openLimitBuilder(columns, onAdd) {
  const isUncertain = ({ column }) => columns.uncertain.includes(column);
  const column = columns.amounts.find((name) => /cost/i.test(name)) ?? columns.amounts[0];
  openBuilder({
    title: "Add a limit",
    columns,
    onAdd,
    state: { column, measure: "", operator: "<=", whereColumn: null, forEach: null },
    renderFields: ({ renderChoice, renderNumber, renderFlag, renderCondition }, state) => [
      renderChoice("measure", "Limit", [
        ["", "The total"],
        ["share of", "The share"],
        ["average", "The average"],
        ...(isUncertain(state) ? [["worst 10% of", "The worst 10% of outcomes"]] : []),
      ]),
      renderChoice("column", "of", listOptions(columns.amounts)),
      renderChoice("operator", "to", [
        ["<=", "At most"],
        [">=", "At least"],
      ]),
      renderNumber("amount", state.measure === "share of" ? "Percent" : "Amount", {
        isShare: state.measure === "share of",
      }),
      renderCondition("Counting projects by"),
      renderChoice("forEach", "Separately for each", listOptions(columns.labels, "No column")),
      isUncertain(state) &&
        !state.measure &&
        renderNumber("confidence", "With a confidence of", { isShare: true, placeholder: "On average" }),
      columns.periods.length > 0 && renderFlag("isYearly", "In each year"),
    ],
    findMissing: ({ amount }) => !amount && "an amount",
    formatText: (state) =>
      joinParts([
        state.measure,
        state.column,
        state.operator,
        removeSeparators(state.amount) + (state.measure === "share of" && !state.amount.endsWith("%") ? "%" : ""),
        state.isYearly && "per year",
        state.forEach && `for each ${state.forEach}`,
        formatCondition(state),
        isUncertain(state) && !state.measure && state.confidence && `with ${state.confidence} confidence`,
      ]),
  });
}

const formatSum = ({ terms }) =>
  terms
    .map(({ weight, column }, index) => {
      const size = removeSeparators(weight || "1").replace("-", "");
      const sign = weight.startsWith("-") ? "-" : index > 0 && "+";
      return joinParts([sign, size !== "1" && `${size} *`, quoteName(column)]);
    })
    .join(" ");
const formatCells = ({ column, group }) =>
  `${quoteName(column)} ${group ? `for each ${quoteName(group)}` : "per year"}`;
const formatThreshold = (name) => (state) => `${name}(${formatCells(state)}, ${removeSeparators(state.threshold)})`;
const FORMULA_KINDS = [
  {
    label: "A sum, such as benefit less cost",
    keys: ["terms", "rate"],
    format: (state) => joinParts([formatSum(state), state.rate && `discounted at ${state.rate}`]),
  },
  {
    label: "Weighted criteria on different scales",
    keys: ["terms"],
    format: (state) => `normalized(${formatSum(state)})`,
  },
  {
    label: "The total of some projects",
    keys: ["column", "where"],
    format: (state) => joinParts([quoteName(state.column), formatCondition(state)]),
  },
  {
    label: "Counted once for each group",
    keys: ["column", "label"],
    format: ({ column, label }) => `${quoteName(column)} once for each ${quoteName(label)}`,
  },
  { label: "The lowest group or year", keys: ["column", "group"], format: (state) => `min(${formatCells(state)})` },
  { label: "The highest group or year", keys: ["column", "group"], format: (state) => `max(${formatCells(state)})` },
  { label: "Counted up to a target", keys: ["column", "group", "threshold"], format: formatThreshold("cap") },
  { label: "The excess over a capacity", keys: ["column", "group", "threshold"], format: formatThreshold("excess") },
  {
    label: "The shortfall from a target",
    keys: ["column", "group", "threshold"],
    format: formatThreshold("shortfall"),
  },
  {
    label: "A ratio, to limit or to show",
    keys: ["column", "divisor"],
    format: ({ column, divisor }) => `${quoteName(column)} / ${quoteName(divisor)}`,
  },
  { label: "The amount drawn from a fund", keys: ["fund"], format: ({ fund }) => `drawn(${quoteName(fund)})` },
];

function renderTerms({ terms }, update, amounts) {
  const setTerm = (index, changes) =>
    update({ terms: terms.map((term, other) => Object.assign(term, other === index && changes)) });
  return [
    terms.map(({ weight, column }, index) => [
      renderNumberField(`term-weight-${index}`, "Weight (negative to subtract)", weight, (text) =>
        setTerm(index, { weight: text }),
      ),
      renderSelect(`term-column-${index}`, "times", listOptions(amounts), column, (name) =>
        setTerm(index, { column: name }),
      ),
    ]),
    renderButton("Add a column", () => update({ terms: [...terms, { weight: "1", column: amounts[0] }] }), {
      id: "add-term",
    }),
  ];
}

export function openFormulaBuilder(columns, funds, onAdd) {
  const { amounts, labels, periods } = columns;
  const groups = listOptions(labels, periods.length > 0 && "Year");
  const kinds = FORMULA_KINDS.filter(({ keys }) => funds.length > 0 || !keys.includes("fund"));
  const [column] = amounts;
  openBuilder({
    title: "Add a formula",
    columns,
    onAdd,
    state: {
      kind: kinds[0],
      terms: [{ weight: "1", column }],
      column,
      divisor: column,
      label: labels[0],
      group: groups[0]?.[0],
      fund: funds.at(-1),
      whereColumn: null,
    },
    renderFields({ renderChoice, renderNumber, renderText, renderCondition }, state, update) {
      const renderers = {
        terms: () => renderTerms(state, update, amounts),
        rate: () => periods.length > 0 && renderNumber("rate", "Discount rate", { isShare: true, placeholder: "None" }),
        column: () => renderChoice("column", "Column", listOptions(amounts)),
        divisor: () => renderChoice("divisor", "divided by", listOptions(amounts)),
        where: () => renderCondition("Counting projects by"),
        label: () => renderChoice("label", "For each", listOptions(labels)),
        group: () => renderChoice("group", "For each", groups),
        threshold: () => renderNumber("threshold", "Target or capacity of each"),
        fund: () => renderChoice("fund", "Fund", listOptions(funds)),
      };
      return [
        renderText("name", "Name", "net benefit"),
        renderChoice(
          "kind",
          "Kind",
          kinds.map((kind) => [kind, kind.label]),
        ),
        state.kind.keys.map((key) => renderers[key]()),
      ];
    },
    findMissing: ({ name, kind, threshold }) =>
      name ? kind.keys.includes("threshold") && !threshold && "a target or capacity" : "a name",
    formatText: (state) => `${state.name} = ${state.kind.format(state)}`,
  });
}

export function openFundBuilder(columns, onAdd) {
  const keys = columns.periods.map((_, index) => `amount${index}`);
  const formatAmount = (text) => (text ? removeSeparators(text) : "unlimited");
  openBuilder({
    title: "Add a fund",
    columns,
    onAdd,
    state: { whereColumn: null },
    renderFields: ({ renderText, renderNumber, renderFlag, renderCondition }, { isYearly }) => [
      renderText("name", "Name", "grant"),
      isYearly
        ? keys.map((key, index) => renderNumber(key, `Available in ${columns.periods[index]}`, { placeholder: "0" }))
        : renderNumber("amount", "Available", { placeholder: "Unlimited" }),
      renderCondition("Eligible projects"),
      renderNumber("share", "Most that it pays of a project", { isShare: true, placeholder: "100%" }),
      keys.length > 0 && renderFlag("isYearly", "An amount for each year"),
      isYearly && renderFlag("carriesOver", "What is not drawn stays available"),
    ],
    findMissing: ({ name }) => !name && "a name",
    formatText(state) {
      const yearly = joinParts([
        keys.map((key) => formatAmount(state[key] || "0")).join("/"),
        state.carriesOver && "with carry-over",
      ]);
      const available = state.isYearly ? yearly : formatAmount(state.amount);
      return joinParts(
        [`${state.name}: ${available}`, state.share && `max share ${state.share}`, formatCondition(state)],
        ", ",
      );
    },
  });
}

const MAX_RATING_COUNT = 20;

export function openScoreBuilder(columns, onAdd) {
  const scales = columns.categories.filter(([, ratings]) => ratings.length <= MAX_RATING_COUNT);
  const listScores = (state) =>
    state.scale[1].map((rating, index) => [rating, state[`score${index}`]]).filter(([, score]) => score);
  if (!scales.length) return showToast("No column holds a few ratings, such as Red, Amber and Green.");
  openBuilder({
    title: "Give ratings a number",
    columns,
    onAdd,
    state: { scale: scales.at(-1) },
    renderFields: ({ renderChoice, renderNumber }, { scale }) => [
      renderChoice(
        "scale",
        "Column",
        scales.map((entry) => [entry, entry[0]]),
      ),
      scale[1].map((rating, index) => renderNumber(`score${index}`, rating)),
    ],
    findMissing: (state) => !listScores(state).length && "a number for each rating",
    formatText: (state) =>
      `${state.scale[0]}:${listScores(state)
        .map(([rating, score]) => `${rating}=${removeSeparators(score)}`)
        .join(";")}`,
  });
}

export function openFilterBuilder(columns, onAdd) {
  openBuilder({
    title: "Filter the projects",
    columns,
    onAdd,
    state: { operator: "=", whereColumn: null },
    renderFields: ({ renderChoice, renderCondition }) => [
      renderCondition("Projects whose"),
      renderChoice("operator", "are", [
        ["=", "The only ones to keep"],
        ["!=", "Left out"],
      ]),
    ],
    findMissing: ({ whereColumn }) => !whereColumn && "or choose a column",
    formatText: ({ whereColumn, operator, whereValue }) => whereColumn + operator + whereValue,
  });
}
