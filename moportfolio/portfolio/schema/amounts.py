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
# Each kind of calendar amount, and the further keys that it takes.
CALENDAR_KEYS = {"recurring": ("delay", "life"), "until_start": ("delay",), "by_start": ()}
_AMOUNT_KEYS = (*_UNCERTAIN_KEYS, *CALENDAR_KEYS, "delay", "life")
_QUANTITY_KEYS = ("min", "max", "step", "fixed_columns")
_COMPOUND_TYPES = (list, tuple, np.ndarray, Mapping, RepeatedKey)


def to_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one item."""
    return value if isinstance(value, list) else [value]


def is_quantity(value: object) -> TypeGuard[dict[str, Any]]:
    """Return whether a validated `quantity` is a range, and not an ordinary column's amount."""
    return isinstance(value, dict) and "max" in value


def is_tag_list(value: object) -> TypeGuard[list[str]]:
    """Return whether a validated value is a list of text."""
    return isinstance(value, list) and (not value or isinstance(value[0], str))


def validate_amount(value: object) -> Any:
    """Validate a project's column: a cell, tags, or a dated, calendar or uncertain amount."""
    if type(value) in (int, str, float, Decimal) or not isinstance(value, _COMPOUND_TYPES):
        return validate_cell(value)
    if _is_sequence(value):
        if all(isinstance(item, str) for item in value):
            return list(dict.fromkeys(map(validate_text, value)))
        return _validate_profile(value)
    amount = _validate_object(value, _AMOUNT_KEYS)
    if not amount.keys() <= set(_UNCERTAIN_KEYS):
        return _validate_calendar_amount(amount)
    if "scenarios" not in amount:
        return _validate_estimate(amount)
    if len(amount) > 1:
        raise InputError('"scenarios" takes no other key. Give scenarios or an estimate, not both.')
    with prefix_error_location('"scenarios"'):
        scenarios = _validate_list(amount["scenarios"], _validate_outcome, MAX_SCENARIO_COUNT)
    return {"scenarios": scenarios}


def validate_quantity(value: object) -> Any:
    """Validate a range of quantities. Any other value is an ordinary amount."""
    if not isinstance(value, Mapping) or not value.keys().isdisjoint(_AMOUNT_KEYS):
        return validate_amount(value)
    quantity = _validate_object(value, _QUANTITY_KEYS)
    for key, item in quantity.items():
        with prefix_error_location(quote_text(key)):
            quantity[key] = (_validate_names if key == "fixed_columns" else validate_number)(item)
    if "max" not in quantity:
        raise InputError('"max" is missing. Write a quantity such as {"min": 2, "max": 40}.')
    if (step := quantity.get("step", 1)) <= 0:
        raise InputError(f'"step" must be above 0, found {format_cell(step)}. Correct it.')
    if (minimum := quantity.get("min", step)) > quantity["max"] or minimum == quantity["max"] == 0:
        raise InputError(
            f'there is no quantity other than 0 from "min" {format_cell(minimum)} to "max" '
            f'{format_cell(quantity["max"])}. Raise "max", or lower "min" or "step".'
        )
    return quantity


def validate_threshold(value: object) -> Any:
    """Validate a number, a list by period, or an object of either by group."""
    if not isinstance(value, Mapping | RepeatedKey):
        return _validate_profile(value)
    return _validate_by_group(value, _validate_profile)


def validate_weights(value: object) -> dict[str, Number]:
    """Validate an object of numbers by group."""
    return _validate_by_group(value, validate_number)


def validate_available(value: object) -> Number | list[Number | None] | None:
    """Validate a fund's `available`: a bound without negative amounts, or null."""
    available = None if value is None else validate_bound(value)
    for amount in to_list(available):
        if amount is not None and amount < 0:
            raise InputError(f"found {format_cell(amount)}. Give an amount of 0 or more.")
    return available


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


def _validate_names(value: object) -> list[str]:
    if not _is_sequence(value):
        raise InputError(f'found {describe_value(value)}. Write a list such as ["risk"].')
    return list(map(validate_text, value))


def _validate_by_group[T](value: object, validate_item: Callable[[object], T]) -> dict[str, T]:
    if isinstance(value, Mapping):  # JSON keys are text, but Python's may be a group's number.
        value = {format_cell(validate_label(key)): item for key, item in value.items()}
    entries = _validate_object(value)
    key = ""
    try:
        for key, item in entries.items():
            entries[key] = validate_item(item)
    except InputError as error:
        raise InputError(f"{quote_text(key)}: {error}") from None
    return entries


def _validate_outcome(value: object) -> Any:
    """Validate a scenario's amount, or a point of an estimate."""
    if type(value) in (int, float, Decimal) or not isinstance(value, Mapping | RepeatedKey):
        return _validate_profile(value)
    if "until_start" in (amount := _validate_object(value, _AMOUNT_KEYS)):
        raise InputError('"until_start" cannot be uncertain. Give its expected amount.')
    return _validate_calendar_amount(amount)


def _validate_calendar_amount(amount: dict[str, Any]) -> dict[str, Any]:
    kind = next((key for key in CALENDAR_KEYS if key in amount), None)
    if kind is None:
        raise InputError(
            'expected "recurring", "until_start" or "by_start". '
            'Write an amount such as {"recurring": 30, "delay": 1}.'
        )
    for key, item in amount.items():
        with prefix_error_location(quote_text(key)):
            if key == kind == "by_start":
                amount[key] = _validate_list(item, _validate_profile, MAX_PERIOD_COUNT)
            elif key == kind:
                amount[key] = _validate_profile(item)
            elif key not in CALENDAR_KEYS[kind]:
                raise InputError(f'the key does not go with "{kind}". Remove one of them.')
            else:
                amount[key] = validate_integer(item)
                if not 0 <= amount[key] <= MAX_PERIOD_COUNT:
                    raise InputError(f"found {amount[key]}. Give 0 to {MAX_PERIOD_COUNT} periods.")
    return amount


def _validate_option(value: object) -> dict[str, Any]:
    option = _validate_object(value)
    if "id" not in option:
        raise InputError('"id" is missing. Write an option such as {"id": "full", "cost": 200}.')
    if _is_sequence(option.get("options")):
        raise InputError("an option cannot have options. List each combination as an option.")
    validators = {"id": validate_label, "starts": validate_starts, "quantity": validate_quantity}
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
            amount[key] = validators.get(key, _validate_outcome)(item)
    points = [amount.get(key, amount["likely"]) for key in ESTIMATE_KEYS]
    if not any(isinstance(point, dict) for point in points):
        # Calendar amounts are compared once the periods are known.
        validate_estimate_order(points)
    return amount


def validate_estimate_order(points: list[Profile]) -> None:
    """Raise InputError unless the low, likely and high `points` ascend in every period."""
    profiles = list(map(to_list, points))
    if len(set(map(len, profiles))) > 1:
        raise InputError('"low", "likely" and "high" differ in length. Give each the same periods.')
    for low, likely, high in zip(*profiles, strict=True):
        if not low <= likely <= high:
            raise InputError(
                f"expected low <= likely <= high, found low {format_cell(low)}, likely "
                f"{format_cell(likely)} and high {format_cell(high)}. Correct the estimate."
            )


def _validate_percentiles(value: object) -> list[Number]:
    percentiles = _validate_list(value, validate_number, 2)
    if len(percentiles) != 2 or not 0 <= percentiles[0] < 50 < percentiles[1] <= 100:
        raise InputError(
            "expected one percentile from 0 to below 50 and one from above 50 to 100, "
            "such as [10, 90]."
        )
    return percentiles
