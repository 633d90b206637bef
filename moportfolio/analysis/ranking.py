"""Funds projects in a given order, passing over those that no longer fit."""

from collections import defaultdict

import numpy as np

from moportfolio.analysis.portfolios import get_value_objective
from moportfolio.analysis.queries import build_count_limit, get_objective, run_query
from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.formulation.builder import Objective, build_problem
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.model.scaling import concatenate_coefficients
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.results.verification import find_violated_conditions
from moportfolio.portfolio.search.greedy import GreedyBuilder

_BATCH_SIZE = 32


def fund_in_order(
    instance: Instance, order: np.ndarray, front: Front, deadline: Deadline
) -> tuple[np.ndarray | None, bool]:
    """Fund each project of `order` that fits beside those already funded.

    `front` is any result for `instance`. Returns the bits, and whether every step is proven.
    """
    if not len(front):
        return None, front.status == Status.INFEASIBLE
    value = get_objective(instance, get_value_objective(instance))
    if is_plain_selection(instance):
        bits = take_in_order(instance, order, value.name)
        if not find_violated_conditions(instance, bits[None].copy()):
            return bits, True
    # With minimums, options or convex totals, only a solve shows whether a set can be completed.
    variables, witness = instance.variables, front.bits[0]
    is_funded, is_proven = np.zeros(len(instance.ids), bool), True

    def require_funded() -> Limit:
        column = instance.build_indicator_column(is_funded[variables.project_indices])
        return build_count_limit(column, min_count=int(is_funded.sum()))

    constant = Objective("", instance.build_indicator_column(np.zeros(len(variables), bool)), "max")
    for position, project in enumerate(order.tolist()):
        is_funded[project] = True
        if not unpack_bits(variables.to_project_bits(witness), len(is_funded))[project]:
            query_deadline = create_partial_deadline(deadline, 8 / (len(order) - position + 8))
            found, is_step_proven = run_query(
                instance, constant, [require_funded()], query_deadline, witness
            )
            is_funded[project], witness = found is not None, found.bits if found else witness
            is_proven &= is_step_proven or found is not None
    best, is_best_proven = run_query(instance, value, [require_funded()], deadline, witness)
    return best.bits if best else witness, is_proven and is_best_proven


def is_plain_selection(instance: Instance) -> bool:
    """Return whether each variable is a project and every total is linear."""
    columns = (*instance.columns.values(), *(limit.compact_amounts for limit in instance.limits))
    return instance.variables.is_identity and all(column.is_linear for column in columns)


def take_in_order(instance: Instance, order: np.ndarray, value: str) -> np.ndarray:
    """Add each project with its prerequisites, skipping those that do not fit. Returns the bits.

    Where the rules leave a choice of prerequisite, the objective `value` makes it.
    """
    problem = build_problem(instance)
    weights = np.array([float(name == value) for name in instance.objectives])
    builder = GreedyBuilder(problem, weights)
    bits, dependents = builder.state.bits, _map_dependents(instance)
    # Trying every project that requires a rejected one would take quadratic time on a long chain.
    is_blocked = np.zeros(len(instance.ids), bool)
    for first in range(0, len(order), _BATCH_SIZE):
        batch = order[first : first + _BATCH_SIZE]
        batch = batch[~is_blocked[batch]]
        builder.add_variables(batch)
        rejected = batch[~unpack_bits(bits, len(is_blocked))[batch]].tolist()
        while rejected:
            is_blocked[project := rejected.pop()] = True
            rejected += dependents.pop(project, ())
    return np.asarray(bits)


def _map_dependents(instance: Instance) -> dict[int, list[int]]:
    """Map each project to those that require it; empty if a rejected project could fit later."""
    dependents = defaultdict[int, list[int]](list)
    kinds = {rule.kind for rule in instance.rules}
    amounts = (concatenate_coefficients(limit.amounts) for limit in instance.limits)
    if kinds & {"requires_any", "exactly_one"} or any((amount < 0).any() for amount in amounts):
        return dependents
    for rule in instance.rules:
        if rule.kind == "requires" and rule.project is not None:
            for member in rule.members:
                dependents[member].append(rule.project)
    return dependents
