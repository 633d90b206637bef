"""Random multi-year plans: start years, carry-over, ward shares and `after` rules."""

from itertools import accumulate

import numpy as np

from moportfolio.portfolio.model.constrained_generator import (
    BUDGET_SHARE,
    FIRST_YEAR,
    MAX_DURATION,
    START_COUNT,
    sample_projects,
    sample_spend_profile,
    sample_synergies,
)
from moportfolio.portfolio.schema.document import Document

MIN_PERIOD_COUNT = MAX_DURATION + START_COUNT - 1

_DISCOUNT_RATE = 0.05
_WARD_COUNT = 5
_WARD_SHARES = {"min": 0.15, "max": 0.3}
_AFTER_SHARE = 0.05


def build_plan_document(
    project_count: int, period_count: int, seed: int, *, synergy: bool
) -> Document:
    """Return a plan in the JSON format. No start moves spend past the last period."""
    rng = np.random.default_rng(seed)
    sample = sample_projects(rng, project_count)
    periods = list(range(FIRST_YEAR, FIRST_YEAR + period_count))
    projects: list[Document] = []
    for index, (cost, npv, safety) in enumerate(zip(*sample, strict=True)):
        profile = sample_spend_profile(rng, cost)
        earliest = rng.integers(period_count - len(profile) - START_COUNT + 2)
        projects.append(
            {
                "id": f"p{index + 1}",
                "cost": profile,
                "benefit": [0] * (len(profile) - 1) + [cost + npv],
                "safety": safety,
                "ward": f"w{index % _WARD_COUNT}",
                "starts": periods[earliest : earliest + START_COUNT],
            }
        )
    budgets = [int(BUDGET_SHARE * sum(sample.cost) / period_count)] * period_count
    return {
        "periods": periods,
        "metrics": {
            "npv": {"sum": {"benefit": 1, "cost": -1}, "discount_rate": _DISCOUNT_RATE},
            "discounted_safety": {"sum": {"safety": 1}, "discount_rate": _DISCOUNT_RATE},
        },
        "objectives": {"npv": "max", "discounted_safety": "max"},
        "projects": projects,
        "limits": [
            {"column": "cost", "per_period": True, "max": budgets, "carry_over": True},
            {"column": "cost", "measure": "share", "for_each": "ward"} | _WARD_SHARES,
        ],
        "rules": _sample_after_rules(rng, projects),
        "links": [
            {"between": [projects[first]["id"], projects[second]["id"]], "benefit": amount}
            for first, second, amount in (sample_synergies(rng, sample.npv) if synergy else ())
        ],
    }


def _sample_after_rules(rng: np.random.Generator, projects: list[Document]) -> list[Document]:
    """Draw rules that some pair of starts satisfies. Predecessors have lower indices."""
    earliest_ends = np.array([project["starts"][0] + len(project["cost"]) for project in projects])
    rules: list[Document] = []
    for index in rng.permutation(len(projects)):
        if len(rules) == round(_AFTER_SHARE * len(projects)):
            break
        candidates = np.flatnonzero(earliest_ends[:index] <= projects[index]["starts"][-1])
        if len(candidates):
            predecessor = projects[rng.choice(candidates)]
            rules.append({"project": projects[index]["id"], "after": [predecessor["id"]]})
    return rules


def expand_plan_document(plan: Document) -> Document:
    """Rewrite a result of `build_plan_document` with one row for each project and start year.

    The feasible plans are the same. Discounted amounts are rounded to two decimals.
    """
    periods, projects = plan["periods"], {project["id"]: project for project in plan["projects"]}
    wards = sorted({project["ward"] for project in projects.values()})

    def compute_present_value(amounts: list[int], start: int) -> float:
        return sum(
            amount / (1 + _DISCOUNT_RATE) ** index
            for index, amount in enumerate(amounts, start - FIRST_YEAR)
        )

    def build_row(project: Document, start: int) -> Document:
        profile = project["cost"]
        row = {
            "id": f"{project['id']}@{start}",
            "npv": round(
                compute_present_value(project["benefit"], start)
                - compute_present_value(profile, start),
                2,
            ),
            "discounted_safety": round(compute_present_value([project["safety"]], start), 2),
        }
        for year in periods:
            row[f"spend_by_{year}"] = sum(profile[: max(0, year - start + 1)])
        for ward in wards:
            for side, share in _WARD_SHARES.items():
                percent = 100 * (project["ward"] == ward) - round(100 * share)
                row[f"{ward}_{side}"] = percent * sum(profile)
        return row

    rules: list[Document] = [
        {"at_most_one": [f"{key}@{start}" for start in project["starts"]]}
        for key, project in projects.items()
    ]
    for rule in plan["rules"]:
        predecessor = projects[rule["after"][0]]
        for start in projects[rule["project"]]["starts"]:
            row_id = f"{rule['project']}@{start}"
            finished = [
                f"{predecessor['id']}@{other}"
                for other in predecessor["starts"]
                if other + len(predecessor["cost"]) <= start
            ]
            rules.append(
                {"project": row_id, "requires_any": finished} if finished else {"exclude": [row_id]}
            )
    cumulative_budgets = accumulate(plan["limits"][0]["max"])
    return {
        "objectives": plan["objectives"],
        "projects": [
            build_row(project, start)
            for project in projects.values()
            for start in project["starts"]
        ],
        "limits": [
            {"column": f"spend_by_{year}", "max": budget}
            for year, budget in zip(periods, cumulative_budgets, strict=True)
        ]
        + [{"column": f"{ward}_{side}", side: 0} for ward in wards for side in _WARD_SHARES],
        "rules": rules,
        "links": [
            {
                "between": [f"{first}@{first_start}", f"{second}@{second_start}"],
                "npv": round(
                    compute_present_value([link["benefit"]], max(first_start, second_start)), 2
                ),
            }
            for link in plan["links"]
            for first, second in [link["between"]]
            for first_start in projects[first]["starts"]
            for second_start in projects[second]["starts"]
        ],
    }
