// One tab's copy of a workspace's document. A change shows at once and is saved in order; it is a function, so that
// it can be applied again to a document that another tab has changed.

import { formatKey, loadTabState, requestJson, storeTabState } from "#web/api.js";

const MAX_HISTORY_LENGTH = 50;
const isSet = (value) => value !== "" && value !== null && value !== false && value.length !== 0;

export class DocumentStore {
  /** @type {any} How the stored document reads; see preview.py. */
  preview = null;
  /** @type {any} The cells of the file. */
  table = null;
  #stored;
  #pendingChanges = [];
  #saving = null;
  #previewRequest = null;

  constructor({ id, document, revision }, onChange) {
    this.path = `workspaces/${id}`;
    this.onChange = onChange;
    this.#stored = { document, revision };
    this.document = document;
    const state = loadTabState(this.path);
    this.history = state?.revision === revision ? state.history : { past: [], future: [] };
  }

  get revision() {
    return this.#stored.revision;
  }

  get isBusy() {
    return Boolean(this.#saving || this.#previewRequest);
  }

  listOptionValues(name) {
    return [this.document.options[name] ?? []].flat();
  }

  /** Merge `changes` into the input options, where an empty value removes an option. */
  setOptions(changes) {
    this.updateDocument((document) => ({
      options: Object.fromEntries(
        Object.entries({ ...document.options, ...changes }).filter(([, value]) => isSet(value)),
      ),
    }));
  }

  /** `change` returns the fields of a document that it replaces. */
  updateDocument(change) {
    const previous = this.document;
    if (formatKey({ ...previous, ...change(previous) }) === formatKey(previous)) return;
    this.history = { past: [...this.history.past, previous].slice(-MAX_HISTORY_LENGTH), future: [] };
    this.#queueChange(change);
  }

  canMoveInHistory(step) {
    return this.history[step < 0 ? "past" : "future"].length > 0;
  }

  /** Undo for a `step` of -1, and redo for 1. */
  moveInHistory(step) {
    if (!this.canMoveInHistory(step)) return;
    const [source, target] = step < 0 ? ["past", "future"] : ["future", "past"];
    const [expected, restored] = [formatKey(this.document), this.history[source].pop()];
    this.history[target].push(this.document);
    // A whole document must not replace one with another tab's changes.
    this.#queueChange((document) => (formatKey(document) === expected ? restored : {}));
  }

  #queueChange(change) {
    this.#pendingChanges.push(change);
    this.document = { ...this.document, ...change(this.document) };
    this.#saving ??= this.#saveChanges().finally(() => {
      this.#saving = null;
      this.onChange();
    });
    this.onChange();
  }

  async #saveChanges() {
    while (this.#pendingChanges.length) {
      const sentCount = this.#pendingChanges.length;
      const body = { document: this.document, revision: this.revision };
      const { is_saved: isSaved, ...stored } = await requestJson("PUT", `${this.path}/document`, body);
      this.#stored = stored;
      if (isSaved) this.#pendingChanges.splice(0, sentCount);
      else this.history = { past: [], future: [] };
      this.document = { ...stored.document };
      for (const change of this.#pendingChanges) Object.assign(this.document, change(this.document));
    }
    storeTabState(this.path, { revision: this.revision, history: this.history });
  }

  async waitForSave() {
    while (this.#saving) await this.#saving;
  }

  get hasCurrentPreview() {
    return !this.#saving && this.preview?.revision === this.revision;
  }

  /** Resolve once `preview` and `table` describe the document with every change so far. */
  loadPreview() {
    this.#previewRequest ??= this.#requestPreview().finally(() => (this.#previewRequest = null));
    return this.#previewRequest;
  }

  async #requestPreview() {
    do {
      await this.waitForSave();
      const { revision } = this;
      const preview = await requestJson("GET", `${this.path}/preview`);
      if (preview.table_version !== this.table?.version)
        this.table = preview.table_version ? await requestJson("GET", `${this.path}/table`) : null;
      this.preview = { ...preview, revision };
    } while (!this.hasCurrentPreview);
  }
}
