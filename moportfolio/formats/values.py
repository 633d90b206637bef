"""The single values of an instance: exact numbers, text and ids.

Each validator returns the value in its plain form, or raises InputError with the fault and the fix.
The schema adds the location.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Literal, TypeGuard

import numpy as np

from moportfolio.core.errors import InputError, format_suggestion, quote_text

FORMAT = 1
MAX_DIGITS = 100
_MAX_MAGNITUDE = 10**MAX_DIGITS
_DIGIT_COUNT_MESSAGE = (
    f"the number has more than {MAX_DIGITS} digits before or after the point. "
    "Round it, or use another unit."
)

Number = int | Decimal
Cell = Number | str | bool | None
Sense = Literal["max", "min"]


def format_cell(value: Cell) -> str:
    """Return a validated cell as plain text, numbers in full."""
    if value is None or isinstance(value, bool):
        return describe_value(value)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def describe_value(value: object) -> str:
    """A value as its author would recognise it in a message."""
    if isinstance(value, str):
        return f"the text {quote_text(value)}"
    if value is None:
        return "null"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | Decimal | float | np.number):
        digits = str(Decimal(value) if isinstance(value, int) else value)
        return f"the number {digits}" if len(digits) <= MAX_DIGITS else "a very long number"
    if isinstance(value, Mapping):
        return "an object"
    if isinstance(value, list | tuple):
        return "a list"
    return f"a value of type {type(value).__name__}"


def is_number(value: object) -> TypeGuard[Number]:
    """Return whether a validated cell can be summed; true and false cannot."""
    return type(value) is int or isinstance(value, Decimal)


def describe_non_number(value: object) -> str:
    """Why `value` cannot be summed, and what to write instead."""
    fix = "Write a number, such as 0 or 12.5."
    if isinstance(value, str) and any(char.isdigit() for char in value):
        fix = "Write the number without quotes, units or separators, such as 12000.5."
    return f"expected a number, found {describe_value(value)}. {fix}"


def validate_number(value: object) -> Number:
    """An exact number. A float counts as the decimal that it prints as."""
    if type(value) is int:
        if -_MAX_MAGNITUDE < value < _MAX_MAGNITUDE:
            return value
        raise InputError(_DIGIT_COUNT_MESSAGE)
    if isinstance(value, Decimal):
        return _validate_digit_count(value)
    if isinstance(value, float | np.floating):
        return _validate_digit_count(Decimal(str(value)))
    if is_integer(value):
        return validate_number(int(value))
    raise InputError(describe_non_number(value))


def validate_text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"expected text, found {describe_value(value)}. Write text in double quotes."
        )
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{describe_value(value)} holds half of a character (a lone surrogate). Retype it."
        ) from None
    return str(value)


def validate_cell(value: object) -> Cell:
    """What a project's column may hold. Only numbers can be summed."""
    if type(value) is int or isinstance(value, Decimal | float | np.number):
        return validate_number(value)
    if isinstance(value, str):
        return validate_text(value)
    if value is None:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if is_integer(value):
        return validate_number(value)
    raise InputError(
        f"expected a number or text, found {describe_value(value)}. Give each value its own column."
    )


def validate_name(value: object) -> str | None:
    """A name for display; an integer, such as a year, is accepted."""
    if value is None:
        return None
    return str(validate_number(value)) if is_integer(value) else validate_text(value)


def validate_project_id(value: object) -> str:
    if type(value) is str and value.isascii() and value:
        return value
    if is_integer(value):
        return str(validate_number(value))
    if isinstance(value, str) and not value:
        raise InputError('the id is empty. Write a short unique text, such as "crm".')
    return validate_text(value)


def validate_sense(value: object) -> Sense:
    keyword = value.strip().lower() if isinstance(value, str) else ""
    if keyword == "max":
        return "max"
    if keyword == "min":
        return "min"
    hint = format_suggestion(keyword[:3], ("max", "min"))
    raise InputError(f'expected "max" or "min", found {describe_value(value)}.{hint}')


def validate_format_version(value: object) -> int:
    version = validate_number(value)
    if version > FORMAT:
        raise InputError(
            f"the file has format {version}, and this version reads format {FORMAT}. "
            "Upgrade moportfolio."
        )
    if version != FORMAT:
        raise InputError(f"there is no format {version}. Write {FORMAT}, or leave the key out.")
    return FORMAT


def is_integer(value: object) -> TypeGuard[int | np.integer]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


def _validate_digit_count(value: Decimal) -> Decimal:
    if not value.is_finite():
        raise InputError(f"{value} is not a finite number. Write a number, such as 0 or 12.5.")
    # The length of the text bounds the digit count, and costs less than as_tuple.
    may_be_too_fine = value.adjusted() - len(str(value)) < -MAX_DIGITS
    if value.adjusted() >= MAX_DIGITS or (
        may_be_too_fine and int(value.as_tuple().exponent) < -MAX_DIGITS
    ):
        raise InputError(_DIGIT_COUNT_MESSAGE)
    return value
