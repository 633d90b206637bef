"""The scenarios sheet: a row for each uncertain amount, and a column for each scenario."""

import re
from collections.abc import Sequence
from decimal import Decimal

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.labels import is_aggregate_label
from moportfolio.formats.tabular.names import find_column, remove_unit
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.schema.document import Document

_KEYS = {key: key for key in ("project", "option", "column")}
_WEIGHT_LABELS = ("probability", "probabilities", "weight", "weights", "likelihood")
_PERCENT_WEIGHT = re.compile(r"(?<![-+−±\d.,])(\d{1,3}(?:[.,]\d{1,9})?) ?%")
_FRACTION_WEIGHT = re.compile(r"(?:[(\[]|\b(?:p|prob|probability|weight) ?[=:]? ?)(0?[.,]\d{1,9})")
_DERIVED_HEADING = re.compile(r"ev|expectedvalue|weighted.*|total.*|.*(?:total|average|mean)|stdev")


def read_scenarios_sheet(
    grid: Grid,
    context: ParseContext,
    option_column: str | None,
    references: ProjectReferenceResolver,
) -> None:
    """Put each row's scenarios into the matching rows of `context.projects`."""
    sheet = RecordSheet(grid, lambda words: {"project", "column"} <= words, '"project", "column"')
    value_indices = [
        index
        for index, _, _ in sheet.iterate_headings()
        if sheet.keywords[index] not in _KEYS and not sheet.is_remark(index)
    ]
    indices, rows_by_id = sheet.map_headings(_KEYS, value_indices), dict[str, list[Document]]()
    scenario_indices = _select_scenarios(sheet, value_indices, context.notes)
    weights = None
    for row in context.projects:
        rows_by_id.setdefault(row["id"], []).append(row)
    for record in sheet:
        record.reject_unheaded_cells()
        name, project = record.get_text(indices["column"]), record.get_text(indices["project"])
        is_project = project is not None and references.has_project(project)
        if not is_project and is_aggregate_label(project):
            context.notes.append(f"{record.format_location()} is a total, and was skipped.")
            continue
        values = [_parse_scenario(record, index) for index in scenario_indices]
        if (
            not is_project
            and normalize_keyword(remove_unit(project or name or "")) in _WEIGHT_LABELS
        ):
            weights = values
            continue
        column = find_column(name or "", context.columns, record.format_location(indices["column"]))
        with record.prefix_errors(indices["project"]):
            rows = rows_by_id.get(references.resolve_id(project or ""), [])
        if rows and (option := record.get_text(indices.get("option"))):
            keys = (normalize_text(format_cell(row.get(option_column or ""))) for row in rows)
            rows = [
                row for row, key in zip(rows, keys, strict=True) if key == normalize_text(option)
            ]
            if not rows:
                location = record.format_location(indices["option"])
                raise InputError(f"{location}: the project has no option {quote_text(option)}.")
        for row in rows:
            if isinstance(row.get(column), dict):
                location = record.format_location()
                raise InputError(f"{location}: this amount is given twice. Keep one.")
            row[column] = {"scenarios": values}
    if weights := weights or _read_heading_weights(sheet, scenario_indices, context.notes):
        context.document["scenario_probabilities"] = weights


def _select_scenarios(sheet: RecordSheet, indices: Sequence[int], notes: list[str]) -> list[int]:
    """Leave out the columns that sum or average the others."""
    selected: list[int] = []
    for index in indices:
        heading = format_cell(sheet.get_heading(index))
        key = normalize_keyword(remove_unit(heading))
        # "Expected" and "Average" name a scenario between "Low" and "High", but not after them.
        is_last = len(selected) > 1 and all(
            _is_derived(sheet.keywords[i]) for i in indices if i > index
        )
        if key in ("total", "sum") or (is_last and _is_derived(key)):
            notes.append(f"In {sheet.title}, {quote_text(heading)} is derived, and no scenario.")
        else:
            selected.append(index)
    return selected


def _is_derived(key: str) -> bool:
    return (
        key == "expected"
        or is_aggregate_label(key)
        and key[:3] not in ("min", "max")
        or bool(_DERIVED_HEADING.fullmatch(key))
    )


def _read_heading_weights(
    sheet: RecordSheet, indices: Sequence[int], notes: list[str]
) -> list[object] | None:
    """Return the probabilities in headings such as "boom (20%)", or None if none has one."""
    weights = []
    for heading in (format_cell(sheet.get_heading(index)).lower() for index in indices):
        if match := _PERCENT_WEIGHT.search(heading) or _FRACTION_WEIGHT.search(heading):
            weight = Decimal(match[1].replace(",", "."))
            weights.append(weight / 100 if match.re is _PERCENT_WEIGHT else weight)
    if not weights:
        return None
    if len(weights) < len(indices) or sum(weights) != 1:
        raise InputError(
            f"{sheet.format_location(sheet.header_row, None)}: the headings may hold "
            "probabilities, but these do not cover every scenario and sum to 100%. Correct them, "
            'or add a row with "probability" under "column".'
        )
    notes.append(f"The headings of {sheet.title} give the scenarios' probabilities.")
    return list(weights)


def _parse_scenario(record: Record, index: int) -> object:
    """Parse a number, or "200; 300" for the amounts by period from the project's start."""
    cell = record.get_cell(index)
    if cell is None:
        raise InputError(f"{record.format_location(index)}: the cell is empty. Write 0 for none.")
    if not isinstance(cell, str) or ";" not in cell:
        return record.parse_number(index)
    with record.prefix_errors(index):
        parts = filter(None, re.split(r"\s*;\s*", cell))
        return [parse_typed_number(part, NumberFormat(".")).value for part in parts]
