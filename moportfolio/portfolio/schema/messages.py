"""Error messages for instance documents: the location, the fault and the fix."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from moportfolio.core.errors import InputError, find_closest_match, format_unknown_name, quote_text
from moportfolio.formats.values import describe_value

Location = Sequence[str | int]

_LIST_ENTRY_EXAMPLES = {
    "projects": '{"id": "crm", "cost": 120, "profit": 300, "risk": 40}',
    "links": '{"between": ["crm", "sso"], "profit": 25}',
    "limits": '{"column": "cost", "max": 250}',
    "rules": '{"project": "crm", "requires": ["sso"]}',
    "funds": '{"id": "bond", "available": 85}',
    "correlations": '{"column": "cost", "where": {"region": "north"}, "coefficient": 0.5}',
}
_OBJECT_ENTRY_EXAMPLES = {
    "metrics": ("npv", '{"sum": {"benefit": 1, "cost": -1}, "discount_rate": 0.05}'),
    "current": ("crm", '{"option": "full", "start": 2027}'),
}
_OBJECT_EXAMPLES = {
    "objectives": '{"profit": "max", "risk": "min"}',
    "where": '{"region": "north"}',
    "sum": '{"benefit": 1, "cost": -1}',
    "constants": '{"profit": 100}',
    "choice": '{"option": "full", "start": 2027}',
    "escalation": '{"cost": 0.04}',
    "coefficients": '{"crm": 2, "sso": -1}',
    "tail": '{"side": "low", "share": 0.1}',
}


@dataclass(frozen=True)
class RepeatedKey:
    """Replaces a JSON object that has `key` twice, so that the schema reports its location."""

    key: str


def create_input_error(data: object, location: Location, error_message: str) -> InputError:
    """Return the error for `problem` at a path into `data`, such as ("projects", 2, "cost")."""
    return InputError(_prefix_location(data, location, error_message))


@contextmanager
def locate_errors(data: object, location: Location) -> Iterator[None]:
    """Report an InputError of the block at `location`."""
    try:
        yield
    except InputError as error:
        raise create_input_error(data, location, str(error)) from None


def format_validation_error(
    error: ValidationError, data: object, keys: Mapping[tuple[str, int], Sequence[str]]
) -> str:
    """Return one message for the highest-ranked fault in `error`.

    `keys` lists an object's valid keys by its section and the length of its location.
    """
    details = min(error.errors(include_url=False), key=_rank_error)
    location, value = details["loc"], details["input"]
    if isinstance(value, RepeatedKey) and details["type"] != "extra_forbidden":
        error_message = f"the key {quote_text(value.key)} appears twice. Keep one."
        return _prefix_location(data, location, error_message)
    match details["type"]:
        case "extra_forbidden":
            location, key = location[:-1], str(location[-1])
            known = keys[str(location[0]) if location else "", len(location)]
            error_message = format_unknown_name("key", key, known)
        case "missing":
            location, error_message = location[:-1], _describe_missing_key(location, value)
        case "value_error":
            is_key = location[-1] == "[key]" and len(location) > 2
            location, error_message = (
                location[:-2] if is_key else location,
                str(details["ctx"]["error"]),
            )
        case "invalid_key":
            location = location[:-1]
            error_message = f"a key is {describe_value(value)}. Write keys as text."
        case "string_unicode":
            error_message = "a key holds half of a character (a lone surrogate). Retype it."
        case _:
            error_message = (
                f"found {describe_value(value)}. Write {_describe_expected_value(location)}."
            )
    return _prefix_location(data, location, error_message)


def _rank_error(details: ErrorDetails) -> tuple[bool, int, bool]:
    """A newer format explains every other fault, and a misspelt key explains a missing one."""
    location = details["loc"]
    return location != ("format",), len(location), details["type"] != "extra_forbidden"


def _describe_missing_key(location: Location, entry: Mapping[Any, Any]) -> str:
    key = str(location[-1])
    similar = find_closest_match(key, (other for other in entry if isinstance(other, str)))
    if similar is not None:
        return (
            f'"{key}" is missing. If {quote_text(similar)} stands for it, rename that to "{key}".'
        )
    return f'"{key}" is missing. Write {_describe_expected_value(location[:-1])}.'


def _describe_expected_value(location: Location) -> str:
    match location:
        case []:
            return f'an object such as {{"projects": [{_LIST_ENTRY_EXAMPLES["projects"]}]}}'
        case [str(section), *rest] if section in _OBJECT_ENTRY_EXAMPLES and len(rest) < 2:
            name, entry = _OBJECT_ENTRY_EXAMPLES[section]
            return f"an object such as {entry if rest else f'{{"{name}": {entry}}}'}"
        case [*_, str(key)] if key in _OBJECT_EXAMPLES:
            return f"an object such as {_OBJECT_EXAMPLES[key]}"
        case [*_, "ratio"]:
            return 'two columns, such as ["benefit", "cost"]'
        case [str(section)]:
            return f"a list such as [{_LIST_ENTRY_EXAMPLES[section]}]"
        case [str(section), int()] if section in _LIST_ENTRY_EXAMPLES:
            return f"an object such as {_LIST_ENTRY_EXAMPLES[section]}"
        case _:
            return 'a list of ids such as ["crm", "sso"]'


def _prefix_location(data: Any, location: Location, error_message: str) -> str:
    parts = []
    match location:
        case [str(section), int(index), *rest] if section in _LIST_ENTRY_EXAMPLES:
            parts.append(_describe_entry(data[section], section, index))
            location = rest
            if section == "projects" and rest and rest != ["id"]:
                if rest[0] == "options" and len(rest) == 3:
                    parts.append(f"option {int(rest[1]) + 1}")
                    rest = rest[2:]
                return f"{', '.join(parts)}, column {quote_text(str(rest[0]))}: {error_message}"
    parts += [
        quote_text(step) if isinstance(step, str) else f"item {step + 1}" for step in location
    ]
    return f"{', '.join(parts)}: {error_message}" if parts else error_message


def _describe_entry(entries: object, section: str, index: int) -> str:
    """Identify an entry by its number and by text to search for: 'project 3 ("crm")'."""
    numbered = f"{section.removesuffix('s')} {index + 1}"
    entry = entries[index] if isinstance(entries, Sequence) else None
    if not isinstance(entry, Mapping):
        return numbered
    match entry.get({"projects": "id", "funds": "id", "links": "between"}.get(section, "name")):
        case str(tag) if tag:
            return f"{numbered} ({quote_text(tag)})"
        case [str(first), str(second)]:
            return f"{numbered} ({quote_text(first)}, {quote_text(second)})"
        case _:
            return numbered
