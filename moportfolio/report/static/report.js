// The entry point of report.html. The URL's fragment holds the selection, for reloads and links.

import { html, renderButton, renderThemeButton, setChildren } from "#report/dom.js";
import { getDefaultRow, ResultPage } from "#report/page.js";
import { findNumberedRow } from "#report/portfolio.js";
import { Result } from "#report/result.js";

// Safari throws after 100 calls of replaceState in 30 seconds. Past a burst, calls are a second apart.
const [BURST_CALL_COUNT, BURST_MILLISECONDS, THROTTLE_MILLISECONDS] = [60, 30_000, 1000];

function createFragmentWriter() {
  let [callTimes, timer, latest] = [[], null, ""];
  const writeFragment = () => {
    [callTimes, timer] = [[...callTimes.slice(1 - BURST_CALL_COUNT), performance.now()], null];
    history.replaceState(null, "", latest);
  };
  return (fragment) => {
    latest = fragment;
    if (timer !== null || fragment === location.hash) return;
    if (callTimes.length < BURST_CALL_COUNT || performance.now() - callTimes[0] > BURST_MILLISECONDS) writeFragment();
    else timer = setTimeout(writeFragment, THROTTLE_MILLISECONDS);
  };
}

function formatFragment(result, { row, comparedRow, thresholds }) {
  const formatRow = (index) => (index < result.rowCount ? result.getNumber(index) : result.findFeatured(index).mark);
  const parameters = new URLSearchParams({ portfolio: formatRow(row) });
  if (comparedRow !== null) parameters.set("compare", formatRow(comparedRow));
  for (const [name, value] of thresholds) parameters.set(`threshold:${name}`, value);
  return `#${parameters}`;
}

function parseFragment(result, fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const findRow = (text) => (text === null ? {} : (result.findMarked(text) ?? findNumberedRow(result, text)));
  const selected = findRow(parameters.get("portfolio"));
  const thresholds = result.criteria
    .map(({ name }) => [name, Number.parseFloat(parameters.get(`threshold:${name}`))])
    .filter(([, value]) => Number.isFinite(value));
  const state = {
    row: selected.row ?? getDefaultRow(result),
    comparedRow: findRow(parameters.get("compare")).row ?? null,
    thresholds: new Map(parameters.size ? thresholds : result.view.board.thresholds),
  };
  return { state, message: selected.message };
}

async function startReport() {
  const result = await Result.load(JSON.parse(document.getElementById("view").textContent));
  const writeFragment = createFragmentWriter();
  const page = new ResultPage(document.querySelector("main"), {
    getLink: () => new URL(formatFragment(result, page.state), location.href).href,
    onStateChange: (state) => writeFragment(formatFragment(result, state)),
    renderProjectActions: (project) =>
      html.p(
        { class: "note" },
        "For the full effect of deciding otherwise, run ",
        html.code({}, `moportfolio explain FILE ${JSON.stringify(result.projects.ids[project])}`),
        " with the input options under Record.",
      ),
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
