"""A column that is no plain sum, as exact linear coefficients plus convex terms.

Every function here takes the column in the orientation in which less is better.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.portfolio.formulation.auxiliary import AuxiliaryVariables
from moportfolio.portfolio.formulation.disjunctions import add_disjunctions
from moportfolio.portfolio.formulation.fund_cuts import CutPool, CutPools
from moportfolio.portfolio.formulation.sparse_rows import NO_ROWS, build_product_rows
from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.funds import FundNetwork
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.integers import (
    multiply_arrays,
    multiply_integers,
    narrow_integers,
    widen_integers,
)
from moportfolio.portfolio.model.outcomes import Tail

MAX_TERM_CELLS = 60_000_000  # variables x cells, over all terms
MAX_DENSE_COVERAGE_CELLS = 2_000_000


class ExactTerm(NamedTuple):
    """Like `ConvexTerm`, in integers of any size and of either sign."""

    coefficients: np.ndarray
    constants: np.ndarray
    max_weights: np.ndarray
    total_weight: int
    network: FundNetwork | None = None  # if it stands for a `FlowTerm`

    @property
    def is_maximum(self) -> bool:
        return self.total_weight == 1 and self.network is None and bool(self.max_weights.all())


@dataclass
class Expansion:
    """`constant + linear @ variables + quadratic @ links + sum(terms)`."""

    linear: np.ndarray  # of the instance's variables, and then of any auxiliary ones
    quadratic: np.ndarray
    constant: int
    terms: list[ExactTerm] = field(default_factory=list)
    pools: list[CutPool] = field(default_factory=list)  # whose cuts may understate the total

    def add_amounts(self, variables: np.ndarray, amounts: np.ndarray) -> None:
        size = max(int(variables.max(initial=0)) + 1, len(self.linear))
        self.linear = np.append(self.linear, np.zeros(size - len(self.linear), object))
        np.add.at(self.linear, variables, amounts.astype(object))

    def split_maxima(self) -> list[Expansion]:
        """Return an expansion without terms for each cell of each term."""
        expansions = []
        for term in self.terms:
            for amounts, constant in zip(term.coefficients.T, term.constants.tolist(), strict=True):
                cell = replace(self, linear=amounts, constant=self.constant + constant, terms=[])
                if len(variables := np.flatnonzero(self.linear)):
                    cell.add_amounts(variables, self.linear[variables])
                expansions.append(cell)
        return expansions


class _AffineCells(NamedTuple):
    """Cell i is `constants[i]` plus the `amounts` of the selected `variables` with that index."""

    indices: np.ndarray
    variables: np.ndarray
    amounts: np.ndarray
    constants: np.ndarray

    def multiply_cells(self, factors: np.ndarray) -> _AffineCells:
        amounts = multiply_arrays(self.amounts, factors[self.indices])
        return self._replace(amounts=amounts, constants=self.constants * factors.astype(object))


class Expander:
    """Expands the columns of one formulation, which share auxiliary variables and cut pools."""

    def __init__(self, instance: Instance, pools: CutPools, is_exported: bool) -> None:
        self.instance, self._pools, self.is_exported = instance, pools, is_exported
        self.auxiliary = AuxiliaryVariables(instance.variable_count)
        self._products = np.zeros(len(instance.link_ends), np.int64)
        self._disjunctions: dict[Cells, tuple[np.ndarray, np.ndarray]] = {}

    def expand_column(self, column: Column, must_be_zero: bool = False) -> Expansion:
        """`must_be_zero` is for the funds' own limit, where only the sign of the total matters."""
        column = column.convert_tail_to_part()
        expansion = Expansion(column.linear_coefficients, column.quadratic_coefficients, 0)
        for multiplier, part in column.parts:
            if isinstance(part, Tail):
                expansion.terms.append(self._build_tail_term(part, multiplier))
            elif isinstance(part, FundNetwork):
                self._add_network(expansion, self._pools[part, must_be_zero], multiplier)
            elif part.aggregate == "sum":
                self._add_cell_sum(expansion, part, multiplier)
            else:
                self._add_cell_extreme(expansion, part, multiplier)
        return expansion

    def get_products(self, links: np.ndarray) -> np.ndarray:
        """Return the auxiliary variable that is the product of the ends of each of `links`."""
        if len(new_links := np.unique(links[self._products[links] == 0])):
            ends, always = self.instance.link_ends[new_links], np.ones(len(new_links), bool)
            groups = self.instance.variables.project_indices
            self._products[new_links] = self.auxiliary.add_variables(
                len(new_links),
                lambda selections: selections[:, ends].all(axis=2),
                lambda indices: build_product_rows(indices, ends, groups, always, always),
            )
        return np.asarray(self._products[links])

    def linearize_quantile(self, expansion: Expansion, bound: int) -> list[tuple[Expansion, int]]:
        """Return big-M rows, with a binary for each scenario that may exceed `bound`."""
        ((outcomes, _, weights, negative_rank, _),) = expansion.terms
        flags = self.auxiliary.add_variables(
            len(weights), lambda x: x[:, : len(outcomes)] @ outcomes > bound, lambda _: NO_ROWS
        )
        link_sum = int(np.maximum(expansion.quadratic, 0).sum())
        rows = [(cell, bound) for cell in expansion.split_maxima()]
        for flag, (cell, _) in zip(flags[:, None], rows, strict=True):
            excess = int(np.maximum(cell.linear, 0).sum()) + link_sum - bound
            cell.add_amounts(flag, np.array([-max(excess, 0)], object))
        count = Expansion(expansion.linear * 0, expansion.quadratic * 0, 0)
        count.add_amounts(flags, weights)
        return [*rows, (count, -negative_rank - 1)]

    def _build_tail_term(self, tail: Tail, multiplier: int) -> ExactTerm:
        if (tail.side == "high") != (multiplier > 0):
            raise ValueError(f"A {tail.side} tail is not convex with {multiplier=}.")
        outcomes = multiply_integers(tail.get_outcomes(self.instance.seed), multiplier)
        total_weight = -tail.rank_weight if tail.rank_weight else tail.tail_weight
        return ExactTerm(outcomes, np.zeros_like(tail.weights), tail.weights, total_weight)

    def _add_network(self, expansion: Expansion, pool: CutPool, multiplier: int) -> None:
        network = pool.network
        if self.is_exported and not pool.is_complete:
            variable_count, period_count = network.costs.shape
            by_class = np.zeros((variable_count, len(network.shares), period_count), object)
            by_class[np.arange(variable_count), network.class_indices] = network.costs
            demands = by_class.reshape(variable_count, -1) * multiplier
            supplies = multiply_integers(network.supplies.ravel(), multiplier)
            expansion.terms.append(ExactTerm(demands, supplies, np.ones(1, np.int64), 1, network))
            return
        expansion.pools += [] if pool.is_complete else [pool]
        for cuts in map(dict.values, pool.blocks):
            coefficients = multiply_integers(
                np.stack([x.coefficients for x in cuts], 1), multiplier
            )
            constants = np.array([-cut.supply * multiplier for cut in cuts], object)
            weights = np.ones(len(cuts), np.int64)
            expansion.terms.append(ExactTerm(coefficients, constants, weights, 1))

    def _add_cell_sum(self, expansion: Expansion, cells: Cells, multiplier: int) -> None:
        """With the excess e of a total s over T, the cap is s - e and the shortfall e - s + T."""
        if cells.is_once:
            self._add_affine_sum(expansion, self._list_once_values(cells), multiplier)
            return
        totals, key = self._list_totals(cells), cells.threshold_key
        factors = multiply_integers(cells.weights, multiplier)
        slacks = cells.thresholds - cells.constants
        excesses = totals._replace(constants=-slacks)
        if key == "cap":
            self._add_affine_sum(expansion, totals.multiply_cells(factors), 1)
            factors = -factors
        elif key == "shortfall":
            self._add_affine_sum(expansion, excesses.multiply_cells(factors), -1)
        lowest, highest = (
            _sum_by_cell(totals.indices, clip(totals.amounts, 0), len(slacks))
            for clip in (np.minimum, np.maximum)
        )
        is_positive, is_open = lowest >= slacks, (lowest < slacks) & (slacks < highest)
        # Where any one choice reaches T, as in coverage, the excess is linear in their OR.
        is_partial = (totals.amounts < slacks[totals.indices]) | (totals.amounts < 0)
        is_partial |= cells.items >= self.instance.variables.choice_count
        is_saturated = is_open & (np.bincount(totals.indices, is_partial, len(slacks)) == 0)
        # A dense term's aggregated cuts keep the LP small, which is faster while it fits.
        is_saturated &= int(is_open.sum()) * self.instance.variable_count > MAX_DENSE_COVERAGE_CELLS
        self._add_affine_sum(expansion, excesses.multiply_cells(factors * is_positive), 1)
        if len(saturated := np.flatnonzero(is_saturated)):
            starts, ends = cells.offsets[saturated], cells.offsets[saturated + 1]
            indices, variables = self._get_disjunctions(cells, starts, ends)
            covered = _AffineCells(
                saturated[indices], variables, -slacks[saturated[indices]], slacks * 0
            )
            for affine in (totals._replace(constants=slacks * 0), covered):
                self._add_affine_sum(expansion, affine.multiply_cells(factors * is_saturated), 1)
        is_convex = is_open & ~is_saturated & (factors != 0)
        if count := int(is_convex.sum()):
            term = self._build_term(excesses.multiply_cells(factors), is_convex, 0)
            weights = np.append(term.max_weights[:-1], count)
            expansion.terms.append(term._replace(max_weights=weights, total_weight=count))

    def _add_cell_extreme(self, expansion: Expansion, cells: Cells, multiplier: int) -> None:
        """Add the maximum of the values times `multiplier`, which is negative for a minimum."""
        factors = multiply_integers(cells.weights, multiplier)
        key, floor = cells.threshold_key, None
        if cells.is_once:
            values, factors = (
                self._list_once_values(cells),
                np.full(len(factors), multiplier, object),
            )
        elif key in ("excess", "shortfall"):
            values = self._list_totals(cells)._replace(constants=cells.constants - cells.thresholds)
            factors, floor = factors if key == "excess" else -factors, 0
        else:
            values = self._list_totals(cells)
            floor = int(multiply_arrays(cells.thresholds, factors).max()) if key else None
        everything = np.ones(len(factors), bool)
        expansion.terms.append(self._build_term(values.multiply_cells(factors), everything, floor))

    def _add_affine_sum(self, expansion: Expansion, cells: _AffineCells, multiplier: int) -> None:
        is_used = cells.amounts != 0
        amounts = multiply_integers(cells.amounts[is_used], multiplier)
        expansion.add_amounts(cells.variables[is_used], amounts)
        expansion.constant += multiplier * sum(cells.constants.tolist())

    def _build_term(self, cells: _AffineCells, is_kept: np.ndarray, floor: int | None) -> ExactTerm:
        """Return the maximum of the cells `is_kept`, and of any constant `floor`."""
        constants = np.array([*cells.constants[is_kept], *[floor] * (floor is not None)], object)
        row_count = max(self.instance.variable_count, int(cells.variables.max(initial=0)) + 1)
        validate_term_size(1, row_count, len(constants))
        is_used = is_kept[cells.indices]
        amounts = widen_integers(narrow_integers(cells.amounts[is_used]), 2)
        coefficients = np.zeros((row_count, len(constants)), amounts.dtype)
        columns = (is_kept.cumsum() - 1)[cells.indices[is_used]]
        np.add.at(coefficients, (cells.variables[is_used], columns), amounts)
        return ExactTerm(coefficients, constants, np.ones(len(constants), np.int64), 1)

    def _list_totals(self, cells: Cells) -> _AffineCells:
        variables, count = cells.items.copy(), self.instance.variable_count
        variables[cells.items >= count] = self.get_products(
            cells.items[cells.items >= count] - count
        )
        return _AffineCells(cells.list_entry_cells(), variables, cells.amounts, cells.constants)

    def _list_once_values(self, cells: Cells) -> _AffineCells:
        """A cell's value is a sum of steps, each times the OR of the entries down to an amount."""
        indices = cells.list_entry_cells()
        lower_amounts = np.append(cells.amounts[1:] * (np.diff(indices) == 0), 0)[: len(indices)]
        steps = cells.compute_values(cells.amounts, indices)
        steps = steps - cells.compute_values(lower_amounts, indices)
        entries = np.flatnonzero(steps)
        ranges, variables = self._get_disjunctions(
            cells, cells.offsets[indices[entries]], entries + 1
        )
        constants = cells.compute_values(cells.constants)
        return _AffineCells(indices[entries[ranges]], variables, steps[entries[ranges]], constants)

    def _get_disjunctions(
        self, cells: Cells, starts: np.ndarray, ends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if cells not in self._disjunctions:
            projects = self.instance.variables.project_indices
            pairs = add_disjunctions(self.auxiliary, projects, cells.items, starts, ends)
            self._disjunctions[cells] = pairs
        return self._disjunctions[cells]


def validate_term_size(term_count: int, variable_count: int, cell_count: int) -> None:
    """Raise InputError if the dense coefficients of the convex terms would be too many."""
    if term_count * variable_count * cell_count > MAX_TERM_CELLS:
        raise InputError(
            f"{term_count:,} tails, caps, excesses, shortfalls, minima or maxima, with up to "
            f"{cell_count:,} scenarios or cells over {variable_count:,} projects, options and "
            f"starts, exceed a product of {MAX_TERM_CELLS:,}. Use fewer of them."
        )


def _sum_by_cell(indices: np.ndarray, amounts: np.ndarray, cell_count: int) -> np.ndarray:
    sums = np.zeros(cell_count, amounts.dtype)
    np.add.at(sums, indices, amounts)
    return sums
