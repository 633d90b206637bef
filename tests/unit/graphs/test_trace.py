"""Traces against a replay of their steps."""

import math
from itertools import product

import networkx as nx
import numpy as np
import pytest

from moportfolio import graphs
from moportfolio.graphs.tracing.plotting import plot_runs


@pytest.mark.parametrize(("problem", "seed"), list(product(["cover", "cut"], range(4))))
def test_trace_matches_replay(problem, seed):
    graph = nx.gnm_random_graph(25, 35, seed)
    for edge, weight in zip(graph.edges, np.random.default_rng(seed).normal(1, 1, 35), strict=True):
        graph.edges[edge]["weight"] = weight

    def compute_gain(nodes):
        return (
            len(graph.edges(nodes))
            if problem == "cover"
            else nx.cut_size(graph, nodes, None, "weight")
        )

    trace = graphs.trace(problem, graph)
    for run in (trace.policy, trace.greedy):
        added = set()
        for step in run.steps:
            best = max(compute_gain(added | {node}) for node in graph)
            added.add(int(step.node))
            assert run is trace.policy or compute_gain(added) == pytest.approx(best)
            rest = graph.subgraph(set(graph) - added)
            assert step.value == pytest.approx(
                len(added) if problem == "cover" else compute_gain(added)
            )
            assert step.edges_left == len(rest.edges)
            assert step.components == sum(len(part) > 1 for part in nx.connected_components(rest))
        assert max(compute_gain(added | {node}) for node in graph) <= compute_gain(added) + 1e-4


def test_tour_trace_inserts_at_cheapest_position():
    points = np.random.default_rng(0).random((20, 2))

    def compute_length(tour):
        return sum(map(math.dist, points[tour], points[tour[1:] + tour[:1]], strict=False))

    def compute_gap(city, tour):
        return min(math.dist(points[city], points[other]) for other in tour)

    trace = graphs.trace("tour", points)
    for run in (trace.policy, trace.greedy):
        tour = [int(run.steps[0].node)]
        for step in run.steps[1:]:
            city = int(step.node)
            assert run is trace.policy or city == max(range(20), key=lambda c: compute_gap(c, tour))
            tour = min(([*tour[:i], city, *tour[i:]] for i in range(len(tour))), key=compute_length)
            assert step.value == pytest.approx(compute_length(tour))
        assert sorted(tour) == list(range(20))


def test_plot_shows_recorded_series():
    trace = graphs.trace("cover", nx.karate_club_graph())
    figure = plot_runs("cover", trace.instance, trace.edges, trace.policy, trace.greedy)
    (axes,) = (axes for axes in figure.axes if axes.get_ylabel() == "uncovered edges")
    for line, run in zip(axes.lines, (trace.policy, trace.greedy), strict=True):
        assert list(line.get_ydata()) == [step.edges_left for step in run.steps]
