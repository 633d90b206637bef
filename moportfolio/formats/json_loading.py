"""The JSON loader that every reader uses: size limits, repeated keys and syntax errors."""

import json
from collections import Counter
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.content import SIZE_ADVICE
from moportfolio.formats.text import decode_text
from moportfolio.formats.values import MAX_DIGITS

# Parsing time depends on these counts more than on the size, and they are cheap to compute.
MAX_VALUES = 3_000_000
MAX_CONTAINERS = 1_200_000
MAX_KEYS = 120_000
_CACHED_NUMBER_COUNT = 4096  # years and scores repeat
_SYNTAX_ADVICE = (
    "Use straight double quotes, plain numbers such as 12000.5, commas only between items, and no "
    "comments."
)


def load_json(
    content: bytes,
    encoding: str | None = None,
    *,
    exact: bool = False,
    max_values: int | None = None,
    max_containers: int | None = None,
    size_advice: str = SIZE_ADVICE,
    on_repeated_key: Callable[[str], object] | None = None,
) -> object:
    """Parse a JSON file.

    Args:
        content: The file, in one of the Unicode encodings that JSON allows, or in `encoding`.
        encoding: The value of --encoding.
        exact: Return fractions as Decimal instead of float.
        max_values: The limit on values; default `MAX_VALUES`.
        max_containers: The limit on lists and objects; default `MAX_CONTAINERS`.
        size_advice: The fix that the message gives when a limit is exceeded.
        on_repeated_key: Returns the replacement for an object with a repeated key. By default
            a repeated key raises InputError.
    """
    for noun, count, limit in (
        ("values", content.count(b","), max_values or MAX_VALUES),
        (
            "lists and objects",
            content.count(b"{") + content.count(b"["),
            max_containers or MAX_CONTAINERS,
        ),
    ):
        if count > limit:
            raise InputError(f"the file has more than {limit:,} {noun}. {size_advice}")

    def build_object(pairs: list[tuple[str, object]]) -> object:
        entries = dict(pairs)
        if len(entries) == len(pairs) <= MAX_KEYS:
            return entries
        if len(pairs) > MAX_KEYS:
            raise InputError(
                f"the object that starts with {quote_text(pairs[0][0])} has more than "
                f"{MAX_KEYS:,} keys. Write its entries as a list."
            )
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        if on_repeated_key is None:
            excerpt = quote_text(json.dumps(entries, default=str))
            raise InputError(f"the key {quote_text(key)} appears twice in {excerpt}. Keep one.")
        return on_repeated_key(key)

    try:
        return json.loads(
            decode_text(content, encoding)[0] if encoding else content,
            object_pairs_hook=build_object,
            parse_int=lru_cache(_CACHED_NUMBER_COUNT)(_parse_integer) if exact else None,
            parse_float=_parse_decimal if exact else None,
            parse_constant=Decimal if exact else None,
        )
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(_format_syntax_error(error)) from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line_number}: this is not UTF-8 text. Save it as UTF-8, or name its encoding "
            "with --encoding."
        ) from None
    except RecursionError, ValueError:
        raise InputError(
            "lists and objects are nested too deeply, or a number has thousands of digits. "
            "Check that this is the right file."
        ) from None


def _parse_integer(digits: str) -> int | Decimal:
    # int() rejects thousands of digits without a location; validation reports the Decimal.
    return int(digits) if len(digits) <= MAX_DIGITS + 1 else Decimal(digits)


def _parse_decimal(digits: str) -> Decimal:
    try:
        return Decimal(digits)
    except InvalidOperation:
        # The exponent exceeds Decimal's range. Validation reports any overlong number.
        return Decimal("9" * (MAX_DIGITS + 1))


def _format_syntax_error(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty. Check that this is the right file."
    excerpt = error.doc[error.pos : error.pos + 30].split("\n")[0].rstrip()
    context = f" at {quote_text(excerpt)}" if excerpt else ""
    location = f"line {error.lineno}, column {error.colno}"
    if not error.doc.lstrip().startswith(("{", "[")):
        return f"{location}: not valid JSON{context}. A valid file is a JSON object."
    return f"{location}: not valid JSON{context}. {error.msg.removesuffix(' at')}. {_SYNTAX_ADVICE}"
