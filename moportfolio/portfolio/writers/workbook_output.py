"""An instance as a workbook that reads back as the same instance."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.formats.overwrite import OutputKind, write_output
from moportfolio.formats.tabular.excel import HEADER_COLOR
from moportfolio.formats.tabular.rows import AmbiguousRowsError
from moportfolio.formats.tabular.table import EXCEL_DIGITS
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.readers.context import iterate_choices, list_options
from moportfolio.portfolio.readers.planning import count_spend_periods
from moportfolio.portfolio.readers.preview import preview_file
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.writers.workbook_layout import Rows, build_sheets

MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 8, 100


def write_instance_workbook(instance: Instance, path: Path, kind: OutputKind) -> None:
    """Save an instance, unless a workbook would change what it says."""
    with write_output(path, kind) as temporary:
        try:
            copy = _write_and_read(build_sheets(instance.to_dict()), temporary)
            reason = _find_difference(_sort_starts(instance), copy)
        except InputError as error:
            reason = str(error).removeprefix(f"{temporary}: ")
        if reason:
            raise InputError(
                f"{escape_control_characters(str(path))}: a workbook would not read back as this "
                f"instance ({reason.rstrip('.')}). Change that in the input, or keep it as JSON."
            )


def _write_and_read(sheets: dict[str, Rows], path: Path) -> Instance:
    """Read back what is written, declaring as projects the rows that the reader doubts."""
    declared: set[str] = set()
    while True:
        write_sheets(sheets, path)
        try:
            copy = read(path)
            if not copy.source.skipped:
                return copy
            ids = _list_ids(sheets, [entry.row for entry in copy.source.skipped])
        except InputError as error:
            # A skipped row may also fail the read later, as the unknown end of a link.
            ids = _list_ids(sheets, [entry.row for entry in preview_file(path).skipped])
            ids |= _list_ids(
                sheets, error.row_numbers if isinstance(error, AmbiguousRowsError) else []
            )
            if ids <= declared:
                raise
        if ids <= declared:
            return copy
        sheets["settings"] += [["project", project_id] for project_id in sorted(ids - declared)]
        declared |= ids


def _list_ids(sheets: dict[str, Rows], row_numbers: list[int]) -> set[str]:
    return {sheets["projects"][number - 1][0] for number in row_numbers}


def write_sheets(sheets: Mapping[str, Rows], path: Path) -> None:
    """Write rows under a bold header. Text is never taken for a formula or a number."""
    workbook = xlsxwriter.Workbook(path, {"in_memory": True})
    workbook.set_properties({"author": "moportfolio"})
    heading_style = workbook.add_format({"bold": True, "bottom": 1, "bg_color": f"#{HEADER_COLOR}"})
    for name, rows in sheets.items():
        sheet, widths = workbook.add_worksheet(name), dict[int, int]()
        sheet.freeze_panes(1, 0)
        for row_index, cells in enumerate(rows):
            for column_index, cell in enumerate(cells):
                if cell is None:
                    continue
                style = None if row_index else heading_style
                if _write_cell(sheet, row_index, column_index, cell, style):
                    raise InputError(
                        f"row {row_index + 1} of sheet {quote_text(name)} is too long for Excel"
                    )
                widths[column_index] = max(
                    widths.get(column_index, MIN_COLUMN_WIDTH), len(str(cell))
                )
        for column_index, width in widths.items():
            sheet.set_column(column_index, column_index, min(MAX_COLUMN_WIDTH, width + 2))
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_cell(sheet: Any, row_index: int, column_index: int, cell: Any, style: Any) -> int:
    """Write one cell, and return XlsxWriter's error code."""
    if isinstance(cell, bool):
        return int(sheet.write_boolean(row_index, column_index, cell))
    if not isinstance(cell, str):
        digits = f"{Decimal(str(cell)):f}"
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        if len(digits.replace(".", "").lstrip("-0")) <= EXCEL_DIGITS:
            return int(sheet.write_number(row_index, column_index, float(cell), style))
        cell = digits  # As a number, Excel would round it.
    if cell.startswith("<r>"):
        # XlsxWriter would pass this on as its own markup for rich text.
        return int(sheet.write_rich_string(row_index, column_index, "<", "r", cell[2:]))
    return int(sheet.write_string(row_index, column_index, cell, style))


def _sort_starts(instance: Instance) -> Instance:
    """Return the instance with its starts in order and the default seed, as a workbook has."""
    if not instance.periods and not instance.is_sampled:
        return instance
    document = instance.to_dict()
    for project in document["projects"]:
        for entry in (project, *list_options(project)):
            if instance.periods and "starts" in entry:
                entry["starts"] = sorted(entry["starts"], key=instance.periods.index)
    return Instance.from_dict(document)


def _find_difference(before: Instance, after: Instance) -> str | None:
    """Describe the first way in which the two are not the same problem."""
    for old_id, new_id in zip(before.ids, (*after.ids, None), strict=False):
        if old_id != new_id:
            return f"the project {quote_text(old_id)} would be skipped or get another id"
    old_parts, new_parts = _extract_parts(before), _extract_parts(after)
    changed = (part for part in old_parts if old_parts[part] != new_parts[part])
    return next((f"its {part} would change" for part in changed), None)


def _extract_parts(instance: Instance) -> dict[str, object]:
    def freeze_column(column: Column | None) -> object:
        return column and (
            *column.linear_coefficients.tolist(),
            *column.quadratic_coefficients.tolist(),
            column.denominator,
        )

    def format_choice(choice: tuple[object, ...]) -> list[str]:
        return list(map(str, choice))  # A sheet does not tell the label 2 from "2".

    document, variables = instance.to_dict(), instance.variables
    return {
        "objectives": list(instance.objectives.items()),
        "periods": list(map(str, instance.periods)),
        "options or starts": [
            format_choice(variables.get_choice(index)) for index in range(len(variables))
        ],
        # Without periods, `after` depends only on whether a duration is 0.
        "durations": variables.end_indices.clip(0, None if instance.periods else 1).tolist(),
        "links": instance.link_ends.tolist(),
        "amounts": {
            name: freeze_column(column)
            for name, column in instance.columns.items()
            if name != COUNT or COUNT in instance.projects[0]
        },
        "estimates": [
            {key: _trim_profiles(value) for key, value in choice.items() if isinstance(value, dict)}
            for choice in iterate_choices(document["projects"])
        ],
        "metrics": document.get("metrics") or {},
        "scenarios": [document.get(key) for key in ("scenario_probabilities", "sample_count")],
        "correlations": [
            (correlation["column"], correlation["coefficient"])
            for correlation in document.get("correlations", ())
        ],
        "limits": Counter(
            (limit.min, limit.max, freeze_column(limit.amounts), freeze_column(limit.denominator))
            for limit in instance.limits
        ),
        "rules": [(rule.kind, rule.members, rule.project, rule.lag) for rule in instance.rules],
        "current plan": {
            key: format_choice(choice) for key, choice in (instance.current or {}).items()
        },
    }


def _trim_profiles(estimate: dict[str, Any]) -> dict[str, Any]:
    """Remove what does not change an estimate: trailing zeros, and a probability of 1."""
    trimmed = {key: value for key, value in estimate.items() if (key, value) != ("probability", 1)}
    for key in trimmed.keys() & {"low", "likely", "high"}:
        profile = trimmed[key] if isinstance(trimmed[key], list) else [trimmed[key]]
        trimmed[key] = profile[: count_spend_periods(profile)]
    return trimmed
