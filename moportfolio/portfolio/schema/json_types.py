"""JSON Schema fragments for the values that `amounts.py` and `formats.values` validate."""

from typing import Any

from moportfolio.portfolio.schema.amounts import (
    ESTIMATE_KEYS,
    MAX_OPTION_COUNT,
    MAX_PERIOD_COUNT,
    MAX_SCENARIO_COUNT,
)

Schema = dict[str, Any]


def _create_array(items: Schema, max_length: int) -> Schema:
    return {"type": "array", "items": items, "minItems": 1, "maxItems": max_length}


def _create_object(properties: Schema, *required: str) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _refer_to(name: str) -> Schema:
    """Refer to one of `DEFINITIONS`. pydantic would try to resolve a `$ref` before they exist."""
    return {"$dynamicRef": f"#/$defs/{name}"}


NUMBER: Schema = {"type": "number"}
FRACTION: Schema = {"type": "number", "minimum": 0, "maximum": 1}
CELL: Schema = {"type": ["number", "string", "boolean", "null"]}
ID: Schema = {"type": ["string", "integer"], "minLength": 1}
LABEL: Schema = {"type": ["number", "string"], "minLength": 1}
SENSE: Schema = {"type": "string", "pattern": r"^\s*[Mm]([Aa][Xx]|[Ii][Nn])\s*$"}

PERIODS = _create_array(LABEL, MAX_PERIOD_COUNT) | {"uniqueItems": True}
STARTS: Schema = {"anyOf": [_create_array(LABEL, MAX_PERIOD_COUNT), CELL]}
BOUND: Schema = {"anyOf": [NUMBER, _create_array({"type": ["number", "null"]}, MAX_PERIOD_COUNT)]}
PROBABILITIES = _create_array(FRACTION, MAX_SCENARIO_COUNT)

_CELLS: Schema = {"anyOf": [CELL, {"type": "array", "items": CELL}]}
CONDITION: Schema = {"anyOf": [*_CELLS["anyOf"], _create_object({"not": _CELLS}, "not")]}

_NUMBER_LIST = _create_array(NUMBER, MAX_PERIOD_COUNT)
_PROFILE: Schema = {"anyOf": [NUMBER, _NUMBER_LIST]}
_PERIOD_COUNT: Schema = {"type": "integer", "minimum": 0, "maximum": MAX_PERIOD_COUNT}
_RECURRING = _create_object(
    {"recurring": _PROFILE, "delay": _PERIOD_COUNT, "life": _PERIOD_COUNT}, "recurring"
)
_BY_START = _create_object({"by_start": _create_array(_PROFILE, MAX_PERIOD_COUNT)}, "by_start")
_UNTIL_START = _create_object({"until_start": _PROFILE, "delay": _PERIOD_COUNT}, "until_start")
_OUTCOME = _refer_to("Outcome")
_SCENARIOS = _create_object({"scenarios": _create_array(_OUTCOME, MAX_SCENARIO_COUNT)}, "scenarios")
_ESTIMATE = _create_object(
    dict.fromkeys(ESTIMATE_KEYS, _OUTCOME)
    | {"percentiles": _create_array(NUMBER, 2) | {"minItems": 2}, "probability": FRACTION},
    "likely",
) | {"dependentRequired": {"low": ["high"], "high": ["low"]}}
_TEXTS: Schema = {"type": "array", "items": {"type": "string"}}
_CALENDAR_AMOUNTS = (_RECURRING, _BY_START, _UNTIL_START)
DEFINITIONS: Schema = {
    "Outcome": {"anyOf": [NUMBER, _NUMBER_LIST, _RECURRING, _BY_START]},
    "Amount": {"anyOf": [CELL, _NUMBER_LIST, _TEXTS, _SCENARIOS, _ESTIMATE, *_CALENDAR_AMOUNTS]},
}
AMOUNT = _refer_to("Amount")

_STEP = NUMBER | {"exclusiveMinimum": 0}
_RANGE = _create_object(
    {"min": NUMBER, "max": NUMBER, "step": _STEP, "fixed_columns": _TEXTS}, "max"
)
QUANTITY: Schema = {"anyOf": [_RANGE, AMOUNT]}
AVAILABLE: Schema = {"anyOf": [*BOUND["anyOf"], {"type": "null"}]}
WEIGHTS: Schema = {"type": "object", "additionalProperties": NUMBER}
THRESHOLD: Schema = {"anyOf": [_PROFILE, {"type": "object", "additionalProperties": _PROFILE}]}

_OPTION = _create_object({"id": LABEL, "starts": STARTS, "quantity": QUANTITY}, "id") | {
    "additionalProperties": AMOUNT
}
OPTIONS: Schema = {"anyOf": [_create_array(_OPTION, MAX_OPTION_COUNT), CELL]}
