"""Exact references from HiGHS. Each returns its best solution, and whether that is proven."""

from itertools import pairwise

import highspy
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.highs_options import run_highs, set_highs_options
from moportfolio.tsp.branch_and_cut import TOLERANCE, BranchAndCut
from moportfolio.tsp.search import compute_tour_length

Reference = tuple[np.ndarray, bool]
_MIN_VIOLATION = 1e-3


def solve_minimum_cover(
    node_count: int, edges: np.ndarray, start: np.ndarray, seconds: float
) -> Reference:
    deadline, model = Deadline(seconds), _create_model(np.ones(node_count))
    for edge in edges:
        columns = np.unique(edge)
        model.addRow(1, np.inf, len(columns), columns, np.ones(len(columns)))
    return _solve_integer_model(model, node_count, np.isin(np.arange(node_count), start), deadline)


def solve_maximum_cut(
    node_count: int, edges: np.ndarray, weights: np.ndarray, start: np.ndarray, seconds: float
) -> Reference:
    """A column for each node's side and for each edge, of a graph without loops or parallel edges.

    That model's relaxation is weak, so odd-cycle inequalities are added before branching.
    """
    deadline, model = Deadline(seconds), _create_model(np.append(np.zeros(node_count), -weights))
    for edge, (tail, head) in enumerate(edges):
        for row in ([1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]):
            model.addRow(-np.inf, row.count(1) - 1, 3, [tail, head, node_count + edge], row)
    hub = int(np.bincount(edges.ravel(), minlength=1).argmax())
    model.changeColBounds(hub, 0, 0)  # a cut and its mirror image are the same
    cut_deadline, fixed_rows = create_partial_deadline(deadline, 0.6), model.getNumRow()
    while _solve_relaxation(model, cut_deadline):
        solution = model.getSolution()
        cycles = _separate_odd_cycles(node_count, edges, np.array(solution.col_value[node_count:]))
        slack_rows = np.flatnonzero(np.array(model.getLp().row_upper_) - solution.row_value > 0.1)
        model.deleteRows(len(slack_rows := slack_rows[slack_rows >= fixed_rows]), slack_rows)
        for cycle, signs in cycles:
            model.addRow(-np.inf, (signs > 0).sum() - 1, len(cycle), node_count + cycle, signs)
        if not cycles:
            break
    side = np.isin(np.arange(node_count), start)
    side ^= side[hub]
    is_cut = side[edges[:, 0]] ^ side[edges[:, 1]]
    return _solve_integer_model(model, node_count, np.append(side, is_cut), deadline)


def _separate_odd_cycles(
    node_count: int, edges: np.ndarray, cut: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A cycle crosses a cut an even number of times. Finds where `cut` breaks that.

    In two copies of the graph, with crossing edges between them, such a cycle is a path shorter
    than 1 from a node to its copy (Barahona and Mahjoub).
    """
    arcs = np.concatenate(edges + node_count * np.array([[0, 0], [1, 1], [0, 1], [1, 0]])[:, None])
    lengths = np.concatenate([cut, cut, 1 - cut, 1 - cut]).clip(min=0) + 1e-6
    graph = csr_array((lengths, tuple(arcs.T)), (2 * node_count, 2 * node_count))
    distances, previous = dijkstra(graph, False, range(node_count), True, limit=1)
    edge_indices = {frozenset(edge): index for index, edge in enumerate(edges.tolist())}
    cycles = set()
    for origin in np.flatnonzero(distances.diagonal(node_count) < 1 - _MIN_VIOLATION):
        path = [origin + node_count]
        while path[-1] != origin:
            path.append(previous[origin, path[-1]])
        copies, nodes = np.divmod(path, node_count)
        cycle = [edge_indices[frozenset(pair)] for pair in pairwise(nodes)]
        signs = dict(zip(cycle, np.where(np.diff(copies), 1, -1).tolist(), strict=True))
        if len(signs) == len(path) - 1:  # no edge is walked twice
            cycles.add(tuple(sorted(signs.items())))
    return [(rows[:, 0], rows[:, 1]) for rows in map(np.array, sorted(cycles))]


def solve_shortest_tour(distances: np.ndarray, start: np.ndarray, seconds: float) -> Reference:
    deadline, proof = Deadline(seconds), BranchAndCut(distances, np.roll(start, -start.argmin()))
    proof.run_local_search(create_partial_deadline(deadline, 0.5))
    bound = proof.compute_lower_bound(deadline)
    return proof.order, bound >= compute_tour_length(distances, proof.order) * (1 - TOLERANCE)


def _create_model(costs: np.ndarray) -> highspy.Highs:
    model = highspy.Highs()
    set_highs_options(model, output_flag=False, threads=1, mip_rel_gap=0.0)
    model.addVars(len(costs), np.zeros(len(costs)), np.ones(len(costs)))
    model.changeColsCost(len(costs), np.arange(len(costs)), costs)
    return model


def _solve_relaxation(model: highspy.Highs, deadline: Deadline) -> bool:
    """A relaxation's time limit counts all of the model's runs."""
    set_highs_options(model, time_limit=model.getRunTime() + deadline.get_remaining_seconds())
    run_highs(model)
    return model.getModelStatus() == highspy.HighsModelStatus.kOptimal and not deadline.is_expired()


def _solve_integer_model(
    model: highspy.Highs, node_count: int, start: np.ndarray, deadline: Deadline
) -> Reference:
    integrality = np.full(node_count, highspy.HighsVarType.kInteger)
    model.changeColsIntegrality(node_count, np.arange(node_count), integrality)
    model.setSolution(len(start), np.arange(len(start)), start.astype(float))
    set_highs_options(model, time_limit=deadline.get_remaining_seconds())
    run_highs(model)
    solution = model.getSolution()
    values = np.array(solution.col_value) if solution.value_valid else start
    is_proven = model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return np.flatnonzero(values[:node_count] > 0.5), is_proven
