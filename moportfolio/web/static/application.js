// The entry point of the application. The URL's fragment names the open file, for reloads.

import { getFocusedField, html } from "#report/dom.js";
import { requestJson } from "#web/api.js";
import { Session } from "#web/session.js";
import { SetupScreen } from "#web/setup.js";
import { showStartScreen } from "#web/start.js";

let activeSession = null;

export async function openWorkspace(id, { isSetupRequested = false } = {}) {
  const workspace = await requestJson("GET", `workspaces/${id}`);
  activeSession?.abortController.abort();
  activeSession = null;
  history.replaceState(null, "", `#${id}`);
  if (isSetupRequested || !workspace.is_readable) return new SetupScreen(workspace).showScreen();
  activeSession = new Session(workspace);
  return activeSession.showScreen();
}

addEventListener("keydown", (event) => {
  // A text field keeps its own undo.
  if (
    !(event.ctrlKey || event.metaKey) ||
    getFocusedField().matches("input, textarea") ||
    document.querySelector("dialog")
  )
    return;
  const step = { z: event.shiftKey ? 1 : -1, y: 1 }[event.key.toLowerCase()];
  if (step && activeSession) {
    event.preventDefault();
    activeSession.moveInHistory(step);
  }
});

async function startApplication() {
  document.body.append(html.div({ id: "screen" }));
  const id = location.hash.slice(1) || (await requestJson("GET", "start")).initial_workspace;
  if (!/^[0-9a-f]+$/.test(id)) return showStartScreen();
  return openWorkspace(id).catch(async (error) => {
    await showStartScreen();
    throw error;
  });
}

addEventListener("hashchange", () => location.reload());
startApplication();
