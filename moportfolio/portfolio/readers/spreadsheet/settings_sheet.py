"""The settings sheet: objectives, the budget, and defaults for the input options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import (
    Cell,
    Number,
    format_cell,
    validate_format_version,
    validate_sense,
)
from moportfolio.portfolio.readers.objectives import ObjectiveRequest
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import parse_periods
from moportfolio.portfolio.readers.spreadsheet.estimates import parse_percentiles
from moportfolio.portfolio.readers.spreadsheet.records import Record, RecordSheet
from moportfolio.portfolio.readers.typed_amounts import is_abbreviated_amount
from moportfolio.portfolio.schema.document import Document

_SETTINGS = (
    *("name", "maximize", "minimize", "budget", "max_projects", "format", "periods", "slip"),
    *("current", "uncertain", "percentiles", "correlation", "sample_count", "option_column"),
    *("role", "outflows", "project", "escalation", "partial", "constant", "kind"),
)
_REPEATABLE_SETTINGS = (
    "maximize",
    "minimize",
    "uncertain",
    "role",
    "project",
    "escalation",
    "constant",
)
_SPELLINGS = {normalize_keyword(setting): setting for setting in _SETTINGS} | {
    "maximise": "maximize",
    "minimise": "minimize",
    "years": "periods",
    "partialfunding": "partial",
}


@dataclass
class Settings:
    document: Document = field(default_factory=dict)  # keys of the JSON format
    objectives: list[ObjectiveRequest] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # fields of InputOptions
    percentiles: list[Number] | None = None
    correlation: Cell = None  # within a risk group
    project_ids: set[str] = field(default_factory=set)  # of rows that only look like totals

    def merge_options(self, options: InputOptions) -> InputOptions:
        """Return `options` with these settings in place of those that were not given."""
        defaults = {
            key: value for key, value in self.options.items() if getattr(options, key) in (None, ())
        }
        for key in ("role", "escalation"):
            defaults[key] = [*self.options.get(key, ()), *getattr(options, key)]
        return replace(options, **defaults)


def read_settings(grids: Iterable[Grid]) -> Settings:
    settings, seen = Settings(), set[str]()
    for grid in grids:
        sheet = RecordSheet(
            grid, lambda words: "setting" in words, '"setting" and "value"', _SPELLINGS
        )
        for record in sheet:
            key_index, value_index = sheet.first_index, sheet.first_index + 1
            record.reject_unheaded_cells((key_index, value_index))
            word = record.get_cell(key_index)
            with record.prefix_errors(key_index):
                if normalize_keyword(word) not in _SPELLINGS:
                    raise InputError(
                        format_unknown_name("setting", format_cell(word or ""), _SETTINGS)
                    )
                setting = _SPELLINGS[normalize_keyword(word)]
                if setting in seen and setting not in _REPEATABLE_SETTINGS:
                    raise InputError(f"{quote_text(setting)} is set twice. Keep one.")
            if record.get_cell(value_index) is not None:
                seen.add(setting)
                _read_setting(settings, setting, record, value_index)
    return settings


def _read_setting(settings: Settings, setting: str, record: Record, index: int) -> None:
    text, location = format_cell(record.get_cell(index)), record.format_location(index)
    match setting:
        case "maximize" | "minimize":
            sense = validate_sense(setting[:3])
            settings.objectives.append(ObjectiveRequest(text, sense, location))
        case "name" | "kind":
            settings.document[setting] = text
        case "constant":
            column, _, amount = text.rpartition("=")
            with record.prefix_errors(index):
                constant = parse_typed_number(amount.strip(), NumberFormat(".")).value
            settings.document.setdefault("constants", {})[column.strip()] = constant
        case "periods":
            parse_periods(text, location)
            settings.options["periods"] = text
        case "current" | "option_column":
            settings.options[setting] = text
        case "outflows":
            with record.prefix_errors(index):
                settings.options[setting] = InputOptions(outflows=text.lower()).outflows
        case "role":
            settings.options.setdefault("role", []).append(text)
        case "escalation":
            settings.options.setdefault(setting, []).append(format_cell(record.get_amount(index)))
        case "partial":
            settings.options[setting] = format_cell(record.get_amount(index))
        case "budget" if is_abbreviated_amount(text):
            settings.options[setting] = text  # Its value depends on the unit of the cost.
        case "project":
            settings.project_ids.add(text)
        case "uncertain":
            names = filter(None, map(str.strip, re.split(r"[,;\n]", text)))
            settings.options.setdefault("uncertain", []).extend(names)
        case "percentiles":
            with record.prefix_errors(index):
                settings.percentiles = parse_percentiles(text)
        case "correlation":
            settings.correlation = record.parse_number(index)
        case _:
            if "%" in format_cell(record.get_amount(index)):
                raise InputError(
                    f"{location}: a percentage has no defined base here. Write a number."
                )
            number = record.parse_number(index)
            with record.prefix_errors(index):
                if setting == "format":
                    validate_format_version(number)
                elif setting == "slip":
                    InputOptions(slip=number)  # type: ignore[arg-type]
            (settings.options if setting == "slip" else settings.document)[setting] = number
