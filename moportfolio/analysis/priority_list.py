"""A priority list with a funding line, and its price against the free optimum."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.caps import (
    Factor,
    find_capped_columns,
    list_budget_columns,
    parse_factors,
    scale_caps,
)
from moportfolio.analysis.core import REQUIRED, find_forced_projects
from moportfolio.analysis.forcing import get_best_portfolio
from moportfolio.analysis.nested_model import has_joint_model
from moportfolio.analysis.nesting import NestingSolver
from moportfolio.analysis.portfolios import (
    PortfolioRecord,
    compute_project_amounts,
    describe_portfolio,
    get_value_objective,
)
from moportfolio.analysis.queries import get_objective
from moportfolio.analysis.ranking import fund_in_order
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.deadline import CancellationToken, Deadline
from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.core.options import DEFAULT_TIME_LIMIT, SolveOptions
from moportfolio.core.status import Status
from moportfolio.core.workers import get_core_count
from moportfolio.formats.tabular.names import find_column, list_columns
from moportfolio.portfolio.model.instance import Instance, validate_instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import compute_exact_totals, verify_solutions
from moportfolio.portfolio.schema.rule_kinds import RuleKind
from moportfolio.portfolio.solver.pipeline import solve

DEFAULT_FACTORS = ("0.6", "0.8", "1", "1.2")
MAX_FACTOR_COUNT = 20
FREE_TIME_SHARE = 0.3  # of the time limit, for the levels' free optima
MIN_SOLVE_SECONDS = 1e-3


class Level(NamedTuple):
    """The portfolio above the funding line of one budget factor."""

    factor: Decimal
    portfolio: PortfolioRecord | None  # None if none fits, or none was found in time
    total: Decimal | None  # of the value objective
    best: Decimal | None  # the best total found without the list
    best_status: Status  # of the solve that found `best`

    @property
    def projects(self) -> tuple[str, ...]:
        """The funded ids, in input order."""
        return self.portfolio.projects if self.portfolio else ()

    @property
    def price(self) -> Decimal | None:
        """The value that following the list gives up."""
        return None if self.total is None or self.best is None else abs(self.best - self.total)


@dataclass(frozen=True, eq=False, repr=False)
class PriorityList:
    """Every project in the order of funding, and the portfolio at each budget level."""

    instance: Instance
    objective: str
    columns: tuple[str, ...]  # whose caps the factors multiply
    by: str | None  # the score column of a strict order
    order: tuple[str, ...]
    levels: tuple[Level, ...]  # by increasing factor
    status: Status
    relative_gap: float | None  # on the sum of the levels' totals

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        levels = []
        for level in self.levels:
            keys = ("factor", "projects", "total", "best", "price", "best_status")
            levels.append({key: getattr(level, key) for key in keys})
            if level.portfolio and level.portfolio.schedule:
                levels[-1]["schedule"] = level.portfolio.schedule
        return {
            "format": 1,
            "status": self.status.value,
            "relative_gap": self.relative_gap,
            "objective": self.objective,
            "columns": self.columns,
            "by": self.by,
            "order": self.order,
            "levels": levels,
        }


def rank(
    instance: Instance,
    factors: Iterable[Factor] | None = None,
    column: str | None = None,
    by: str | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    *,
    tolerance: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
    front: Front | None = None,
    cancellation: CancellationToken | None = None,
) -> PriorityList:
    """Order the projects so that each budget level funds a prefix of the list.

    Args:
        instance: The problem. Only its value objective counts.
        factors: The budget levels, as multipliers of the caps; by default 0.6, 0.8, 1 and 1.2.
        column: The column whose caps are multiplied; by default, the budget's.
        by: Fund by decreasing amount of this column instead, passing over what no longer fits.
        time_limit: Seconds for all solves together.
        tolerance: As for `solve`, like `seed`, `threads` and `cancellation`.
        front: An earlier result for `instance`, whose most valuable portfolio is a warm start.
    """
    validate_instance("rank", instance)
    threads = get_core_count() if threads is None else threads
    SolveOptions(time_limit=time_limit, seed=seed, threads=threads, tolerance=tolerance)
    if by is None and instance.variables.has_increments:
        raise InputError(
            "nested portfolios need every quantity in at most 101 steps. Use a larger step, or "
            "fund in the order of a score column."
        )
    instance, name = instance.resample(seed), get_value_objective(instance)
    problem = instance.replace(objectives={name: instance.objectives[name]})
    if by is not None and factors is None and column is None:
        columns, parsed, levels = list_budget_columns(instance), [Decimal(1)], [problem]
    else:
        columns, factors = find_capped_columns(instance, column), _get_factors(factors, by)
        parsed = sorted(set(parse_factors(factors, MAX_FACTOR_COUNT)))
        levels = [scale_caps(problem, columns, factor) for factor in parsed]
    if by is not None:
        by, order = _order_by_score(instance, by, len(levels))
    deadline = Deadline(time_limit, cancellation=cancellation)
    # Without a joint model, the search branches from the free optima, which must be proven.
    is_joint = has_joint_model(levels, get_objective(problem, name))
    free_tolerance = tolerance / 4 if is_joint else 0.0

    def solve_instance(subproblem: Instance, warm_start: Front | None, share: float = 1) -> Front:
        seconds = max(MIN_SOLVE_SECONDS, share * deadline.get_remaining_seconds())
        # Loading the kernels counts towards no time limit, so only the stages are charged.
        with deadline.pause_clock():
            result = solve(
                subproblem,
                time_limit=seconds,
                seed=seed,
                threads=threads,
                tolerance=tolerance if share == 1 else free_tolerance,
                warm_start=warm_start,
                cancellation=deadline.cancellation,
            )
        deadline.end -= sum(stage.seconds for stage in result.stages)
        return result

    fronts, bound = list[Front](), None
    with deadline.catch_interrupt():
        starts = [get_best_portfolio(front).bits] if front else []
        for level in levels:
            warm_start = _build_warm_start(level, starts)
            fronts.append(solve_instance(level, warm_start, FREE_TIME_SHARE / len(levels)))
            starts += list(fronts[-1].bits)
        if by is None:
            bits, is_proven, bound = _solve_nested_levels(
                levels, fronts, deadline, tolerance, solve_instance
            )
        else:
            found, is_proven = fund_in_order(levels[0], order, fronts[0], deadline)
            bits = {} if found is None else {0: found}
    results = []
    for index, (factor, level, free) in enumerate(zip(parsed, levels, fronts, strict=True)):
        portfolio, totals = None, free.totals(name)
        if index in bits:
            verify_solutions(level, bits[index][None].copy())
            portfolio = describe_portfolio(instance, bits[index])
            totals.append(portfolio.totals[name])
        best = (max if instance.objectives[name] == "max" else min)(totals, default=None)
        total = portfolio.totals[name] if portfolio else None
        results.append(Level(factor, portfolio, total, best, free.status))
    if by is None:
        order = _order_by_entry_level(instance, name, columns, list(bits.values()))
    is_proven &= all(free.status != Status.UNKNOWN for free in fronts)
    gap = None
    if bits and (is_proven or by is None):
        totals = [results[index].total or Decimal(0) for index in bits]
        gap = 0.0 if is_proven else _compute_gap([fronts[index] for index in bits], totals, bound)
    status = Status.from_outcome(is_proven, bool(bits))
    if status == Status.PARTIAL and tolerance and gap is not None and gap <= tolerance:
        status = Status.APPROXIMATE
    ids = tuple(instance.ids[index] for index in order.tolist())
    return PriorityList(instance, name, tuple(columns), by, ids, tuple(results), status, gap)


def _build_warm_start(level: Instance, rows: Sequence[np.ndarray]) -> Front | None:
    """The packed `rows` need not be feasible for `level`."""
    if not rows:
        return None
    bits = np.stack(rows)
    totals = compute_exact_totals(level, level.columns.values(), bits)
    return Front(level, Status.PARTIAL, bits, dict(zip(level.columns, totals, strict=True)))


def _get_factors(factors: Iterable[Factor] | None, by: str | None) -> Iterable[Factor]:
    if factors is None:
        return DEFAULT_FACTORS if by is None else [1]
    return factors.strip(", ").split(",") if isinstance(factors, str) else factors


def _order_by_score(instance: Instance, name: str, level_count: int) -> tuple[str, np.ndarray]:
    """Return the column's full name, and the project indices by its decreasing amount."""
    if level_count > 1:
        raise InputError(f"--by has one budget level, got {level_count} factors. Give at most one.")
    names = [*list_columns(instance.projects), *instance.document.get("metrics", ())]
    name = find_column(name, dict.fromkeys([*names, *instance.columns]), "--by")
    with prefix_error_location("--by"):
        column = instance.get_mean_column(name)
    if not column.is_linear:
        raise InputError(f"--by: {quote_text(name)} has no amount for each project. Name a column.")
    offsets = instance.variables.offsets
    scores = np.maximum.reduceat(column.linear_coefficients[: offsets[-1]], offsets[:-1])
    return name, (-scores).argsort(kind="stable")


def _solve_nested_levels(
    levels: Sequence[Instance],
    fronts: Sequence[Front],
    deadline: Deadline,
    tolerance: float,
    solve_instance: Callable[[Instance, Front | None], Front],
) -> tuple[dict[int, np.ndarray], bool, float | None]:
    """Return the bits of each level that has a portfolio, whether they are optimal, and a bound."""
    indices = [index for index, front in enumerate(fronts) if len(front)]
    if not indices:
        return {}, True, None
    instance, fronts = levels[0], [fronts[index] for index in indices]
    name = get_value_objective(instance)

    def is_good_enough(selections: np.ndarray) -> bool:
        portfolios = (describe_portfolio(instance, row) for row in pack_bits(selections))
        gap = _compute_gap(fronts, [portfolio.totals[name] for portfolio in portfolios])
        return gap is not None and gap < tolerance

    free = unpack_bits(np.stack([front.bits[0] for front in fronts]), instance.variable_count)
    solver = NestingSolver([levels[i] for i in indices], get_objective(instance, name), free)
    is_free_proven = all(front.status == Status.COMPLETE for front in fronts)
    is_proven = solver.solve_levels(deadline, solve_instance, is_free_proven, is_good_enough)
    rows = () if solver.best is None else pack_bits(solver.best)
    return dict(zip(indices, rows, strict=False)), is_proven, solver.bound


def _compute_gap(
    fronts: Sequence[Front], totals: Sequence[Decimal], joint_bound: float | None = None
) -> float | None:
    """The bounds on the free optima add up to a second bound on the sum of the nested totals."""
    free_bounds = [
        sum(front.bounds.values()) if front.bounds else front.values[0, 0]
        for front in fronts
        if front.bounds or front.status == Status.COMPLETE
    ]
    bounds = [sum(free_bounds)] * (len(free_bounds) == len(fronts))
    bounds += [] if joint_bound is None else [joint_bound]
    total = float(sum(totals))
    return min((float(abs(bound - total) / (abs(total) or 1)) for bound in bounds), default=None)


def _order_by_entry_level(
    instance: Instance, name: str, cost_columns: Sequence[str], rows: list[np.ndarray]
) -> np.ndarray:
    """Within a level, required projects come first, then by value for money after prerequisites."""
    bits = np.array(rows, np.int64).reshape(len(rows), (instance.variable_count + 63) // 64)
    projects = instance.variables.to_project_bits(bits) if rows else bits
    entry_levels = (~unpack_bits(projects, len(instance.ids))).sum(axis=0)
    values, *costs = (
        column.to_floats(compute_project_amounts(instance, column, bits))
        for column in map(instance.get_mean_column, (name, *cost_columns))
    )
    values, cost = values if instance.objectives[name] == "max" else -values, np.sum(costs, axis=0)
    ratios = np.where(cost > 0, values / np.where(cost > 0, cost, 1), np.copysign(np.inf, values))
    roles = find_forced_projects(instance)
    is_optional = [roles.get(index) != REQUIRED for index in range(len(instance.ids))]
    prerequisites = defaultdict[int, list[int]](list)
    for rule in instance.rules:
        if rule.kind in (RuleKind.REQUIRES, RuleKind.AFTER) and rule.project is not None:
            level = entry_levels[rule.project]
            prerequisites[rule.project] += [x for x in rule.members if entry_levels[x] == level]
    order: dict[int, None] = {}
    stack = np.lexsort((-ratios, np.array(is_optional), entry_levels))[::-1].tolist()
    while stack:
        if stack[-1] in prerequisites:
            stack += prerequisites.pop(stack[-1])
        else:
            order[stack.pop()] = None
    return np.array(list(order))
