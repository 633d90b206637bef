// The what-if that the current one is compared with, and its result.

import { formatKey } from "#web/api.js";
import { EMPTY_WHAT_IF } from "#web/session.js";
import { waitForPointerRelease } from "#web/view.js";

export const ORIGINAL_NAME = "The original";

export class References {
  #chosenId = "original";
  /** @type {any} The `key` of the last reference that was solved, with its `result` or `errorMessage`. */
  #loaded = null;

  constructor(session) {
    this.session = session;
  }

  listEntries() {
    const { history, historyIndex, saved, whatIf } = this.session;
    const previous = history[historyIndex - 1];
    return [
      { id: "original", name: ORIGINAL_NAME, whatIf: EMPTY_WHAT_IF },
      previous && { id: "previous", name: "The previous step", whatIf: previous },
      ...saved.map(({ name, what_if: other }) => ({ id: `saved:${name}`, name, whatIf: other })),
    ].filter((entry) => entry && formatKey(entry.whatIf) !== formatKey(whatIf));
  }

  /** Return the chosen entry, with its `result` or `errorMessage` once that has loaded. */
  findChosen() {
    const entries = this.listEntries();
    const entry = entries.find(({ id }) => id === this.#chosenId) ?? entries.find(({ id }) => id === "original");
    return entry && { ...entry, ...(this.#loaded?.key === this.session.getResultKey(entry.whatIf) && this.#loaded) };
  }

  async loadChosen() {
    const { session } = this;
    const entry = this.findChosen();
    if (!entry || entry.key) return;
    const key = session.getResultKey(entry.whatIf);
    const loaded = await session.loadResult(entry.whatIf, "reference").then(
      (result) => ({ result }),
      (error) => error.name !== "AbortError" && { errorMessage: error.message },
    );
    await waitForPointerRelease();
    if (!loaded || key !== session.getResultKey(this.findChosen()?.whatIf)) return;
    this.#loaded = { key, ...loaded };
    session.redrawResult();
  }

  selectEntry(id) {
    this.#chosenId = id;
    this.session.redrawResult();
    return this.loadChosen();
  }

  /** Keep the `result` of the original, which then needs no request of its own. */
  storeOriginal(result) {
    if (this.#chosenId === "original") this.#loaded = { key: this.session.getResultKey(EMPTY_WHAT_IF), result };
  }

  clearResult() {
    this.#loaded = null;
  }
}
