"""The records that a workspace stores and that the page sends."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue, StringConstraints

from moportfolio.formats.values import Sense
from moportfolio.portfolio.model.limits import Side

# Keywords of `read`. "objectives" is a list of pairs, since JavaScript reorders numeric keys.
type InputKeywords = dict[str, JsonValue]
type RowState = Literal["added", "removed", "skipped", "kept"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def replace_fields(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def remove_entry(self, field: str, entry: object) -> Self:
        remaining = [other_entry for other_entry in getattr(self, field) if other_entry != entry]
        return self.model_copy(update={field: remaining})


class RowEdit(Record):
    """A "removed" row is a project that is left out; a "skipped" row is not a project."""

    state: RowState | None = None
    cells: dict[str, str] = {}  # heading to the text as typed


class BoundEdit(Record):
    limit: str  # a key of `BoundSet`
    side: Side
    value: str


class YearlyBudget(Record):
    amounts: dict[str, str] = {}  # by period
    carry_over: bool = False


class AddedColumn(Record):
    """A column that the file lacks. Its cells are edits."""

    heading: Name
    is_numeric: bool


class AdoptedPlan(Record):
    name: Name
    date: str
    choices: dict[str, dict[str, str]]  # id to its option, start and quantity


class WorkspaceDocument(Record):
    """Everything that is applied to the file before any what-if."""

    options: InputKeywords = {}
    rows: dict[str, RowEdit] = {}  # by a key of `SourceTable`, or any other key for an added row
    added_columns: list[AddedColumn] = []
    bounds: list[BoundEdit] = []
    yearly_budget: YearlyBudget = YearlyBudget()
    plans: list[AdoptedPlan] = []
    current_plan: str | None = None  # the name of the one of `plans` that is today's
    group_by: str | None = None  # the column by which results are totalled


class ProjectEdit(Record):
    id: str
    decision: Literal["include", "exclude"]
    start: str | None = None
    option: str | None = None
    quantity: str | None = None


class WhatIf(Record):
    """Edits relative to the document, so that they follow every later change to it."""

    objectives: list[tuple[str, Sense]] | None = None
    limits: list[str] = []  # further limits, as the `limit` keyword takes them
    bounds: list[BoundEdit] = []
    projects: list[ProjectEdit] = []
    removed_rules: list[str] = []  # keys of `bounds.create_keys`


class Draft(Record):
    """The state of the latest tab, which a new tab or a restart resumes."""

    screen: Literal["setup", "projects", "results"] = "results"
    what_if: WhatIf = WhatIf()


def list_option_values(options: InputKeywords, name: str) -> list[str]:
    """Return the values of a repeatable option, which may be stored as a single value."""
    value = options.get(name) or []
    return list(map(str, value if isinstance(value, list) else [value]))
