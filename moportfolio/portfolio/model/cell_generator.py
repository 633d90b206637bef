"""Random portfolios whose metrics have cells: coverage, fairness, overspend and shared costs."""

import numpy as np
lazy from scipy.spatial import KDTree

from moportfolio.portfolio.model.constrained_generator import (
    build_project_rows,
    build_yearly_projects,
    compute_budget,
    sample_projects,
)
from moportfolio.portfolio.schema.document import Document

_SITES_PER_POINT = 4  # on average, away from the border
_COVERAGE_BUDGET_DIVISOR = 3  # the usual budget would cover nearly every point
_WARD_COUNT = 8
_WORKS_PER_STREET = 4


def build_coverage(rng: np.random.Generator, site_count: int, point_count: int) -> Document:
    """Return sites in the unit square, each serving the weighted demand points within a radius."""
    sample = sample_projects(rng, site_count)
    projects = build_project_rows(sample)
    sites, points = rng.random((site_count, 2)), rng.random((point_count, 2))
    demands = rng.integers(1, 101, point_count).tolist()
    radius = np.sqrt(_SITES_PER_POINT / (np.pi * site_count))
    tree, weights = KDTree(points), dict[str, int]()
    for project, site in zip(projects, sites, strict=True):
        indices = tree.query_ball_point(site, radius, return_sorted=True) or [tree.query(site)[1]]
        served = {f"d{index + 1}": demands[index] for index in indices}
        project["serves"] = list(served)
        weights |= served
    covered = {"sum": {"count": 1}, "for_each": "serves", "cap": 1, "weights": weights}
    return {
        "metrics": {"covered": covered},
        "objectives": {"covered": "max", "npv": "max"},
        "budget": compute_budget(sample) // _COVERAGE_BUDGET_DIVISOR,
        "projects": projects,
    }


def build_fairness(rng: np.random.Generator, project_count: int) -> Document:
    """Return total value against the value of the worst-off of eight wards."""
    sample = sample_projects(rng, project_count)
    ward_count = min(_WARD_COUNT, max(1, project_count // 3))
    return {
        "metrics": {"worst_ward": {"sum": {"npv": 1}, "for_each": "ward", "aggregate": "min"}},
        "objectives": {"npv": "max", "worst_ward": "max"},
        "budget": compute_budget(sample),
        "projects": [
            project | {"ward": f"w{index % ward_count + 1}"}
            for index, project in enumerate(build_project_rows(sample))
        ],
    }


def build_overspend(rng: np.random.Generator, project_count: int, period_count: int) -> Document:
    """Return value against the total by which a soft yearly budget is exceeded."""
    sample = sample_projects(rng, project_count)
    budget = compute_budget(sample)
    yearly_budget = 4 * budget // (5 * period_count)
    return build_yearly_projects(rng, sample, period_count) | {
        "metrics": {"overspend": {"sum": {"cost": 1}, "per_period": True, "excess": yearly_budget}},
        "objectives": {"npv": "max", "overspend": "min"},
        "budget": budget,
    }


def build_shared_costs(rng: np.random.Generator, project_count: int) -> Document:
    """Return works whose budget also pays for digging each of their streets once."""
    sample = sample_projects(rng, project_count)
    street_count = max(1, project_count // _WORKS_PER_STREET)
    streets = rng.integers(street_count, size=project_count).tolist()
    digging_costs = np.ceil(rng.lognormal(6, 0.5, street_count)).astype(int).tolist()
    return {
        "metrics": {
            "trenches": {"sum": {"digging": 1}, "for_each": "street", "once": True},
            "total_cost": {"sum": {"cost": 1, "trenches": 1}},
        },
        "objectives": {"npv": "max", "safety": "max"},
        "limits": [{"column": "total_cost", "max": compute_budget(sample)}],
        "projects": [
            project | {"street": f"s{street + 1}", "digging": digging_costs[street]}
            for project, street in zip(build_project_rows(sample), streets, strict=True)
        ],
    }
