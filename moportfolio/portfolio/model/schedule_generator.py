"""Random plans with long horizons and many starts for each project."""

import numpy as np

from moportfolio.portfolio.model.constrained_generator import FIRST_YEAR
from moportfolio.portfolio.schema.document import Document

_MAX_DURATION = 40
_STREAM_SHARES = (0.33, 0.29, 0.26, 0.08, 0.04)
_FUNDED_SHARE = 0.3  # of the total cost, within the periods in which projects may start
_INITIATION_SHARE = 0.25  # of a period's budget, for projects in their first period
_PREDECESSOR_SHARE = 0.55
_EXCLUSION_SHARE = 0.08
_WARD_COUNT = 20
_SHORT_DURATION = 3


def build_schedule(rng: np.random.Generator, project_count: int, start_count: int) -> Document:
    """Return a selection and scheduling problem with one objective, the discounted value.

    Each period limits the total, first-period and ongoing spend. Each stream of projects has a
    budget for the first `start_count` periods. Prerequisites form chains.
    """
    size_scores = rng.standard_normal(project_count)
    duration_scores = 0.6 * size_scores + 0.8 * rng.standard_normal(project_count)
    costs = np.exp(6.7 + 1.25 * size_scores)
    durations = np.clip(np.exp(2.2 + 0.45 * duration_scores).round(), 2, _MAX_DURATION).astype(int)
    values = costs * rng.triangular(0, 1.1, 2.3, project_count)
    streams = rng.choice(len(_STREAM_SHARES), project_count, p=_STREAM_SHARES).tolist()
    periods = list(range(1, start_count + int(durations.max()) + 1))
    projects: list[Document] = []
    for index, duration in enumerate(durations.tolist()):
        spend = _sample_weibull_profile(rng, costs[index], duration)
        projects.append(
            {
                "id": f"p{index + 1}",
                "stream": streams[index],
                "cost": spend,
                "value": _sample_weibull_profile(rng, values[index], duration),
                "first": spend[0],
                "ongoing": [0, *spend[1:]],
                "starts": periods[:start_count],
            }
        )
    total = _FUNDED_SHARE * costs.sum()
    cycle = 1 + 0.05 * np.sin(np.array(periods) / 2.3) + rng.uniform(-0.01, 0.01, len(periods))
    shares = {"cost": 1, "first": _INITIATION_SHARE, "ongoing": 1 - _INITIATION_SHARE}
    limits: list[Document] = [
        {
            "column": column,
            "per_period": True,
            "max": (share * cycle * total / start_count).round(2).tolist(),
        }
        for column, share in shares.items()
    ]
    # Spend after the last start is unrestricted.
    later_budgets = [0] * (start_count - 1) + [None] * (len(periods) - start_count)
    limits += [
        {
            "name": f"stream {stream}",
            "column": "cost",
            "where": {"stream": stream},
            "per_period": True,
            "carry_over": True,
            "max": [int(_STREAM_SHARES[stream] * total), *later_budgets],
        }
        for stream in sorted(set(streams))
    ]
    return {
        "periods": periods,
        "metrics": {"npv": {"sum": {"value": 1}, "discount_rate": 0.01}},
        "objectives": {"npv": "max"},
        "projects": projects,
        "limits": limits,
        "rules": _sample_rules(rng, [project["id"] for project in projects]),
    }


def _sample_weibull_profile(rng: np.random.Generator, total: float, duration: int) -> list[int]:
    """Spread `total` over `duration` periods, along a truncated Weibull distribution."""
    shape, scale = rng.uniform(0.8, 4), rng.uniform(0.3, 1.2)
    cumulative = -np.expm1(-((np.linspace(0, 1, duration + 1) / scale) ** shape))
    return np.diff(np.rint(total * cumulative / cumulative[-1])).astype(int).tolist()


def _sample_rules(rng: np.random.Generator, ids: list[str]) -> list[Document]:
    # A predecessor has a lower index, so there are no cycles.
    rules: list[Document] = [
        {"project": ids[index], "after": [ids[rng.integers(index)]]}
        for index in range(1, len(ids))
        if rng.random() < _PREDECESSOR_SHARE
    ]
    for _ in range(int(_EXCLUSION_SHARE * len(ids))):
        members = rng.choice(len(ids), rng.integers(2, 4), replace=False)
        rules.append({"at_most_one": [ids[index] for index in members]})
    return rules


def build_wards(rng: np.random.Generator, project_count: int, period_count: int) -> Document:
    """Return a plan with a yearly budget that carries over, and a yearly cap for each ward."""
    document = _build_short_projects(rng, project_count, period_count)
    ward_count = min(_WARD_COUNT, max(1, project_count // 10))
    for index, project in enumerate(document["projects"]):
        project["ward"] = f"w{index % ward_count + 1}"
    budget = max(100, 40 * project_count // period_count)
    yearly = {"column": "cost", "per_period": True}
    return document | {
        "limits": [
            yearly | {"max": budget, "carry_over": True},
            yearly | {"for_each": "ward", "max": 2 * budget // ward_count},
        ]
    }


def build_yearly_tails(rng: np.random.Generator, project_count: int, period_count: int) -> Document:
    """Return a plan with uncertain costs, whose worst 10% is limited in each year."""
    document = _build_short_projects(rng, project_count, period_count)
    for project in document["projects"]:
        likely = project["cost"]
        project["cost"] = {
            "low": [amount // 2 for amount in likely],
            "likely": likely,
            "high": [2 * amount for amount in likely],
        }
    budget = max(200, 50 * project_count // period_count)
    return document | {
        "metrics": {"high_cost": {"sum": {"cost": 1}, "tail": {"side": "high", "share": 0.1}}},
        "limits": [{"column": "high_cost", "per_period": True, "max": budget}],
    }


def _build_short_projects(
    rng: np.random.Generator, project_count: int, period_count: int
) -> Document:
    periods = list(range(FIRST_YEAR, FIRST_YEAR + period_count))
    projects = [
        {
            "id": f"p{index + 1}",
            "cost": rng.integers(10, 101, index % _SHORT_DURATION + 1).tolist(),
            "benefit": int(rng.integers(50, 501)),
            "risk": int(rng.integers(1, 51)),
            "starts": periods[: 1 - _SHORT_DURATION],
        }
        for index in range(project_count)
    ]
    objectives = {"benefit": "max", "risk": "min"}
    return {"periods": periods, "objectives": objectives, "projects": projects}
