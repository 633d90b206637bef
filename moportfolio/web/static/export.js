// The dialog that downloads a report or the edited input.

import { downloadBlob, html, openDialog } from "#report/dom.js";
import { formatKey, sendRequest } from "#web/api.js";
import { hideToast, renderButton, showToast } from "#web/controls.js";
import { EMPTY_WHAT_IF } from "#web/session.js";

const REPORT_FORMATS = [
  ["report.html", "Report", "One page to send or print, on the portfolio that you picked"],
  ["report.xlsx", "Workbook", "The same results, for Excel"],
  ["portfolios.csv", "All portfolios", "Every best trade-off, as CSV"],
];
const INPUT_FORMATS = [
  ["instance.xlsx", "Input as a workbook", "All that was read, with your setup and edits"],
  ["instance.json", "Input as JSON", "The same, for programs"],
];

export function openExportDialog({ name: fileName, screen, session, store }) {
  const hasResult = screen === "results";
  const exportFile = async (format) => {
    dialog.close();
    const isReport = !format.startsWith("instance");
    showToast(
      isReport && session.isSolving ? "The file follows when the search ends, or you stop it." : "Preparing the file…",
    );
    await store.waitForSave();
    if (isReport) await session.waitForResult();
    const whatIf = hasResult ? session.whatIf : EMPTY_WHAT_IF;
    const chosen = isReport && session.page.result.rowCount > 0 && session.page.getChosen();
    const body = { what_if: whatIf, format, channel: session.getChannel("main"), ...chosen };
    const name = session.saved.find((entry) => formatKey(entry.what_if) === formatKey(whatIf))?.name;
    const response = await sendRequest("POST", `${store.path}/export`, body);
    downloadBlob(await response.blob(), `${name ?? fileName.replace(/\.[^.]*$/, "")}-${format}`);
    hideToast();
  };
  const renderFormat = ([format, heading, text]) =>
    renderButton([html.b({}, heading), html.span({ class: "note" }, text)], () => exportFile(format), {
      class: "tile",
      "data-format": format,
    });
  const formats = [...(hasResult ? REPORT_FORMATS : []), ...INPUT_FORMATS];
  const dialog = openDialog("export-dialog", "Export", html.div({ class: "tiles" }, formats.map(renderFormat)));
}
