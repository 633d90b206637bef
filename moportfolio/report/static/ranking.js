// The priority list, with a funding line for each budget level.

import { html, renderSection } from "#report/dom.js";
import { renderProjectLink } from "#report/projects.js";
import { renderOverflow, renderTable } from "#report/tables.js";

const VISIBLE_ROW_COUNT = 40;

function renderOrder({ order: { header, numeric, rows }, lines }) {
  const renderCells = (tag, [number, , name, ...rest], id) =>
    [number, id === undefined ? name : renderProjectLink(id, name), ...rest].map((cell, index) =>
      tag({ class: index !== 1 && numeric[index && index + 1] && "number" }, cell),
    );
  const renderLines = (position) =>
    lines
      .filter(([count]) => count === position)
      .map(([, caption]) => html.tr({ class: "funding-line" }, html.td({ colspan: header.length - 1 }, caption)));
  return renderOverflow([...rows.entries()], VISIBLE_ROW_COUNT, (entries) =>
    html.div(
      { class: "table" },
      html.table(
        {},
        html.thead({}, html.tr({}, renderCells(html.th, header))),
        html.tbody(
          {},
          entries.map(([index, cells]) => [
            index === 0 && renderLines(0),
            html.tr({}, renderCells(html.td, cells, cells[1])),
            renderLines(index + 1),
          ]),
        ),
      ),
    ),
  );
}

export function renderRankingSection(page) {
  const list = page.result.view.priority_list;
  const controls = page.host.renderPriorityControls?.();
  return (
    (list || controls) &&
    renderSection(
      "priority-list",
      "Priority list",
      list ? list.sentences.join(" ") : "What goes first if the budget is cut, and what comes next if it grows.",
      controls,
      list?.lines.length > 0 && [
        renderTable("priority-levels", list.levels),
        html.div({ id: "priority-order" }, renderOrder(list)),
      ],
    )
  );
}
