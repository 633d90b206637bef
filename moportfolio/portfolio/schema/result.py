"""The shape of a saved result. The keys that an analysis adds are allowed and not validated."""

from decimal import Decimal
from typing import Annotated, Any, NotRequired, Required

from pydantic import (
    FailFast,
    InstanceOf,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from moportfolio.core.errors import InputError, quote_text
from moportfolio.core.status import Status
from moportfolio.portfolio.schema import json_types
from moportfolio.portfolio.schema.document import (
    Document,
    Flag,
    Format,
    Integer,
    Kind,
    Number,
    Periods,
    Sense,
)

# The instance's validator of labels is a Python function, too slow for millions of entries.
Label = Annotated[StrictInt | StrictStr | InstanceOf[Decimal], WithJsonSchema(json_types.LABEL)]
Quantity = Annotated[StrictInt | InstanceOf[Decimal], WithJsonSchema(json_types.NUMBER)]


class ChoiceEntry(TypedDict, total=False):
    option: Label | None
    start: Label | None
    quantity: Quantity


class StatisticsEntry(TypedDict):
    mean: float
    p10: float
    p50: float
    p90: float


class PortfolioEntry(TypedDict, total=False):
    projects: Required[list[StrictStr]]
    totals: Required[dict[str, Number]]
    schedule: dict[str, ChoiceEntry]
    distribution: dict[str, StatisticsEntry]
    violation_probabilities: dict[str, float]


class StageEntry(TypedDict):
    name: str
    seconds: float
    points: int


class SamplingEntry(TypedDict):
    sample_count: Integer
    seed: Integer
    note: str


class SkippedEntry(TypedDict):
    row: int
    reason: str
    text: NotRequired[str]  # up to version 0.2


class SourceEntry(TypedDict, total=False):
    file: str | None
    sha256: str | None
    sheet: str | None
    header_row: int | None
    options: tuple[str, ...]
    notes: tuple[str, ...]
    skipped: list[SkippedEntry]
    roles: dict[str, str]
    units: dict[str, str]
    unused_columns: tuple[str, ...]
    incomplete: tuple[str, ...]


class ResultEntry(TypedDict, total=False):
    format: Format
    kind: Kind
    status: Required[Status]
    gap: float | None
    relative_gap: float | None
    objectives: Required[dict[str, Sense]]
    bounds: dict[str, float] | None
    periods: Periods
    sampling: SamplingEntry
    reference: dict[str, float]
    conflict: tuple[str, ...]
    remedies: tuple[str, ...]
    remedy_edits: list[dict[str, Any]]
    rounded: dict[str, Number]
    interrupted: Flag
    omitted_count: Integer
    model_sha256: str
    portfolios: Required[Annotated[list[PortfolioEntry], FailFast()]]
    stages: list[StageEntry]
    core_index: dict[str, float]
    settings: dict[str, Any]
    version: str
    source: SourceEntry


_VALIDATOR = TypeAdapter(ResultEntry)


def validate_result(data: object) -> Document:
    """Return the known keys of the parsed result `data`; raise InputError if it is malformed."""
    if not isinstance(data, dict) or "portfolios" not in data:
        raise InputError(
            'this is not a result: it has no "portfolios". Give a file that solve wrote with '
            "--out FILE.json; read an instance with read."
        )
    try:
        return dict(_VALIDATOR.validate_python(data))
    except ValidationError as error:
        details = error.errors(include_url=False)[0]
        steps = (quote_text(x) if isinstance(x, str) else f"item {x + 1}" for x in details["loc"])
        problem = details.get("ctx", {}).get("error") or (
            f"{details['msg'].lower()}. Restore the file as solve wrote it."
        )
        raise InputError(f"{', '.join(steps)}: {problem}") from None


def build_result_schema() -> Document:
    """Return the JSON Schema of a result."""
    schema = _VALIDATOR.json_schema()
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "moportfolio result"}
