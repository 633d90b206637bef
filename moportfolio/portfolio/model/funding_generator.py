"""Random plans with funds that the solver allocates, and with quantities."""

import numpy as np

from moportfolio.portfolio.model.constrained_generator import (
    build_project_rows,
    build_yearly_projects,
    compute_budget,
    sample_projects,
)
from moportfolio.portfolio.schema.document import Document

_OBJECTIVES = {"npv": "max", "safety": "max"}
_RESTRICTED_SHARE = 0.6  # of the budget; a bond provides the rest
_MAX_SHARES = (0.5, 1, 0.8)
_MAX_QUANTITY = 12


def build_funds(rng: np.random.Generator, project_count: int, period_count: int) -> Document:
    """Return a plan with four funds for every five years. The last is an unrestricted bond.

    Each other fund pays for two areas, in yearly amounts. Some match only a share of a cost, and
    every second one carries over.
    """
    sample = sample_projects(rng, project_count)
    document = build_yearly_projects(rng, sample, period_count)
    fund_count = 4 * period_count // 5 - 1
    areas = [f"a{index + 1}" for index in range(min(fund_count + 1, project_count))]
    for index, project in enumerate(document["projects"]):
        project["area"] = areas[index % len(areas)]
    budget = compute_budget(sample)
    yearly_amount = _RESTRICTED_SHARE * budget / (fund_count * period_count)
    funds: list[Document] = [
        {
            "id": f"fund{index + 1}",
            "available": (yearly_amount * rng.uniform(0.6, 1.4, period_count)).astype(int).tolist(),
            "carry_over": index % 2 == 1,
            "where": {"area": sorted({areas[(index + shift) % len(areas)] for shift in (0, 1)})},
            "max_share": _MAX_SHARES[index % len(_MAX_SHARES)],
        }
        for index in range(fund_count)
    ]
    bond = {"id": "bond", "available": int((1 - _RESTRICTED_SHARE) * budget)}
    return document | {"objectives": _OBJECTIVES, "funds": [*funds, bond]}


def build_borrowing(rng: np.random.Generator, project_count: int, period_count: int) -> Document:
    """Return the plan of `build_funds`, with least borrowing as the second objective."""
    return build_funds(rng, project_count, period_count) | {
        "metrics": {"debt": {"drawn_from": "bond"}},
        "objectives": {"npv": "max", "debt": "min"},
    }


def build_quantities(rng: np.random.Generator, project_count: int) -> Document:
    """Return projects that are bought in up to 12 units, some with a minimum order."""
    projects = build_project_rows(sample_projects(rng, project_count))
    for project in projects:
        maximum = int(rng.integers(2, _MAX_QUANTITY, endpoint=True))
        project["quantity"] = {"min": int(rng.integers(1, maximum // 2 + 1)), "max": maximum}
    budget = 2 * sum(project["cost"] * project["quantity"]["max"] for project in projects) // 5
    return {"objectives": _OBJECTIVES, "budget": budget, "projects": projects}


def build_partial_funding(rng: np.random.Generator, project_count: int) -> Document:
    """Return requests that are refused, or awarded 50% to 100% in steps of 10%."""
    sample = sample_projects(rng, project_count)
    quantity = {"min": 0.5, "max": 1, "step": 0.1}
    projects = [project | {"quantity": quantity} for project in build_project_rows(sample)]
    return {"objectives": _OBJECTIVES, "budget": compute_budget(sample), "projects": projects}
