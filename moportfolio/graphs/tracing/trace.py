"""The policy's steps beside those of a greedy heuristic."""

import csv
import json
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.deadline import Deadline
from moportfolio.formats.atomic import validate_output_path
from moportfolio.formats.content import FilePath
from moportfolio.formats.csv_escaping import BYTE_ORDER_MARK, escape_formula
from moportfolio.formats.overwrite import (
    FIGURE_SUFFIXES,
    OutputKind,
    validate_overwrite,
    write_output,
)
from moportfolio.formats.policy_file import PolicySource
from moportfolio.graphs.agent.rollout import run_rollouts
from moportfolio.graphs.graph import Cities, Graph, validate_size
from moportfolio.graphs.readers.dispatch import load_instance
from moportfolio.graphs.solver import create_task, load_policy
from moportfolio.graphs.tasks import CoverTask, GraphTask, TourTask
from moportfolio.graphs.tracing import records
from moportfolio.graphs.tracing.records import Run, Step
lazy from moportfolio.graphs.tracing.plotting import plot_runs

SUFFIXES = (".json", ".csv", *FIGURE_SUFFIXES)
MAX_TRACE_NODES = 100_000  # the greedy heuristic is quadratic


@dataclass(frozen=True, eq=False)
class Trace:
    """Two independent runs from the empty solution."""

    problem: str
    policy: Run
    greedy: Run
    instance: Graph | Cities = field(repr=False)
    edges: np.ndarray = field(repr=False)  # for a tour, those between nearest neighbours

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `write` saves as JSON."""
        return {
            "format": 1,
            "problem": self.problem,
            "greedy_rule": records.GREEDY_RULES[self.problem],
            "policy": [step._asdict() for step in self.policy.steps],
            "greedy": [step._asdict() for step in self.greedy.steps],
        }

    def write(self, path: FilePath, *, force: bool = False) -> None:
        """Save to `path` (.json, .csv, .png or .svg). Only `force` replaces a non-trace file."""
        validate_output_path(path := Path(path), SUFFIXES)
        validate_overwrite(path, OutputKind.GRAPH_TRACE, force)
        with write_output(path, OutputKind.GRAPH_TRACE) as temporary:
            if path.suffix.lower() == ".json":
                temporary.write_text(json.dumps(self.to_dict(), indent=2) + "\n")
            elif path.suffix.lower() == ".csv":
                self._write_csv(temporary)
            else:
                figure = plot_runs(
                    self.problem, self.instance, self.edges, self.policy, self.greedy
                )
                figure.savefig(temporary, dpi=110)

    def _write_csv(self, path: Path) -> None:
        names = [f"{run}_{name}" for run in ("policy", "greedy") for name in Step._fields]
        runs = [
            [(escape_formula(step.node), *step[1:]) for step in run.steps]
            for run in (self.policy, self.greedy)
        ]
        rows = enumerate(zip_longest(*runs, fillvalue=("",) * len(Step._fields)), 1)
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            stream.write(BYTE_ORDER_MARK + ",".join(["step", *names]) + "\r\n")
            # Unquoted, a semicolon in a label would start a new cell in some spreadsheets.
            writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows([number, *policy, *greedy] for number, (policy, greedy) in rows)


def trace(
    problem: str, source: Any, policy: PolicySource = None, *, weight: str | None = None
) -> Trace:
    """Record one rollout of the policy and one greedy run. The parameters are those of `solve`."""
    instance = load_instance(source, problem, weight)
    validate_size(len(instance.labels), "nodes in a trace", MAX_TRACE_NODES)
    task = create_task(problem, instance, Deadline(np.inf))
    environment = task.create_environment(1)
    passes = run_rollouts(environment, load_policy(problem, policy).parameters)
    order = np.array([node for added in passes for node in np.flatnonzero(added)], np.int64)
    if isinstance(task, GraphTask):
        edges, greedy_order = task.graph.edges, _order_by_gain(task.adjacency, problem)
        runs = _record_graph_run(task, order), _record_graph_run(task, greedy_order)
    else:
        assert isinstance(task, TourTask)
        edges = np.unique(np.sort(np.column_stack(environment.adjacency.nonzero())), axis=0)
        tours = (order, environment.extract_solution(0)), _run_farthest_insertion(task)
        first, second = (_record_tour_run(task, instance.labels, edges, *tour) for tour in tours)
        runs = first, second
    return Trace(problem, *runs, instance, edges)


def _order_by_gain(adjacency: csr_array, problem: str) -> np.ndarray:
    """Add the node that covers the most edges, or gains the most weight, while that is positive."""
    gains, order = adjacency.sum(axis=1).astype(float), []
    tolerance = 1e-12 * np.abs(adjacency.data).max(initial=0)
    while gains[node := gains.argmax()] > tolerance:
        row = slice(*adjacency.indptr[node : node + 2])
        gains[adjacency.indices[row]] -= adjacency.data[row] * (2 if problem == "cut" else 1)
        gains[node] = -np.inf
        order.append(node)
    return np.array(order, np.int64)


def _run_farthest_insertion(task: TourTask) -> tuple[np.ndarray, np.ndarray]:
    """Return the cities in order of insertion, and the tour."""
    environment, gaps = task.create_environment(1), np.full(task.size, np.inf)
    order = [task.distances.max(axis=1).argmax()]
    for _ in range(task.size):
        environment.add_nodes(np.arange(task.size)[:, None] == order[-1])
        gaps = np.minimum(gaps, task.distances[order[-1]])
        gaps[order[-1]] = -1
        order.append(gaps.argmax())
    return np.array(order[:-1]), environment.extract_solution(0)


def _record_graph_run(task: GraphTask, order: np.ndarray) -> Run:
    graph = task.graph
    if isinstance(task, CoverTask):
        order = np.append(np.flatnonzero(task.has_loop), order)
        values = np.arange(1.0, len(order) + 1)
    else:
        # An edge is in the cut from the step of its first endpoint until that of its second.
        spans = np.sort(records.compute_step_indices(order, len(graph.labels))[graph.edges]).T
        added, removed = (np.bincount(steps, graph.weights, len(order) + 1) for steps in spans)
        values = (added - removed).cumsum()[:-1]
    return Run(records.create_steps(graph.labels, graph.edges, order, values), order, order)


def _record_tour_run(
    task: TourTask, labels: tuple[str, ...], edges: np.ndarray, order: np.ndarray, tour: np.ndarray
) -> Run:
    # Insertion preserves the order, so every partial tour is a subsequence of the final one.
    step_indices = records.compute_step_indices(order, task.size)[tour]
    partial_tours = (tour[step_indices <= step] for step in range(task.size))
    values = np.array([task.distances[part, np.roll(part, 1)].sum() for part in partial_tours])
    return Run(records.create_steps(labels, edges, order, values), order, tour)
