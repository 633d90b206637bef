"""The result of a solve."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.errors import InputError, format_unknown_name
from moportfolio.core.status import Status
from moportfolio.core.text import format_count, format_percentage_bound
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.pareto.indicators import compute_reference_point, find_nondominated
from moportfolio.portfolio.results import display, selection
from moportfolio.portfolio.results.diagnosis import Diagnosis
from moportfolio.portfolio.results.distributions import Distributions, compute_distributions
from moportfolio.portfolio.results.portfolio import Portfolio, compute_ratios
from moportfolio.portfolio.results.verification import compute_exact_totals, verify_solutions


class Stage(NamedTuple):
    """How long a stage took, and how many points the front had after it."""

    name: str
    seconds: float
    points: int


class Progress(NamedTuple):
    """The state of a running solve."""

    stage: str
    points: int
    gap: float | None
    relative_gap: float | None = None
    get_front: Callable[[], Front] | None = None  # valid only during the progress callback


class SavedResult(NamedTuple):
    """The parts of a saved result that cannot be rebuilt from its portfolios."""

    conflict: tuple[str, ...]
    remedies: tuple[str, ...]
    header: dict[str, Any]  # keys that are written again as they are
    distributions: Distributions | None  # None if the instance is there to compute them


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """Feasible portfolios of which none dominates another, sorted best first."""

    instance: Instance
    status: Status
    bits: np.ndarray  # (portfolio_count, word_count) bitsets of `instance.variables`
    units: dict[str, np.ndarray]  # exact totals, in each column's integer units
    stages: tuple[Stage, ...] = ()
    gap: float | None = None
    relative_gap: float | None = None
    bounds: dict[str, float] | None = None  # a proven bound on the best total of each objective
    reference: dict[str, float] | None = None
    diagnosis: Diagnosis | None = None  # of an infeasible instance
    rounded: dict[str, Decimal] = field(default_factory=dict)
    interrupted: bool = False
    omitted_count: int = 0  # portfolios that were found, and left out to limit the size
    settings: dict[str, object] = field(default_factory=dict)  # the arguments of `solve`
    saved: SavedResult | None = None  # of a front that was read from a file

    def __len__(self) -> int:
        return len(self.bits)

    @overload
    def __getitem__(self, index: int) -> Portfolio: ...
    @overload
    def __getitem__(self, index: slice) -> list[Portfolio]: ...
    def __getitem__(self, index: int | slice) -> Portfolio | list[Portfolio]:
        if isinstance(index, slice):
            return [Portfolio(self, row) for row in range(len(self))[index]]
        return Portfolio(self, self._validate_index(index))

    def __iter__(self) -> Iterator[Portfolio]:
        return (Portfolio(self, row) for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Front: {self.status}, {len(self)} portfolios>"

    def _repr_html_(self) -> str:
        count = min(len(self), display.MAX_TABLE_ROW_COUNT)
        rows = np.linspace(0, len(self) - 1, count).round().astype(int).tolist()
        caption = self._format_title() + (f"; {count} are shown" if count < len(self) else "")
        notes = [
            *(f"Conflict: {x}" for x in self.conflict),
            *(f"Remedy: {x}" for x in self.remedies),
        ]
        return display.format_html_table(caption, notes, [self[row] for row in rows])

    @property
    def conflict(self) -> tuple[str, ...]:
        """The labels of limits and rules that cannot hold together."""
        if self.diagnosis:
            return self.diagnosis.format_conflict()
        return self.saved.conflict if self.saved else ()

    @property
    def remedies(self) -> tuple[str, ...]:
        """Changes, as text, of which any one makes the instance feasible."""
        if self.diagnosis:
            return self.diagnosis.format_remedies()
        return self.saved.remedies if self.saved else ()

    @cached_property
    def values(self) -> np.ndarray:
        """Portfolios x objectives, as floats in the user's units."""
        return np.stack([self._compute_floats(name) for name in self.instance.objectives], axis=1)

    @cached_property
    def project_bits(self) -> np.ndarray:
        """Each portfolio as a bitset of projects."""
        return self.instance.variables.to_project_bits(self.bits)

    @cached_property
    def selections(self) -> np.ndarray:
        """Portfolios x projects, true where a project is chosen."""
        return unpack_bits(self.project_bits, len(self.instance.ids))

    @cached_property
    def gains(self) -> np.ndarray:
        """Portfolios x objectives, exact, in each column's integer units, and more is better."""
        return compute_gains(self.instance, self.units)

    @cached_property
    def distributions(self) -> Distributions:
        """The outcome statistics and violation probabilities of all portfolios."""
        saved = self.saved and self.saved.distributions
        return saved or compute_distributions(self.instance, self.bits)

    def members(self, portfolio: int) -> np.ndarray:
        """Return the indices in `instance.ids` of the projects in row `portfolio`."""
        variables = self.instance.variables
        selected = unpack_bits(self.bits[portfolio], variables.choice_count)
        return variables.project_indices[: variables.choice_count][selected]

    def totals(self, column: str) -> list[Decimal]:
        """Return each portfolio's total of the column or metric named `column`."""
        if not (isinstance(column, str) and column in self.units) and self.instance.is_placeholder:
            raise InputError(format_unknown_name("column", str(column), self.units))
        exact = self.instance.get_column(column)
        units = self.units.get(column)
        if units is None:
            (units,) = compute_exact_totals(self.instance, [exact], self.bits)
        return list(map(exact.to_decimal, units.tolist()))

    def compute_ratios(self, numerator: str, denominator: str) -> list[Decimal | None]:
        """Return each portfolio's ratio of two totals; None where the second is 0."""
        return compute_ratios(self.instance, numerator, denominator, self.bits)

    def select(
        self,
        weights: Mapping[str, Any] | Sequence[Any] | None = None,
        at_least: Mapping[str, Any] | None = None,
        at_most: Mapping[str, Any] | None = None,
    ) -> Portfolio:
        """Return the portfolio with the best weighted sum; raise InputError if none is eligible.

        Args:
            weights: Each objective's weight, by name or in order; equal by default. They apply to
                totals scaled from 0, the worst on the front, to 1, the best.
            at_least: Column to the lowest eligible total.
            at_most: Column to the highest eligible total.
        """
        weight_array = selection.parse_weights(weights, self.instance.objectives)
        rows = selection.find_eligible_rows(len(self), self.totals, at_least, at_most)
        if not len(self):
            raise InputError(f"there is no portfolio to select: the status is {self.status}.")
        if not len(rows):
            raise InputError("no portfolio is within at_least and at_most. Loosen a threshold.")
        return self[rows[selection.compute_scores(self.gains, weight_array)[rows].argmax()]]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the objective totals on the Matplotlib axes `ax`, or on new ones; return them."""
        return display.plot_points(self.values, self.instance.objectives, self._format_title(), ax)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each portfolio: its totals, its `projects`, and any `schedule`."""

        frame = pd.DataFrame({name: self._compute_floats(name) for name in self.units})
        ids = np.array(self.instance.ids, object)
        lists: dict[str, list[Any]] = {
            "projects": [ids[self.members(row)].tolist() for row in range(len(self))]
        }
        if self.instance.variables.has_choices:
            lists["schedule"] = [portfolio.schedule for portfolio in self]
        for name, cells in lists.items():
            frame.insert(frame.shape[1], name, pd.Series(cells), allow_duplicates=True)
        return frame

    def _compute_floats(self, column: str) -> np.ndarray:
        return self.instance.columns[column].to_floats(self.units[column])

    def _validate_index(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} portfolios.")
        return int(index) % len(self)

    def _format_title(self) -> str:
        title = f"{self.status}: {format_count(len(self), 'portfolio')}"
        if self.relative_gap:
            title += f", within {format_percentage_bound(self.relative_gap)} of the best"
        return title


def compute_gains(instance: Instance, units: dict[str, np.ndarray]) -> np.ndarray:
    """Return the objectives' totals side by side, negated where less is better."""
    senses = instance.objectives.items()
    return np.stack([units[name] if sense == "max" else -units[name] for name, sense in senses], 1)


def compute_ranks(gains: np.ndarray) -> np.ndarray:
    """Return objectives x portfolios: small integers in the order of totals of any size."""
    return np.stack([np.unique(gain, return_inverse=True)[1] for gain in gains.T])


def find_sorted_nondominated(gains: np.ndarray) -> np.ndarray:
    """Return the indices of the distinct non-dominated rows of the exact `gains`, best first."""
    ranks = compute_ranks(gains)
    order = np.lexsort(-ranks[::-1])
    return order[find_nondominated(ranks.T[order])] if len(ranks) > 1 else order[:1]


def sort_and_verify(
    instance: Instance, points: np.ndarray, bits: np.ndarray, rounded: bool
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Sort an archive's `bits` by its `points` and verify them; return bits and exact totals."""
    bits = bits[np.lexsort(-points.T[::-1])]
    units = verify_solutions(instance, bits)
    if rounded and len(bits):
        # Points that differ in whole steps may tie, swap or dominate each other in exact amounts.
        order = find_sorted_nondominated(compute_gains(instance, units))
        bits, units = bits[order], {name: total[order] for name, total in units.items()}
    return bits, units


def attach_reference(
    front: Front, gap: Callable[[np.ndarray], float] | None, formulation: Formulation | None = None
) -> Front:
    """Set the reference point, and the gap that `gap` returns for it in `formulation`'s units."""
    objectives = front.instance.objectives
    signs = np.array([1 if sense == "max" else -1 for sense in objectives.values()])
    reference = compute_reference_point(front.values * signs) * signs
    front = replace(front, reference=dict(zip(objectives, reference.tolist(), strict=True)))
    if gap is None or formulation is None:
        return front
    return replace(front, gap=gap(formulation.to_kernel_units(reference)))
