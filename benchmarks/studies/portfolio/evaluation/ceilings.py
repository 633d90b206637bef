"""What a perfect policy of the published design would select, found by integer programming."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from moportfolio.portfolio.agent.gcn.published import FEASIBLE_BONUS
from moportfolio.portfolio.model.instance import Instance

DISCOUNT_FACTOR = 0.99  # as published
WITH_STOP, WITHOUT_STOP, DISCOUNTED = (
    "perfect, with a stop action",
    "perfect, without a stop action",
    "perfect for the discounted reward",
)


def compute_perfect_selections(instance: Instance, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Return the optimal selections (weight vectors, projects) under three readings.

    `instance` is of the published family, without synergies. Without a stop action, an episode
    ends only when no project fits. Discounting the bonus then favours short episodes.
    """
    data = instance.to_dict()
    cost, profit, risk = (
        np.array([project[column] for project in data["projects"]], float)
        for column in ("cost", "profit", "risk")
    )
    budget, max_count = int(data["budget"]), data["max_projects"]
    # The min-max normalisation of the published reward.
    gains = np.array([profit, -risk])
    gains /= np.sort(np.abs(gains))[:, -max_count:].sum(axis=1, keepdims=True)
    within_budget = LinearConstraint(cost, ub=budget)
    # Each project is selected or exceeds the remaining budget. The cheapest ones imply the rest.
    cheapest = cost.argsort()[:max_count]
    is_maximal = LinearConstraint(
        cost + budget * np.eye(len(cost))[cheapest], budget + 1 - cost[cheapest]
    )

    def maximise_value(
        values: np.ndarray, low: int, high: int, *rows: LinearConstraint
    ) -> np.ndarray | None:
        constraints = [within_budget, LinearConstraint(np.ones(len(cost)), low, high), *rows]
        options = {"mip_rel_gap": 0}
        result = milp(
            -values, integrality=1, bounds=Bounds(0, 1), constraints=constraints, options=options
        )
        return result.x > 0.5 if result.success else None

    min_count = np.searchsorted(np.sort(cost)[::-1].cumsum(), budget + 1 - cost[cheapest].max()) + 1
    counts = range(min(min_count, max_count), max_count + 1)
    selections: dict[str, list[np.ndarray | None]] = {
        WITH_STOP: [],
        WITHOUT_STOP: [],
        DISCOUNTED: [],
    }
    for weight in weights:
        values = weight @ gains
        selections[WITH_STOP].append(maximise_value(values, 0, max_count))
        by_count = (maximise_value(values, n, n, *[is_maximal] * (n < max_count)) for n in counts)
        terminal = np.array([selection for selection in by_count if selection is not None])
        rewards = terminal @ values + weight[1] + FEASIBLE_BONUS
        selections[WITHOUT_STOP].append(terminal[rewards.argmax()])
        returns = rewards * DISCOUNT_FACTOR ** terminal.sum(axis=1)
        selections[DISCOUNTED].append(terminal[returns.argmax()])
    return {name: np.array(rows) for name, rows in selections.items()}
