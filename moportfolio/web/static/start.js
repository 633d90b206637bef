// The first screen: open a spreadsheet, an example or an earlier file.

import { formatCount, html, openDialog, renderButton, renderSection } from "#report/dom.js";
import { requestJson, sendRequest, showScreen } from "#web/api.js";
import { openWorkspace } from "#web/application.js";

async function uploadFile(file) {
  const { max_upload_bytes: maxBytes } = await requestJson("GET", "start");
  if (file.size > maxBytes)
    throw new Error(`${file.name} is larger than ${maxBytes / 1e6} MB. Save only the sheet of projects.`);
  const { id } = await requestJson("POST", `workspaces?name=${encodeURIComponent(file.name)}`, file);
  await openWorkspace(id, { isSetupRequested: true });
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  uploadFile(event.dataTransfer.files[0]);
});

function confirmRemoval({ id, name }) {
  const removeWorkspace = async () => {
    await sendRequest("DELETE", `workspaces/${id}`);
    dialog.close();
    await showStartScreen();
  };
  const dialog = openDialog(
    "removal-dialog",
    `Remove ${name}?`,
    html.p({}, "This deletes its saved what-ifs and the application's copy of it. Your own file stays as it is."),
    renderButton("Remove", removeWorkspace, { class: "primary", id: "confirm-removal" }),
  );
}

export async function showStartScreen() {
  const { examples, workspaces } = await requestJson("GET", "start");
  const openExample = async (kind) => openWorkspace((await requestJson("POST", `examples/${kind}`)).id);
  const renderTile = (id, heading, text, onClick) =>
    renderButton([html.b({}, heading), html.span({ class: "note" }, text)], onClick, { id, class: "tile" });
  showScreen(
    "start",
    html.span({ class: "spacer" }),
    html.main(
      { class: "start" },
      html.h1({}, "Which projects should we fund?"),
      html.p(
        { class: "note" },
        "See every best trade-off within your limits, and ask “what if?”. Your data stays on this computer.",
      ),
      html.label(
        { id: "drop-zone" },
        html.b({}, "Drop a spreadsheet here, or choose a file"),
        html.span({ class: "note" }, "One row for each project: Excel, CSV or JSON"),
        html.input({
          id: "file",
          type: "file",
          class: "visually-hidden",
          onchange: ({ target }) => target.files.length && uploadFile(target.files[0]),
        }),
      ),
      renderSection(
        "examples",
        "Or try an example",
        null,
        html.div(
          { class: "tiles" },
          examples.map(({ kind, title, description }) =>
            renderTile(`example-${kind}`, title, description, () => openExample(kind)),
          ),
        ),
      ),
      workspaces.length > 0 &&
        renderSection(
          "recent",
          "Opened before",
          null,
          html.ul(
            { class: "items" },
            workspaces.map((workspace) =>
              html.li(
                {},
                html.span(
                  { class: "item-name" },
                  renderButton(workspace.name, () => openWorkspace(workspace.id), { class: "link" }),
                  workspace.what_if_count > 0 && html.small({}, formatCount(workspace.what_if_count, "saved what-if")),
                ),
                renderButton("Remove", () => confirmRemoval(workspace), { "aria-label": `Remove ${workspace.name}` }),
              ),
            ),
          ),
        ),
    ),
  );
}
