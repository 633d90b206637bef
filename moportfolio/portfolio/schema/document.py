"""The shape of an instance document. What its ids and columns refer to is checked later."""

import json
from collections.abc import Callable, Mapping, Sized
from functools import partial
from typing import Annotated, Any, Literal, Required

from pydantic import (
    ConfigDict,
    FailFast,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from moportfolio.core.errors import InputError
from moportfolio.formats import values
from moportfolio.portfolio.schema import amounts, json_types
from moportfolio.portfolio.schema.messages import format_validation_error
from moportfolio.portfolio.schema.rule_kinds import RULE_DESCRIPTIONS, RuleKind

MAX_OBJECTIVES = 8
MAX_ENTRIES = {
    "projects": 100_000,
    "links": 500_000,
    "limits": 201_000,
    "rules": 200_000,
    "metrics": 1_000,
    "correlations": 5_000,
    "funds": 100,
}
MAX_COLUMN_LIMIT_COUNT = 1_000  # of the limits without "coefficients"
RULE_KINDS = tuple(kind.value for kind in RuleKind)

Document = dict[str, Any]
type ThresholdKey = Literal["cap", "excess", "shortfall"]
THRESHOLD_KEYS: tuple[ThresholdKey, ...] = ("cap", "excess", "shortfall")


def _create_value_type(validate: Callable[[object], Any], schema: Document) -> Any:
    return Annotated[Any, PlainValidator(validate), WithJsonSchema(schema)]


def _create_keyword_type(*keywords: str) -> Any:
    return _create_value_type(partial(amounts.validate_keyword, keywords), {"enum": list(keywords)})


Number: Any = _create_value_type(values.validate_number, json_types.NUMBER)
Integer: Any = _create_value_type(amounts.validate_integer, {"type": "integer"})
Fraction: Any = _create_value_type(amounts.validate_fraction, json_types.FRACTION)
Flag: Any = _create_value_type(amounts.validate_flag, {"type": "boolean"})
Text: Any = _create_value_type(values.validate_text, {"type": "string"})
Cell: Any = _create_value_type(values.validate_cell, json_types.CELL)
Name: Any = _create_value_type(values.validate_name, {"type": ["string", "integer", "null"]})
Id: Any = _create_value_type(values.validate_project_id, json_types.ID)
Ids = Annotated[list[Id], FailFast()]
Sense: Any = _create_value_type(values.validate_sense, json_types.SENSE)
Format: Any = _create_value_type(values.validate_format_version, {"const": values.FORMAT})
Label: Any = _create_value_type(amounts.validate_label, json_types.LABEL)
Periods: Any = _create_value_type(amounts.validate_periods, json_types.PERIODS)
Starts: Any = _create_value_type(amounts.validate_starts, json_types.STARTS)
Options: Any = _create_value_type(amounts.validate_options, json_types.OPTIONS)
Amount: Any = _create_value_type(amounts.validate_amount, json_types.AMOUNT)
Bound: Any = _create_value_type(amounts.validate_bound, json_types.BOUND)
Condition: Any = _create_value_type(amounts.validate_condition, json_types.CONDITION)
Probabilities: Any = _create_value_type(amounts.validate_probabilities, json_types.PROBABILITIES)
Measure: Any = _create_keyword_type("total", "share", "average")
Kind: Any = _create_keyword_type("portfolio", "model")
Aggregate: Any = _create_keyword_type("sum", "min", "max")
Quantity: Any = _create_value_type(amounts.validate_quantity, json_types.QUANTITY)
Available: Any = _create_value_type(amounts.validate_available, json_types.AVAILABLE)
Threshold: Any = _create_value_type(amounts.validate_threshold, json_types.THRESHOLD)
Weights: Any = _create_value_type(amounts.validate_weights, json_types.WEIGHTS)
TailSide: Any = _create_keyword_type("low", "high")


@with_config(ConfigDict(extra="allow"))
class ProjectEntry(TypedDict, total=False, extra_items=Amount):  # type: ignore[call-arg]
    id: Required[Id]
    starts: Starts
    options: Options
    quantity: Quantity


@with_config(ConfigDict(extra="allow"))
class LinkEntry(TypedDict, total=False, extra_items=Cell):  # type: ignore[call-arg]
    between: Required[Ids]


class LimitEntry(TypedDict, total=False):
    name: Name
    column: Text | None
    min: Bound
    max: Bound
    where: dict[Text, Condition] | None
    per_period: Flag
    carry_over: Flag
    measure: Measure
    weight: Text | None
    for_each: Text | None
    from_period: Label
    to_period: Label
    confidence: Fraction
    coefficients: dict[Id, Number]


class ChoiceEntry(TypedDict, total=False):
    option: Label | None
    start: Label | None
    quantity: Number | None


class RuleEntry(TypedDict, total=False):
    name: Name
    project: Id
    include: Ids
    exclude: Ids
    requires: Ids
    requires_any: Ids
    at_most_one: Ids
    exactly_one: Ids
    all_or_none: Ids
    after: Ids
    lag: Integer
    option: Label
    if_succeeds: Flag
    choice: ChoiceEntry


class TailEntry(TypedDict):
    side: TailSide
    share: Fraction


class MetricEntry(TypedDict, total=False):
    sum: dict[Text, Number]
    discount_rate: Number
    tail: TailEntry
    where: dict[Text, Condition] | None
    normalize: Flag
    for_each: Text | None
    per_period: Flag
    once: Flag
    cap: Threshold
    excess: Threshold
    shortfall: Threshold
    weights: Weights
    aggregate: Aggregate
    drawn_from: Id
    ratio: list[Text]


class FundEntry(TypedDict, total=False):
    id: Required[Id]
    name: Name
    available: Available
    carry_over: Flag
    where: dict[Text, Condition] | None
    max_share: Fraction


class CorrelationEntry(TypedDict, total=False):
    name: Name
    column: Required[Text]
    where: dict[Text, Condition] | None
    coefficient: Required[Number]


InstanceEntry = TypedDict(
    "InstanceEntry",
    {
        "$schema": Text,
        "format": Format,
        "kind": Kind,
        "name": Name,
        "periods": Periods,
        "metrics": dict[Text, MetricEntry],
        "objectives": dict[Text, Sense],
        "budget": Number,
        "max_projects": Number,
        "limits": Annotated[list[LimitEntry], FailFast()],
        "rules": Annotated[list[RuleEntry], FailFast()],
        "projects": Required[Annotated[list[ProjectEntry], FailFast()]],
        "links": Annotated[list[LinkEntry], FailFast()],
        "funds": Annotated[list[FundEntry], FailFast()],
        "constants": dict[Text, Number],
        "escalation": dict[Text, Number],
        "current": dict[Id, ChoiceEntry],
        "scenario_probabilities": Probabilities,
        "correlations": Annotated[list[CorrelationEntry], FailFast()],
        "sample_count": Integer,
    },
    total=False,
)

# The valid keys of an object, by its section and the length of its location.
_KEYS = {
    ("", 0): tuple(InstanceEntry.__annotations__),
    ("limits", 2): tuple(LimitEntry.__annotations__),
    ("rules", 2): tuple(RuleEntry.__annotations__),
    ("metrics", 2): tuple(MetricEntry.__annotations__),
    ("metrics", 3): tuple(TailEntry.__annotations__),
    ("rules", 3): tuple(ChoiceEntry.__annotations__),
    ("funds", 2): tuple(FundEntry.__annotations__),
    ("current", 2): tuple(ChoiceEntry.__annotations__),
    ("correlations", 2): tuple(CorrelationEntry.__annotations__),
}
_VALIDATOR = TypeAdapter(with_config(ConfigDict(extra="forbid"))(InstanceEntry))


def validate_document(data: object) -> Document:
    """Return a copy of `data` whose scalars are all int, Decimal, str, bool or None."""
    if isinstance(data, Mapping):
        for section in MAX_ENTRIES:
            entries = data.get(section)
            if isinstance(entries, Sized):
                validate_entry_count(section, len(entries))
    try:
        document: Document = dict(_VALIDATOR.validate_python(data))
    except ValidationError as error:
        raise InputError(format_validation_error(error, data, _KEYS)) from None
    limit_count = sum("coefficients" not in entry for entry in document.get("limits", ()))
    if limit_count > MAX_COLUMN_LIMIT_COUNT:
        raise InputError(
            f"{limit_count:,} limits are too many: an instance has at most "
            f'{MAX_COLUMN_LIMIT_COUNT:,} without "coefficients". Use fewer limits.'
        )
    if not document["projects"]:
        raise InputError('"projects": the list is empty. Add at least one project.')
    if "objectives" in document and not 1 <= len(document["objectives"]) <= MAX_OBJECTIVES:
        raise InputError(
            f'"objectives": found {len(document["objectives"])}. '
            f'Give 1 to {MAX_OBJECTIVES}, such as {{"profit": "max", "risk": "min"}}.'
        )
    return document


def build_json_schema() -> Document:
    """Return the JSON Schema, with the counts and key combinations that the model checks."""
    schema = json.loads(json.dumps(_VALIDATOR.json_schema()).replace('"$dynamicRef"', '"$ref"'))
    keys, entries = schema["properties"], schema["$defs"]
    entries |= json_types.DEFINITIONS
    entries["MetricEntry"]["oneOf"] = [{"required": [x]} for x in ("sum", "drawn_from", "ratio")]
    for section, max_count in MAX_ENTRIES.items():
        keys[section]["maxProperties" if section == "metrics" else "maxItems"] = max_count
    keys["projects"]["minItems"] = 1
    keys["objectives"] |= {"minProperties": 1, "maxProperties": MAX_OBJECTIVES}
    keys["sample_count"] |= {"minimum": 1, "maximum": amounts.MAX_SCENARIO_COUNT}
    entries["CorrelationEntry"]["properties"]["coefficient"] |= json_types.FRACTION
    entries["LinkEntry"]["properties"]["between"] |= {"minItems": 2, "maxItems": 2}
    entries["LimitEntry"]["anyOf"] = [{"required": ["min"]}, {"required": ["max"]}]
    with_project = [kind.value for kind in RuleKind if RULE_DESCRIPTIONS[kind].has_project]
    entries["RuleEntry"] |= {
        "oneOf": [{"required": [kind]} for kind in RULE_KINDS],
        "if": {"anyOf": [{"required": [kind]} for kind in with_project]},
        "then": {"required": ["project"]},
        "else": {"not": {"required": ["project"]}},
        "dependentRequired": {"lag": ["after"]},
    }
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **schema,
        "title": "moportfolio instance",
    }


def validate_entry_count(section: str, count: int) -> None:
    """Raise InputError if `count` exceeds the maximum size of `section`."""
    if count > MAX_ENTRIES[section]:
        raise InputError(
            f"{count:,} {section} are too many: an instance has at most "
            f"{MAX_ENTRIES[section]:,}. Use fewer {section}."
        )
