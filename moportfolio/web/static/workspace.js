// An open file: the masthead, and the three screens under it.

import { formatInteger, html, renderThemeButton } from "#report/dom.js";
import { requestJson, sendRequest } from "#web/api.js";
import { renderButton } from "#web/controls.js";
import { openExportDialog } from "#web/export.js";
import { ProjectGrid } from "#web/grid.js";
import { Session } from "#web/session.js";
import { renderSetup } from "#web/setup.js";
import { DocumentStore } from "#web/store.js";
import { patchChildren, renderSlot, scheduleRedraw, ui } from "#web/view.js";

const VISIBLE_CHANGE_COUNT = 6;

export class Workspace {
  /** @type {string | null} */
  screen = null;
  #themeButton = renderThemeButton();
  #savingDraft = Promise.resolve();

  constructor(description) {
    this.id = description.id;
    this.name = description.name;
    this.isModel = description.is_model;
    this.noun = this.isModel ? "variable" : "project";
    this.fileChanges = description.file_changes;
    this.initialScreen = description.is_readable ? description.draft.screen : "setup";
    this.store = new DocumentStore(description, () => this.#handleDocumentChange());
    this.session = new Session(this, description);
    this.grid = new ProjectGrid(this);
    this.element = html.div({});
  }

  static async load(id) {
    return new Workspace(await requestJson("GET", `workspaces/${id}`));
  }

  /** The object whose history Undo and Redo move in. */
  get editor() {
    return this.screen === "results" ? this.session : this.store;
  }

  navigateTo(screen) {
    location.hash = `${this.id}/${screen}`;
  }

  showScreen(screen) {
    this.screen = screen;
    document.body.dataset.screen = screen === "results" ? "session" : screen;
    document.title = `${this.name} · moportfolio`;
    this.session.stopSolving();
    if (screen === "results") this.session.solveWhatIf();
    else this.#loadPreview();
    this.saveDraft();
    this.#redraw();
    scrollTo(0, 0);
  }

  closeWorkspace() {
    this.screen = null;
    this.session.stopSolving();
  }

  saveDraft() {
    const draft = { screen: this.screen, what_if: this.session.acceptedWhatIf };
    // One at a time, so that the latest is stored last. A failure shows in the request that follows.
    this.#savingDraft = this.#savingDraft
      .then(() => sendRequest("PUT", `${this.store.path}/draft`, draft).catch(() => null))
      .then(() => {});
  }

  #handleDocumentChange() {
    if (this.screen && this.screen !== "results") this.#loadPreview();
    this.requestRedraw();
  }

  async #loadPreview() {
    await this.store.loadPreview();
    this.requestRedraw();
  }

  requestRedraw() {
    document.body.ariaBusy = "true";
    scheduleRedraw(this.#redraw);
  }

  #redraw = () => {
    if (!this.screen) return;
    const renderers = {
      setup: () => ui.main({ id: "setup" }, this.renderFileChanges(), renderSetup(this)),
      projects: () => ui.main({ id: "editor" }, this.renderFileChanges(), this.grid.renderScreen()),
      results: () => this.session.renderScreen(),
    };
    patchChildren(this.element, this.#renderMasthead(), renderers[this.screen]());
    if (this.screen === "projects") this.grid.redrawRows();
    document.body.ariaBusy = String(this.store.isBusy || this.session.isSolving);
  };

  #renderMasthead() {
    const { editor, screen, session } = this;
    const labels = { setup: "Setup", projects: this.isModel ? "Variables" : "Projects", results: "Results" };
    const renderTab = ([name, label]) =>
      ui.a({ id: `open-${name}`, href: `#${this.id}/${name}`, "aria-current": name === screen && "page" }, label);
    return ui.div(
      { class: "masthead screen" },
      ui.a({ class: "brand", href: "#start", title: "Open another file" }, "moportfolio"),
      ui.span({ class: "file-name" }, this.name),
      ui.div({ id: "tabs", role: "navigation", "aria-label": "Screens" }, Object.entries(labels).map(renderTab)),
      // The buttons that come and go are first, so that they move no other.
      ui.div({ id: "solve-status", class: "controls actions" }, screen === "results" && session.renderProgress()),
      ui.div(
        { id: "actions", class: "controls actions" },
        screen === "results" &&
          renderButton("What if…", () => session.toggleSidebar(), { id: "toggle-sidebar", class: "primary" }),
        renderButton("Undo", () => editor.moveInHistory(-1), {
          id: "undo",
          "aria-disabled": String(!editor.canMoveInHistory(-1)),
        }),
        renderButton("Redo", () => editor.moveInHistory(1), {
          id: "redo",
          "aria-disabled": String(!editor.canMoveInHistory(1)),
        }),
        renderButton("Export", () => openExportDialog(this), { id: "export" }),
      ),
      renderSlot(this.#themeButton),
    );
  }

  async loadFileChanges() {
    this.fileChanges = (await requestJson("GET", this.store.path)).file_changes;
    this.requestRedraw();
  }

  renderFileChanges() {
    if (!this.fileChanges) return null;
    const { changes, count } = this.fileChanges;
    const renderChanges = (items) =>
      ui.ul(
        {},
        items.map((change) => ui.li({}, change)),
      );
    const dismissChanges = async () => {
      await sendRequest("DELETE", `${this.store.path}/changes`);
      this.fileChanges = null;
      this.requestRedraw();
    };
    return ui.div(
      { id: "file-changes", class: "callout screen" },
      ui.div(
        { class: "toolbar" },
        ui.h2({}, "What changed in the file"),
        renderButton("Got it", dismissChanges, { id: "dismiss-changes" }),
      ),
      ui.p({ class: "note" }, count ? "Your setup, edits and what-ifs are kept." : "No cell that is read has changed."),
      renderChanges(changes.slice(0, VISIBLE_CHANGE_COUNT)),
      count > VISIBLE_CHANGE_COUNT &&
        ui.details(
          {},
          ui.summary({}, `${formatInteger(count - VISIBLE_CHANGE_COUNT)} more`),
          renderChanges(changes.slice(VISIBLE_CHANGE_COUNT)),
          count > changes.length && ui.p({ class: "note" }, `The first ${changes.length} are listed.`),
        ),
    );
  }
}
