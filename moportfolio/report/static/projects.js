// The table of all projects, and the dialog that explains one.

import {
  createRange,
  formatCount,
  formatInteger,
  formatShare,
  html,
  normalizeText,
  openDialog,
  renderButton,
  renderSection,
  setChildren,
  truncateText,
} from "#report/dom.js";
import { renderLazyDetails, renderMeter, renderTable } from "#report/tables.js";

// Past this count the table asks for a search, since building more rows would stall the page.
const MAX_LISTED_PROJECT_COUNT = 5000;
// Each chunk is laid out only when it scrolls into view, and stays visible to the browser's find.
const CHUNK_ROW_COUNT = 50;
const MAX_INLINE_AMOUNT_COUNT = 3;
const ROLE_LABELS = {
  required: "Required",
  every: "In every one",
  some: "In some",
  none: "In none",
  "ruled out": "Ruled out",
};

/** A button that opens a project's dialog. `ResultPage` handles the click by delegation. */
export function renderProjectLink(id, name) {
  return html.button({ type: "button", class: "link", "data-project": id }, name);
}

/** Return the indices of the projects whose name or id contains every word of `query`. */
export function searchProjects({ ids, names }, query) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  return createRange(ids.length).filter((project) =>
    words.every((word) => normalizeText(`${names[project]} ${ids[project]}`).includes(word)),
  );
}

function renderProjectTable(page, projectIndices) {
  const { result } = page;
  const { ids, names, core_index: coreIndex, roles, columns } = result.projects;
  const amounts =
    columns.length > MAX_INLINE_AMOUNT_COUNT + 1
      ? columns.slice(0, Math.min(MAX_INLINE_AMOUNT_COUNT, result.objectives.length))
      : columns;
  const featured = [...result.shortlist, ...result.alternatives.slice(0, 1)].map(({ row, mark }) => ({
    mark,
    choices: result.getChoices(row),
  }));
  const hasStarts = Boolean(result.view.periods);
  const renderMembership = ({ choices }, project) =>
    html.td(
      { class: "membership" },
      choices.has(project) && (hasStarts ? truncateText(result.getStart(choices.get(project)), 6) : "✓"),
    );
  const renderRow = (project) =>
    html.tr(
      {},
      html.td(
        {},
        renderProjectLink(ids[project], names[project]),
        !names[project].includes(ids[project]) && html.small({}, ids[project]),
      ),
      coreIndex &&
        html.td(
          { class: "core" },
          renderMeter(coreIndex[project]),
          ["required", "ruled out"].includes(roles[project]) ? roles[project] : formatShare(coreIndex[project]),
        ),
      amounts.map(({ texts }) => html.td({ class: "number amount" }, texts[project])),
      featured.map((entry) => renderMembership(entry, project)),
    );
  const chunks = createRange(
    Math.ceil(Math.min(projectIndices.length, MAX_LISTED_PROJECT_COUNT) / CHUNK_ROW_COUNT),
  ).map((index) => projectIndices.slice(index * CHUNK_ROW_COUNT, (index + 1) * CHUNK_ROW_COUNT));
  const amountWidths = amounts.map(
    ({ texts }) => `${texts.reduce((length, text) => Math.max(length, text.length), 7) + 2}ch`,
  );
  const style = {
    "--core-column": coreIndex ? "var(--core-width)" : " ",
    "--amount-columns": amountWidths.join(" ") || " ",
    "--membership-columns":
      featured
        .map(({ mark }) => (hasStarts || mark.length > 1 ? "var(--wide-mark)" : "var(--narrow-mark)"))
        .join(" ") || " ",
  };
  const renderAllAmounts = () =>
    renderTable("project-amounts", {
      header: ["Project", ...columns.slice(amounts.length).map(({ name }) => name)],
      rows: chunks
        .flat()
        .map((project) => [names[project], ...columns.slice(amounts.length).map(({ texts }) => texts[project])]),
    });
  return [
    html.table(
      { id: "project-table", style },
      html.thead(
        {},
        html.tr(
          {},
          html.th({}, "Project"),
          coreIndex && html.th({}, "Core index"),
          amounts.map(({ name }) => html.th({ class: "number amount" }, name)),
          featured.map(({ mark }) => html.th({ class: "membership" }, mark)),
        ),
      ),
      chunks.map((chunk) => html.tbody({ style: { "--row-count": chunk.length } }, chunk.map(renderRow))),
    ),
    !projectIndices.length && html.p({ class: "note" }, "No project matches."),
    projectIndices.length > MAX_LISTED_PROJECT_COUNT &&
      html.p(
        { class: "caution" },
        `These are the first ${formatInteger(MAX_LISTED_PROJECT_COUNT)} of ${formatCount(projectIndices.length, "project")}. Search to reach the others.`,
      ),
    amounts.length < columns.length &&
      renderLazyDetails({}, html.summary({}, "The other amounts of each project"), renderAllAmounts),
  ];
}

export function renderProjectSection(page) {
  const { result, state } = page;
  const { core_index: coreIndex, roles } = result.projects;
  const content = html.div({});
  const updateTable = () => {
    const matches = searchProjects(result.projects, state.query).filter(
      (project) => !state.role || roles[project] === state.role,
    );
    setChildren(
      content,
      renderProjectTable(
        page,
        coreIndex ? matches.sort((first, second) => coreIndex[second] - coreIndex[first]) : matches,
      ),
    );
    for (const button of roleButtons) button.ariaPressed = button.dataset.role === state.role;
  };
  const roleCounts = Map.groupBy(roles ?? [], (role) => role);
  if (!roleCounts.has(state.role)) state.role = null;
  const roleButtons = Object.entries(ROLE_LABELS)
    .filter(([role]) => roleCounts.has(role))
    .map(([role, label], index) =>
      renderButton(
        [html.b({}, formatInteger(roleCounts.get(role).length)), label],
        () => {
          state.role = state.role === role ? null : role;
          updateTable();
        },
        { id: `role-${index}`, "data-role": role },
      ),
    );
  const search = html.input({
    id: "project-search",
    type: "search",
    value: state.query,
    oninput() {
      state.query = search.value;
      updateTable();
    },
  });
  updateTable();
  return renderSection(
    "projects",
    coreIndex ? "Which projects belong" : "Projects",
    coreIndex && result.view.core_meaning,
    html.div(
      { class: "toolbar" },
      html.div({ id: "roles" }, roleButtons),
      html.label({ class: "field screen" }, html.span({}, "Search projects"), search),
    ),
    content,
  );
}

export function renderSentenceGroups(groups) {
  return groups.map(([heading, sentences]) => [
    heading && html.h3({}, heading),
    sentences.map((sentence) => html.p({}, sentence)),
  ]);
}

export function openProjectDialog(page, project) {
  const { result } = page;
  const { ids, names, columns, core_index: coreIndex, roles, role_sentences: roleSentences } = result.projects;
  const renderMembership = ({ row, mark }) => {
    const variable = result.getChoices(row).get(project);
    return html.span(
      { class: variable === undefined ? "chip" : "chip chosen" },
      html.b({}, mark),
      variable === undefined ? "out" : result.formatChoice(variable) || "in",
    );
  };
  const renderFact = (name, text) => html.div({}, html.dt({}, name), html.dd({}, text));
  openDialog(
    "project-dialog",
    names[project],
    html.dl(
      { class: "facts" },
      names[project] !== ids[project] && renderFact("Id", ids[project]),
      coreIndex && renderFact("Core index", formatShare(coreIndex[project])),
      columns.map(({ name, texts }) => renderFact(name, texts[project])),
    ),
    html.p({ class: "chips" }, result.featured.map(renderMembership)),
    roles &&
      html.p(
        { id: "project-reason" },
        html.b({}, roleSentences[roles[project]]),
        " ",
        result.view.forcing_costs?.find(([id]) => id === ids[project])?.[1],
      ),
    page.host.renderProjectActions?.(project),
  );
}
