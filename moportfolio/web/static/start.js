// The first screen: open a spreadsheet, an example or an earlier file, or download a template.

import { downloadBlob, formatCount, html, openDialog, renderSection, renderThemeButton } from "#report/dom.js";
import { requestJson, sendRequest } from "#web/api.js";
import { showLocation } from "#web/application.js";
import { renderButton } from "#web/controls.js";
import { renderFileInput } from "#web/upload.js";

function confirmRemoval({ id, name }) {
  const removeWorkspace = async () => {
    await sendRequest("DELETE", `workspaces/${id}`);
    await showLocation({ isReloaded: true });
  };
  openDialog(
    "removal-dialog",
    `Remove ${name}?`,
    html.p({}, "This deletes its setup, edits, adopted plans and what-ifs. Your own file stays as it is."),
    renderButton("Remove", removeWorkspace, { class: "primary", id: "confirm-removal" }),
  );
}

function renderExample({ kind, title, description }) {
  const openExample = async () => (location.hash = (await requestJson("POST", `examples/${kind}`)).id);
  const downloadTemplate = async () =>
    downloadBlob(await (await sendRequest("GET", `examples/${kind}`)).blob(), `${kind}-template.xlsx`);
  return html.div(
    { class: "example" },
    renderButton([html.b({}, title), html.span({ class: "note" }, description)], openExample, {
      id: `example-${kind}`,
      class: "tile",
    }),
    kind !== "manufacturer" &&
      renderButton("Download as a template", downloadTemplate, {
        id: `template-${kind}`,
        class: "link",
        "aria-label": `Download as a template: ${title}`,
      }),
  );
}

const renderWorkspace = (workspace) =>
  html.li(
    {},
    html.span(
      { class: "item-name" },
      html.a({ href: `#${workspace.id}` }, workspace.name),
      workspace.what_if_count > 0 && html.small({}, formatCount(workspace.what_if_count, "saved what-if")),
    ),
    renderButton("Remove", () => confirmRemoval(workspace), { "aria-label": `Remove ${workspace.name}` }),
  );

export async function renderStartScreen() {
  const { examples, workspaces } = await requestJson("GET", "start");
  return html.div(
    {},
    html.div({ class: "masthead" }, html.a({ class: "brand", href: "#start" }, "moportfolio"), renderThemeButton()),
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
        html.span({ class: "note" }, "One row for each project: Excel, CSV or JSON. Or a model as MOP, MPS or LP."),
        renderFileInput("file"),
      ),
      workspaces.length > 0 &&
        renderSection("recent", "Opened before", null, html.ul({ class: "items" }, workspaces.map(renderWorkspace))),
      renderSection(
        "examples",
        "Try an example, or fill in its template",
        null,
        html.div({ class: "tiles" }, examples.map(renderExample)),
      ),
    ),
  );
}
