"""The columns that give a project a range of quantities, or let it be funded in part."""

import re
from collections.abc import Mapping
from decimal import Decimal

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.tabular.numbers import parse_typed_number
from moportfolio.formats.tabular.roles import create_data_resolution
from moportfolio.formats.values import Number, format_cell
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.quantities import build_partial_funding, set_quantity
from moportfolio.portfolio.schema.amounts import validate_quantity
from moportfolio.portfolio.schema.document import Document

_UNITS, _FUNDING = r"(quantity|qty|units)", r"(funding|award|share|fraction|grant)"
_PATTERNS = {
    "min quantity": rf"min(?:imum)? {_UNITS}|{_UNITS} min(?:imum)?",
    "max quantity": rf"max(?:imum)? {_UNITS}|{_UNITS} max(?:imum)?",
    "min funding": rf"min(?:imum)? {_FUNDING}|partial funding(?: from)?|fundable from",
    "quantity step": r"(?:(?:quantity|qty|unit|funding|award) )?(?:steps?|increment)(?: size)?",
    "today quantity": rf"(?:today|current) {_UNITS}|{_UNITS} today",
    "fixed columns": r"fixed columns",
}
QUANTITY_ROLES = tuple(_PATTERNS)
RANGE_ROLES = ("max quantity", "min funding")  # without one of these, the others have no effect


def infer_quantity_roles(headings: list[str], has_declared_range: bool) -> dict[str, str]:
    """Return the role of each heading that describes a quantity, if some column gives a range."""
    texts = {
        heading: " ".join(split_heading(re.split(r"[(\[]", heading)[0])) for heading in headings
    }
    roles, keys = {}, set(texts.values())
    for heading, text in texts.items():
        for role, pattern in _PATTERNS.items():
            # Beside "units", "min units" is the low end of an estimate.
            if (match := re.fullmatch(pattern, text)) and keys.isdisjoint(
                filter(None, match.groups())
            ):
                roles[heading] = role
    return roles if has_declared_range or set(RANGE_ROLES) & set(roles.values()) else {}


def read_quantities(
    context: ParseContext, headings: Mapping[str, str], option_column: str | None
) -> None:
    """Replace the cells under `headings`, which are given by role, by each row's `quantity`."""
    for row, row_number in zip(context.projects, context.row_numbers, strict=True):
        numbers: dict[str, Number] = {}
        fixed_columns = []
        for role, heading in headings.items():
            location = f"row {row_number}, column {quote_text(heading)}"
            if is_placeholder(cell := row.pop(heading, None)):
                continue
            if role == "fixed columns":
                names = filter(None, map(str.strip, format_cell(cell).split(";")))
                fixed_columns = [find_column(name, context.columns, location) for name in names]
                continue
            with prefix_error_location(location):
                parsed = parse_typed_number(cell, context.number_format)
            is_percent = "%" in heading and parsed.unit != "%" and parsed.value >= 1
            numbers[role] = Decimal(parsed.value) / 100 if is_percent else parsed.value
        with prefix_error_location(f"row {row_number}"):
            if quantity := _build_quantity(numbers, headings):
                set_quantity(
                    row, quantity | ({"fixed_columns": fixed_columns} if fixed_columns else {})
                )
        if "today quantity" in numbers:
            option = row.get(option_column or "")
            key = row["id"], None if option is None else format_cell(option)
            context.current_quantities[key] = numbers["today quantity"]


def _build_quantity(numbers: Mapping[str, Number], headings: Mapping[str, str]) -> Document | None:
    if (share := numbers.get("min funding")) is not None:
        if not 0 <= share <= 1 or "max quantity" in numbers:
            raise InputError(
                f"{quote_text(headings['min funding'])} is the least share of a project that has "
                f"no quantities, got {format_cell(share)}. Write it as 50%.",
                [create_data_resolution(headings["min funding"])],
            )
        return None if share == 1 else build_partial_funding(share, numbers.get("quantity step"))
    if "max quantity" not in numbers:
        if "min quantity" in numbers:
            raise InputError('there is a least quantity but no largest. Fill in "max quantity".')
        return None
    keys = {"min": "min quantity", "max": "max quantity", "step": "quantity step"}
    quantity = {key: numbers[role] for key, role in keys.items() if role in numbers}
    return dict(validate_quantity(quantity))
