"""Validators for values that may be lists or objects: amounts, options, bounds and conditions.

Each returns the value in its plain form, or raises InputError. The schema adds the location.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeGuard

import numpy as np

from moportfolio.core.errors import (
    InputError,
    format_unknown_name,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.values import (
    Cell,
    Number,
    describe_value,
    format_cell,
    validate_cell,
    validate_number,
    validate_text,
)
from moportfolio.portfolio.schema.messages import RepeatedKey

MAX_PERIOD_COUNT = 240
MAX_OPTION_COUNT = 100
MAX_SCENARIO_COUNT = 100_000

Label = Number | str
Profile = Number | list[Number]

ESTIMATE_KEYS = ("low", "likely", "high")
_UNCERTAIN_KEYS = (*ESTIMATE_KEYS, "percentiles", "probability", "scenarios")
_COMPOUND_TYPES = (list, tuple, np.ndarray, Mapping, RepeatedKey)


def to_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one item."""
    return value if isinstance(value, list) else [value]


def validate_amount(value: object) -> Any:
    """Validate a project's column: a cell, a list by period, or an uncertain amount."""
    if type(value) in (int, str, float, Decimal) or not isinstance(value, _COMPOUND_TYPES):
        return validate_cell(value)
    if _is_sequence(value):
        if any(isinstance(item, str) for item in value):
            return validate_cell(value)
        return _validate_profile(value)
    amount = _validate_object(value, _UNCERTAIN_KEYS)
    if "scenarios" not in amount:
        return _validate_estimate(amount)
    if len(amount) > 1:
        raise InputError('"scenarios" takes no other key. Give scenarios or an estimate, not both.')
    with prefix_error_location('"scenarios"'):
        scenarios = _validate_list(amount["scenarios"], _validate_profile, MAX_SCENARIO_COUNT)
    return {"scenarios": scenarios}


def validate_label(value: object) -> Label:
    """Validate the label of a period or the id of an option."""
    label = validate_cell(value) if not isinstance(value, _COMPOUND_TYPES) else None
    if label is None or label == "" or isinstance(label, bool):
        raise InputError(f"found {describe_value(value)}. Write a number or text, such as 2027.")
    return label


def validate_periods(value: object) -> list[Label]:
    """Validate a list of distinct period labels."""
    periods = _validate_list(value, validate_label, MAX_PERIOD_COUNT)
    _validate_distinct(periods, "period")
    return periods


def validate_starts(value: object) -> Any:
    """Validate a list of period labels. Any other value is an ordinary cell."""
    if _is_sequence(value):
        return _validate_list(value, validate_label, MAX_PERIOD_COUNT)
    return validate_cell(value)


def validate_options(value: object) -> Any:
    """Validate a list of options. Any other value is an ordinary cell."""
    if not _is_sequence(value):
        return validate_cell(value)
    options = _validate_list(value, _validate_option, MAX_OPTION_COUNT)
    _validate_distinct([option["id"] for option in options], "option id")
    return options


def validate_bound(value: object) -> Number | list[Number | None]:
    """Validate a limit's `min` or `max`: a number, or a list with null for no bound."""
    if not _is_sequence(value):
        return validate_number(value)
    return _validate_list(
        value, lambda item: None if item is None else validate_number(item), MAX_PERIOD_COUNT
    )


def validate_condition(value: object) -> Any:
    """Validate a value of `where`: a cell, a list of cells, or {"not": either}."""
    if not isinstance(value, Mapping | RepeatedKey):
        return _validate_cells(value)
    condition = _validate_object(value, ("not",))
    if not condition:
        raise InputError('the object is empty. Write a value, a list, or {"not": value}.')
    return {"not": _validate_cells(condition["not"])}


def validate_probabilities(value: object) -> list[Number]:
    """Validate a list of numbers from 0 to 1."""
    return _validate_list(value, validate_fraction, MAX_SCENARIO_COUNT)


def validate_fraction(value: object) -> Number:
    """Validate a number from 0 to 1."""
    number = validate_number(value)
    if not 0 <= number <= 1:
        raise InputError(
            f"expected a number from 0 to 1, found {format_cell(number)}. Write 30% as 0.3."
        )
    return number


def validate_integer(value: object) -> int:
    """Validate a whole number, which may be written as 2.0."""
    number = validate_number(value)
    if number != int(number):
        raise InputError(f"expected a whole number, found {describe_value(value)}.")
    return int(number)


def validate_flag(value: object) -> bool:
    """Validate true or false."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"found {describe_value(value)}. Write true or false, without quotes.")
    return bool(value)


def validate_keyword(keywords: Sequence[str], value: object) -> str:
    """Validate one of `keywords`, in any letter case."""
    keyword = validate_text(value).strip().lower()
    if keyword not in keywords:
        raise InputError(format_unknown_name("value", keyword, keywords))
    return keyword


def _is_sequence(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _validate_list[T](
    value: object, validate_item: Callable[[object], T], max_length: int
) -> list[T]:
    if not _is_sequence(value):
        raise InputError(f"expected a list, found {describe_value(value)}. Write it in [ and ].")
    if not 1 <= len(value) <= max_length:
        raise InputError(f"the list has {len(value):,} items. Give 1 to {max_length:,}.")
    items: list[T] = []
    try:
        for item in value:
            items.append(validate_item(item))
    except InputError as error:
        raise InputError(f"item {len(items) + 1}: {error}") from None
    return items


def _validate_object(value: object, keys: Sequence[str] | None = None) -> dict[str, Any]:
    if isinstance(value, RepeatedKey):
        raise InputError(f"the key {quote_text(value.key)} appears twice. Keep one.")
    if not isinstance(value, Mapping):
        raise InputError(f"expected an object, found {describe_value(value)}.")
    for key in map(validate_text, value):
        if keys is not None and key not in keys:
            raise InputError(format_unknown_name("key", key, keys))
    return dict(value)


def _validate_distinct(labels: list[Label], noun: str) -> None:
    texts = [format_cell(label) for label in labels]
    for index, text in enumerate(texts):
        if text in texts[:index] or labels[index] in labels[:index]:
            raise InputError(f"the {noun} {quote_text(text)} appears twice. Keep one.")


def _validate_cells(value: object) -> Cell | list[Cell]:
    return [validate_cell(item) for item in value] if _is_sequence(value) else validate_cell(value)


def _validate_profile(value: object) -> Profile:
    if type(value) not in (int, float, Decimal) and _is_sequence(value):
        return _validate_list(value, validate_number, MAX_PERIOD_COUNT)
    return validate_number(value)


def _validate_option(value: object) -> dict[str, Any]:
    option = _validate_object(value)
    if "id" not in option:
        raise InputError('"id" is missing. Write an option such as {"id": "full", "cost": 200}.')
    if _is_sequence(option.get("options")):
        raise InputError("an option cannot have options. List each combination as an option.")
    validators = {"id": validate_label, "starts": validate_starts}
    for key, item in option.items():
        with prefix_error_location(quote_text(key)):
            option[key] = validators.get(key, validate_amount)(item)
    return option


def _validate_estimate(amount: dict[str, Any]) -> dict[str, Any]:
    if "likely" not in amount or ("low" in amount) != ("high" in amount):
        raise InputError(
            'an estimate needs "likely", with both "low" and "high" or neither. '
            'Write it as {"low": 8, "likely": 10, "high": 20}.'
        )
    validators = {"probability": validate_fraction, "percentiles": _validate_percentiles}
    for key, item in amount.items():
        with prefix_error_location(quote_text(key)):
            amount[key] = validators.get(key, _validate_profile)(item)
    profiles = [to_list(amount.get(key, amount["likely"])) for key in ESTIMATE_KEYS]
    if len(set(map(len, profiles))) > 1:
        raise InputError('"low", "likely" and "high" differ in length. Give each the same periods.')
    for low, likely, high in zip(*profiles, strict=True):
        if not low <= likely <= high:
            raise InputError(
                f"expected low <= likely <= high, found low {format_cell(low)}, likely "
                f"{format_cell(likely)} and high {format_cell(high)}. Correct the estimate."
            )
    return amount


def _validate_percentiles(value: object) -> list[Number]:
    percentiles = _validate_list(value, validate_number, 2)
    if len(percentiles) != 2 or not 0 <= percentiles[0] < 50 < percentiles[1] <= 100:
        raise InputError(
            "expected one percentile from 0 to below 50 and one from above 50 to 100, "
            "such as [10, 90]."
        )
    return percentiles
