"""The policy's input: the bipartite graph of variables and constraints, with groups and links.

Node arrays are float32 with shape (channels, nodes, weight vectors). All amounts are relative to
the instance, so that units cancel.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.agent.prerequisites import Prerequisites, find_prerequisites
from moportfolio.portfolio.formulation.presolve import find_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, count_limits, get_sparse_rows
from moportfolio.portfolio.relaxation.model import LinearModel, build_linear_model, is_supported
from moportfolio.portfolio.relaxation.root import RootSolver

Tensor = Any  # a NumPy array when solving, a torch tensor when training

VARIABLE_FEATURE_COUNT = 9
CONSTRAINT_FEATURE_COUNT = 4
TEMPERATURE_FEATURE_COUNT = 5
_PRIOR_SELECTION_PROBABILITY = 0.25  # of a linked variable, before any message passing
_FORCED_SCORE = 100.0
_MAX_MULTIPLIER = 1000.0
_NO_EDGE_ENDS = np.zeros(0, np.int64), np.zeros(0, np.int64)
# Variables x limits. Smaller problems gain little from the LP, and then never compile it.
_MAX_SIZE_WITHOUT_LP = 400
# With more limits than this, dual steps from zero converge slowly, so the threshold is lower.
_MAX_FEW_LIMIT_COUNT, _MAX_SIZE_WITHOUT_LP_MANY_LIMITS = 7, 120
# With more limits than this, as over a long horizon, extra dual steps replace the LP.
_MAX_LP_LIMIT_COUNT, _EXTRA_STEP_COUNT = 64, 40


class Edges(NamedTuple):
    """A sparse matrix in coordinate form."""

    targets: Tensor
    sources: Tensor
    coefficients: Tensor  # (edges, 1), or (edges, weight vectors)


class Graph(NamedTuple):
    """One problem under several weight vectors, or a disjoint union of such graphs."""

    values: Tensor  # (1, variables, weights): the weighted sum of the objectives
    sizes: Tensor  # like `values`, without cancellation; the maximum over the choice group
    forced_scores: Tensor  # (1, variables, 1): nonzero if a rule requires or excludes the variable
    prior_link_gains: Tensor  # like `values`: if every neighbour has the prior probability
    variable_features: Tensor
    temperature_features: Tensor
    variable_norms: Tensor  # (1, variables, 1): 1 + the absolute sum of the column
    link_norms: Tensor  # (1, variables, weights): 1 + the absolute sum of the link values
    constraint_features: Tensor  # dense limits, rules that span several groups, sparse limits
    constraint_norms: Tensor  # (1, constraints, 1): 1 + the absolute sum of the row
    right_hand_sides: Tensor  # (1, constraints, 1)
    multipliers: Tensor  # (1, constraints, weights): from the LP, or 0
    matrix: Edges  # from variables to constraints
    curvature_matrix: Edges  # the squares of `matrix`, raised where rows overlap
    links: Edges  # from variables to variables
    requirements: Edges  # from prerequisites to their dependents
    groups: Edges  # from variables to choice groups
    group_count: int
    extra_step_count: int  # dual steps that precede the design's own in each round


class ProblemEncoder:
    """Holds the parts of a problem's graph that do not depend on the weights."""

    def __init__(self, problem: Problem, use_lp: bool, deadline: Deadline | None = None) -> None:
        self.problem, self._deadline = problem, deadline or Deadline(np.inf)
        self.variable_count = len(problem.coefficients)
        self.limit_count = problem.limits_end - problem.objective_count
        has_few_limits = self.limit_count <= _MAX_FEW_LIMIT_COUNT
        max_size = _MAX_SIZE_WITHOUT_LP if has_few_limits else _MAX_SIZE_WITHOUT_LP_MANY_LIMITS
        use_lp &= self.variable_count * self.limit_count > max_size
        self.extra_step_count = _EXTRA_STEP_COUNT * (count_limits(problem) > _MAX_LP_LIMIT_COUNT)
        use_lp &= not self.extra_step_count and count_limits(problem) == self.limit_count
        prerequisites = find_prerequisites(problem) if len(problem.sparse_bounds) else None
        self._coefficients = (
            prerequisites.amortized_coefficients if prerequisites else problem.coefficients
        )
        pure_count = prerequisites.is_pure.sum() if prerequisites else 0
        ends = (
            (prerequisites.dependents, prerequisites.required) if prerequisites else _NO_EDGE_ENDS
        )
        self._requirements = Edges(ends[0], ends[1], np.ones((len(ends[0]), 1), np.float32))
        self._active_count = max(1, self.variable_count - pure_count)
        self._lp_model = _build_lp_model(problem, self._coefficients) if use_lp else None
        self._variables = np.arange(self.variable_count)
        self._link_owners = self._variables.repeat(np.diff(problem.link_offsets))
        self._forced_scores = np.zeros((1, self.variable_count, 1), np.float32)

        limits = slice(problem.objective_count, problem.limits_end)
        amounts = self._coefficients[:, limits]
        own_amounts = problem.coefficients[:, limits]
        columns, rows = np.logical_or(amounts, own_amounts).nonzero()
        # A limit's unit is its mean absolute nonzero coefficient.
        counts = np.bincount(rows, minlength=self.limit_count)
        self.limit_units = (
            problem.column_scales[limits] * self.variable_count / np.maximum(counts, 1)
        )
        coefficients = own_amounts[columns, rows] / self.limit_units[rows]
        amortised = amounts[columns, rows] / self.limit_units[rows]
        bounds = problem.right_hand_sides[limits] / self.limit_units
        limit_entries = Edges(rows, columns.copy(), coefficients.astype(np.float32)[:, None])
        self.is_packing_limit = amounts.min(axis=0) >= 0

        self.group_indices = self._variables
        self.is_packing_rule, self.row_units = np.zeros(0, bool), np.zeros(0)
        if prerequisites:
            self.group_indices = find_choice_groups(problem)
            *entries, sparse_bounds = self._encode_rules(prerequisites)
            rows, columns, coefficients = map(
                np.concatenate, zip((rows, columns, coefficients), entries, strict=True)
            )
            bounds = np.concatenate([bounds, sparse_bounds])
        self.group_count = int(self.group_indices.max()) + 1
        self.group_members = self.group_indices.argsort(kind="stable")
        group_sizes = np.bincount(self.group_indices)
        self.group_offsets = np.append(0, group_sizes.cumsum())
        self._has_alternatives = group_sizes[self.group_indices] > 1
        self._matrix = Edges(rows.copy(), columns.copy(), coefficients.astype(np.float32)[:, None])
        self._bounds = bounds
        # From variables to the cells of a (groups, limits) table.
        cells = self.group_indices[limit_entries.sources] * self.limit_count + limit_entries.targets
        self.group_usage = limit_entries._replace(targets=cells)
        self._encode_norms(np.append(amortised, coefficients[len(amortised) :]))

    def _encode_rules(
        self, prerequisites: Prerequisites
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return (rows, columns, coefficients, bounds) of the sparse rows that remain constraints.

        A row with equal signs inside one choice group is implied by the group or by a forced score.
        """
        problem = self.problem
        sparse_rows = get_sparse_rows(problem)
        rows, (columns, coefficients) = sparse_rows.list_entry_rows(), sparse_rows.entries.T
        bounds, units = sparse_rows.bounds, sparse_rows.compute_scales()
        groups = self.group_indices[columns]
        is_in_other_group = groups != groups[problem.sparse_offsets[rows]]
        is_local = np.bincount(rows, is_in_other_group, len(bounds)) == 0
        is_local[problem.rule_count :], self.row_units = False, units[problem.rule_count :]
        self.is_packing_rule = sparse_rows.sum_by_row(coefficients < 0) == 0
        is_packing = is_local & sparse_rows.has_only(1)
        is_covering = is_local & sparse_rows.has_only(-1) & (bounds < 0)
        self._forced_scores[0, columns[is_covering[rows]]] = _FORCED_SCORE
        self._forced_scores[0, columns[(is_packing & (bounds == 0))[rows]]] = -_FORCED_SCORE
        self._forced_scores[0, prerequisites.is_pure] = -_FORCED_SCORE
        is_kept = ~(is_packing | is_covering | prerequisites.is_prerequisite_row)
        kept = is_kept[rows]
        new_rows = self.limit_count + is_kept.cumsum() - 1
        return (
            new_rows[rows[kept]],
            columns[kept],
            (coefficients / units[rows])[kept],
            (bounds / units)[is_kept],
        )

    def _encode_norms(self, signed: np.ndarray) -> None:
        """`signed` has the amortised coefficient of each entry of the matrix."""
        (rows, columns, _), row_count = self._matrix, len(self._bounds)
        magnitudes = np.abs(signed)
        self._row_norms = 1 + np.bincount(rows, magnitudes, row_count)
        self._column_norms = 1 + np.bincount(columns, magnitudes, self.variable_count)
        is_rule = np.zeros(row_count, bool)
        is_rule[self.limit_count : row_count - len(self.row_units)] = True
        limit_count = self.limit_count + len(self.row_units)
        # All multipliers step at once, so overlapping rows must step less. The full overlap never
        # overshoots; half of it converges faster, and is stable with two limits or sparse rules.
        cells = 2 * columns + is_rule[rows]
        overlap_shares = np.where(is_rule[rows] | (limit_count <= 2), 0.5, 1.0)
        overlaps = np.bincount(cells, magnitudes)[cells] * overlap_shares
        curvatures = (magnitudes * np.maximum(magnitudes, overlaps)).astype(np.float32)
        self._curvature_matrix = Edges(rows, columns, curvatures[:, None])
        row_overlaps = np.bincount(rows, magnitudes * self._column_norms[columns], row_count)
        self._constraint_features = np.array(
            [
                is_rule,
                (self._bounds / self._row_norms).clip(-1, 1),
                np.bincount(rows, signed, row_count) / self._row_norms,
                np.log1p(row_overlaps / self._row_norms) / 2,
            ],
            np.float32,
        )[:, :, None]
        # The multiple of its fair share of the limits that a variable uses.
        fair_shares = ~is_rule * self._row_norms / (1 + np.abs(self._bounds))
        shares = signed * fair_shares[rows] / (4 * max(limit_count, 1))
        self._loads = np.bincount(columns, shares, self.variable_count)

    def build_graph(self, weights: np.ndarray) -> tuple[Graph, np.ndarray]:
        """Return the graph under `weights` (weight vectors, objectives), and the scaled weights.

        Under the scaled weights, the mean size of a variable is 1.
        """
        problem, count = self.problem, self.variable_count
        scaled = weights / problem.column_scales[: problem.objective_count]
        objectives = self._coefficients[:, : problem.objective_count]
        sizes = np.abs(objectives) @ scaled.T
        is_objective = problem.link_columns < problem.objective_count
        link_weights = scaled[:, problem.link_columns[is_objective]].T
        link_amounts = problem.link_coefficients[:, is_objective].astype(float)
        link_sums = self._sum_links(link_amounts) @ link_weights
        link_sizes = self._sum_links(np.abs(link_amounts)) @ link_weights
        sizes += _PRIOR_SELECTION_PROBABILITY * link_sizes
        mean_sizes = sizes.sum(axis=0) / self._active_count
        scales = 1 / np.where(mean_sizes > 0, mean_sizes, 1)
        scaled *= scales[:, None]
        if self.group_count < count:
            maxima = np.maximum.reduceat(sizes[self.group_members], self.group_offsets[:-1])
            sizes = maxima[self.group_indices]
        sizes = sizes * scales + 1e-4
        values = problem.coefficients[:, : problem.objective_count] @ scaled.T

        features = np.zeros((VARIABLE_FEATURE_COUNT, count, len(weights)), np.float32)
        multipliers = np.zeros((1, len(self._bounds), len(weights)), np.float32)
        features[0], features[1], features[2] = values, sizes, self._loads[:, None]
        features[3] = prior_link_gains = _PRIOR_SELECTION_PROBABILITY * link_sums * scales
        features[4] = _PRIOR_SELECTION_PROBABILITY * link_sizes * scales
        features[:5] /= 1 + 0.3 * np.abs(features[:5])
        features[5] = self._lp_model is not None
        features[6] = np.log(self.group_count / 100) / 2
        features[7] = self._has_alternatives[:, None]
        if self._lp_model is not None:
            features[8], multipliers[0, : self.limit_count] = self._solve_lp(scaled)
        temperature_features = np.ones((TEMPERATURE_FEATURE_COUNT, *values.shape), np.float32)
        temperature_features[1:4] = features[5:8]
        temperature_features[4] = np.log(sizes)

        link_values = link_amounts.astype(np.float32) @ (link_weights * scales).astype(np.float32)
        graph = Graph(
            _to_nodes(values),
            _to_nodes(sizes),
            self._forced_scores,
            _to_nodes(prior_link_gains),
            features,
            temperature_features,
            _to_nodes(self._column_norms[:, None]),
            _to_nodes(1 + link_sizes * scales),
            self._constraint_features.repeat(len(weights), axis=2),
            _to_nodes(self._row_norms[:, None]),
            _to_nodes(self._bounds[:, None]),
            multipliers,
            self._matrix,
            self._curvature_matrix,
            Edges(self._link_owners, problem.link_targets, link_values),
            self._requirements,
            Edges(self.group_indices, self._variables, np.ones((count, 1), np.float32)),
            self.group_count,
            self.extra_step_count,
        )
        return graph, scaled

    def _sum_links(self, amounts: np.ndarray) -> np.ndarray:
        """Sum `amounts` (link ends, columns) over the links of each variable."""
        sums = np.zeros((self.variable_count, amounts.shape[1]))
        for column, entries in enumerate(amounts.T):
            sums[:, column] = np.bincount(self._link_owners, entries, self.variable_count)
        return sums

    def _solve_lp(self, scaled_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the LP's values (variables, weights) and multipliers (limits, weights)."""
        assert self._lp_model is not None
        solver = RootSolver(self._lp_model, self.variable_count)
        lp, _ = solver.solve_roots(scaled_weights, self._deadline.signal, self._deadline.is_expired)
        multipliers = lp.multipliers[:, self.problem.objective_count :] * self.limit_units
        multipliers[np.isneginf(lp.bounds)] = 0  # An infeasible LP returns a ray.
        return lp.values.clip(0, 1).T, multipliers.clip(0, _MAX_MULTIPLIER).T


def _build_lp_model(problem: Problem, coefficients: np.ndarray) -> LinearModel | None:
    """Return the LP of the limits and choice groups, or None if the LP solver cannot take it.

    Links and other rules would make it many times slower; message passing accounts for them.
    """
    unlinked = problem._replace(
        coefficients=coefficients,
        link_offsets=0 * problem.link_offsets,
        link_targets=problem.link_targets[:0],
        link_coefficients=problem.link_coefficients[:0],
    )
    if not is_supported(unlinked):
        return None
    model = build_linear_model(unlinked)
    return model._replace(sparse_bounds=model.sparse_bounds[:0])


def _to_nodes(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32)[None]


def merge_graphs(graphs: Sequence[Graph]) -> Graph:
    """Return the disjoint union of graphs that have the same weight and step counts."""
    counts = [
        (graph.values.shape[1], graph.multipliers.shape[1], graph.group_count) for graph in graphs
    ]
    variable_offsets, constraint_offsets, group_offsets = (np.cumsum(counts, axis=0) - counts).T

    def merge_edges(edge_sets: Sequence[Edges], target_offsets: np.ndarray) -> Edges:
        targets, sources, coefficients = map(np.concatenate, zip(*edge_sets, strict=True))
        edge_counts = [len(edges.targets) for edges in edge_sets]
        return Edges(
            targets + target_offsets.repeat(edge_counts),
            sources + variable_offsets.repeat(edge_counts),
            coefficients,
        )

    *node_arrays, matrices, curvatures, links, requirements, groups, group_counts, _ = zip(
        *graphs, strict=True
    )
    return Graph._make(
        [
            *(np.concatenate(arrays, axis=1) for arrays in node_arrays),
            merge_edges(matrices, constraint_offsets),
            merge_edges(curvatures, constraint_offsets),
            merge_edges(links, variable_offsets),
            merge_edges(requirements, variable_offsets),
            merge_edges(groups, group_offsets),
            sum(group_counts),
            graphs[0].extra_step_count,
        ]
    )
