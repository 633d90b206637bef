// The results screen of one tab: the current what-if, its history, and the solves that it starts.
// Every request carries the whole what-if, so two tabs never share one.

import { getFocusedField, html } from "#report/dom.js";
import { getDefaultRow, ResultPage } from "#report/page.js";
import { openProjectDialog } from "#report/projects.js";
import { Result } from "#report/result.js";
import {
  DISCONNECTED_MESSAGE,
  formatKey,
  loadTabState,
  readEvents,
  requestJson,
  sendRequest,
  storeTabState,
} from "#web/api.js";
import { renderGroupSelect, renderPriorityControls } from "#web/board.js";
import { matchRow, renderChangeBanner } from "#web/comparison.js";
import { hideToast, renderButton, showToast } from "#web/controls.js";
import { renderPlanActions } from "#web/plans.js";
import { References } from "#web/references.js";
import { renderProjectActions, renderSidebar } from "#web/sidebar.js";
import { renderSlot, ui, waitForPointerRelease } from "#web/view.js";

export const EMPTY_WHAT_IF = { objectives: null, limits: [], bounds: [], projects: [], removed_rules: [] };
const TAB_ID = crypto.randomUUID();
const MAX_HISTORY_LENGTH = 100;
const LONGER_TIME_LIMIT_SECONDS = 60;
let requestSequence = 0;

/** The fault of a rejected edit is not in the file, which the server's message names. */
const formatRejection = (message, fileName) =>
  message.replace(`${fileName}: `, "").replace(/^./, (letter) => letter.toUpperCase());

export class Session {
  /** @type {any} What the sidebar offers; see controls.py. */
  controls = null;
  /** @type {string | null} The progress of the running solve. */
  progressText = null;
  errorMessage = "";
  references = new References(this);
  query = "";
  limitText = "";
  isSidebarOpen = false;
  /** @type {string | null} */
  rankColumn = null;
  #remedies = [];
  /** @type {{result: Result, row: number} | null} The user's last pick. Without one, the best compromise is shown. */
  #pick = null;
  #shownRow = 0;
  #accepted;
  #abortController = new AbortController();
  #solving = Promise.resolve();
  #validation = Promise.withResolvers();

  constructor(workspace, { saved, draft }) {
    this.workspace = workspace;
    this.path = workspace.store.path;
    this.saved = saved;
    const stored = loadTabState(`${this.path}/what-if`);
    const initial = formatKey(draft.what_if) === formatKey(EMPTY_WHAT_IF) ? [] : [draft.what_if];
    this.history = stored?.history ?? [EMPTY_WHAT_IF, ...initial];
    this.historyIndex = stored?.historyIndex ?? initial.length;
    this.storedRow = stored?.row;
    this.#accepted = { history: this.history, historyIndex: this.historyIndex };
    this.page = new ResultPage(html.div({ id: "result" }), {
      hasOwnReason: true,
      onStateChange: (state) => this.#handleStateChange(state),
      renderBanner: () => renderChangeBanner(this),
      renderPortfolioActions: () => renderPlanActions(this),
      renderBoardActions: () => renderGroupSelect(this),
      renderPriorityControls: () => renderPriorityControls(this),
      renderProjectActions: (project) => renderProjectActions(this, project),
      renderRemedyAction: (text) => {
        const remedy = this.#remedies.find((entry) => entry.text === text);
        const attributes = { class: "primary remedy", "aria-label": `Apply: ${text}` };
        return remedy && renderButton("Apply", () => this.applyWhatIf(remedy.what_if), attributes);
      },
    });
  }

  get whatIf() {
    return this.history[this.historyIndex];
  }

  /** The latest what-if that the server has found valid. */
  get acceptedWhatIf() {
    return this.#accepted.history[this.#accepted.historyIndex];
  }

  get isSolving() {
    return this.progressText !== null;
  }

  get isStale() {
    return this.shownKey !== this.getResultKey(this.whatIf);
  }

  getResultKey(whatIf) {
    return formatKey([this.workspace.store.revision, whatIf]);
  }

  getChannel(name) {
    return `${TAB_ID}:${name}`;
  }

  renderScreen() {
    this.page.element.classList.toggle("stale", this.isStale);
    return ui.div(
      { id: "workbench", class: "workbench" },
      ui.aside(
        { id: "sidebar", class: this.isSidebarOpen ? "screen open" : "screen", "aria-label": "What-if controls" },
        this.controls && renderSidebar(this),
      ),
      ui.main({}, this.workspace.renderFileChanges(), this.#renderError(), renderSlot(this.page.element)),
    );
  }

  #renderError() {
    const hasEdits = formatKey(this.whatIf) !== formatKey(EMPTY_WHAT_IF);
    return ui.div(
      { id: "error", class: "callout problem", role: "alert", hidden: !this.errorMessage },
      this.errorMessage && [
        ui.p({}, this.errorMessage),
        ui.div(
          { class: "controls" },
          hasEdits && renderButton("Leave this what-if", () => this.applyWhatIf(EMPTY_WHAT_IF), { class: "primary" }),
          renderButton("Open the setup", () => this.workspace.navigateTo("setup")),
        ),
      ],
    );
  }

  renderProgress() {
    const canImprove =
      !this.isSolving && !this.isStale && ["partial", "unknown"].includes(this.page.result.view.status.name);
    return [
      ui.div({ id: "progress", role: "status" }, this.progressText),
      this.isSolving &&
        renderButton("Stop", () => sendRequest("POST", "stop", { channel: this.getChannel("main") }), { id: "stop" }),
      canImprove &&
        renderButton("Search longer", () => this.solveWhatIf(LONGER_TIME_LIMIT_SECONDS), { id: "search-longer" }),
    ];
  }

  toggleSidebar() {
    this.isSidebarOpen = !this.isSidebarOpen;
    this.workspace.requestRedraw();
  }

  #handleStateChange({ row, thresholds }) {
    if (row !== this.#shownRow || thresholds.size) this.#pick = { result: this.page.result, row };
    this.#shownRow = row;
    this.#storeState();
  }

  #storeState() {
    const row = this.#pick ? this.#shownRow : this.storedRow;
    storeTabState(`${this.path}/what-if`, { ...this.#accepted, row });
  }

  updateWhatIf(changes) {
    this.applyWhatIf({ ...this.whatIf, ...changes });
  }

  applyWhatIf(whatIf) {
    if (formatKey(whatIf) === formatKey(this.whatIf)) return;
    this.history = [...this.history.slice(0, this.historyIndex + 1), whatIf].slice(-MAX_HISTORY_LENGTH);
    this.historyIndex = this.history.length - 1;
    hideToast();
    this.solveWhatIf();
  }

  canMoveInHistory(step) {
    return Boolean(this.history[this.historyIndex + step]);
  }

  /** Undo for a `step` of -1, and redo for 1. */
  moveInHistory(step) {
    if (!this.canMoveInHistory(step)) return;
    this.historyIndex += step;
    this.solveWhatIf();
  }

  /** Yield the events of a job. The server cancels this tab's earlier job on the same `channel`. */
  async *streamEvents(action, channel, body, signal) {
    await this.workspace.store.waitForSave();
    const job = { channel: this.getChannel(channel), sequence: ++requestSequence };
    yield* readEvents(await sendRequest("POST", `${this.path}/${action}`, { ...body, ...job }, signal));
  }

  stopSolving() {
    this.#abortController.abort();
    this.#setProgress(null);
  }

  #setProgress(text) {
    this.progressText = text;
    document.body.dataset.solve = this.isSolving ? "running" : "idle";
    this.workspace.requestRedraw();
  }

  solveWhatIf(timeLimit = null) {
    this.#abortController.abort();
    this.#abortController = new AbortController();
    this.errorMessage = "";
    this.#validation.resolve(null);
    this.#validation = Promise.withResolvers();
    this.#setProgress("Solving…");
    this.#solving = this.#runSolve(timeLimit, this.#abortController.signal);
  }

  async #runSolve(timeLimit, signal) {
    const { whatIf } = this;
    let isFinished = false;
    try {
      for await (const event of this.streamEvents(
        "solve",
        "main",
        { what_if: whatIf, time_limit: timeLimit },
        signal,
      )) {
        const result = event.view && (await Result.load(event.view));
        if (result) await waitForPointerRelease();
        if (signal.aborted) return;
        // An invalid edit has no entry in the sidebar, so it must not stay under later edits.
        if (event.type === "error" && whatIf !== this.acceptedWhatIf) {
          Object.assign(this, this.#accepted);
          showToast(formatRejection(event.message, this.workspace.name));
          return this.solveWhatIf();
        }
        if (event.type === "error") throw new Error(event.message);
        if (event.type === "progress") this.#setProgress(event.text);
        if (event.type === "controls") this.#acceptWhatIf(event);
        if (result) {
          isFinished = event.is_final;
          this.#remedies = event.remedies;
          if (!this.#pick && isFinished && this.storedRow < result.rowCount)
            this.#pick = { result, row: this.storedRow };
          this.#showResult(result);
        }
      }
      if (!isFinished) throw new Error(DISCONNECTED_MESSAGE);
    } catch (error) {
      if (signal.aborted) return;
      if (error.name !== "Error") reportError(error);
      this.errorMessage = error.message;
      scrollTo(0, 0);
    }
    this.#validation.resolve(null);
    this.#setProgress(null);
    if (isFinished) this.references.loadChosen();
  }

  #acceptWhatIf(controls) {
    if (this.controls && controls.input_digest !== this.controls.input_digest) {
      this.references.clearResult();
      this.workspace.loadFileChanges();
    }
    this.controls = controls;
    this.#accepted = { history: this.history, historyIndex: this.historyIndex };
    if (this.whatIf.limits.includes(this.limitText)) this.limitText = "";
    this.#validation.resolve(null);
    this.#storeState();
    this.workspace.saveDraft();
    this.workspace.requestRedraw();
  }

  /** Resolve once the result on screen is the final one of the current what-if. */
  async waitForResult() {
    while (this.isSolving) await this.#solving;
    if (this.isStale) throw new Error(this.errorMessage || "There is no result yet. Open the results.");
  }

  /** Solve any what-if beside the current one. The server caches results, and knows when the file has changed. */
  async loadResult(whatIf, channel, signal = this.#abortController.signal) {
    for await (const event of this.streamEvents("solve", channel, { what_if: whatIf }, signal)) {
      if (event.type === "error") throw new Error(event.message);
      if (event.is_final) return Result.load(event.view);
    }
    throw new DOMException("A newer request has replaced this one.", "AbortError");
  }

  redrawResult() {
    if (!this.isStale) this.#showResult(this.page.result);
  }

  #showResult(result) {
    const previous = this.page.result;
    const selectRow = () => {
      if (!result.rowCount) return 0;
      return this.#pick?.result.rowCount ? matchRow(this.#pick.result, this.#pick.row, result) : getDefaultRow(result);
    };
    this.shownKey = this.getResultKey(this.whatIf);
    if (formatKey(this.whatIf) === formatKey(EMPTY_WHAT_IF)) this.references.storeOriginal(result);
    const reference = this.references.findChosen();
    const { id, value } = getFocusedField().matches("#result input") ? getFocusedField() : {};
    this.page.element.classList.remove("stale");
    this.page.showResult(
      result,
      result === previous ? {} : { row: selectRow(), comparedRow: null, zoom: null },
      reference?.result ? reference : null,
    );
    this.#shownRow = this.page.state.row;
    // The result's own fields are rebuilt, and one of them may be half typed.
    if (id && getFocusedField().id === id && getFocusedField().value !== value) getFocusedField().value = value;
    this.#storeState();
    this.workspace.requestRedraw();
    document.body.dataset.ready = "yes";
  }

  openProject(id) {
    const project = this.page.result?.projects.ids.indexOf(id);
    if (project >= 0) openProjectDialog(this.page, project);
  }

  async #updateSaved(method, body) {
    this.saved = await requestJson(method, `${this.path}/what-ifs`, body);
    await waitForPointerRelease();
    this.workspace.requestRedraw();
    this.redrawResult();
  }

  /** Save the current what-if, once the server has accepted an edit that was typed just before. */
  async saveWhatIf(name) {
    const { whatIf } = this;
    await this.#validation.promise;
    if (whatIf === this.whatIf) await this.#updateSaved("POST", { name, what_if: whatIf });
    return whatIf === this.whatIf;
  }

  async deleteWhatIf(entry) {
    await this.#updateSaved("DELETE", { name: entry.name });
    showToast(
      `Deleted “${entry.name}”.`,
      renderButton("Undo", () => this.#updateSaved("POST", entry), { id: "restore" }),
    );
  }
}
