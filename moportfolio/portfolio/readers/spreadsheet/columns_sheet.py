"""The columns sheet: how each column falls in time, escalates, scales, and whether it has tags."""

from collections.abc import Iterable
from dataclasses import replace

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.expressions import parse_rate
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.readers.tags import TAGS_ROLE
from moportfolio.portfolio.readers.timing import find_timing, parse_timing

FIXED_ROLE = "fixed amount"  # one that does not scale with a project's quantity
COLUMN_HEADINGS = {
    **dict.fromkeys(("timing", "falls", "when"), "timing"),
    **dict.fromkeys(("escalation", "inflation", "growth"), "escalation"),
    "per unit": "per unit",
    "tags": "tags",
}

type _Traits = dict[str, list[str]]  # the values of each input option


def merge_column_traits(grids: Iterable[Grid], options: InputOptions) -> InputOptions:
    """Return `options` with what the columns sheets say, and with the roles that say the same."""
    traits: _Traits = {"timing": [], "escalation": [], "tags": [], "fixed": []}
    for grid in grids:
        sheet = RecordSheet(grid, lambda words: "column" in words, '"column" and "timing"')
        indices = sheet.map_headings({"column": "column", **COLUMN_HEADINGS})
        for record in sheet:
            _read_record(record, indices, traits)
    roles = []
    for text in options.role:
        name, _, role = text.rpartition("=")
        if normalize_keyword(role) == TAGS_ROLE:
            traits["tags"].append(name)
        elif normalize_keyword(role) == normalize_keyword(FIXED_ROLE):
            traits["fixed"].append(name)
        elif find_timing(role):
            traits["timing"].append(text)
        else:
            roles.append(text)
    merged = {key: [*values, *getattr(options, key)] for key, values in traits.items()}
    return replace(options, role=roles, **merged)  # type: ignore[arg-type]


def _read_record(record: Record, indices: dict[str, int], traits: _Traits) -> None:
    record.reject_unheaded_cells()
    if (column := record.get_text(indices["column"])) is None:
        raise InputError(f'{record.format_location()}: fill in "column".')
    if text := record.get_text(indices.get("timing")):
        with record.prefix_errors(indices["timing"]):
            parse_timing(text)
        traits["timing"].append(f"{column}={text}")
    if record.get_text(indices.get("escalation")):
        rate = record.get_amount(indices["escalation"])
        with record.prefix_errors(indices["escalation"]):
            parse_rate(rate, "rate")
        traits["escalation"].append(f"{column}={format_cell(rate)}")
    if record.parse_flag(indices.get("tags")):
        traits["tags"].append(column)
    if record.get_text(indices.get("per unit")) and not record.parse_flag(indices["per unit"]):
        traits["fixed"].append(column)
