// The controls that the application adds to a result: totals by group, and the priority list.

import { html } from "#report/dom.js";
import { listOptions, renderButton, renderSelect } from "#web/controls.js";
import { waitForPointerRelease } from "#web/view.js";

export function renderGroupSelect(session) {
  const { store } = session.workspace;
  const columns = session.page.result.view.group_columns;
  const selectColumn = (column) => {
    store.updateDocument(() => ({ group_by: column }));
    session.solveWhatIf();
  };
  const options = listOptions(columns, "No column");
  return columns.length > 0 && renderSelect("group-by", "Totals by", options, store.document.group_by, selectColumn);
}

async function loadPriorityList(session) {
  await session.waitForResult();
  const { view } = session.page.result;
  const body = { result_channel: session.getChannel("main"), by: session.rankColumn };
  document.getElementById("rank-status").textContent = "Working out the order…";
  for await (const event of session.streamEvents("rank", "rank", body)) {
    await waitForPointerRelease();
    view.priority_list = event.view;
    session.redrawResult();
    if (event.type === "error") throw new Error(event.message);
  }
}

export function renderPriorityControls(session) {
  if (!session.page.result.view.has_budget) return null;
  const columns = session.controls.columns.summable;
  const options = [[null, "Best at each budget level"], ...columns.map((name) => [name, `Strictly by ${name}`])];
  return html.div(
    { class: "controls screen" },
    renderSelect("rank-by", "Order", options, session.rankColumn, (name) => (session.rankColumn = name)),
    renderButton("Make the list", () => loadPriorityList(session), { id: "rank" }),
    html.span({ id: "rank-status", class: "note", role: "status" }),
  );
}
