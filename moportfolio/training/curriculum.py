"""The mixtures of random instances that the shipped policies are trained on."""

from typing import Any

import numpy as np

from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.model.instance import Instance

TRAINING_SEED_COUNT = 1_000_000  # benchmarks draw their instances from this seed up
MIN_PROJECT_COUNT, MAX_PROJECT_COUNT = 25, 500
_FAMILY_SHARES = {
    "published": 0.22,
    "mixed": 0.14,
    "yearly-budgets": 0.14,
    "start-years": 0.2,
    "funding-levels": 0.05,
    "regions": 0.08,
    "staff-limits": 0.07,
    "multi-year": 0.1,
}


def sample_training_instance(rng: np.random.Generator) -> Instance:
    """Draw a family, a size between the two project counts, and the family's options."""
    family = str(rng.choice(list(_FAMILY_SHARES), p=list(_FAMILY_SHARES.values())))
    # Skewed towards small instances, whose gaps are larger and whose rollouts are cheaper.
    size_ratio = (MAX_PROJECT_COUNT / MIN_PROJECT_COUNT) ** (rng.random() ** 1.3)
    count, seed = int(MIN_PROJECT_COUNT * size_ratio), int(rng.integers(TRAINING_SEED_COUNT))
    floors, prerequisites, synergy = (rng.random(3) < 0.25).tolist()
    if family in ("published", "mixed"):
        topology = str(rng.choice(["ba", "er", "fc"], p=[0.6, 0.25, 0.15]))
        count = min(count, 50) if topology == "fc" else count
        synergy = bool(rng.random() < (0.75 if family == "published" else 0.4))
        instance = generate(count, topology, synergy, seed)
        return instance if family == "published" else _replace_constraints(instance, rng)
    if family == "multi-year":
        return generate(count, synergy=synergy, seed=seed, family=family)
    return generate(
        count, synergy=synergy, seed=seed, family=family, floors=floors, prerequisites=prerequisites
    )


def sample_long_horizon_instance(rng: np.random.Generator) -> Instance:
    """Draw a plan with so many limits that the agent takes extra dual steps in place of the LP."""
    count, seed = int(rng.integers(80, 300)), int(rng.integers(TRAINING_SEED_COUNT))
    family = str(rng.choice(["schedule", "wards", "mixed"], p=[0.6, 0.1, 0.3]))
    if family == "mixed":
        return _sample_schedule(rng, count)
    return generate(count, seed=seed, family=family, periods=int(rng.integers(16, 31)))


def _sample_schedule(rng: np.random.Generator, project_count: int) -> Instance:
    """Draw a long horizon with many starts, several yearly limits and chains of prerequisites."""
    period_count, max_duration = int(rng.integers(22, 32)), int(rng.integers(3, 13))
    starts = list(range(int(rng.integers(period_count // 2, period_count + 1))))
    costs, durations = (
        _sample_column(rng, project_count),
        rng.integers(1, max_duration + 1, project_count),
    )
    costs *= durations
    spread, projects = rng.uniform(0.2, 0.7), list[dict[str, Any]]()
    for index, (cost, duration) in enumerate(zip(costs, durations, strict=True)):
        spend = np.ceil(cost * rng.dirichlet([3] * duration)).astype(int).tolist()
        benefit, reach = np.ceil(cost * rng.lognormal(0, spread, 2)).astype(int).tolist()
        staff = [int(amount * rng.uniform(0.5, 1.5)) for amount in spend]
        amounts = {"cost": spend, "staff": staff, "setup": spend[0]}
        fields = {"id": str(index), "area": index % 4, "starts": starts}
        projects.append(fields | amounts | {"benefit": benefit, "reach": reach})
    share = rng.uniform(0.2, 0.7)
    limits: list[dict[str, Any]] = []
    for column, slack in zip(("cost", "staff", "setup"), rng.uniform(1, 1.4, 3), strict=True):
        total = sum(np.sum(project[column]) for project in projects)
        caps = share * slack * total / len(starts) * rng.uniform(0.9, 1.1, period_count)
        limits.append({"column": column, "per_period": True, "max": caps.astype(int).tolist()})
    area_cap = int(costs.sum() * share * rng.uniform(0.25, 0.5))
    limits += [{"column": "cost", "for_each": "area", "max": area_cap}]
    rules: list[dict[str, Any]] = []
    for index in np.flatnonzero(rng.random(project_count) < rng.uniform(0, 0.6)).tolist():
        if earlier := list(map(str, range(max(index - 30, 0), index))):
            other = str(rng.choice(earlier))
            is_exclusion = rng.random() < 0.15
            rule = {"project": str(index), "after": [other]}
            rules.append({"at_most_one": [str(index), other]} if is_exclusion else rule)
    rate = round(rng.uniform(0.005, 0.06), 3)
    return Instance.from_dict(
        {
            "periods": list(range(period_count)),
            "metrics": {
                f"present {name}": {"sum": {name: 1}, "discount_rate": rate}
                for name in ("benefit", "reach")
            },
            "objectives": {"present benefit": "max", "present reach": "max"},
            "projects": projects,
            "limits": limits,
            "rules": rules,
        }
    )


def _replace_constraints(instance: Instance, rng: np.random.Generator) -> Instance:
    """Keep the links, and draw new columns, one to four objectives, limits and rules."""
    ids = list(instance.ids)
    cost = _sample_column(rng, len(ids))
    columns = {"cost": cost}
    objectives = {}
    for name in ["profit", "risk", "reach", "delay"][: rng.choice([1, 2, 2, 2, 3, 4])]:
        cost_weight = rng.choice([0, 0, 0.5, 0.9])
        columns[name] = cost_weight * cost + (1 - cost_weight) * _sample_column(rng, len(ids))
        objectives[name] = "min" if name != "profit" and rng.random() < 0.4 else "max"
    limits: list[dict[str, Any]] = []
    for name in ["cost", "staff", "space"][: rng.choice([1, 1, 1, 2, 3])]:
        amounts = columns.setdefault(name, _sample_column(rng, len(ids)))
        limits.append({"column": name, "max": int(amounts.sum() * rng.uniform(0.1, 0.6))})
    if rng.random() < 0.3:
        limits.append({"max": int(len(ids) * rng.uniform(0.15, 0.5))})
    if rng.random() < 0.15:
        limits[0]["min"] = int(limits[0]["max"] * rng.uniform(0.3, 0.8))
    return Instance.from_dict(
        {
            "projects": [
                {"id": id_} | {name: int(amounts[row]) for name, amounts in columns.items()}
                for row, id_ in enumerate(ids)
            ],
            "objectives": objectives,
            "limits": limits,
            "links": instance.to_dict().get("links", []),
            "rules": _sample_rules(rng, ids) if rng.random() < 0.4 else [],
        }
    )


def _sample_column(rng: np.random.Generator, project_count: int) -> np.ndarray:
    """Draw uniform amounts, or log-normal ones as in real budgets."""
    if rng.random() < 0.5:
        return rng.uniform(10, 500, project_count)
    return 1 + 150 * rng.lognormal(0, rng.uniform(0.5, 1.6), project_count)


def _sample_rules(rng: np.random.Generator, ids: list[str]) -> list[dict[str, Any]]:
    rules: list[dict[str, Any]] = []
    kinds = ["requires", "requires_any", "at_most_one", "exactly_one", "all_or_none"]
    rule_count = rng.integers(1, len(ids) // 3)
    for kind in rng.choice(kinds, rule_count, p=[0.5, 0.1, 0.25, 0.05, 0.1]):
        project, *members = rng.choice(ids, rng.integers(3, 5), replace=False).tolist()
        rules.append({str(kind): members} | ({"project": project} if "requires" in kind else {}))
    return rules
