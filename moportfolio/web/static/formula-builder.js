// The dialog that writes a named formula.

import { formatCondition, joinParts, openBuilder, quoteName } from "#web/builder.js";
import { listOptions, removeSeparators, renderButton, renderNumberField, renderSelect } from "#web/controls.js";

const formatSum = ({ terms }) =>
  terms
    .map(({ weight, operand }, index) => {
      const size = removeSeparators(weight || "1").replace("-", "");
      const sign = weight.startsWith("-") ? "-" : index > 0 && "+";
      return joinParts([sign, size !== "1" && `${size} *`, operand]);
    })
    .join(" ");
const formatExtreme = (name) => (state) =>
  `${name}(${joinParts([quoteName(state.column), state.cells, isByGroup(state) && state.head && `divided by ${quoteName(state.head)}`])})`;
const isByGroup = ({ cells }) => cells.startsWith("for each");
export const formatCountedOnce = (column, group) => `${quoteName(column)} once for each ${quoteName(group)}`;
const formatThreshold =
  (name) =>
  ({ column, scope, threshold }) =>
    `${name}(${joinParts([quoteName(column), scope])}, ${removeSeparators(threshold)})`;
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
    keys: ["column", "group", "isLargest", "isYearly"],
    format: ({ column, group, isLargest, isYearly }) =>
      joinParts([isLargest && "largest", formatCountedOnce(column, group), isYearly && "per year"]),
  },
  { label: "The lowest group or year", keys: ["column", "cells", "head"], format: formatExtreme("min") },
  { label: "The highest group or year", keys: ["column", "cells", "head"], format: formatExtreme("max") },
  { label: "Counted up to a target", keys: ["column", "scope", "threshold"], format: formatThreshold("cap") },
  { label: "The excess over a capacity", keys: ["column", "scope", "threshold"], format: formatThreshold("excess") },
  {
    label: "The shortfall from a target",
    keys: ["column", "scope", "threshold"],
    format: formatThreshold("shortfall"),
  },
  {
    label: "A ratio, to limit or to show",
    keys: ["column", "divisor"],
    format: ({ column, divisor }) => `${quoteName(column)} / ${quoteName(divisor)}`,
  },
  {
    label: "The average of the worst outcomes",
    keys: ["estimate", "side", "share"],
    format: ({ estimate, side, share }) => `${side} ${share || "10%"} of ${quoteName(estimate)}`,
  },
  { label: "The amount drawn from a fund", keys: ["fund"], format: ({ fund }) => `drawn(${quoteName(fund)})` },
];

function renderTerms({ terms }, update, operands) {
  const setTerm = (index, changes) =>
    update({ terms: terms.map((term, other) => Object.assign(term, other === index && changes)) });
  return [
    terms.map(({ weight, operand }, index) => [
      renderNumberField(`term-weight-${index}`, "Weight (negative to subtract)", weight, (text) =>
        setTerm(index, { weight: text }),
      ),
      renderSelect(`term-column-${index}`, "times", operands, operand, (text) => setTerm(index, { operand: text })),
    ]),
    renderButton("Add a column", () => update({ terms: [...terms, { weight: "1", operand: operands[0][0] }] }), {
      id: "add-term",
    }),
  ];
}

export function openFormulaBuilder(columns, onAdd) {
  const { amounts, funds, groups, periods, uncertain } = columns;
  const cellOptions = [
    ...(periods.length ? [["per year", "Year"]] : []),
    ...groups.map((name) => [`for each ${quoteName(name)}`, name]),
  ];
  const operands = [
    ...amounts.map((name) => [quoteName(name), name]),
    ...uncertain.map((name) => [`(worst 10% of ${quoteName(name)})`, `worst 10% of ${name}`]),
  ];
  const choices = { fund: funds, estimate: uncertain, group: groups, cells: cellOptions };
  const kinds = FORMULA_KINDS.filter(({ keys }) => keys.every((key) => choices[key]?.length !== 0));
  const [column] = amounts;
  openBuilder({
    title: "Add a formula",
    columns,
    onAdd,
    state: {
      kind: kinds[0],
      terms: [{ weight: "1", operand: operands[0][0] }],
      column,
      divisor: column,
      group: groups[0],
      cells: cellOptions[0]?.[0] ?? "",
      scope: "",
      head: null,
      estimate: uncertain[0],
      side: "lowest",
      fund: funds.at(-1),
      whereColumn: null,
    },
    renderFields({ renderChoice, renderNumber, renderText, renderFlag, renderCondition }, state, update) {
      const renderers = {
        terms: () => renderTerms(state, update, operands),
        rate: () => periods.length > 0 && renderNumber("rate", "Discount rate", { isShare: true, placeholder: "None" }),
        column: () => renderChoice("column", "Column", listOptions(amounts)),
        divisor: () => renderChoice("divisor", "divided by", listOptions(amounts)),
        where: () => renderCondition("Count only where"),
        group: () => renderChoice("group", "For each", listOptions(groups)),
        isLargest: () => renderFlag("isLargest", "Any chosen project reaches its whole group"),
        isYearly: () => periods.length > 0 && renderFlag("isYearly", "Once in each year"),
        cells: () => renderChoice("cells", "For each", cellOptions),
        head: () => isByGroup(state) && renderChoice("head", "Per head of", listOptions(amounts, "No column")),
        scope: () => renderChoice("scope", "For each", [["", "The whole plan"], ...cellOptions]),
        threshold: () => renderNumber("threshold", "Target or capacity"),
        estimate: () => renderChoice("estimate", "Column", listOptions(uncertain)),
        side: () =>
          renderChoice("side", "The worst are", [
            ["lowest", "The lowest"],
            ["highest", "The highest"],
          ]),
        share: () => renderNumber("share", "Share of all outcomes", { isShare: true, placeholder: "10%" }),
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
    buildValue: (state) => `${state.name.replaceAll("=", " ")} = ${state.kind.format(state)}`,
  });
}
