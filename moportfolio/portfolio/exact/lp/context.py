"""The arguments of the LP search kernel."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.state import SolutionState
from moportfolio.portfolio.pareto.dominance import Store
from moportfolio.portfolio.relaxation.model import LinearModel
from moportfolio.portfolio.relaxation.node import Arena
from moportfolio.portfolio.relaxation.separation import SeparationState

TOP_OFFSET, WORK, NODE_COUNT, BOUND_COUNT, IS_OVERFLOW = range(5)  # fields of `Context.counters`


class Context(NamedTuple):
    """One search: a stack of open nodes, what it seeks, and the scratch space of its thread."""

    problem: Problem
    model: LinearModel
    arena: Arena
    counters: np.ndarray  # TOP_OFFSET is -1 when the stack is empty
    local_bounds: np.ndarray  # (capacity, LANE_COUNT) scaled; a solution must reach one of them
    shift: np.ndarray  # (objective_count,) a new point also covers the points this much better
    min_weighted_sum: np.ndarray  # (1,) rises with each solution if it is above -inf
    known: Store
    new_solutions: Store
    tie_difference_mask: np.ndarray  # (known slots, words), or no words if ties are not sought
    stop: np.ndarray
    workspace_memory: np.ndarray
    separation: SeparationState
    state: SolutionState
    totals: np.ndarray  # (column_count,) scratch


class Neighbourhoods(NamedTuple):
    """Solutions to improve, each by freeing `free_count` groups."""

    bits: np.ndarray  # (count, word_count)
    points: np.ndarray  # (count, LANE_COUNT) scaled objective values
    scalarization_indices: np.ndarray  # (count,) rows of the next four arrays
    weights: np.ndarray  # (scalarization_count, objective_count) on scaled objectives
    penalties: np.ndarray  # (scalarization_count, variable_count)
    null_penalties: np.ndarray
    penalty_offsets: np.ndarray  # (scalarization_count,) larger values choose groups more evenly
    local_bounds: np.ndarray  # (bound_count, LANE_COUNT) scaled; none to maximise the weighted sum
    free_count: int
    node_limit: int
    random_state: np.ndarray  # (1,) uint64
    scores: np.ndarray  # scratch, one for each group and local bound
    free_groups: np.ndarray  # scratch, (group_count + LANE_COUNT * 2,)
    full_bits: np.ndarray  # scratch over all variable indices of the model
