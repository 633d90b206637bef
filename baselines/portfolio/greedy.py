"""One greedy portfolio for each weight vector."""

import networkx as nx
import numpy as np

from moportfolio.baselines.portfolio.scoring import Portfolios, Scorer, list_implications
from moportfolio.portfolio.model.instance import Instance


def run_greedy(instance: Instance, weights: np.ndarray) -> Portfolios:
    """Build by marginal gain and by gain per cost under each budget, and keep the best.

    The portfolios follow the order of the weights. A weight vector for which no attempt meets
    the lower limits and rules has none.
    """
    scorer = Scorer(instance)
    closures = _compute_closures(instance)
    best = []
    for vector in scorer.normalize_weights(weights):
        attempts = [
            _construct_selection(scorer, closures, vector, budget)
            for budget in (None, *scorer.budget_indices)
        ]
        feasible = scorer.filter_feasible(attempts)
        if len(feasible.gains):
            best.append(feasible.selections[np.argmax(feasible.gains @ vector)])
    return scorer.filter_feasible(best)


def _compute_closures(instance: Instance) -> np.ndarray:
    """Return (project_count, project_count): each project with all that it implies."""
    graph = nx.DiGraph([pair for rule in instance.rules for pair in list_implications(rule)])
    closures = np.eye(len(instance.ids), dtype=bool)
    for project in graph:
        closures[project, list(nx.descendants(graph, project))] = True
    return closures


def _construct_selection(
    scorer: Scorer, closures: np.ndarray, vector: np.ndarray, budget: int | None
) -> np.ndarray:
    """Add the best closure that increases no violation: to reduce violations, then to gain."""
    selection = np.zeros((1, scorer.project_count), dtype=bool)
    has_implications = closures.sum(axis=1) > 1
    while True:
        totals = scorer.compute_totals(selection)[0]
        deltas = scorer.coefficients.copy()
        for column in scorer.link_coefficients:
            deltas[:, column] = scorer.compute_marginals(selection, column)[0]
        deltas[has_implications] = (
            scorer.compute_totals(selection | closures[has_implications]) - totals
        )

        violations = scorer.compute_violations(totals)
        new_violations = scorer.compute_violations(totals + deltas)
        gain = deltas[:, : scorer.objective_count].astype(float) @ vector
        is_improving = (new_violations < violations).any(axis=1) if violations.any() else gain > 0
        candidates = np.flatnonzero(
            is_improving & ~selection[0] & (new_violations <= violations).all(axis=1)
        )
        if len(candidates) == 0:
            return np.asarray(selection[0])
        if budget is not None:
            # Costs are integers, so this ranks a zero cost above the same gain at any cost.
            gain /= np.maximum(deltas[:, budget].astype(float), 1e-9)
        selection |= closures[candidates[np.argmax(gain[candidates])]]
