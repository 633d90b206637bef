// The controls that edit a what-if.

import { formatInteger, html, setChildren } from "#report/dom.js";
import { renderSentenceGroups, searchProjects } from "#report/projects.js";
import { formatKey } from "#web/api.js";
import { openComparisonDialog } from "#web/comparison.js";
import {
  listOptions,
  renderButton,
  renderForm,
  renderInput,
  renderLimitGroups,
  renderNumberField,
  renderObjectiveEditor,
  renderRemoveButton,
  renderSegments,
  renderSelect,
} from "#web/controls.js";
import { openLimitBuilder } from "#web/limit-builder.js";
import { EMPTY_WHAT_IF } from "#web/session.js";
import { ui, waitForPointerRelease } from "#web/view.js";

const MAX_SEARCH_RESULT_COUNT = 6;
const DECISIONS = [
  ["include", "In"],
  ["exclude", "Out"],
];

const findProjectEdit = (session, id) => session.whatIf.projects.find((entry) => entry.id === id);

/** `decision` is "include", "exclude" or null. `pin` ({start, option, quantity}) narrows an inclusion. */
function decideProject(session, id, decision, pin = {}) {
  const others = session.whatIf.projects.filter((entry) => entry.id !== id);
  session.updateWhatIf({
    projects: decision ? [...others, { id, decision, start: null, option: null, quantity: null, ...pin }] : others,
  });
}

function renderProjectSearch(session) {
  const { ids, names } = session.controls.projects;
  const matches = session.query ? searchProjects(session.controls.projects, session.query) : [];
  const renderMatch = (project, index) => {
    const current = findProjectEdit(session, ids[project])?.decision;
    return ui.li(
      {},
      ui.span(
        { class: "item-name" },
        renderButton(names[project], () => session.openProject(ids[project]), { class: "link" }),
      ),
      renderSegments(`force-${index}`, names[project], DECISIONS, current, (decision) =>
        decideProject(session, ids[project], decision === current ? null : decision),
      ),
    );
  };
  return [
    ui.h3({}, `Force a ${session.workspace.noun} in or out`),
    ui.input({
      id: "force-search",
      type: "search",
      value: session.query,
      placeholder: "Search by name",
      "aria-label": `A ${session.workspace.noun} to force in or out`,
      oninput({ target }) {
        session.query = target.value;
        session.workspace.requestRedraw();
      },
    }),
    ui.ul(
      { class: "items", id: "force-results" },
      matches.slice(0, MAX_SEARCH_RESULT_COUNT).map(renderMatch),
      matches.length > MAX_SEARCH_RESULT_COUNT &&
        ui.li({ class: "note" }, `${formatInteger(matches.length - MAX_SEARCH_RESULT_COUNT)} more match.`),
      session.query !== "" && !matches.length && ui.li({ class: "note" }, `No ${session.workspace.noun} matches.`),
    ),
  ];
}

function renderLimitControls(session) {
  const addLimit = (text) => text && session.updateWhatIf({ limits: [...new Set([...session.whatIf.limits, text])] });
  // The text stays until the server accepts it, so that a rejected limit can be corrected.
  const addTypedLimit = (text) => {
    session.limitText = text;
    addLimit(text);
  };
  return [
    ui.h3({}, `Move a ${session.workspace.isModel ? "constraint" : "limit"}`),
    renderLimitGroups(
      session.controls.limits,
      () => session.whatIf.bounds,
      (bounds) => session.updateWhatIf({ bounds }),
    ),
    ui.div(
      { id: "limit-adder", class: "inline-form" },
      renderButton("Add a limit…", () => openLimitBuilder(session.controls.columns, addLimit), { id: "add-limit" }),
      renderInput("new-limit", session.limitText, addTypedLimit, {
        placeholder: "or type one",
        "aria-label": "A new limit",
      }),
    ),
  ];
}

function renderEdits(session) {
  const { edits, warnings } = session.controls;
  const saveWhatIf = async (form) => (await session.saveWhatIf(form.querySelector("input").value)) && form.reset();
  return [
    ui.div(
      { id: "what-if-heading", class: "toolbar" },
      ui.h2({}, "What if…"),
      edits.length + warnings.length > 0 &&
        renderButton("Reset", () => session.applyWhatIf(EMPTY_WHAT_IF), { id: "reset" }),
    ),
    renderForm(
      { id: "save-form", class: "inline-form" },
      saveWhatIf,
      ui.input({
        id: "what-if-name",
        required: true,
        maxlength: 80,
        autocomplete: "off",
        placeholder: "Name this what-if",
        "aria-label": "Name of this what-if",
      }),
      ui.button({ id: "save" }, "Save"),
    ),
    ui.ul(
      { class: "items", id: "edits" },
      edits.map(({ text, without }) =>
        ui.li(
          {},
          ui.span({ class: "item-name" }, text),
          renderRemoveButton(`Take back: ${text}`, () => session.applyWhatIf(without)),
        ),
      ),
    ),
    ui.div(
      { id: "warnings" },
      edits.length === 0 && ui.p({ class: "note" }, `Change anything below, or click a ${session.workspace.noun}.`),
      warnings.map((warning) => ui.p({ class: "caution note" }, warning)),
    ),
  ];
}

function renderSavedWhatIfs(session) {
  const renderEntry = (entry) =>
    ui.li(
      {},
      ui.span(
        { class: "item-name" },
        renderButton(entry.name, () => session.applyWhatIf(entry.what_if), {
          class: "link",
          "aria-current": formatKey(entry.what_if) === formatKey(session.whatIf) && "true",
        }),
      ),
      renderRemoveButton(`Delete ${entry.name}`, () => session.deleteWhatIf(entry)),
    );
  return (
    session.saved.length > 0 && [
      ui.div(
        { id: "saved-heading", class: "toolbar" },
        ui.h3({}, "Saved what-ifs"),
        renderButton("Compare all", () => openComparisonDialog(session), { id: "compare-all" }),
      ),
      ui.ul({ class: "items", id: "saved" }, session.saved.map(renderEntry)),
    ]
  );
}

export function renderSidebar(session) {
  const { objectives, columns } = session.controls;
  const setObjectives = (changed) =>
    session.updateWhatIf({ objectives: formatKey(changed) === formatKey(objectives) ? null : changed });
  return [
    renderEdits(session),
    renderSavedWhatIfs(session),
    renderProjectSearch(session),
    renderLimitControls(session),
    ui.h3({}, "Objectives"),
    renderObjectiveEditor(session.whatIf.objectives ?? objectives, columns.objectives, setObjectives, 1),
  ];
}

/** The part of a project's dialog that only the application has: forcing, pinning and a live explanation. */
export function renderProjectActions(session, project) {
  const { ids, names } = session.page.result.projects;
  const [id, name] = [ids[project], names[project]];
  const explanation = html.div({ id: "explanation", role: "status" });
  const getDialog = () => /** @type {HTMLDialogElement} */ (document.getElementById("project-dialog"));
  const entry = findProjectEdit(session, id);
  const pin = { start: entry?.start ?? null, option: entry?.option ?? null, quantity: entry?.quantity ?? null };
  const choices = session.controls.choices.find((choice) => choice.id === id);
  const renderPin = (key, label, values) =>
    values?.length > 1 &&
    renderSelect(`pin-${key}`, label, listOptions(values, "Any"), pin[key], (value) => (pin[key] = value));
  const renderAction = (label, decision, className) =>
    renderButton(
      label,
      () => {
        getDialog().close();
        decideProject(session, id, decision, decision === "include" ? pin : {});
      },
      { id: `dialog-${decision ?? "release"}`, class: className, "aria-label": `${label}: ${name}` },
    );
  const loadExplanation = async () => {
    const abortController = new AbortController();
    getDialog().addEventListener("close", () => abortController.abort());
    setChildren(explanation, html.p({ class: "note" }, "Working out what forcing it in or out would cost…"));
    const body = { what_if: session.whatIf, project: id };
    for await (const event of session.streamEvents("explain", "explanation", body, abortController.signal)) {
      // The dialog is centred, so more text moves its buttons.
      await waitForPointerRelease();
      setChildren(
        explanation,
        event.type === "error" ? html.p({ class: "worse" }, event.message) : renderSentenceGroups(event.sections),
      );
    }
  };
  queueMicrotask(loadExplanation);
  return [
    html.div(
      { class: "controls project-actions" },
      renderPin("start", "Start", choices?.starts),
      renderPin("option", "Option", choices?.options),
      choices?.has_quantity &&
        renderNumberField(
          "pin-quantity",
          session.workspace.isModel ? "Value" : "Quantity",
          pin.quantity,
          (text) => (pin.quantity = text || null),
          { placeholder: "Any" },
        ),
      renderAction("Force in", "include", "primary"),
      renderAction("Force out", "exclude"),
      entry && renderAction("Leave it open", null),
    ),
    explanation,
  ];
}
