"""The projects of a document as the rows of a sheet."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.names import list_columns
from moportfolio.formats.tabular.roles import DATA_ROLE
from moportfolio.formats.tabular.spans import is_year
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.calendar import has_baseline
from moportfolio.portfolio.readers.context import list_options, merge_options
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.planning import count_spend_periods
from moportfolio.portfolio.readers.spreadsheet.estimate_headings import ESTIMATE_PARTS
from moportfolio.portfolio.readers.tags import NO_TAGS, TAG_SEPARATOR
from moportfolio.portfolio.readers.timing import (
    Timing,
    count_duration,
    describe_amount,
    find_timing,
)
from moportfolio.portfolio.readers.typed_amounts import NO_BOUND
from moportfolio.portfolio.schema.amounts import ESTIMATE_KEYS, is_quantity, is_tag_list, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.writers.formula_text import format_value


def _sum_profile(value: Any) -> Any:
    """Return the total of a list of amounts, which has no years to go under, or else `value`."""
    if isinstance(value, list) and all(isinstance(item, int | float | Decimal) for item in value):
        return sum((Decimal(str(amount)) for amount in value), Decimal())
    return format_list(value)


def format_list(values: Any) -> Any:
    """Join a list by semicolons, and return anything else as it is."""
    if not isinstance(values, list):
        return values
    texts = [NO_BOUND if value is None else format_value(value) for value in values]
    # The reader rejects the text 1.234 as ambiguous, but not 1.234; or 1.2340.
    return "; ".join(texts) + ";" * (len(texts) == 1)


class ProjectTable:
    """One row for each project or option, with lists under years and estimates in parts."""

    def __init__(self, document: Document) -> None:
        self._periods = document.get("periods") or []
        self._labels = Calendar(self._periods).extended_labels if self._periods else []
        self.uncertain_columns: dict[str, None] = {}
        self.scenario_rows: list[dict[Any, Any]] = []
        if probabilities := document.get("scenario_probabilities"):
            self._add_scenarios({"column": "probability"}, probabilities)
        for project in document["projects"]:
            _validate_baselines(project)
        self.tag_columns: dict[str, None] = {}
        self._quantity_roles: dict[str, None] = {}
        choices = [
            (option.get("id"), self._flatten_choice(choice, option.get("id")))
            for project in document["projects"]
            for option, choice in zip(
                list_options(project) or [{}], merge_options(project), strict=True
            )
        ]
        rows = [row for _, row in choices]
        self._join_tags(rows)
        self.timings = self._extract_common_timings(rows)
        self._keys = dict.fromkeys(
            key for _, row in choices for key in row if key != "starts" or not self._periods
        )
        self._yearly = {key for _, row in choices for key in row if isinstance(row[key], list)} - {
            "starts"
        }
        if self._periods and ("duration" in self._keys or "cost" in self._yearly):
            # A single cost beside a duration would be read as spread over it.
            self._yearly |= {"cost", "cost low", "cost high"} & self._keys.keys()
        self.has_negative_amounts = any(
            format_cell(amount).startswith("-")
            for row in (*(row for _, row in choices), *self.scenario_rows)
            for value in row.values()
            for amount in to_list(value)
        )
        self.has_options = any(option_id is not None for option_id, _ in choices)
        self._period_count = len(self._periods)
        self.current_column = "today" if "current" in document else None
        while self.current_column in self._keys:
            self.current_column = f"{self.current_column}_"
        current = document.get("current", {})
        self.rows = [
            self._build_row(row, option_id, current.get(row["id"])) for option_id, row in choices
        ]

    def _add_scenarios(self, row: Document, values: list[Any]) -> None:
        cells = {f"scenario {number}": format_list(value) for number, value in enumerate(values, 1)}
        self.scenario_rows.append(row | cells)

    def _flatten_choice(self, choice: Document, option_id: str | None) -> Document:
        """Return a project or option with numbers, lists and text in place of its objects."""
        row, duration = dict(choice), count_duration(choice)
        for key, value in choice.items():
            if key == "quantity" and is_quantity(value):
                cells = _format_quantity(row.pop(key))
                self._quantity_roles |= dict.fromkeys(cells)
                row |= cells
            elif key not in ("starts", "options") and is_tag_list(value):
                self.tag_columns[key], row[key] = None, tuple(value)
            elif isinstance(value, dict):
                row[key], timing = self._remove_timing(value, duration)
                row |= {} if timing is None else {f"{key} timing": timing.format_text()}
        return self._split_estimates(row, option_id)

    def _remove_timing(self, value: Any, duration: int) -> tuple[Any, Timing | None]:
        """Return an amount with plain numbers and lists, and their timing."""
        if timing := describe_amount(value, duration):
            entries = value[timing.key]
            if not isinstance(entries, list):
                return entries, timing
            if not self._periods:
                raise InputError(f'a list under "{timing.key}" needs periods')
            return list(map(format_list, entries)), timing
        if not isinstance(value, dict):
            return value, None
        keys = ["scenarios"] if "scenarios" in value else [x for x in ESTIMATE_KEYS if x in value]
        points = value["scenarios"] if "scenarios" in value else [value[key] for key in keys]
        amounts, timings = zip(*(self._remove_timing(x, duration) for x in points), strict=True)
        if len(set(timings)) > 1:
            raise InputError("the cases of an uncertain amount differ in their timing")
        replaced = [list(amounts)] if "scenarios" in value else amounts
        return value | dict(zip(keys, replaced, strict=True)), timings[0]

    def _join_tags(self, rows: Sequence[Document]) -> None:
        for column in self.tag_columns:
            for row in rows:
                if (value := row.get(column)) is not None:
                    text = "; ".join(value) if isinstance(value, tuple) else format_value(value)
                    # Without a semicolon, the reader would split a tag at its comma.
                    has_separator = ";" not in text and TAG_SEPARATOR.search(text)
                    row[column] = f"{text};" if has_separator else text or NO_TAGS

    def _extract_common_timings(self, rows: Sequence[Document]) -> dict[str, str]:
        """Return the timing of each column whose rows agree, and remove it from them."""
        timings = {}
        for key in list_columns(rows):
            column = key.removesuffix(" timing")
            texts = {row.get(key) for row in rows if column in row} if column != key else set()
            if len(texts) == 1 and find_timing(str(text := texts.pop())):
                timings[column] = str(text)
                for row in rows:
                    row.pop(key, None)
        return timings

    def _split_estimates(self, choice: Document, option_id: str | None) -> Document:
        row: Document = {}
        for key, value in choice.items():
            if key == "options" and isinstance(value, list):
                continue
            if not isinstance(value, dict):
                row[key] = value
            elif "scenarios" in value:
                row[key] = None
                self._add_scenarios(
                    {"project": choice["id"], "option": option_id, "column": key},
                    value["scenarios"],
                )
            else:
                self.uncertain_columns[key] = None
                for part in ("low", "likely", "high", "probability", "percentiles"):
                    if part in value:
                        cell = format_list(value[part]) if part == "percentiles" else value[part]
                        row[key if part == "likely" else f"{key} {part}"] = cell
                row |= {f"{key} probability": 1} if value.keys() == {"likely"} else {}
        return row if self._periods else {key: _sum_profile(value) for key, value in row.items()}

    def _format_heading(self, column: str, index: int) -> int | str:
        if index >= len(self._labels):
            raise InputError("an amount lies too many periods past the last")
        label = self._labels[index]
        return (
            int(label)
            if column == "cost" and label.isdigit() and is_year(label)
            else f"{column} {label}"
        )

    def list_headings(self) -> list[int | str]:
        headings: list[int | str] = ["id", *(["option"] if self.has_options else [])]
        for key in self._keys:
            indices = range(self._period_count)
            headings += (
                [self._format_heading(key, i) for i in indices] if key in self._yearly else [key]
            )
        return headings

    def list_roles(self) -> list[str]:
        """Declare the plain columns, so that no heading or content is taken for another role."""
        parts = (f"{name} {part}" for name in self.uncertain_columns for part in ESTIMATE_PARTS)
        timed = (f"{key} timing" for key in self._keys if f"{key} timing" in self._keys)
        derived = {"id", "name", *self._yearly, *parts, *timed}
        structural = {*self._quantity_roles, *["duration"] * bool(self._periods)}
        return [
            f"{key}={key if key in structural else DATA_ROLE}"
            for key in self._keys
            if key not in derived
        ]

    def _build_row(
        self, choice: Document, option_id: str | None, entry: Document | None
    ) -> dict[Any, Any]:
        row: dict[Any, Any] = dict(choice) | ({} if option_id is None else {"option": option_id})
        is_current = entry is not None and entry.get("option") in (None, option_id)
        today = entry.get("start") if is_current and entry else None
        if self._periods:
            self._add_schedule(row, today)
        if is_current and entry and entry.get("quantity") is not None:
            row["today quantity"] = entry["quantity"]
        if self.current_column is not None:
            row[self.current_column] = ("yes" if today is None else today) if is_current else None
        return row

    def _is_timed(self, row: Document, key: str) -> bool:
        names = {key, key.removesuffix(" low"), key.removesuffix(" high")}
        return any(name in self.timings or f"{name} timing" in row for name in names)

    def _add_schedule(self, row: dict[Any, Any], today: object) -> None:
        starts = sorted(set(map(self._periods.index, row.pop("starts", self._periods[:1]))))
        anchor = (
            self._periods.index(today)
            if today in map(self._periods.__getitem__, starts)
            else starts[0]
        )
        cost = row.get("cost")
        profile = cost if isinstance(cost, list) else [cost]
        if self._is_timed(row, "cost"):
            profile = [0]
        if len(profile) != max(count_spend_periods(profile), 1) and row.get("duration") is None:
            row["duration"] = len(profile)
        for key in self._yearly & row.keys():
            is_timed = self._is_timed(row, key)
            if is_timed and not isinstance(row[key], list):
                continue
            for index, amount in enumerate(to_list(row.pop(key)), 0 if is_timed else anchor):
                row[self._format_heading(key, index)] = amount
                self._period_count = max(self._period_count, index + 1)
        is_contiguous = starts[-1] - starts[0] + 1 == len(starts)
        row["earliest start"] = self._periods[starts[0]] if is_contiguous else None
        is_fixed = len(starts) == 1 and today in (None, self._periods[anchor])
        # A blank latest start leaves a fixed project to --slip, as it is in JSON.
        row["latest start"] = self._periods[starts[-1]] if is_contiguous and not is_fixed else None
        if not is_contiguous:
            row["starts"] = format_list([self._periods[index] for index in starts])
        # The first amount in a year otherwise marks the start.
        if self._yearly and not ("cost" in self._yearly and profile[0]):
            row["start"] = self._periods[anchor]


def _validate_baselines(project: Document) -> None:
    """A sheet has no row for a project that is out, which takes its options' `until_start`."""
    entries = [project, *merge_options(project)]
    for column in {key for entry in entries for key, value in entry.items() if has_baseline(value)}:
        first, *others = (
            entry[column]["until_start"] if has_baseline(entry.get(column)) else None
            for entry in entries
        )
        if first is None or any(other not in (None, first) for other in others):
            raise InputError(
                f"{quote_text(project['id'])} and its options differ in {quote_text(column)}, "
                "which is the cost of doing nothing"
            )


def _format_quantity(quantity: Document) -> Document:
    cells = {
        "min quantity": quantity.get("min"),
        "max quantity": quantity["max"],
        "quantity step": quantity.get("step"),
        "fixed columns": "; ".join(quantity.get("fixed_columns", ())) or None,
    }
    return {role: cell for role, cell in cells.items() if cell is not None}
