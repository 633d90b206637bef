// The shortlist, and the selected portfolio: its totals, use of limits, projects and changes.

import {
  createRange,
  downloadBlob,
  formatCount,
  formatInteger,
  html,
  renderButton,
  renderSelect,
} from "#report/dom.js";
import { renderProjectLink } from "#report/projects.js";
import { listChanges } from "#report/result.js";
import { renderMeter, renderOverflow, renderTable } from "#report/tables.js";

const VISIBLE_PROJECT_COUNT = 120;
export const VISIBLE_CHANGE_COUNT = 6;
const VISIBLE_LIMIT_COUNT = 6;
const MAX_CARD_COLUMN_COUNT = 5;
const CHANGE_HEADINGS = { added: "Adds", dropped: "Drops", moved: "Moves", resized: "Resizes" };

/** The totals that fit a card: all of them, or else the objectives. */
const listHeadlineColumns = (result) =>
  result.columns.length > MAX_CARD_COLUMN_COUNT ? result.objectives : result.columns;

export function renderShortlistCard(page, { row, mark, label, notes, change }) {
  const { result } = page;
  const columns = listHeadlineColumns(result);
  const selectCard = () => {
    page.updateState({ row });
    page.revealProjects();
  };
  return html.article(
    { class: "card", "data-row": row, onclick: selectCard },
    html.h3(
      {},
      html.button({ id: `card-${mark}`, type: "button", class: "mark", "aria-label": `Show portfolio ${mark}` }, mark),
      label,
    ),
    html.dl(
      {},
      columns.map((series) =>
        html.div({ class: series.sense && "objective" }, html.dt({}, series.label), html.dd({}, series.formatRow(row))),
      ),
      html.div({}, html.dt({}, `${result.noun}s`), html.dd({}, formatInteger(result.getChoices(row).size))),
    ),
    change && [
      html.p({}, html.b({}, `Against ${change.against}`), `, it ${change.counts}.`),
      html.p({ class: "better" }, html.b({}, "Better: "), change.better),
      html.p({ class: "worse" }, html.b({}, "Worse: "), change.worse),
    ],
    notes.map((note) => html.p({ class: "caution" }, note)),
  );
}

export function renderLimitUse(limit, row) {
  const value = limit.values[row];
  const isViolated = limit.violated_rows.includes(row);
  const share = limit.max_value > 0 ? value / limit.max_value : null;
  return html.li(
    { class: isViolated && "worse" },
    html.span({ class: "limit-name" }, limit.name),
    html.span(
      { class: "limit-use" },
      html.b({}, limit.formatRow(row)),
      ` ${limit.bounds}${isViolated ? " (not met)" : ""}`,
    ),
    share !== null && renderMeter(share, isViolated && "worse"),
  );
}

/** Return the row that has a portfolio number, or a message that says why there is none. */
export function findNumberedRow(result, text) {
  const [number, frontSize] = [Number(text), result.view.front_size];
  if (!Number.isInteger(number) || number < 1 || number > frontSize) {
    return { message: `There is no portfolio no. ${text}. The numbers run from 1 to ${formatInteger(frontSize)}.` };
  }
  const row = createRange(result.rowCount).findIndex((index) => result.getNumber(index) >= number);
  if (result.getNumber(row) === number) return { row };
  return {
    message: `This page holds a sample, without no. ${number}. The nearest are no. ${result.getNumber(row - 1)} and no. ${result.getNumber(row)}.`,
  };
}

function listRowOptions(result, ...rows) {
  return [...new Set([...result.featured.map((entry) => entry.row), ...rows])].map((row) => [
    row,
    result.formatName(row),
  ]);
}

export function renderRowSelect(page, id) {
  const { row } = page.state;
  return renderSelect(id, "Show", listRowOptions(page.result, row), row, (value) => page.updateState({ row: value }));
}

export function renderPortfolioSummary(page) {
  const {
    result,
    state: { row },
  } = page;
  const message = html.p({ id: "number-message", class: "caution", role: "alert" }, page.numberMessage);
  const selectNumber = ({ target }) => {
    if (!target.value) return;
    const found = findNumberedRow(result, target.value);
    if (found.message) message.textContent = found.message;
    else page.updateState({ row: found.row });
  };
  const isSingle = result.rowCount + result.alternatives.length === 1;
  const columns = listHeadlineColumns(result);
  return [
    html.h3({ id: "selected-title", "aria-live": "polite" }, result.formatName(row)),
    !isSingle &&
      html.div(
        { class: "controls screen" },
        renderRowSelect(page, "selected-row"),
        html.label(
          { class: "field narrow" },
          html.span({}, "or number"),
          html.input({
            id: "number",
            type: "number",
            value: row < result.rowCount && result.getNumber(row),
            onchange: selectNumber,
          }),
        ),
      ),
    message,
    html.dl(
      { id: "selected-totals", class: "totals" },
      columns.map((series) =>
        html.div({ class: series.sense && "objective" }, html.dt({}, series.label), html.dd({}, series.formatRow(row))),
      ),
    ),
    html.dl(
      { id: "selected-chances", class: "totals" },
      result.view.ratios.map(({ name, texts }) => html.div({}, html.dt({}, name), html.dd({}, texts[row]))),
      result.chances.map((series) => html.div({}, html.dt({}, series.label), html.dd({}, series.formatRow(row)))),
    ),
    html.div(
      { id: "selected-limits" },
      renderOverflow(result.limits, VISIBLE_LIMIT_COUNT, (limits) =>
        html.ul(
          { class: "limit-list" },
          limits.map((limit) => renderLimitUse(limit, row)),
        ),
      ),
    ),
  ];
}

/** A list of {id, name, detail}. A click on an entry opens the project. */
function renderProjectList(id, entries, visibleCount) {
  const renderEntry = (entry) =>
    html.li({}, renderProjectLink(entry.id, entry.name), entry.detail && html.small({}, entry.detail));
  return html.div(
    { id },
    renderOverflow(entries, visibleCount, (items) => html.ul({ class: "project-list" }, items.map(renderEntry))),
  );
}

export function renderChangeGroups(idPrefix, groups, visibleCount) {
  const entries = Object.entries(groups).filter(([, projects]) => projects.length);
  if (!entries.length) return html.p({ class: "note" }, "The same projects.");
  return html.div(
    { class: "change-columns" },
    entries.map(([kind, projects]) =>
      html.div(
        { class: `changes ${kind}` },
        html.h4({}, `${CHANGE_HEADINGS[kind]} ${formatInteger(projects.length)}`),
        renderProjectList(`${idPrefix}-${kind}`, projects, visibleCount),
      ),
    ),
  );
}

export function renderDifference({ text, tone }) {
  return html.span({ class: tone }, text, tone && html.span({ class: "visually-hidden" }, ` (${tone})`));
}

function renderComparison(page) {
  const {
    result,
    state: { row },
  } = page;
  const otherRow = page.getComparedRow();
  if (otherRow === undefined) return null;
  const formatHeading = (index) => result.findFeatured(index)?.mark ?? `No. ${result.getNumber(index)}`;
  const columns = listHeadlineColumns(result);
  const rows = columns.map((series) => [
    series.label,
    series.formatRow(otherRow),
    series.formatRow(row),
    renderDifference(series.compareRows(row, series, otherRow)),
  ]);
  return html.div(
    { id: "comparison", class: "panel" },
    html.div(
      { class: "toolbar" },
      html.h3({}, `${result.formatName(row)} against ${result.formatName(otherRow)}`),
      html.div(
        { class: "controls inline screen" },
        renderSelect("compared-row", "Against", listRowOptions(result, otherRow), otherRow, (value) =>
          page.updateState({ comparedRow: value }),
        ),
        renderButton("Keep this one to compare", () => page.updateState({ comparedRow: row }), { id: "keep" }),
      ),
    ),
    html.div(
      { class: "differences" },
      renderTable("comparison-totals", {
        header: ["Total", formatHeading(otherRow), formatHeading(row), "Change"],
        rows,
      }),
      renderChangeGroups("comparison", listChanges(result, row, result, otherRow), VISIBLE_CHANGE_COUNT),
    ),
  );
}

function downloadPortfolio(result, row) {
  const { ids, names } = result.projects;
  // An apostrophe keeps a spreadsheet from evaluating a name as a formula.
  const quoteCell = (text) =>
    `"${String(text ?? "")
      .replace(/^[=+\-@\t\r]/, "'$&")
      .replaceAll('"', '""')}"`;
  const fieldCount = result.view.variables ? 4 : 2;
  const formatLine = (texts, amounts) => [...texts.slice(0, fieldCount).map(quoteCell), ...amounts].join(",");
  const lines = [...result.getChoices(row)].map(([project, choice]) =>
    formatLine(
      [ids[project], names[project], result.getOption(choice), result.getStart(choice)],
      result.amounts.map((series) => result.getAmount(series, choice).toFixed(Math.min(series.decimals, 100))),
    ),
  );
  const header = formatLine(
    ["id", "name", "option", "start"],
    result.amounts.map(({ name }) => quoteCell(name)),
  );
  const text = [header, ...lines].join("\r\n");
  downloadBlob(
    new Blob([`\ufeff${text}\r\n`], { type: "text/csv" }),
    `portfolio-${result.findFeatured(row)?.mark ?? result.getNumber(row)}.csv`,
  );
}

export function renderPortfolioProjects(page) {
  const {
    result,
    state: { row },
  } = page;
  const { ids, names } = result.projects;
  const entries = [...result.getChoices(row)].map(([project, variable]) => ({
    id: ids[project],
    name: names[project],
    detail: result.formatChoice(variable),
  }));
  const copyLink = async ({ target }) => {
    await navigator.clipboard.writeText(page.host.getLink());
    target.textContent = "Link copied";
  };
  return [
    renderComparison(page),
    html.div(
      {},
      html.div(
        { class: "toolbar" },
        html.h3({ id: "selected-count" }, `${result.formatName(row)}: ${formatCount(entries.length, result.noun)}`),
        html.div(
          { class: "controls screen" },
          renderButton("Download CSV", () => downloadPortfolio(result, row), { id: "download-portfolio" }),
          page.host.getLink && renderButton("Copy link", copyLink, { id: "copy-link" }),
        ),
      ),
      renderProjectList("selected-projects", entries, VISIBLE_PROJECT_COUNT),
    ),
  ];
}
