"""Maximum flows from funds to costs: what stays unfunded, the minimum cut, and the payments."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_kernel
from moportfolio.portfolio.formulation.sparse_rows import build_csr_index
from moportfolio.portfolio.model.funds import FundNetwork
from moportfolio.portfolio.results.sparse_totals import sum_sparse_rows

_MAX_FLOW = 2**60
_UNREACHED, _ROOT = -2, -1


class FlowGraph(NamedTuple):
    """Nodes are the (fund, period) pairs, then the demands. Arc 2k + 1 is the reverse of arc 2k."""

    offsets: np.ndarray  # CSR offsets into `arcs`, by tail
    arcs: np.ndarray
    heads: np.ndarray
    arc_demands: np.ndarray  # for each forward arc, the demand that it pays; -1 for carry-over
    arc_shares: np.ndarray  # numerators; the last is the common denominator


class Flows(NamedTuple):
    """Maximum flows for rows of demands. The last two fields are those of the last row."""

    unfunded: np.ndarray  # (row_count,)
    cuts: np.ndarray  # bool (row_count, fund_count, period_count): the exhausted nodes
    payments: np.ndarray  # (forward_arc_count,)
    drawn: np.ndarray  # (fund_count, period_count) from each node's own supply


def build_graph(network: FundNetwork, classes: np.ndarray, periods: np.ndarray) -> FlowGraph:
    """Return the graph for demands of these `classes` and `periods`."""
    fund_count, period_count = network.supplies.shape
    node_count = fund_count * period_count
    demands, funds = network.shares[classes].nonzero()
    carrying = (
        np.arange(node_count).reshape(fund_count, period_count)[network.is_carried, :-1].ravel()
    )
    tails = np.append(funds * period_count + periods[demands], carrying)
    ends = np.column_stack([tails, np.append(node_count + demands, carrying + 1)])
    shares = np.append(network.shares[classes[demands], funds], np.ones(len(carrying), np.int64))
    return FlowGraph(
        *build_csr_index(ends.ravel(), node_count + len(classes)),
        ends[:, ::-1].ravel(),
        np.append(demands, np.full(len(carrying), -1)),
        np.append(shares, network.share_denominator),
    )


def compute_demands(network: FundNetwork, bits: np.ndarray) -> np.ndarray:
    """Return (len(bits), class_count * period_count): the cost of each class in each period."""
    return sum_sparse_rows(*_prepare_network(network)[1:], bits)


def compute_unfunded_costs(network: FundNetwork, bits: np.ndarray) -> np.ndarray:
    return find_minimum_cuts(network, compute_demands(network, bits))[0]


def find_minimum_cuts(
    network: FundNetwork, demands: np.ndarray, is_exact: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return `unfunded` and `cuts` of `Flows`; unless `is_exact`, large amounts are rounded."""
    graph, supplies = _prepare_network(network)[0], network.supplies
    step = int(demands.sum(axis=1).max(initial=0)) * network.share_denominator // _MAX_FLOW * 2 + 1
    if step > 1:
        # What can be paid with the demands rounded up and the supplies down needs no exact flow.
        rounded = -(-demands.astype(object) // step)
        unfunded, cuts, *_ = solve_flows(network, graph, rounded, [supplies.astype(object) // step])
        unfunded = unfunded.astype(object) * step
        if is_exact and len(rows := np.flatnonzero(unfunded)):
            unfunded[rows], cuts[rows], *_ = solve_flows(network, graph, demands[rows], [supplies])
        return unfunded, cuts
    return solve_flows(network, graph, demands, [supplies])[:2]


def solve_flows(
    network: FundNetwork,
    graph: FlowGraph,
    demands: np.ndarray,
    stages: list[np.ndarray],
    unlimited_stages: list[np.ndarray] | None = None,
) -> Flows:
    """Pay each row of `demands` as far as possible, from one stage of supplies after another.

    A later stage reroutes earlier payments but never lowers what a node supplies. The nodes of
    each of `unlimited_stages` have no limit; by default the network's own do, from the first.
    """
    infinity = int(demands.sum(axis=1).max(initial=0)) * network.share_denominator + 1
    is_unlimited = np.array(unlimited_stages or [network.is_unlimited])
    supplies = np.where(is_unlimited, np.array(infinity, object), np.array(stages, object))
    # No node gains by more than `infinity`, which keeps the balances in range.
    supplies = np.diff(np.minimum(supplies.cumsum(axis=0), infinity), axis=0, prepend=0)
    dtype = np.int64 if infinity <= 2 * _MAX_FLOW and graph.arc_shares.dtype != object else object
    push_flows = _push_flows if dtype is np.int64 else getattr(_push_flows, "py_func", _push_flows)
    supplies = supplies.reshape(len(stages), -1).astype(dtype)
    node_count, shape = len(graph.offsets) - 1, network.supplies.shape
    residuals, balances = np.zeros(len(graph.heads), dtype), np.zeros(node_count, dtype)
    unfunded, cuts = (
        np.zeros(len(demands), dtype),
        np.zeros((len(demands), supplies.shape[1]), bool),
    )
    push_flows(
        graph._replace(arc_shares=graph.arc_shares.astype(dtype)),
        supplies,
        np.column_stack([demands.astype(dtype), np.full(len(demands), infinity, dtype)]),
        residuals,
        balances,
        np.empty((2, node_count), np.int64),
        unfunded,
        cuts,
    )
    drawn = supplies.sum(axis=0) - balances[: supplies.shape[1]]
    return Flows(unfunded, cuts.reshape(len(cuts), *shape), residuals[1::2], drawn.reshape(shape))


@lru_cache(maxsize=4)
def _prepare_network(network: FundNetwork) -> tuple[FlowGraph, np.ndarray, np.ndarray, np.ndarray]:
    """Return the graph with a demand for each class and period, and those as sparse rows."""
    period_count = network.costs.shape[1]
    count = len(network.shares) * period_count
    variables, periods = network.costs.nonzero()
    offsets, order = build_csr_index(
        network.class_indices[variables] * period_count + periods, count
    )
    variables, periods = variables[order], periods[order]
    graph = build_graph(network, *np.divmod(np.arange(count), period_count))
    return (
        graph,
        offsets,
        np.column_stack([variables, variables]),
        network.costs[variables, periods],
    )


@compile_kernel
def _push_flows(
    graph: FlowGraph,
    supplies: np.ndarray,
    demands: np.ndarray,
    residuals: np.ndarray,
    balances: np.ndarray,
    scratch: np.ndarray,
    unfunded: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Augment along every path of a breadth-first forest, until it reaches no unpaid demand.

    The last column of `demands` is the capacity of carry-over. It calls nothing, so that it also
    runs as Python on integers of any size.
    """
    offsets, arcs, heads, arc_demands, arc_shares = graph
    fund_node_count, parents, queue = supplies.shape[1], scratch[0], scratch[1]
    for row in range(len(demands)):
        for arc in range(len(arc_demands)):
            residuals[2 * arc] = demands[row, arc_demands[arc]] * arc_shares[arc]
            residuals[2 * arc + 1] = 0
        for node in range(len(balances)):
            index = node - fund_node_count
            balances[node] = 0 if index < 0 else -demands[row, index] * arc_shares[-1]
        for stage in range(len(supplies)):
            for node in range(fund_node_count):
                balances[node] += supplies[stage, node]
            has_augmented = True
            while has_augmented:
                has_augmented, position, end = False, 0, 0
                for node in range(len(balances)):
                    parents[node] = _ROOT if balances[node] > 0 else _UNREACHED
                    queue[end] = node
                    end += int(balances[node] > 0)
                while position < end:
                    node = queue[position]
                    position += 1
                    for index in range(offsets[node], offsets[node + 1]):
                        arc = arcs[index]
                        if parents[heads[arc]] == _UNREACHED and residuals[arc] > 0:
                            parents[heads[arc]], queue[end] = arc, heads[arc]
                            end += 1
                    amount, root = -balances[node], node
                    while amount > 0 and parents[root] != _ROOT:
                        amount = min(amount, residuals[parents[root]])
                        root = heads[parents[root] ^ 1]
                    amount = min(amount, balances[root])
                    if amount > 0:
                        has_augmented = True
                        balances[root] -= amount
                        balances[node] += amount
                        while node != root:
                            residuals[parents[node]] -= amount
                            residuals[parents[node] ^ 1] += amount
                            node = heads[parents[node] ^ 1]
        for node in range(len(balances)):
            if node < fund_node_count:
                cuts[row, node] = parents[node] == _UNREACHED
            else:
                unfunded[row] -= balances[node]
