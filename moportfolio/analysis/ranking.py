"""The greedy portfolio of a ranked list."""

from collections import defaultdict

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.scaling import concatenate_coefficients
from moportfolio.portfolio.search.greedy import GreedyBuilder

_BATCH_SIZE = 32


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
