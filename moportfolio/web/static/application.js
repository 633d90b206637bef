// The entry point of the application. The URL's fragment names the file and the screen, for Back and reloads.

import { getFocusedField, html } from "#report/dom.js";
import { enableDeferredRows } from "#report/tables.js";
import { requestJson } from "#web/api.js";
import { hideToast, showToast } from "#web/controls.js";
import { renderStartScreen } from "#web/start.js";
import { Workspace } from "#web/workspace.js";

const root = html.div({ id: "screen" });
let workspace = null;
let navigationCount = 0;

/** Show the screen that the fragment names. `isReloaded` reads an open workspace again. */
export async function showLocation({ isReloaded = false } = {}) {
  const navigationNumber = ++navigationCount;
  const [, id, screen] = /^#([0-9a-f]+)(?:\/(setup|projects|results))?$/.exec(location.hash) ?? [];
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  hideToast();
  document.body.ariaBusy = "true";
  if (isReloaded || id !== workspace?.id) {
    workspace?.closeWorkspace();
    await workspace?.store.waitForSave();
    workspace = null;
    const loaded = id && (await Workspace.load(id).catch((error) => void showToast(error.message)));
    const element = loaded?.element ?? (await renderStartScreen());
    if (navigationNumber !== navigationCount) return;
    workspace = loaded;
    root.replaceChildren(element);
  }
  if (workspace) {
    if (!screen) history.replaceState(null, "", `#${id}/${workspace.initialScreen}`);
    return workspace.showScreen(screen ?? workspace.initialScreen);
  }
  if (!root.firstChild) root.replaceChildren(await renderStartScreen());
  Object.assign(document.body, { ariaBusy: "false" }).dataset.screen = "start";
  document.title = "moportfolio";
}

addEventListener("keydown", (event) => {
  const field = getFocusedField();
  // A field that is being typed in keeps its own undo.
  const isTyping = field.matches("input, textarea") && field.value !== field.defaultValue;
  if (!(event.ctrlKey || event.metaKey) || isTyping || document.querySelector("dialog")) return;
  const step = { z: event.shiftKey ? 1 : -1, y: 1 }[event.key.toLowerCase()];
  if (step && workspace) {
    event.preventDefault();
    workspace.editor.moveInHistory(step);
  }
});

addEventListener("unhandledrejection", (event) => {
  // A TypeError or the like is a fault in the page, and stays in the console.
  if (["Error", "AbortError"].includes(event.reason.name)) event.preventDefault();
  if (event.reason.name !== "AbortError") showToast(event.reason.message);
});

async function startApplication() {
  enableDeferredRows();
  document.body.append(root);
  if (!location.hash)
    history.replaceState(null, "", `#${(await requestJson("GET", "start")).initial_workspace ?? "start"}`);
  addEventListener("hashchange", () => showLocation());
  await showLocation();
}

startApplication();
