// Opening a file, or a newer version of one.

import { html, openDialog } from "#report/dom.js";
import { requestJson } from "#web/api.js";
import { showLocation } from "#web/application.js";
import { renderButton } from "#web/controls.js";
import { ui } from "#web/view.js";

// As browsers and people name a newer copy: "plan (2).xlsx", "plan v3.xlsx".
const getBaseName = (name) => name.toLowerCase().replace(/([ _-]*(\(\d+\)|v\d+|copy))*\.[^.]*$/, "");

async function sendFile(file, replacedId) {
  const [method, path] = replacedId ? ["PUT", `workspaces/${replacedId}/file`] : ["POST", "workspaces"];
  document.body.ariaBusy = "true";
  const { id } = await requestJson(method, `${path}?name=${encodeURIComponent(file.name)}`, file);
  history.pushState(null, "", replacedId ? `#${id}` : `#${id}/setup`);
  await showLocation({ isReloaded: true });
}

/** Upload `file`. Without a `replacedId`, ask if it may be a version of the open file or of an earlier one. */
async function uploadFile(file, replacedId) {
  const { max_upload_bytes: maxBytes, workspaces } = await requestJson("GET", "start");
  if (file.size > maxBytes)
    throw new Error(`${file.name} is larger than ${maxBytes / 1e6} MB. Save only the sheet of projects.`);
  const earlier =
    workspaces.find(({ id }) => location.hash.startsWith(`#${id}`)) ??
    workspaces.find(({ name }) => getBaseName(name) === getBaseName(file.name));
  if (replacedId || !earlier) return sendFile(file, replacedId);
  openDialog(
    "upload-dialog",
    `Is this a newer version of ${earlier.name}?`,
    html.p({}, "Replacing it keeps your setup, edits and what-ifs, and shows what changed in the file."),
    html.div(
      { class: "controls" },
      renderButton("Replace it", () => sendFile(file, earlier.id), { id: "replace-earlier", class: "primary" }),
      renderButton("Open it separately", () => sendFile(file, null), { id: "open-separately" }),
    ),
  );
}

/** A hidden file input, for use inside a label. */
export const renderFileInput = (id, replacedId = null) =>
  ui.input({
    id,
    type: "file",
    class: "visually-hidden",
    async onchange({ target }) {
      if (target.files.length) await uploadFile(target.files[0], replacedId).finally(() => (target.value = ""));
    },
  });

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  uploadFile(event.dataTransfer.files[0], null);
});
