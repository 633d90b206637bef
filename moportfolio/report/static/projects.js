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
import { fillElement, renderLazyDetails, renderMeter, renderTable } from "#report/tables.js";

// Past this count the table asks for a search, since building more rows would stall the page.
const MAX_LISTED_PROJECT_COUNT = 5000;
// Each chunk is laid out only when it scrolls into view, and stays visible to the browser's find.
const CHUNK_ROW_COUNT = 50;
const MAX_INLINE_AMOUNT_COUNT = 3;
const MAX_HEADING_WORD_LENGTH = 14;
const COLLATOR = new Intl.Collator("en", { numeric: true });
const searchTexts = new WeakMap();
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

/** Return the indices of the projects whose name, id or other text contains every word of `query`. */
export function searchProjects(projects, query) {
  const { ids, names, text_columns: columns = [] } = projects;
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  if (!words.length) return createRange(ids.length);
  if (!searchTexts.has(projects)) {
    const listTexts = (index) => [
      names[index],
      ids[index],
      ...columns.map(({ labels, codes }) => labels[codes[index]]),
    ];
    searchTexts.set(
      projects,
      ids.map((_, index) => normalizeText(listTexts(index).join(" "))),
    );
  }
  const texts = searchTexts.get(projects);
  return createRange(ids.length).filter((project) => words.every((word) => texts[project].includes(word)));
}

/** Say that a list is filtered. It stays on paper, where the search field does not. */
export function renderFilterNote(conditions, shownCount, count, noun) {
  const stated = conditions.filter(Boolean).join(" and ");
  return (
    stated &&
    html.p(
      { class: "caution filter" },
      `Filtered to ${formatInteger(shownCount)} of ${formatCount(count, noun)}: ${stated}.`,
    )
  );
}

/** The portfolios that get a column: the shortlist, today's plan, and any other selected one. */
function listColumnRows({ result, state }) {
  return [...new Set([...result.shortlist, ...result.alternatives.slice(0, 1), state].map(({ row }) => row))];
}

function renderProjectTable(page, projectIndices, onSort) {
  const { result, state } = page;
  const { ids, names, core_index: coreIndex, roles, columns } = result.projects;
  const amounts =
    columns.length > MAX_INLINE_AMOUNT_COUNT + 1
      ? columns.slice(0, Math.min(MAX_INLINE_AMOUNT_COUNT, result.objectives.length))
      : columns;
  const featured = (result.rowCount ? listColumnRows(page) : result.alternatives.slice(0, 1).map(({ row }) => row)).map(
    (row) => ({
      mark: result.findFeatured(row)?.mark ?? `No. ${result.getNumber(row)}`,
      choices: result.getChoices(row),
    }),
  );
  // Numbers sort from the largest, and names from A.
  const createComparator = (getKey) => {
    const keys = ids.map((_, project) => getKey(project));
    return (first, second) => keys[second] - keys[first];
  };
  /** @type {{heading: string, className?: string, getKey?: (project: number) => number}[]} */
  const headings = [
    { heading: result.noun },
    coreIndex && { heading: "Core index", getKey: (project) => coreIndex[project] },
    ...amounts.map(({ label, texts }) => ({
      heading: label,
      className: "number amount",
      getKey: (project) => Number(texts[project].replace(/[^-\d.]/g, "")),
    })),
    ...featured.map(({ mark, choices }) => ({
      heading: mark,
      className: "membership",
      getKey: (project) => Number(choices.has(project)),
    })),
  ].filter(Boolean);
  const sorted = headings.find(({ heading }) => heading === (state.sort?.heading ?? "Core index"));
  const isReversed = Boolean(state.sort?.isReversed);
  if (sorted) {
    const compare = sorted.getKey
      ? createComparator(sorted.getKey)
      : (first, second) => COLLATOR.compare(names[first], names[second]);
    projectIndices.sort((first, second) => (isReversed ? compare(second, first) : compare(first, second)));
  }
  const renderHeading = (entry, index) =>
    html.th(
      {
        class: entry.className,
        "aria-sort": entry === sorted && (isReversed === !entry.getKey ? "descending" : "ascending"),
      },
      renderButton(
        entry.heading,
        () => onSort({ heading: entry.heading, isReversed: entry === sorted && !isReversed }),
        {
          id: `sort-${index}`,
          class: "link",
          title: "Sort",
        },
      ),
    );
  const hasStarts = Boolean(result.view.periods);
  const formatMark = (choice) =>
    result.isModel ? (result.getOption(choice)?.replace("= ", "") ?? "1") : hasStarts ? result.getStart(choice) : "✓";
  const renderMembership = ({ choices }, project) =>
    html.td({ class: "membership" }, choices.has(project) && truncateText(formatMark(choices.get(project)), 6));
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
  const getMaxLength = (texts) => texts.reduce((length, text) => Math.max(length, text.length), 0);
  const amountWidths = amounts.map(({ label, texts }) => {
    const wordLength = Math.min(MAX_HEADING_WORD_LENGTH, getMaxLength(label.split(" ")));
    return `${Math.max(7, wordLength + 1, getMaxLength(texts)) + 2}ch`;
  });
  const style = {
    "--core-column": coreIndex ? "var(--core-width)" : " ",
    "--amount-columns": amountWidths.join(" ") || " ",
    "--membership-columns":
      featured
        .map(({ mark }) => (hasStarts || result.isModel || mark.length > 1 ? "var(--wide-mark)" : "var(--narrow-mark)"))
        .join(" ") || " ",
  };
  const renderAllAmounts = () =>
    renderTable("project-amounts", {
      header: [result.isModel ? "Variable" : "Project", ...columns.slice(amounts.length).map(({ label }) => label)],
      rows: chunks
        .flat()
        .map((project) => [names[project], ...columns.slice(amounts.length).map(({ texts }) => texts[project])]),
    });
  return [
    html.table(
      { id: "project-table", style },
      html.thead({}, html.tr({}, headings.map(renderHeading))),
      chunks.map((chunk, index) =>
        fillElement(html.tbody({ style: { "--row-count": chunk.length } }), index > 0, () => chunk.map(renderRow)),
      ),
    ),
    !projectIndices.length && html.p({ class: "note" }, `No ${result.noun} matches.`),
    projectIndices.length > MAX_LISTED_PROJECT_COUNT &&
      html.p(
        { class: "caution" },
        `These are the first ${formatInteger(MAX_LISTED_PROJECT_COUNT)} of ${formatCount(projectIndices.length, result.noun)}. Search to reach the others.`,
      ),
    amounts.length < columns.length &&
      renderLazyDetails({}, html.summary({}, "The other amounts of each project"), renderAllAmounts),
  ];
}

export function renderProjectSection(page) {
  const { result, state } = page;
  const { core_index: coreIndex, roles } = result.projects;
  const content = html.div({});
  let shownRows;
  const updateTable = () => {
    const matches = searchProjects(result.projects, state.query).filter(
      (project) => !state.role || roles[project] === state.role,
    );
    const conditions = [
      state.query.trim() && `matching “${state.query.trim()}”`,
      ROLE_LABELS[state.role]?.toLowerCase(),
    ];
    const sortTable = (sort) => {
      state.sort = sort;
      updateTable();
    };
    shownRows = listColumnRows(page).join();
    setChildren(
      content,
      renderFilterNote(conditions, matches.length, result.projects.ids.length, result.noun),
      renderProjectTable(page, matches, sortTable),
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
  // A long table is rebuilt only once the selection rests.
  let timer;
  page.updaters.push(() => {
    clearTimeout(timer);
    if (shownRows === listColumnRows(page).join()) return;
    if (result.projects.ids.length <= CHUNK_ROW_COUNT) updateTable();
    else timer = setTimeout(() => content.isConnected && updateTable(), 300);
  });
  return renderSection(
    "projects",
    coreIndex ? `Which ${result.noun}s belong` : `The ${result.noun}s`,
    coreIndex && result.view.core_meaning,
    html.div(
      { class: "toolbar" },
      html.div({ id: "roles" }, roleButtons),
      html.label({ class: "field screen" }, html.span({}, `Search ${result.noun}s`), search),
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
      columns.map(({ label, texts }) => renderFact(label, texts[project])),
      result.projects.text_columns.map(
        ({ name, labels, codes }) => labels[codes[project]] && renderFact(name, labels[codes[project]]),
      ),
    ),
    html.p({ class: "chips" }, result.featured.map(renderMembership)),
    roles &&
      html.p(
        { id: "project-reason" },
        !page.host.hasOwnReason && html.b({}, roleSentences[roles[project]]),
        " ",
        result.view.forcing_costs?.find(([id]) => id === ids[project])?.[1],
      ),
    html.p({ id: "project-weights" }, page.formatWeightRange(project)),
    page.host.renderProjectActions?.(project),
  );
}
