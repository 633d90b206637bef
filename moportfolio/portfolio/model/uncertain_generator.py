"""Random R&D portfolios: mean profit against its low tail, with a cap on the high tail of cost."""

import numpy as np
lazy from scipy import stats

from moportfolio.portfolio.model.constrained_generator import BUDGET_SHARE
from moportfolio.portfolio.schema.document import Document

_AREA_COUNT = 4
_CORRELATIONS = {"cost": 0.3, "revenue": 0.5}  # within a research area
_PROFIT_TAIL_SHARES = (0.1, 0.2, 0.25)
_COST_TAIL_SHARE = 0.1


def build_uncertain_document(
    project_count: int, scenario_count: int, seed: int, *, explicit: bool
) -> Document:
    """Return a portfolio in the JSON format.

    Amounts are three-point estimates or, if `explicit`, scenarios drawn from those estimates.
    A project with a lower probability of success has a higher expected return.
    """
    rng = np.random.default_rng(seed)
    cost = np.ceil(rng.lognormal(6.2, 0.8, project_count))
    probabilities = rng.uniform(0.2, 0.95, project_count).round(2)
    returns = (2.6 - probabilities) * rng.lognormal(0, 0.3, project_count)
    revenue = cost * returns / probabilities
    estimates = {
        column: np.rint(
            likely * [rng.uniform(*low, project_count), np.ones(project_count), high_factors]
        ).astype(int)
        for column, likely, low, high_factors in (
            ("cost", cost, (0.8, 0.95), rng.uniform(1.2, 2.2, project_count)),
            ("revenue", revenue, (0.3, 0.8), rng.uniform(1.2, 2, project_count)),
        )
    }
    areas = np.arange(project_count) % _AREA_COUNT
    profit = {"revenue": 1, "cost": -1}
    profit_tail = {"side": "low", "share": float(rng.choice(_PROFIT_TAIL_SHARES))}
    projects: list[Document] = [
        {"id": f"p{index + 1}", "area": f"a{area}"} for index, area in enumerate(areas)
    ]
    document: Document = {
        "metrics": {
            "profit": {"sum": profit},
            "downside": {"sum": profit, "tail": profit_tail},
            "high_cost": {"sum": {"cost": 1}, "tail": {"side": "high", "share": _COST_TAIL_SHARE}},
        },
        "objectives": {"profit": "max", "downside": "max"},
        "limits": [
            {"column": "high_cost", "max": int(BUDGET_SHARE * estimates["cost"].mean(0).sum())}
        ],
        "projects": projects,
    }
    if explicit:
        for column, points in estimates.items():
            outcomes = _sample_outcomes(rng, points, areas, _CORRELATIONS[column], scenario_count)
            if column == "revenue":
                outcomes *= rng.random(outcomes.shape) < probabilities
            for project, scenarios in zip(projects, outcomes.T.tolist(), strict=True):
                project[column] = {"scenarios": scenarios}
        return document
    for column, points in estimates.items():
        for project, (low, likely, high) in zip(projects, points.T.tolist(), strict=True):
            project[column] = {"low": low, "likely": likely, "high": high}
    for project, probability in zip(projects, probabilities.tolist(), strict=True):
        project["revenue"]["probability"] = probability
    correlations = [
        {"column": column, "where": {"area": f"a{area}"}, "coefficient": coefficient}
        for column, coefficient in _CORRELATIONS.items()
        for area in np.unique(areas)
    ]
    return document | {"correlations": correlations, "sample_count": scenario_count}


def _sample_outcomes(
    rng: np.random.Generator,
    points: np.ndarray,
    areas: np.ndarray,
    correlation: float,
    scenario_count: int,
) -> np.ndarray:
    """Draw integer triangular outcomes, (scenario_count, project_count), by a Gaussian copula.

    `points` is (3, project_count): the low, likely and high estimates.
    """

    common = rng.standard_normal((scenario_count, _AREA_COUNT))[:, areas]
    idiosyncratic = rng.standard_normal(common.shape)
    quantiles = stats.norm.cdf(
        np.sqrt(correlation) * common + np.sqrt(1 - correlation) * idiosyncratic
    )
    low, likely, high = points
    width = np.maximum(high - low, 1)
    return np.rint(stats.triang.ppf(quantiles, (likely - low) / width, low, width)).astype(int)
