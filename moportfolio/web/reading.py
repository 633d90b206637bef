"""From a file and a workspace's document to the instance that what-ifs start from."""

import dataclasses
import re
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from moportfolio.core.errors import InputError, prefix_error_location, quote_text, reword_options
from moportfolio.core.text import format_count
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.context import list_options
from moportfolio.portfolio.readers.document_input import read_document
from moportfolio.portfolio.readers.spreadsheet.workbook import read_sheets
from moportfolio.portfolio.readers.typed_amounts import NO_BOUND
from moportfolio.portfolio.schema.document import Document
from moportfolio.web.document import (
    AdoptedPlan,
    InputKeywords,
    WhatIf,
    WorkspaceDocument,
    list_option_values,
)
from moportfolio.web.row_edits import EditedTable
from moportfolio.web.table_loading import FileVersion, get_file_version, load_table, parse_options

MAX_CACHED_INSTANCE_COUNT = 8
YEARLY_BUDGET_NAME = "the yearly budget"


class Input(NamedTuple):
    """A workspace's file and document at one moment."""

    path: Path
    document: WorkspaceDocument

    def load_table(self) -> EditedTable:
        with prefix_error_location(self.path.name):
            return EditedTable(load_table(self.path, self.document), self.document.rows)

    def is_readable(self) -> bool:
        try:
            self.read_instance()
        except InputError:
            return False
        return True

    def read_instance(self, what_if: WhatIf = WhatIf()) -> Instance:  # noqa: B008
        """Return the instance with the objectives and limits of `what_if`, before any bound edit.

        Equal inputs give the same object for as long as it is cached.
        """
        document = self.document.replace_fields(bounds=[], group_by=None)
        what_if = WhatIf(objectives=what_if.objectives, limits=what_if.limits)
        return _read_version(
            get_file_version(self.path), document.model_dump_json(), what_if.model_dump_json()
        )


@lru_cache(MAX_CACHED_INSTANCE_COUNT)
def _read_version(version: FileVersion, document_json: str, what_if_json: str) -> Instance:
    document = WorkspaceDocument.model_validate_json(document_json)
    what_if = WhatIf.model_validate_json(what_if_json)
    edited = Input(version.path, document).load_table()
    yearly_limits = _format_yearly_limits(document, edited.table.periods)
    limits = [*yearly_limits, *list_option_values(document.options, "limit"), *what_if.limits]
    keywords: dict[str, Any] = edited.extend_options(document.options) | {"limit": [*limits]}
    if what_if.objectives:
        keywords |= {"objectives": what_if.objectives, "maximize": [], "minimize": []}
    plan = next((plan for plan in document.plans if plan.name == document.current_plan), None)
    with prefix_error_location(version.path.name):
        data, source = _read_edited(edited, keywords, has_plan=plan is not None)
        if yearly_limits:  # Typed limits are the last entries, in order.
            data["limits"][-len(limits)]["name"] = YEARLY_BUDGET_NAME
        notes = [*map(_reword_note, edited.table.notes + source.notes), *_list_edit_notes(edited)]
        if plan:
            data["current"] = fit_plan(plan, data)
            notes.append(_format_plan_note(plan, data["current"]))
        source = dataclasses.replace(
            source,
            file=version.path.name,
            sha256=edited.table.digest,
            options=(),
            notes=tuple(notes),
            skipped=tuple(
                entry._replace(reason=reword_options(entry.reason)) for entry in source.skipped
            ),
        )
        instance = Instance.from_source(data, source)
    return dataclasses.replace(instance, is_edited=bool(edited.edits or plan))


def _read_edited(edited: EditedTable, keywords: InputKeywords, has_plan: bool) -> tuple[Any, Any]:
    # An empty plan lets "changes" be named; the adopted one needs the projects to be read first.
    base: Document = {"current": {}} if has_plan else {}
    if edited.table.grid:
        return read_sheets(edited.build_grids(), parse_options(keywords), base)
    return read_document(base | edited.build_data(), parse_options(keywords))


def _format_yearly_limits(document: WorkspaceDocument, periods: list[str]) -> list[str]:
    budget = document.yearly_budget
    amounts = [budget.amounts.get(period, NO_BOUND).replace(",", "") for period in periods]
    if set(amounts) <= {NO_BOUND}:
        return []
    column = document.options.get("cost") or "cost"
    return [f"{column} <= {'/'.join(amounts)} per year{' with carry-over' * budget.carry_over}"]


def _reword_note(note: str) -> str:
    """Where a note dictates a formula, the setup screen has a control."""
    note = re.sub(" Then write: .*", " The setup offers that.", reword_options(note))
    return re.sub(", write: .*", ", add a formula for that in the setup.", note)


def _list_edit_notes(edited: EditedTable) -> list[str]:
    notes = []
    if edited.edits:
        notes.append(f"{format_count(len(edited.edits), 'row')} edited in the application.")
    if edited.unmatched:
        count = format_count(len(edited.unmatched), "row")
        notes.append(f"The edits to {count} are left out, as the file no longer has the row.")
    return notes


def fit_plan(plan: AdoptedPlan, data: Document) -> dict[str, Document]:
    """Return the choices of `plan` whose project, option and start the document `data` has."""
    periods, choices = list(map(format_cell, data.get("periods", ()))), {}
    for project in data["projects"]:
        if (stored := plan.choices.get(str(project["id"]))) is None:
            continue
        choice: Document = {}
        if options := [format_cell(option["id"]) for option in list_options(project)]:
            choice["option"] = stored.get("option")
        if periods:
            choice["start"] = stored.get("start", periods[0])
        if "quantity" in stored and isinstance(project.get("quantity"), dict):
            choice["quantity"] = Decimal(stored["quantity"])
        if choice.get("option") in (options or (None,)) and choice.get("start") in (*periods, None):
            choices[str(project["id"])] = choice
    return choices


def _format_plan_note(plan: AdoptedPlan, choices: dict[str, Document]) -> str:
    note = f"Today's plan is {quote_text(plan.name)}, adopted on {plan.date}."
    if missing_count := len(plan.choices) - len(choices):
        note += f" The input no longer has {missing_count:,} of its choices."
    return note
