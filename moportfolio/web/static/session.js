// One tab's work on one file: the current what-if, its history, and the solves that it starts.
// Every request carries the whole what-if, so the server holds no state that two tabs could share.

import { downloadBlob, getFocusedField, html, openDialog, renderButton, setChildren } from "#report/dom.js";
import { getDefaultRow, ResultPage } from "#report/page.js";
import { openProjectDialog } from "#report/projects.js";
import { Result } from "#report/result.js";
import { DISCONNECTED_MESSAGE, readEvents, requestJson, sendRequest, showScreen, showToast } from "#web/api.js";
import { openWorkspace } from "#web/application.js";
import { matchRow, renderChangeBanner } from "#web/comparison.js";
import { renderProjectActions, renderSidebar } from "#web/sidebar.js";

export const ORIGINAL_NAME = "The original";
const TAB_ID = crypto.randomUUID();
const MAX_HISTORY_LENGTH = 100;
const MAX_CACHED_RESULT_COUNT = 12;
const LONGER_TIME_LIMIT_SECONDS = 60;
const EXPORT_FORMATS = [
  ["report.html", "Report", "One page to send or print"],
  ["report.xlsx", "Workbook", "The same results, for Excel"],
  ["instance.xlsx", "Input as a workbook", "The projects, limits and rules of this what-if"],
  ["instance.json", "Input as JSON", "The same, for the command line and Python"],
];
let requestSequence = 0;

/** A canonical text of a JSON value, equal for values that differ only in the order of keys. */
export const formatKey = (value) =>
  JSON.stringify(value, (_, item) =>
    item?.constructor === Object
      ? Object.fromEntries(Object.entries(item).sort(([first], [second]) => (first < second ? -1 : 1)))
      : item,
  );

export class Session {
  constructor(workspace) {
    this.workspace = workspace;
    this.saved = workspace.saved;
    this.original = {
      options: workspace.options,
      objectives: null,
      limits: [],
      bounds: [],
      projects: [],
      removed_rules: [],
    };
    const stored = JSON.parse(sessionStorage.getItem(workspace.id));
    const isCurrent = stored && formatKey(stored.original) === formatKey(this.original);
    this.history = isCurrent ? stored.history : [this.original];
    this.historyIndex = isCurrent ? stored.historyIndex : 0;
    this.storedRow = isCurrent ? stored.row : undefined;
    this.results = new Map();
    this.referenceId = "original";
    this.query = "";
    this.limitText = "";
    this.remedies = [];
    this.sidebar = html.aside({ id: "sidebar", class: "screen", "aria-label": "What-if controls" });
    this.actions = html.div({ class: "controls actions" });
    this.progress = html.div({ id: "progress", role: "status" });
    this.error = html.div({ id: "error", class: "callout problem", role: "alert", hidden: true });
    this.page = new ResultPage(html.div({ id: "result" }), {
      onStateChange: () => this.storeState(),
      renderBanner: () => renderChangeBanner(this),
      renderProjectActions: (project) =>
        renderProjectActions(this, this.page.result.projects.ids[project], this.page.result.projects.names[project]),
      renderRemedyAction: (text) => {
        const remedy = this.remedies.find((each) => each.text === text);
        return (
          remedy &&
          renderButton("Apply", () => this.applyWhatIf(remedy.what_if), {
            class: "primary remedy",
            "aria-label": `Apply: ${text}`,
          })
        );
      },
    });
  }

  get whatIf() {
    return this.history[this.historyIndex];
  }

  showScreen() {
    showScreen(
      "session",
      [html.span({ class: "spacer file-name" }, this.workspace.name), this.progress, this.actions],
      html.div({ class: "workbench" }, this.sidebar, html.main({}, this.error, this.page.element)),
    );
    this.solveWhatIf();
  }

  storeState() {
    const { original, history, historyIndex } = this;
    sessionStorage.setItem(
      this.workspace.id,
      JSON.stringify({ original, history, historyIndex, row: this.page.result ? this.page.state.row : this.storedRow }),
    );
  }

  applyWhatIf(whatIf) {
    if (formatKey(whatIf) === formatKey(this.whatIf)) return;
    const rollbackState = { history: this.history, historyIndex: this.historyIndex };
    this.history = [...this.history.slice(0, this.historyIndex + 1), whatIf].slice(-MAX_HISTORY_LENGTH);
    this.historyIndex = this.history.length - 1;
    document.getElementById("toast")?.remove();
    this.solveWhatIf({ rollbackState });
  }

  /** Undo for a `step` of -1, and redo for 1. */
  moveInHistory(step) {
    if (!this.history[this.historyIndex + step]) return;
    this.historyIndex += step;
    this.solveWhatIf();
  }

  /** Yield the events of a job. The server cancels this tab's earlier job on the same `channel`. */
  async *streamEvents(action, channel, body, signal) {
    const job = { channel: `${TAB_ID}:${channel}`, sequence: ++requestSequence };
    yield* readEvents(
      await sendRequest("POST", `workspaces/${this.workspace.id}/${action}`, { ...body, ...job }, signal),
    );
  }

  /** `rollbackState` ({history, historyIndex}) is restored if the server rejects the what-if as invalid. */
  async solveWhatIf({ timeLimit = null, rollbackState = null } = {}) {
    this.abortController?.abort();
    this.abortController = new AbortController();
    const { signal } = this.abortController;
    const { whatIf } = this;
    this.storeState();
    this.showProgress("Solving…");
    this.error.hidden = true;
    let isFinished = false;
    try {
      for await (const event of this.streamEvents(
        "solve",
        "main",
        { what_if: whatIf, time_limit: timeLimit },
        signal,
      )) {
        const result = event.view && (await Result.load(event.view));
        if (signal.aborted) return;
        // An invalid edit has no entry in the sidebar, so it must not stay under later edits.
        if (event.type === "error" && rollbackState) {
          Object.assign(this, rollbackState);
          showToast(event.message);
          return this.solveWhatIf();
        }
        if (event.type === "error") throw new Error(event.message);
        if (event.type === "progress") this.showProgress(event.text);
        if (event.type === "controls") {
          rollbackState = null;
          if (event.input_digest !== this.controls?.input_digest) this.results.clear();
          this.controls = event;
          this.updateSidebar();
        }
        if (result) {
          isFinished = event.is_final;
          this.remedies = event.remedies;
          this.cacheResult(whatIf, result);
          this.showResult(result, whatIf);
        }
      }
      if (!isFinished) throw new Error(DISCONNECTED_MESSAGE);
    } catch (error) {
      if (signal.aborted) return;
      this.showError(error.message);
    }
    this.showProgress(null);
    if (isFinished) await this.loadReference();
  }

  showError(message) {
    const recovery =
      this.historyIndex > 0
        ? renderButton("Undo", () => this.moveInHistory(-1), { class: "primary" })
        : renderButton("Change how the file is read", () =>
            openWorkspace(this.workspace.id, { isSetupRequested: true }),
          );
    setChildren(this.error, html.p({}, message), recovery);
    this.error.hidden = false;
    this.error.scrollIntoView({ block: "nearest" });
  }

  /** Show a running solve's progress, or with null that none is running. */
  showProgress(text) {
    const isBusy = text !== null;
    const isStale = this.shownWhatIf !== this.whatIf;
    const canImprove = !isBusy && !isStale && ["partial", "unknown"].includes(this.page.result.view.status.name);
    document.body.dataset.solve = isBusy ? "running" : "idle";
    this.page.element.classList.toggle("stale", isStale);
    this.progress.textContent = text ?? "";
    if (isBusy && this.actions.dataset.state === `${this.historyIndex} ${isStale}`) return;
    this.actions.dataset.state = isBusy ? `${this.historyIndex} ${isStale}` : "";
    setChildren(
      this.actions,
      isBusy && renderButton("Stop", () => sendRequest("POST", "stop", { channel: `${TAB_ID}:main` }), { id: "stop" }),
      canImprove &&
        renderButton("Search longer", () => this.solveWhatIf({ timeLimit: LONGER_TIME_LIMIT_SECONDS }), {
          id: "search-longer",
        }),
      renderButton("What if…", () => this.sidebar.classList.toggle("open"), { id: "toggle-sidebar", class: "primary" }),
      renderButton("Undo", () => this.moveInHistory(-1), { id: "undo", disabled: this.historyIndex === 0 }),
      renderButton("Redo", () => this.moveInHistory(1), {
        id: "redo",
        disabled: this.historyIndex === this.history.length - 1,
      }),
      renderButton("Export", () => this.openExportDialog(), { id: "export", disabled: isStale }),
    );
  }

  updateSidebar() {
    const { id, value } = getFocusedField().matches("#sidebar input:not(#new-limit, #what-if-name)")
      ? getFocusedField()
      : {};
    const isTyping = id && value !== getFocusedField().defaultValue;
    setChildren(this.sidebar, renderSidebar(this));
    // A redraw must not discard a number that is half typed.
    if (isTyping && getFocusedField().id === id && getFocusedField().defaultValue !== value)
      getFocusedField().value = value;
  }

  cacheResult(whatIf, result) {
    const key = formatKey(whatIf);
    this.results.delete(key);
    this.results.set(key, result);
    const evicted = [...this.results.keys()]
      .filter((each) => each !== formatKey(this.original))
      .slice(0, -MAX_CACHED_RESULT_COUNT);
    for (const each of evicted) this.results.delete(each);
  }

  async loadResult(whatIf, channel) {
    if (!this.results.has(formatKey(whatIf))) {
      for await (const event of this.streamEvents("solve", channel, { what_if: whatIf, time_limit: null })) {
        if (event.type === "error") throw new Error(event.message);
        if (event.is_final) this.cacheResult(whatIf, await Result.load(event.view));
      }
    }
    return this.results.get(formatKey(whatIf));
  }

  /** The what-ifs that the current one can be compared with. */
  listReferences() {
    const previous = this.history[this.historyIndex - 1];
    return [
      { id: "original", name: ORIGINAL_NAME, whatIf: this.original },
      previous && { id: "previous", name: "The previous step", whatIf: previous },
      ...this.saved.map(({ name, what_if: whatIf }) => ({ id: `saved:${name}`, name, whatIf })),
    ].filter((entry) => entry && formatKey(entry.whatIf) !== formatKey(this.whatIf));
  }

  findReference() {
    const references = this.listReferences();
    return references.find(({ id }) => id === this.referenceId) ?? references.find(({ id }) => id === "original");
  }

  async loadReference() {
    const reference = this.findReference();
    if (!reference || reference.id === this.page.reference?.id) return;
    await this.loadResult(reference.whatIf, "reference");
    if (this.shownWhatIf === this.whatIf) this.showResult(this.page.result, this.whatIf);
  }

  selectReference(id) {
    this.referenceId = id;
    return this.loadReference();
  }

  showResult(result, whatIf) {
    const { result: previous, state } = this.page;
    const reference = this.findReference();
    const referenceResult = reference && this.results.get(formatKey(reference.whatIf));
    // An infeasible what-if has no portfolio, so the selection carries over from the last result with one.
    if (previous?.rowCount) this.lastSelection = { result: previous, row: state.row };
    const selectRow = () => {
      if (!result.rowCount) return 0;
      if (this.lastSelection) return matchRow(this.lastSelection.result, this.lastSelection.row, result);
      return this.storedRow < result.rowCount ? this.storedRow : getDefaultRow(result);
    };
    this.shownWhatIf = whatIf;
    this.page.element.classList.remove("stale");
    this.page.showResult(
      result,
      result === previous ? {} : { row: selectRow(), comparedRow: null, zoom: null },
      referenceResult && { ...reference, result: referenceResult },
    );
    this.storeState();
    document.title = `${result.view.title} · moportfolio`;
    document.body.dataset.ready = "yes";
  }

  openProject(id) {
    const project = this.page.result?.projects.ids.indexOf(id);
    if (project >= 0) openProjectDialog(this.page, project);
  }

  async updateSaved(method, body) {
    this.saved = await requestJson(method, `workspaces/${this.workspace.id}/what-ifs`, body);
    this.updateSidebar();
    if (this.shownWhatIf === this.whatIf) this.showResult(this.page.result, this.whatIf);
  }

  saveWhatIf(name) {
    return this.updateSaved("POST", { name, what_if: this.whatIf });
  }

  async deleteWhatIf(entry) {
    await this.updateSaved("DELETE", { name: entry.name });
    showToast(
      `Deleted “${entry.name}”.`,
      renderButton("Undo", () => this.updateSaved("POST", entry), { id: "restore" }),
    );
  }

  openExportDialog() {
    const exportFile = async (format) => {
      const {
        result,
        state: { row },
      } = this.page;
      const name = this.saved.find((entry) => formatKey(entry.what_if) === formatKey(this.whatIf))?.name;
      const body = { what_if: this.whatIf, format, number: row < result.rowCount ? result.getNumber(row) : null };
      dialog.close();
      showToast("Preparing the file…");
      const response = await sendRequest("POST", `workspaces/${this.workspace.id}/export`, body);
      downloadBlob(await response.blob(), `${name ?? this.workspace.name.replace(/\.[^.]*$/, "")}-${format}`);
      document.getElementById("toast")?.remove();
    };
    const dialog = openDialog(
      "export-dialog",
      "Export this view",
      html.div(
        { class: "tiles" },
        EXPORT_FORMATS.map(([format, heading, text]) =>
          renderButton([html.b({}, heading), html.span({ class: "note" }, text)], () => exportFile(format), {
            class: "tile",
            "data-format": format,
          }),
        ),
      ),
    );
  }
}
