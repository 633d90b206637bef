"""The greedy portfolio of a ranked list."""

from collections import defaultdict

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn.environment import Environment
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.scaling import concatenate_coefficients

_BATCH_SIZE = 32


def take_in_order(instance: Instance, order: np.ndarray, value: str) -> np.ndarray:
    """Add each project with its prerequisites, skipping those that do not fit. Returns the bits.

    Where the rules leave a choice of prerequisite, the objective `value` makes it.
    """
    problem = build_problem(instance)
    weights = np.array([[float(name == value) for name in instance.objectives]])
    environment = Environment(problem, weights, GcnDesign())
    bits, dependants = environment.states.bits[0], _map_dependants(instance)
    # Trying every project that requires a rejected one would take quadratic time on a long chain.
    is_blocked = np.zeros(len(instance.ids), bool)
    for first in range(0, len(order), _BATCH_SIZE):
        batch = order[first : first + _BATCH_SIZE]
        batch = batch[~is_blocked[batch]]
        environment.apply_actions(np.append(batch, -1)[None])
        rejected = batch[~unpack_bits(bits, len(is_blocked))[batch]].tolist()
        while rejected:
            is_blocked[project := rejected.pop()] = True
            rejected += dependants.pop(project, ())
    return np.asarray(bits)


def _map_dependants(instance: Instance) -> dict[int, list[int]]:
    """Map each project to those that require it; empty if a rejected project could fit later."""
    dependants = defaultdict[int, list[int]](list)
    kinds = {rule.kind for rule in instance.rules}
    amounts = (concatenate_coefficients(limit.amounts) for limit in instance.limits)
    if kinds & {"requires_any", "exactly_one"} or any((each < 0).any() for each in amounts):
        return dependants
    for rule in instance.rules:
        if rule.kind == "requires" and rule.project is not None:
            for member in rule.members:
                dependants[member].append(rule.project)
    return dependants
