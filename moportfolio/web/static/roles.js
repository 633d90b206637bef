// The table of the file's columns: each one's role, its sum, and a select that changes the role.

import { truncateText } from "#report/dom.js";
import { ui } from "#web/view.js";

const ROLE_LABELS = {
  data: "Plain data",
  id: "Id",
  name: "Name",
  option: "Option of a project",
  today: "Marks today's plan",
  must: "Must be in or out",
  probability: "Chance of success",
  "if succeeds": "Stage gate: only if these succeed",
  "min funding": "Least share of funding",
  "fixed amount": "Does not scale with the quantity",
  "selects projects": "Category",
  tags: "Several categories in a cell",
  period: "Period of the row",
  "per period": "Amount for each period",
  "per project": "Amount for the whole project",
};
const UNIQUE_ROLES = ["id", "name", "option", "today"];
// A role belongs to the first group whose pattern it matches.
/** @type {[string, RegExp][]} */
const ROLE_GROUPS = [
  ["Basics", /^(data|id|name|option|today|tags)$/],
  ["Timing of an amount", /^(moves|every|fixed years|until|by start)/],
  ["Schedule", /start|end$|duration|lag|after|period|per project/],
  ["Quantities", /quantity|funding|fixed/],
  ["Uncertainty", /probability|risk/],
  ["Rules", /./],
];
const PLAN_GROUPS = ["Timing of an amount", "Schedule"];
// Input options that give a column a role, as a remedy or the command line may have set them.
const ROLE_OPTIONS = { id: "id", option: "option_column", today: "current" };

const formatRole = (role) => ROLE_LABELS[role] ?? role[0].toUpperCase() + role.slice(1).replaceAll("_", " ");
/** @returns {[string, string]} */
const splitRole = (entry) => [entry.slice(0, entry.lastIndexOf("=")), entry.slice(entry.lastIndexOf("=") + 1)];

function setRole(store, heading, role) {
  const isReplaced = (name, other) => name === heading || (other === role && UNIQUE_ROLES.includes(role));
  const changes = { role: store.listOptionValues("role").filter((entry) => !isReplaced(...splitRole(entry))) };
  for (const [other, name] of Object.entries(ROLE_OPTIONS))
    if (isReplaced(store.document.options[name], other)) changes[name] = null;
  // A file that is no spreadsheet has only the options.
  if (role && store.preview.role_keywords) changes.role.push(`${heading}=${role}`);
  else if (role) changes[ROLE_OPTIONS[role]] = heading;
  store.setOptions(changes);
}

/** Return [label, roles] for each group of roles that the column `heading` can take. */
function listRoleGroups({ preview, document, table }, heading) {
  const { role_keywords: keywords, columns, objectives = [] } = preview;
  if (!keywords) return [["Roles", ["id", "today"]]];
  const groups = [...Map.groupBy(keywords, (role) => ROLE_GROUPS.find(([, pattern]) => pattern.test(role))[0])].filter(
    ([label]) => columns.periods.length > 0 || !PLAN_GROUPS.includes(label),
  );
  if (!table.numeric_headings.includes(heading)) return groups;
  const cost = document.options.cost ?? "cost";
  const summed = [
    ...new Set([cost, ...objectives.map(([name]) => name).filter((name) => table.headings.includes(name))]),
  ];
  const listRoles = (suffixes) =>
    summed.flatMap((name) => (name === heading ? [] : suffixes.map((suffix) => `${name} ${suffix}`)));
  groups.push(["Estimates", listRoles(["low", "likely", "high"])]);
  if (columns.periods.length > 0) groups.push(["Amounts by year", listRoles([...columns.periods, "total"])]);
  return groups;
}

function renderRoleSelect(store, { heading, role }, index) {
  const { options } = store.document;
  const declared =
    new Map(store.listOptionValues("role").map(splitRole)).get(heading) ??
    Object.keys(ROLE_OPTIONS).find((other) => options[ROLE_OPTIONS[other]] === heading);
  const groups = listRoleGroups(store, heading);
  if (declared && !groups.some(([, roles]) => roles.includes(declared))) groups.push(["Chosen", [declared]]);
  const renderOption = (value) => ui.option({ value, selected: value === declared }, formatRole(value));
  return ui.select(
    {
      id: `role-${index}`,
      class: declared ? "declared" : !role && "unused",
      "aria-label": `Role of ${heading}`,
      onchange: ({ target }) => setRole(store, heading, target.value),
    },
    ui.option({ value: "" }, declared ? "As detected" : role ? formatRole(role) : "Not used"),
    groups.map(([label, roles]) => ui.optgroup({ label }, roles.map(renderOption))),
  );
}

export function renderRoleTable(store) {
  const renderColumn = (column, index) =>
    ui.tr(
      {},
      ui.td({}, truncateText(column.heading, 60)),
      ui.td({}, renderRoleSelect(store, column, index)),
      ui.td({ class: "number" }, column.sum),
      ui.td({ class: "note example-cell" }, truncateText(column.example, 40)),
    );
  return ui.table(
    { id: "column-roles" },
    ui.thead(
      {},
      ui.tr(
        {},
        ui.th({}, "Column"),
        ui.th({}, "Role"),
        ui.th({ class: "number" }, "Sum"),
        ui.th({ class: "example-cell" }, "First value"),
      ),
    ),
    ui.tbody({}, store.preview.roles.map(renderColumn)),
  );
}
