"""One portfolio in the user's terms, and the difference between two."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.results.front import Front, compute_gains
from moportfolio.portfolio.results.verification import (
    compute_exact_totals,
    find_violated_constraints,
)
from moportfolio.portfolio.schema.defaults import CHANGES, COUNT

type ProjectSchedule = dict[str, dict[str, Any]]  # id to its "option" and "start"

_MAX_LABEL_LENGTH = 40
_EXACT_CONTEXT = Context(prec=MAX_PREC)
_BATCH_ROW_COUNT = 255  # the counts of a batch fit a byte, and bytes add fastest


@dataclass(frozen=True)
class PortfolioRecord:
    """Any selection of projects, feasible or not, on the front or not."""

    projects: tuple[str, ...]
    totals: dict[str, Decimal]  # of each objective and limited column
    schedule: ProjectSchedule
    bits: np.ndarray = field(repr=False, compare=False)  # the packed variables
    gains: np.ndarray = field(repr=False, compare=False)  # as a row of `Front.gains`


class Adjustment(NamedTuple):
    """A project's start period, or its option and quantity, in two portfolios."""

    project: str
    before: Any
    after: Any


class Change(NamedTuple):
    """The edits that turn one portfolio into another, and their effect on the totals."""

    added: tuple[str, ...]
    dropped: tuple[str, ...]
    totals: dict[str, Decimal]  # after minus before
    gains: tuple[str, ...]  # the objectives that improve
    losses: tuple[str, ...]
    moved: tuple[Adjustment, ...]  # to another start period
    resized: tuple[Adjustment, ...]  # to another option or quantity
    schedule: ProjectSchedule  # of the added projects

    def count_changes(self) -> int:
        """Return the number of projects that are added, dropped, moved or resized."""
        adjusted = {move.project for move in (*self.moved, *self.resized)}
        return len(self.added) + len(self.dropped) + len(adjusted)


def describe_portfolio(instance: Instance, bits: np.ndarray) -> PortfolioRecord:
    """Decode one row of packed variables and compute its exact totals."""
    columns, rows = instance.columns, bits[None].copy()
    totals = compute_exact_totals(instance, list(columns.values()), rows)
    units = dict(zip(columns, totals, strict=True))
    selected = np.flatnonzero(unpack_bits(bits, instance.variables.choice_count))
    project_indices = instance.variables.project_indices[selected]
    return PortfolioRecord(
        tuple(map(instance.ids.__getitem__, project_indices.tolist())),
        {name: column.to_decimal(int(units[name][0])) for name, column in columns.items()},
        instance.get_schedule(bits),
        rows[0],
        compute_gains(instance, units)[0],
    )


def compare_portfolios(
    instance: Instance, before: PortfolioRecord, after: PortfolioRecord
) -> Change:
    """Return the change from `before` to `after`."""
    old_ids, new_ids = set(before.projects), set(after.projects)
    added = tuple(project for project in after.projects if project not in old_ids)
    objectives = list(zip(instance.objectives, before.gains, after.gains, strict=True))

    def list_adjustments(get_value: Callable[[dict[str, Any]], Any]) -> tuple[Adjustment, ...]:
        return tuple(
            Adjustment(project, get_value(before.schedule[project]), get_value(choice))
            for project, choice in after.schedule.items()
            if get_value(before.schedule.get(project, choice)) != get_value(choice)
        )

    return Change(
        added,
        tuple(project for project in before.projects if project not in new_ids),
        {
            name: _EXACT_CONTEXT.subtract(after.totals[name], total)
            for name, total in before.totals.items()
        },
        tuple(name for name, old, new in objectives if new > old),
        tuple(name for name, old, new in objectives if new < old),
        list_adjustments(lambda choice: choice.get("start")),
        list_adjustments(get_size),
        {project: after.schedule[project] for project in added if project in after.schedule},
    )


def get_size(choice: Mapping[str, Any]) -> Any:
    """Return the option or the quantity of a schedule's entry, or both as "large × 3"."""
    option, quantity = choice.get("option"), choice.get("quantity")
    if option is None or quantity is None:
        return quantity if option is None else option
    return f"{option} × {quantity}"


def get_variable_indices(instance: Instance, bits: np.ndarray) -> np.ndarray:
    """Return the indices of the variables that one packed row selects."""
    return np.flatnonzero(unpack_bits(bits, instance.variable_count))


def list_project_columns(instance: Instance) -> dict[str, Column]:
    """Return the columns in use that are sums over projects, without any constant."""
    return {
        name: replace(column, offset=0)
        for name, column in instance.columns.items()
        if column.is_linear and get_counted_noun(instance, name) is None
    }


def compute_project_amounts(instance: Instance, column: Column, bits: np.ndarray) -> np.ndarray:
    """Return each project's units of `column` in the first row of `bits` that has it.

    A project that no row has gets those of its first variable.
    """
    variables, coefficients = instance.variables, column.linear_coefficients
    amounts = coefficients[variables.offsets[:-1]]
    for row in bits[::-1] if not variables.is_identity else ():
        selected = get_variable_indices(instance, row)
        projects = variables.project_indices[selected]
        amounts[projects] = 0
        np.add.at(amounts, projects, coefficients[selected])
    return np.asarray(amounts)


def get_value_objective(instance: Instance) -> str:
    """Return the objective that stands for value: the first maximised one, else the first.

    The built-in `changes` is used only when there is no other objective.
    """
    names = [name for name in instance.objectives if get_counted_noun(instance, name) != "change"]
    names = names or list(instance.objectives)
    return next((name for name in names if instance.objectives[name] == "max"), names[0])


def get_counted_noun(instance: Instance, name: str) -> str | None:
    """Return "project" or "change" if the column `name` is that built-in count, else None."""
    if name in instance.variables.get_row(0):
        return None
    if name == CHANGES and instance.current is not None:
        return "change"
    return "project" if name == COUNT else None


def get_column_label(instance: Instance, name: str) -> str:
    """Return `name` for sentences: a long heading loses its trailing remarks in parentheses."""
    if len(name) <= _MAX_LABEL_LENGTH or name in instance.document.get("metrics", ()):
        return name
    label = name.partition(" (")[0] if name.endswith(")") else name
    is_ambiguous = any(other != name and other.startswith(label) for other in instance.columns)
    return name if is_ambiguous else label


def format_best_total(instance: Instance, objective: str) -> str:
    """Return the better end of an objective, such as "most profit" or "fewest projects"."""
    noun, is_maximized = (
        get_counted_noun(instance, objective),
        instance.objectives[objective] == "max",
    )
    if instance.columns[objective].tail:  # "Most downside" would read as the worst.
        return f"best {get_column_label(instance, objective)}"
    if noun is None:
        return f"{'most' if is_maximized else 'least'} {get_column_label(instance, objective)}"
    return f"{'most' if is_maximized else 'fewest'} {noun}s"


def count_selections(bits: np.ndarray, width: int) -> np.ndarray:
    """Return, for each of the first `width` bit positions, the number of rows that set it."""
    counts = np.zeros(width, np.int64)
    for first_row in range(0, len(bits), _BATCH_ROW_COUNT):
        batch = unpack_bits(bits[first_row : first_row + _BATCH_ROW_COUNT], width)
        counts += batch.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return counts


def find_nonempty_points(front: Front) -> np.ndarray:
    """Return a mask of the front's points other than that of the empty portfolio."""
    empty = np.zeros((1, front.bits.shape[1]), np.int64)
    if find_violated_constraints(front.instance, empty):
        return np.ones(len(front), bool)
    empty_gains = describe_portfolio(front.instance, empty[0]).gains
    return np.asarray((front.gains != empty_gains).any(axis=1))


def normalize_objectives(gains: np.ndarray) -> np.ndarray:
    """Scale each column of `gains` from 0 at its minimum to 1 at its maximum."""
    # Subtracting in integers keeps small differences between very large totals.
    shifted = gains - gains.min(axis=0)
    return np.asarray((shifted / np.maximum(shifted.max(axis=0), 1)).astype(float))


def to_json_value(value: Any) -> Any:
    """Convert records to nested dictionaries and lists. An empty `schedule` is omitted."""
    if isinstance(value, PortfolioRecord):
        value = {"projects": value.projects, "totals": value.totals, "schedule": value.schedule}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {
            key: to_json_value(item)
            for key, item in value.items()
            if not (key == "schedule" and item == {})
        }
    if isinstance(value, list | tuple):
        return [item if type(item) is str else to_json_value(item) for item in value]
    return value
