// The dialog that writes a limit.

import { formatCondition, joinParts, openBuilder, quoteName } from "#web/builder.js";
import { listOptions, removeSeparators } from "#web/controls.js";

// `format` returns the left side of the limit, and `suffix` what follows the amount.
const MEASURES = [
  { label: "The total", format: ({ column }) => column, hasYears: true, hasConfidence: true },
  { label: "The share of some projects", format: ({ column }) => `share of ${column}`, isShare: true },
  { label: "The average", format: ({ column }) => `average ${column}` },
  {
    label: "The ratio",
    format: ({ column, other }) => `${quoteName(column)} / ${quoteName(other)}`,
    otherLabel: "to",
    isPlain: true,
  },
  {
    label: "The total, against all projects'",
    format: ({ column }) => column,
    suffix: ({ other }) => `of all ${other}`,
    otherLabel: "against all projects'",
    isShare: true,
    hasYears: true,
  },
  { label: "The worst 10% of outcomes", format: ({ column }) => `worst 10% of ${column}`, isTail: true },
];

function formatYears({ isYearly, carriesOver, first, last }) {
  const range = first ? joinParts([`from ${first}`, last && `to ${last}`]) : last && `until ${last}`;
  return joinParts([isYearly && "per year", isYearly && carriesOver && "with carry-over", range]);
}

export function openLimitBuilder(columns, onAdd) {
  const { amounts, groups, periods, uncertain } = columns;
  const hasConfidence = ({ measure, column }) => measure.hasConfidence && uncertain.includes(column);
  const hasYears = ({ measure }) => measure.hasYears && periods.length > 0;
  const column = amounts.find((name) => /cost/i.test(name)) ?? amounts[0];
  const measures = MEASURES.filter(({ isTail }) => !isTail || uncertain.length > 0);
  openBuilder({
    title: "Add a limit",
    columns,
    onAdd,
    state: {
      column,
      other: column,
      measure: MEASURES[0],
      operator: "<=",
      whereColumn: null,
      forEach: null,
      first: null,
      last: null,
    },
    renderFields: ({ renderChoice, renderNumber, renderFlag, renderCondition }, state) => [
      renderChoice(
        "measure",
        "Limit",
        measures.map((measure) => [measure, measure.label]),
      ),
      renderChoice("column", "of", listOptions(amounts)),
      state.measure.otherLabel && renderChoice("other", state.measure.otherLabel, listOptions(amounts)),
      renderChoice("operator", "It must be", [
        ["<=", "At most"],
        [">=", "At least"],
      ]),
      renderNumber("amount", state.measure.isShare ? "Percent" : "Amount", { isShare: state.measure.isShare }),
      hasConfidence(state) &&
        renderNumber("confidence", "With a confidence of", { isShare: true, placeholder: "On average" }),
      !state.measure.isPlain && [
        renderChoice("forEach", "Separately for each", listOptions(groups, "No column")),
        renderCondition("Count only where"),
      ],
      hasYears(state) && [
        renderChoice("first", "From", listOptions(periods, "The first year")),
        renderChoice("last", "to", listOptions(periods, "The last year")),
        renderFlag("isYearly", "In each year"),
        state.isYearly && renderFlag("carriesOver", "What a year does not use carries over"),
      ],
    ],
    findMissing: ({ amount, measure, whereColumn, forEach }) =>
      amount
        ? measure === MEASURES[1] && !whereColumn && !forEach && "the projects that the share counts"
        : "an amount",
    buildValue: (state) => {
      const { measure, amount } = state;
      return joinParts([
        measure.format(state),
        state.operator,
        removeSeparators(amount) + (measure.isShare && !amount.endsWith("%") ? "%" : ""),
        measure.suffix?.(state),
        hasYears(state) && formatYears(state),
        hasConfidence(state) && state.confidence && `with ${state.confidence} confidence`,
        !measure.isPlain && state.forEach && `for each ${state.forEach}`,
        !measure.isPlain && formatCondition(state),
      ]);
    },
  });
}
