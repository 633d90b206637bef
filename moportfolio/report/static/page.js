// The sections of one result and their shared state. The report and the application both show this.

import { renderBoardSection } from "#report/board.js";
import { renderDetailSection } from "#report/details.js";
import { createRange, formatInteger, html, renderButton, renderSection, setChildren } from "#report/dom.js";
import { createFrontPanel } from "#report/front.js";
import { renderLinkSection } from "#report/links.js";
import {
  renderChangeGroups,
  renderPortfolioProjects,
  renderPortfolioSummary,
  renderShortlistCard,
  VISIBLE_CHANGE_COUNT,
} from "#report/portfolio.js";
import { formatWeightRange, renderPrioritiesSection } from "#report/priorities.js";
import { openProjectDialog, renderProjectSection } from "#report/projects.js";
import { renderRankingSection } from "#report/ranking.js";
import { listChanges } from "#report/result.js";
import { renderRiskSection } from "#report/risk.js";
import { renderScheduleSection } from "#report/schedule.js";
import { renderOverflow, renderTable } from "#report/tables.js";

const SECTION_LABELS = {
  board: "The plan",
  "trade-offs": "Trade-offs",
  shortlist: "Shortlist",
  priorities: "Priorities",
  schedule: "Schedule",
  details: "Details",
  risk: "Uncertainty",
  today: "Today's plan",
  "priority-list": "Priority list",
  limits: "Limits",
  projects: "Projects",
  rules: "Rules",
  record: "Record",
};

function focusSection(id) {
  document.getElementById(id).scrollIntoView();
  document.getElementById(`${id}-heading`).focus({ preventScroll: true });
}

export class ResultPage {
  /** @type {import("#report/result.js").Result} */
  result;
  /** @type {any} The result that differences are shown against, in the application. */
  reference;

  /**
   * `host` adapts the page to the report or the application. All its fields are optional:
   * getLink(), hasOwnReason, onStateChange(state), renderBanner(), renderBoardActions(), renderPortfolioActions(row),
   * renderPriorityControls(), renderProjectActions(project) and renderRemedyAction(text).
   */
  constructor(element, host) {
    this.element = element;
    this.host = host;
    this.state = {
      row: 0,
      comparedRow: null,
      axes: [1, 0],
      zoom: null,
      thresholds: new Map(),
      query: "",
      role: null,
      ganttQuery: "",
      sort: null,
      weights: [],
      weightIndex: 0,
    };
    element.addEventListener("click", ({ target }) => {
      const project = this.result.projects.ids.indexOf(target.closest("[data-project]")?.dataset.project);
      if (project >= 0) openProjectDialog(this, project);
    });
  }

  /** Draw `result` with `state` applied. `reference` ({name, result, row}) is drawn behind its front. */
  showResult(result, state, reference = null) {
    Object.assign(this, { result, reference });
    Object.assign(this.state, state);
    if (this.state.axes.some((index) => index >= result.objectives.length)) this.state.axes = [1, 0];
    for (const name of this.state.thresholds.keys()) {
      if (!result.criteria.some((series) => series.name === name)) this.state.thresholds.delete(name);
    }
    if (this.state.weights.length !== result.objectives.length) {
      Object.assign(this.state, { weights: result.objectives.map(() => 1 / result.objectives.length), weightIndex: 0 });
    }
    this.updaters = [];
    const { view } = result;
    const hasRows = result.rowCount > 0;
    const renderTableSection = (id, heading) =>
      view.tables[id].rows.length > 0 &&
      renderSection(
        id,
        heading,
        null,
        renderOverflow(view.tables[id].rows, 40, (rows) => renderTable(null, { ...view.tables[id], rows })),
      );
    const navigation = html.nav({ class: "screen", "aria-label": "Sections" });
    setChildren(
      this.element,
      this.renderHeader(),
      this.host.renderBanner?.(),
      navigation,
      view.obstacles.length > 0 &&
        html.section(
          { id: "obstacles" },
          view.obstacles.map(([heading, items]) => [
            html.h2({}, heading),
            html.ul(
              {},
              items.map((item) => html.li({}, item, this.host.renderRemedyAction?.(item))),
            ),
          ]),
        ),
      hasRows && [
        this.bindToSelection(html.div({}), renderBoardSection),
        this.renderTradeOffs(),
        this.renderShortlist(),
      ],
      this.hasPriorities() && renderPrioritiesSection(this),
      hasRows && view.schedule && this.bindToSelection(html.div({}), renderScheduleSection),
      hasRows && view.details && this.bindToSelection(html.div({}), renderDetailSection),
      hasRows && view.risk && this.bindToSelection(html.div({}), renderRiskSection),
      view.today && this.renderToday(),
      renderRankingSection(this),
      renderTableSection("limits", hasRows ? "Limits and their use" : "Limits"),
      renderProjectSection(this),
      renderTableSection("rules", "Rules"),
      hasRows && view.graph && this.bindToSelection(html.div({}), renderLinkSection),
      renderTableSection("skipped", "Rows that were skipped"),
      renderTableSection("record", "Record"),
    );
    setChildren(
      navigation,
      Object.entries(SECTION_LABELS)
        .filter(([id]) => document.getElementById(id))
        .map(([id, label]) =>
          renderButton(id === "projects" && result.isModel ? "Variables" : label, () => focusSection(id), {
            class: "link",
          }),
        ),
    );
    for (const chart of this.element.querySelectorAll("responsive-chart")) chart.resizeTo(chart.clientWidth);
  }

  /** Fill `element` from `render(page)`, now and whenever the selection, the comparison or a threshold changes. */
  bindToSelection(element, render) {
    setChildren(element, render(this));
    const isAffected = (changes) => ["row", "comparedRow", "thresholds"].some((key) => key in changes);
    this.updaters.push((changes) => isAffected(changes) && setChildren(element, render(this)));
    return element;
  }

  updateState(changes) {
    // Sections above the focused control may change their height, which must not move it.
    const anchor =
      document.activeElement.closest("#priorities") ?? this.element.querySelector("#front:hover, #front:focus");
    const top = anchor?.getBoundingClientRect().top;
    if (changes.weights && changes.row === this.state.row) delete changes.row;
    Object.assign(this.state, changes);
    this.numberMessage = null;
    for (const update of this.updaters) update(changes);
    if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
    this.host.onStateChange?.(this.state);
  }

  hasPriorities() {
    return this.result.objectives.length > 1 && this.result.rowCount > 1;
  }

  formatWeightRange(project) {
    return this.hasPriorities() && formatWeightRange(this, project);
  }

  /** Return the arguments of `Decision.choose` that reproduce the selection. */
  getChosen() {
    const { result, state } = this;
    return {
      portfolio: state.row < result.rowCount ? result.getNumber(state.row) : result.findFeatured(state.row)?.mark,
      thresholds: Object.fromEntries(state.thresholds),
    };
  }

  /** Set a threshold, or clear it with null, and select the nearest portfolio that meets all thresholds. */
  setThreshold(name, value) {
    const { result, state } = this;
    const { thresholds } = state;
    if (value === null) thresholds.delete(name);
    else thresholds.set(name, value);
    const rows = this.listMatchingRows();
    const isKept = !rows.length || rows.includes(state.row);
    this.updateState({ thresholds, row: isKept ? state.row : result.findNearestRow(result.getPoint(state.row), rows) });
  }

  listMatchingRows() {
    const tests = this.result.criteria
      .filter(({ name }) => this.state.thresholds.has(name))
      .map(({ name, sense, values }) => {
        const threshold = this.state.thresholds.get(name);
        return (row) => (sense === "max" ? values[row] >= threshold : values[row] <= threshold);
      });
    return createRange(this.result.rowCount).filter((row) => tests.every((test) => test(row)));
  }

  /** The user's choice; else the previous card, as the cards compare; else today's plan or the nearest card. */
  getComparedRow() {
    const {
      result,
      state: { row, comparedRow },
    } = this;
    const cardRows = result.shortlist.map((entry) => entry.row);
    return (
      comparedRow ??
      cardRows[cardRows.indexOf(row) - 1] ??
      (row === result.todayRow ? undefined : result.todayRow) ??
      result.findNearestRow(
        result.getPoint(row),
        cardRows.filter((other) => other !== row),
      )
    );
  }

  /** Scroll by the least distance that shows the start of the selected portfolio's projects. */
  revealProjects() {
    const overflow = document.getElementById("selected-projects").getBoundingClientRect().top + 200 - innerHeight;
    if (overflow > 0) scrollBy({ top: overflow });
  }

  renderHeader() {
    const { title, aim, status } = this.result.view;
    return html.header(
      {},
      html.h1({}, title),
      html.p({ class: "note" }, aim),
      html.div(
        { id: "status", class: status.name },
        html.strong({}, status.label),
        html.div(
          {},
          [status.sentence, ...status.caveats].map((sentence) => html.p({}, sentence)),
        ),
      ),
    );
  }

  renderTradeOffs() {
    const { result } = this;
    const summary = this.bindToSelection(html.div({ id: "selected", class: "panel" }), renderPortfolioSummary);
    if (result.objectives.length < 2)
      return renderSection("trade-offs", `The best ${result.portfolioNoun}`, null, summary);
    const { elements, updatePanel } = createFrontPanel(this);
    this.updaters.push(updatePanel);
    updatePanel();
    const note = [
      `Each point is a ${result.portfolioNoun}: ${result.isModel ? "a value for every variable" : "a set of projects to fund"}. `,
      html.span({ class: "screen" }, "Click one to see it, or drag to zoom. "),
      result.view.sampling_note,
    ];
    return renderSection(
      "trade-offs",
      result.view.status.name === "complete" ? "The best trade-offs" : "The trade-offs found",
      note,
      html.div({ class: "explorer" }, html.div({}, elements), summary),
    );
  }

  renderShortlist() {
    const { shortlist } = this.result;
    const hasCards = shortlist.length > 1 || shortlist[0]?.notes.length > 0;
    const cards = hasCards ? shortlist.map((entry) => renderShortlistCard(this, entry)) : [];
    const markSelectedCard = () => {
      for (const card of cards) card.classList.toggle("selected", Number(card.dataset.row) === this.state.row);
    };
    this.updaters.push(markSelectedCard);
    markSelectedCard();
    return renderSection(
      "shortlist",
      hasCards ? "Shortlist" : "What it selects",
      shortlist.length > 1 && "Plans that really differ. Each is set against the one before it.",
      hasCards && html.div({ class: "cards" }, cards),
      this.bindToSelection(html.div({}), renderPortfolioProjects),
    );
  }

  renderToday() {
    const { result } = this;
    const { sentences, recovery } = result.view.today;
    const { alternatives } = result;
    const totals = {
      header: ["Total", ...alternatives.map(({ mark, fits }) => (fits ? mark : `${mark} (does not fit)`))],
      rows: [
        ...result.columns.map((series) => [series.label, ...alternatives.map(({ row }) => series.formatRow(row))]),
        ["Projects", ...alternatives.map(({ row }) => formatInteger(result.getChoices(row).size))],
      ],
    };
    const nearest = alternatives[1];
    return renderSection(
      "today",
      "Today's plan",
      null,
      sentences.map((sentence) => html.p({}, sentence)),
      html.div(
        { class: "halves" },
        renderTable("today-totals", totals),
        nearest &&
          html.div(
            { class: "panel" },
            html.h3({}, `From today's plan to “${nearest.mark}”`),
            renderChangeGroups(
              "today",
              listChanges(result, nearest.row, result, result.todayRow),
              2 * VISIBLE_CHANGE_COUNT,
            ),
          ),
      ),
      recovery?.rows.length > 0 && [
        html.h3({}, "What each further change recovers"),
        renderTable("recovery", recovery),
      ],
    );
  }
}

/** The row that a page opens on: the chosen portfolio, which by default is the best compromise. */
export const getDefaultRow = (result) => result.findMarked(result.view.board.chosen)?.row ?? 0;
