"""Nested portfolios of a linear instance as one problem: each variable gets an entry level."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.status import Status
from moportfolio.portfolio.formulation.builder import Objective
from moportfolio.portfolio.formulation.rule_rows import build_rule_rows
from moportfolio.portfolio.model.columns import Column, Support
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.model.integers import widen_integers
from moportfolio.portfolio.model.limits import SIDES
from moportfolio.portfolio.model.scaling import concatenate_coefficients
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.schema.amounts import MAX_OPTION_COUNT

MAX_VARIABLE_COUNT, MAX_COEFFICIENT_COUNT = 100_000, 10_000_000  # of the joint problem

type _Row = tuple[Support, Column, list[int]]  # a compact column, and its maximum at each level


class JointResult(NamedTuple):
    """The best nested selections found, and a proven bound on the sum of their totals."""

    selections: np.ndarray | None
    is_proven: bool
    bound: float | None


def has_joint_model(levels: Sequence[Instance], objective: Objective) -> bool:
    """Return whether every total is a sum over variables and links, and the problem fits."""
    instance, level_count = levels[0], len(levels)
    columns = [objective.column, *(limit.compact_amounts for limit in instance.limits)]
    size = sum(
        len(column.linear_coefficients) + level_count * len(column.quadratic_coefficients)
        for column in columns
    )
    return (
        all(column.is_linear for column in columns)
        and np.diff(instance.variables.offsets).max() * level_count <= MAX_OPTION_COUNT
        and instance.variable_count * level_count <= MAX_VARIABLE_COUNT
        and size * level_count**2 <= MAX_COEFFICIENT_COUNT
    )


def solve_joint_model(
    levels: Sequence[Instance],
    objective: Objective,
    start: np.ndarray | None,
    solve_instance: Callable[[Instance, Front | None], Front],
) -> JointResult:
    """Solve the joint problem with `solve_instance`, which also takes a warm start.

    Selections, like `start`, are boolean, (level_count, variable_count). In the joint problem,
    variable `v * level_count + k` says that variable v enters at level k.
    """
    instance, level_count = levels[0], len(levels)
    joint, level_indices = _build_joint_instance(instance, level_count), np.arange(level_count)
    limits = []
    for support, column, bounds in _generate_rows(levels):
        coefficients = concatenate_coefficients(column)
        # A monotone row at one end of the chain implies its copies with no lower a bound.
        end = level_count - 1 if (coefficients >= 0).all() else 0
        is_monotone = bool(end) or (coefficients <= 0).all()
        lifted_support = _lift_support(support, level_count)
        for level, bound in enumerate(bounds):
            if level == end or not is_monotone or bound < bounds[end]:
                amounts = _lift_column(column, (level_indices <= level).astype(np.int64))
                limit = Limit("", None, None, Decimal(bound), {}, amounts, support=lifted_support)
                limits.append(limit)
    column, total = objective.column, _lift_column(objective.column, level_count - level_indices)
    senses = {objective.name: instance.objectives[objective.name]}
    joint = replace(joint, objectives=senses, columns={objective.name: total}, limits=(*limits,))
    warm_start = None
    if start is not None:
        entries = pack_bits(np.diff(start, axis=0, prepend=False).T.reshape(1, -1))
        units = {objective.name: compute_exact_totals(joint, [total], entries)[0]}
        warm_start = Front(joint, Status.PARTIAL, entries, units)
    front, selections, total_bound = solve_instance(joint, warm_start), None, None
    if len(front):
        is_entering = unpack_bits(front.bits[0], joint.variable_count).reshape(-1, level_count).T
        selections = np.logical_or.accumulate(is_entering)
    if front.bounds:
        numerator = front.bounds[objective.name] + level_count * column.offset
        total_bound = numerator / column.denominator
    return JointResult(
        selections, front.status in (Status.COMPLETE, Status.INFEASIBLE), total_bound
    )


def _build_joint_instance(instance: Instance, level_count: int) -> Instance:
    """Return an instance without amounts that has the joint variables and links."""
    projects = [
        {"id": str(index), "options": [{"id": option} for option in range(size * level_count)]}
        for index, size in enumerate(np.diff(instance.variables.offsets).tolist())
    ]
    joint = Instance.from_dict({"projects": projects, "objectives": {"count": "max"}})
    level_pairs = np.indices((level_count, level_count)).reshape(2, -1).T
    link_ends = instance.link_ends[:, None] * level_count + level_pairs
    return replace(joint, link_ends=link_ends.reshape(-1, 2))


def _generate_rows(levels: Sequence[Instance]) -> Iterator[_Row]:
    """Yield each side of each limit, and each row of the rules."""
    instance = levels[0]
    whole = Support.from_counts(instance.variable_count, len(instance.link_ends))
    for limits in zip(*(level.limits for level in levels), strict=True):
        for side in SIDES:
            if limits[0].get_bound(side) is not None:
                columns, bounds = zip(*(x.build_compact_row(side) for x in limits), strict=True)
                yield limits[0].support or whole, columns[0], list(bounds)
    rows, origins = build_rule_rows(instance.variables, instance.rules)
    no_links = np.empty(0, np.int64)
    for origin, bound, (first, end) in zip(
        origins, rows.bounds.tolist(), pairwise(rows.offsets), strict=True
    ):
        if not isinstance(origin, int):  # The joint instance has its own choice rows.
            entries = rows.entries[first:end]
            variables, coefficients = entries[entries[:, 0].argsort()].T
            support = whole._replace(variable_indices=variables, link_indices=no_links)
            yield support, Column(coefficients, no_links, 0), [bound] * len(levels)


def _lift_support(support: Support, level_count: int) -> Support:
    variables, links = (
        (indices[:, None] * count + np.arange(count)).ravel()
        for indices, count in zip(support[:2], (level_count, level_count**2), strict=True)
    )
    return Support(
        variables, links, support.variable_count * level_count, support.link_count * level_count**2
    )


def _lift_column(column: Column, weights: np.ndarray) -> Column:
    """Multiply each coefficient by the weight of each entry level; a link enters with both ends."""
    level_indices = np.arange(len(weights))
    link_weights = weights[np.maximum.outer(level_indices, level_indices)]
    linear, quadratic = (
        np.outer(widen_integers(coefficients, len(weights)), factors).ravel()
        for coefficients, factors in (
            (column.linear_coefficients, weights),
            (column.quadratic_coefficients, link_weights),
        )
    )
    return Column.from_fraction(linear, quadratic, 1)
