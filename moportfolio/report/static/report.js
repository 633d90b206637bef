// The entry point of report.html. The URL's fragment holds the selection, for reloads and links.

import { renderButton, renderThemeButton, setChildren } from "#report/dom.js";
import { getDefaultRow, ResultPage } from "#report/page.js";
import { findNumberedRow } from "#report/portfolio.js";
import { Result } from "#report/result.js";

function formatFragment(result, { row, comparedRow, thresholds }) {
  const formatRow = (index) => (index < result.rowCount ? result.getNumber(index) : result.findFeatured(index).mark);
  const parameters = new URLSearchParams({ portfolio: formatRow(row) });
  if (comparedRow !== null) parameters.set("compare", formatRow(comparedRow));
  for (const [name, value] of thresholds) parameters.set(`threshold:${name}`, value);
  return `#${parameters}`;
}

function parseFragment(result, fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const findRow = (text) =>
    text === null ? {} : (result.featured.find(({ mark }) => mark === text) ?? findNumberedRow(result, text));
  const selected = findRow(parameters.get("portfolio") ?? result.view.selected_number?.toString() ?? null);
  const thresholds = result.objectives
    .map(({ name }) => [name, Number.parseFloat(parameters.get(`threshold:${name}`))])
    .filter(([, value]) => Number.isFinite(value));
  const state = {
    row: selected.row ?? getDefaultRow(result),
    comparedRow: findRow(parameters.get("compare")).row ?? null,
    thresholds: new Map(thresholds),
  };
  return { state, message: selected.message };
}

async function startReport() {
  const result = await Result.load(JSON.parse(document.getElementById("view").textContent));
  const page = new ResultPage(document.querySelector("main"), {
    isLinkable: true,
    onStateChange: (state) => history.replaceState(null, "", formatFragment(result, state)),
  });
  const showFragment = () => {
    const { state, message } = parseFragment(result, location.hash);
    page.numberMessage = message;
    page.showResult(result, state);
  };
  setChildren(
    document.getElementById("actions"),
    renderButton("Print", () => print()),
    renderThemeButton(),
  );
  showFragment();
  addEventListener("hashchange", showFragment);
  document.body.dataset.ready = "yes";
}

startReport();
