"""Random capital plans with many constraints, written with plain columns, limits and rules.

Costs are log-normal, and both objectives correlate with cost. A family maps each sampled project
to its alternatives: one row, or several rows joined by an `at_most_one` rule.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.schema.document import Document

BUDGET_SHARE = 0.4  # of the total cost of all projects
START_COUNT = 3
MAX_DURATION = 3
FIRST_YEAR = 2027

_YEAR_COUNT = 5
_FUNDING_LEVELS = (0.5, 1, 1.5)
_MAX_REGION_COUNT = 8
_MIN_REGION_SIZE = 6  # With fewer projects, a region's floor and cap are rarely both attainable.
_SKILL_COUNT = 9
_STAFF_SHARE = 0.45
_CATEGORY_COUNT = 4
_FLOOR_SHARE = 0.8  # of an equal part of the budget
_PREREQUISITE_SHARE = 0.1


class ProjectSample(NamedTuple):
    """Integer amounts of the sampled projects."""

    cost: list[int]
    npv: list[int]
    safety: list[int]


class _Model(NamedTuple):
    alternatives: list[list[Document]]  # the rows of each project
    limits: list[Document]


def sample_projects(rng: np.random.Generator, project_count: int) -> ProjectSample:
    """Draw the cost, net present value and safety score of `project_count` projects."""
    cost = np.ceil(rng.lognormal(6.2, 0.8, project_count))
    npv = cost * rng.lognormal(0.3, 0.42, project_count)
    safety = np.sqrt(cost) * rng.uniform(0.2, 4, project_count)
    return ProjectSample(*(amounts.astype(int).tolist() for amounts in (cost, npv, safety)))


def sample_spend_profile(rng: np.random.Generator, cost: int) -> list[int]:
    """Split `cost` unevenly over 1 to MAX_DURATION consecutive years."""
    duration = rng.integers(1, MAX_DURATION, endpoint=True)
    cumulative = np.rint(cost * rng.dirichlet([4] * duration).cumsum()).astype(int)
    return np.diff(cumulative, prepend=0).tolist()


def sample_synergies(rng: np.random.Generator, values: list[int]) -> list[tuple[int, int, int]]:
    """Draw (first index, second index, amount) for about half as many pairs as projects."""
    pairs = np.unique(np.sort(rng.integers(len(values), size=(len(values) // 2, 2))), axis=0)
    return [
        (first, second, round(rng.uniform(-0.2, 0.6) * min(values[first], values[second])))
        for first, second in pairs.tolist()
        if first != second
    ]


def build_constrained_document(
    family: str, project_count: int, seed: int, *, floors: bool, prerequisites: bool, synergy: bool
) -> Document:
    """Return an instance of `family` in the JSON format. The flags add to the same projects."""
    rng, prerequisite_rng, synergy_rng = np.random.default_rng(seed).spawn(3)
    sample = sample_projects(rng, project_count)
    alternatives, limits = CONSTRAINED_FAMILIES[family](rng, sample)
    ids = [[row["id"] for row in rows] for rows in alternatives]
    rules: list[Document] = [{"at_most_one": group} for group in ids if len(group) > 1]
    links: list[Document] = []
    if floors:
        category_count = min(_CATEGORY_COUNT, project_count)
        for index, rows in enumerate(alternatives):
            for row in rows:
                row.setdefault("cost", sample.cost[index])
                # Consecutive blocks, since regions are assigned cyclically.
                row["category"] = f"c{index * category_count // project_count}"
        floor = int(_FLOOR_SHARE * compute_budget(sample) / category_count)
        limits += [
            {"column": "cost", "where": {"category": f"c{index}"}, "min": floor}
            for index in range(category_count)
        ]
    if prerequisites:
        rule_count = min(project_count - 1, max(1, round(_PREREQUISITE_SHARE * project_count)))
        for index in 1 + prerequisite_rng.choice(project_count - 1, rule_count, replace=False):
            required = ids[prerequisite_rng.integers(index)]  # a lower index: no cycles
            kind = "requires" if len(required) == 1 else "requires_any"
            rules += [{"project": row_id, kind: required} for row_id in ids[index]]
    if synergy:
        links = [
            {"between": [first_id, second_id], "npv": amount}
            for first, second, amount in sample_synergies(synergy_rng, sample.npv)
            for first_id in ids[first]
            for second_id in ids[second]
        ]
    return {
        "objectives": {"npv": "max", "safety": "max"},
        "projects": [row for rows in alternatives for row in rows],
        "limits": limits,
        "rules": rules,
        "links": links,
    }


def compute_budget(sample: ProjectSample) -> int:
    return int(BUDGET_SHARE * sum(sample.cost))


def build_project_rows(sample: ProjectSample) -> list[Document]:
    return [
        {"id": f"p{index + 1}", "cost": cost, "npv": npv, "safety": safety}
        for index, (cost, npv, safety) in enumerate(zip(*sample, strict=True))
    ]


def build_yearly_projects(
    rng: np.random.Generator, sample: ProjectSample, period_count: int
) -> Document:
    """Return the "periods", and "projects" that each spend over a few years from a fixed start."""
    periods = list(range(FIRST_YEAR, FIRST_YEAR + period_count))
    projects = build_project_rows(sample)
    for project in projects:
        project["cost"] = profile = sample_spend_profile(rng, project["cost"])
        project["starts"] = [periods[rng.integers(period_count - len(profile) + 1)]]
    return {"periods": periods, "projects": projects}


def _build_year_columns(profile: list[int], start: int) -> dict[str, int]:
    spend = dict(enumerate(profile, start))
    return {f"y{year}": spend.get(year, 0) for year in range(_YEAR_COUNT)}


def _build_column_limits(rows: list[Document], columns: list[str], share: float) -> list[Document]:
    return [
        {"column": column, "max": int(share * sum(row[column] for row in rows))}
        for column in columns
    ]


def _build_yearly_budgets(rng: np.random.Generator, sample: ProjectSample) -> _Model:
    rows = build_project_rows(sample)
    for row in rows:
        profile = sample_spend_profile(rng, row.pop("cost"))
        row |= _build_year_columns(profile, int(rng.integers(_YEAR_COUNT - len(profile) + 1)))
    years = [f"y{year}" for year in range(_YEAR_COUNT)]
    return _Model([[row] for row in rows], _build_column_limits(rows, years, BUDGET_SHARE))


def _build_start_years(rng: np.random.Generator, sample: ProjectSample) -> _Model:
    alternatives = []
    for row in build_project_rows(sample):
        profile = sample_spend_profile(rng, row["cost"])
        earliest = int(rng.integers(_YEAR_COUNT - len(profile) - START_COUNT + 2))
        alternatives.append(
            [
                {
                    "id": f"{row['id']}@{start}",
                    "npv": int(row["npv"] / 1.07**start),
                    "safety": int(row["safety"] / 1.1**start),
                }
                | _build_year_columns(profile, start)
                for start in range(earliest, earliest + START_COUNT)
            ]
        )
    budget = compute_budget(sample) // _YEAR_COUNT
    return _Model(
        alternatives, [{"column": f"y{year}", "max": budget} for year in range(_YEAR_COUNT)]
    )


def _build_funding_levels(rng: np.random.Generator, sample: ProjectSample) -> _Model:
    alternatives: list[list[Document]] = [
        [
            {
                "id": f"{row['id']}@{level}",
                "cost": int(row["cost"] * level),
                "npv": int(row["npv"] * level ** rng.uniform(0.6, 1.2)),
                "safety": int(row["safety"] * level ** rng.uniform(0.4, 1.2)),
            }
            for level in _FUNDING_LEVELS
        ]
        for row in build_project_rows(sample)
    ]
    return _Model(alternatives, [{"column": "cost", "max": compute_budget(sample)}])


def _build_regions(rng: np.random.Generator, sample: ProjectSample) -> _Model:
    rows, budget = build_project_rows(sample), compute_budget(sample)
    region_count = min(_MAX_REGION_COUNT, max(1, len(rows) // _MIN_REGION_SIZE))
    bounds = {
        "min": int(_FLOOR_SHARE * budget / region_count),
        "max": 4 * budget // (3 * region_count),
    }
    limits: list[Document] = [
        {"column": "cost", "where": {"region": f"r{index}"}} | bounds
        for index in range(region_count)
    ]
    return _Model(
        [[row | {"region": f"r{index % region_count}"}] for index, row in enumerate(rows)],
        [{"column": "cost", "max": budget}, *limits],
    )


def _build_staff_limits(rng: np.random.Generator, sample: ProjectSample) -> _Model:
    rows, skills = build_project_rows(sample), [f"skill{index}" for index in range(_SKILL_COUNT)]
    for row in rows:
        shares = rng.uniform(0.05, 0.5, _SKILL_COUNT) * (rng.random(_SKILL_COUNT) < 0.35)
        row.update(zip(skills, (row["cost"] * shares).astype(int).tolist(), strict=True))
    budget = {"column": "cost", "max": compute_budget(sample)}
    return _Model(
        [[row] for row in rows], [budget, *_build_column_limits(rows, skills, _STAFF_SHARE)]
    )


CONSTRAINED_FAMILIES: dict[str, Callable[[np.random.Generator, ProjectSample], _Model]] = {
    "yearly-budgets": _build_yearly_budgets,
    "start-years": _build_start_years,
    "funding-levels": _build_funding_levels,
    "regions": _build_regions,
    "staff-limits": _build_staff_limits,
}
