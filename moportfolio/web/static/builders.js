// Dialogs that write a fund, a rating scale or a filter, and that add a column, from plain controls.

import { formatCondition, joinParts, openBuilder } from "#web/builder.js";
import { listOptions, removeSeparators, showToast } from "#web/controls.js";
import { ui } from "#web/view.js";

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
      renderCondition("Eligible only where"),
      renderNumber("share", "Most that it pays of a project", { isShare: true, placeholder: "100%" }),
      keys.length > 0 && renderFlag("isYearly", "An amount for each year"),
      isYearly && renderFlag("carriesOver", "What is not drawn stays available"),
    ],
    findMissing: ({ name }) => !name && "a name",
    buildValue(state) {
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
  const scales = columns.categories.filter(
    ([name, ratings]) => columns.labels.includes(name) && ratings.length <= MAX_RATING_COUNT,
  );
  const listScores = (state) =>
    state.scale[1].map((rating, index) => [rating, state[`score${index}`]]).filter(([, score]) => score);
  if (!scales.length) return showToast("No column holds a few ratings, such as Red, Amber and Green.");
  openBuilder({
    title: "Give ratings a number",
    columns,
    onAdd,
    state: { scale: scales[0] },
    renderFields: ({ renderChoice, renderNumber }, { scale }) => [
      renderChoice(
        "scale",
        "Column",
        scales.map((entry) => [entry, entry[0]]),
      ),
      scale[1].map((rating, index) => renderNumber(`score${index}`, rating)),
    ],
    findMissing: (state) => !listScores(state).length && "a number for each rating",
    buildValue: (state) =>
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
      renderChoice("operator", "Filter", [
        ["=", "Keep only the projects"],
        ["!=", "Leave out the projects"],
      ]),
      renderCondition("whose", "Choose a column…"),
    ],
    findMissing: ({ whereColumn }) => !whereColumn && "a column",
    buildValue: ({ whereColumn, operator, whereValue }) => whereColumn + operator + whereValue,
  });
}

// A `heading` is one from which the reader of spreadsheets takes the role.
const COLUMN_KINDS = [
  { label: "An amount, such as a benefit", isNumeric: true },
  { label: "A category, such as a ward" },
  { label: "Must be in or out", heading: "must", hint: "Type in or out." },
  { label: "Requires other projects", heading: "requires", hint: "Type their ids or names." },
  { label: "Excludes other projects", heading: "excludes", hint: "Type their ids or names." },
  { label: "At most one of a set", heading: "at most one", hint: "Give the projects of a set one label." },
  { label: "A stage gate", heading: "if succeeds", hint: "Type the projects that must succeed first." },
  { label: "Chance of success", heading: "probability", isNumeric: true, hint: "Type a share, such as 30%." },
  { label: "Low and high estimates", suffixes: ["low", "high"], isNumeric: true },
  { label: "Least share of funding", heading: "min funding", isNumeric: true, hint: "Type a share, such as 50%." },
  { label: "Most units", heading: "max quantity", isNumeric: true, hint: "A row's amounts are then for one unit." },
  { label: "Starts after other projects", heading: "after", needsYears: true, hint: "Type their ids or names." },
  { label: "Earliest start", heading: "earliest start", needsYears: true, hint: "Type a year." },
  { label: "Latest start", heading: "latest start", needsYears: true, hint: "Type a year." },
];

/** `onAdd` receives a list of {heading, is_numeric}. */
export function openColumnBuilder({ preview: { columns, role_keywords: hasRoles }, table }, onAdd) {
  const listHeadings = ({ kind, name, column }) =>
    kind.suffixes?.map((suffix) => `${column} ${suffix}`) ?? [kind.heading ?? name];
  const isTaken = (heading) => table.headings.some((other) => other.toLowerCase() === heading?.toLowerCase());
  const kinds = COLUMN_KINDS.filter(
    ({ heading, suffixes, needsYears }) =>
      (hasRoles || !(heading || suffixes)) && !isTaken(heading) && (!needsYears || columns.periods.length > 0),
  );
  openBuilder({
    title: "Add a column",
    columns,
    onAdd,
    state: { kind: kinds[0], column: columns.summable[0] },
    renderFields: ({ renderChoice, renderText }, { kind }) => [
      renderChoice(
        "kind",
        "It holds",
        kinds.map((other) => [other, other.label]),
      ),
      kind.suffixes
        ? renderChoice("column", "of", listOptions(columns.summable))
        : !kind.heading && renderText("name", "Heading"),
      kind.hint && ui.p({ class: "note" }, kind.hint),
    ],
    findMissing: (state) => listHeadings(state).some((heading) => !heading || isTaken(heading)) && "a new heading",
    buildValue: (state) =>
      listHeadings(state).map((heading) => ({
        heading: heading.replace(/\s+/g, " "),
        is_numeric: Boolean(state.kind.isNumeric),
      })),
  });
}
