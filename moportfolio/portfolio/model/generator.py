"""Seeded random instances of each supported family."""

from collections.abc import Callable

import numpy as np
lazy import networkx as nx

from moportfolio.core.errors import InputError, format_suggestion
from moportfolio.formats.values import describe_value, is_integer
from moportfolio.portfolio.model import cell_generator, funding_generator, schedule_generator
from moportfolio.portfolio.model.constrained_generator import (
    CONSTRAINED_FAMILIES,
    build_constrained_document,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.integer_generator import INTEGER_FAMILIES
from moportfolio.portfolio.model.plan_generator import (
    MIN_PERIOD_COUNT,
    build_plan_document,
    expand_plan_document,
)
from moportfolio.portfolio.model.uncertain_generator import build_uncertain_document
from moportfolio.portfolio.schema.document import MAX_OBJECTIVES, Document, validate_entry_count

TOPOLOGIES = ("ba", "er", "fc")
PLAN_FAMILIES = ("multi-year", "multi-year-expanded")
UNCERTAIN_FAMILIES = ("uncertain", "scenarios")
# Each family's builder, and its default number of periods.
_PERIOD_FAMILIES: dict[str, tuple[Callable[[np.random.Generator, int, int], Document], int]] = {
    "schedule": (schedule_generator.build_schedule, 25),
    "wards": (schedule_generator.build_wards, 20),
    "yearly-tails": (schedule_generator.build_yearly_tails, 10),
    "funds": (funding_generator.build_funds, 5),
    "borrowing": (funding_generator.build_borrowing, 5),
    "overspend": (cell_generator.build_overspend, 5),
}
_SINGLE_PERIOD_FAMILIES = {
    "quantities": funding_generator.build_quantities,
    "partial-funding": funding_generator.build_partial_funding,
    "fairness": cell_generator.build_fairness,
    "shared-costs": cell_generator.build_shared_costs,
}
FAMILIES = (
    *("published", *CONSTRAINED_FAMILIES, *PLAN_FAMILIES, *UNCERTAIN_FAMILIES),
    *(*_PERIOD_FAMILIES, *_SINGLE_PERIOD_FAMILIES, "coverage", *INTEGER_FAMILIES),
)

_MAX_PERIOD_COUNT = 50
_MAX_OUTCOME_COUNT = 5_000_000  # projects x scenarios
_POINTS_PER_SITE = 10
_MAX_DEMAND_POINT_COUNT = 1_000_000
_ATTACHMENT_COUNT = 3
_AMOUNT_RANGES = {"cost": (10, 100), "profit": (50, 500), "risk": (1, 100)}
_SPARSE_SYNERGY_RANGE = (-40, 160)
_DENSE_SYNERGY_RANGE = (-10, 30)


def generate(
    projects: int = 50,
    topology: str = "ba",
    synergy: bool = False,
    seed: int = 0,
    *,
    family: str = "published",
    floors: bool = False,
    prerequisites: bool = False,
    periods: int | None = None,
    scenarios: int | None = None,
    objectives: int | None = None,
    demand_points: int | None = None,
) -> Instance:
    """Return a random instance. The same arguments always give the same instance.

    Args:
        projects: The number of projects. Start years and funding levels that are written with
            `at_most_one` take three rows for each. For an integer program, its size.
        topology: The links of the "published" family: "ba" (Barabási–Albert), "er" (Erdős–Rényi
            with the same mean degree) or "fc" (fully connected). The projects are the same.
        synergy: Whether links change the first objective. Not for uncertain families.
        seed: The seed of the random number generator.
        family: "published" (a budget of a quarter of all costs, and a cap of a fifth of the
            projects); a constrained family: "yearly-budgets", "start-years", "funding-levels",
            "regions" or "staff-limits"; "multi-year", or "multi-year-expanded" for the same plan
            written with `at_most_one`; "uncertain" (three-point estimates), or "scenarios" for
            explicit draws from the same estimates; or another of `FAMILIES`, which docs/bench.md
            describes.
        floors: Whether a constrained family has a minimum spend in each of four categories.
        prerequisites: Whether a tenth of a constrained family's projects require another.
        periods: The number of years of a plan, or of starts of a "schedule". Default 5; 25 for
            "schedule", 20 for "wards" and 10 for "yearly-tails".
        scenarios: The number of scenarios of an uncertain family. Default 1,000.
        objectives: The number of objectives of an integer program. Default 2.
        demand_points: The number of demand points of "coverage". Default 10 for each project.
    """
    project_count = _validate_integer("projects", projects, 1)
    seed = _validate_integer("seed", seed, 0)
    validate_entry_count("projects", project_count)
    _validate_choice("family", family, FAMILIES)
    _validate_choice("topology", topology, TOPOLOGIES)
    flags = {"floors": floors, "prerequisites": prerequisites, "synergy": synergy}
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name}: expected True or False, found {describe_value(value)}.")
    for name, is_given, families in (
        ("topology", topology != "ba", ["published"]),
        ("synergy", synergy, ["published", *CONSTRAINED_FAMILIES, *PLAN_FAMILIES]),
        ("floors", floors, CONSTRAINED_FAMILIES),
        ("prerequisites", prerequisites, CONSTRAINED_FAMILIES),
        ("periods", periods is not None, [*PLAN_FAMILIES, *_PERIOD_FAMILIES]),
        ("objectives", objectives is not None, INTEGER_FAMILIES),
        ("demand_points", demand_points is not None, ["coverage"]),
        ("scenarios", scenarios is not None, UNCERTAIN_FAMILIES),
    ):
        if is_given and family not in families:
            raise InputError(
                f'{name} does not apply to the family "{family}". Omit it, or set family to one '
                f"of: {', '.join(families)}."
            )

    rng = np.random.default_rng(seed)
    if periods is not None:
        periods = _validate_integer("periods", periods, MIN_PERIOD_COUNT, _MAX_PERIOD_COUNT)
    if family in CONSTRAINED_FAMILIES:
        document = build_constrained_document(family, project_count, seed, **flags)
    elif family in PLAN_FAMILIES:
        periods = periods or MIN_PERIOD_COUNT
        document = build_plan_document(project_count, periods, seed, synergy=synergy)
        if family == "multi-year-expanded":
            document = expand_plan_document(document)
    elif family in UNCERTAIN_FAMILIES:
        scenarios = 1000 if scenarios is None else scenarios
        scenarios = _validate_integer(
            "scenarios", scenarios, 2, _MAX_OUTCOME_COUNT // project_count
        )
        explicit = family == "scenarios"
        document = build_uncertain_document(project_count, scenarios, seed, explicit=explicit)
    elif family in _PERIOD_FAMILIES:
        build_document, default_period_count = _PERIOD_FAMILIES[family]
        document = build_document(rng, project_count, periods or default_period_count)
    elif family in _SINGLE_PERIOD_FAMILIES:
        document = _SINGLE_PERIOD_FAMILIES[family](rng, project_count)
    elif family == "coverage":
        point_count = _POINTS_PER_SITE * project_count if demand_points is None else demand_points
        point_count = _validate_integer("demand_points", point_count, 1, _MAX_DEMAND_POINT_COUNT)
        document = cell_generator.build_coverage(rng, project_count, point_count)
    elif family in INTEGER_FAMILIES:
        objectives = 2 if objectives is None else objectives
        objectives = _validate_integer("objectives", objectives, 1, MAX_OBJECTIVES)
        document = INTEGER_FAMILIES[family](rng, project_count, objectives)
    else:
        document = _build_published_document(project_count, topology, synergy, seed)
    prefix = topology if family == "published" else family
    features = "".join(f"-{name}" for name, value in flags.items() if value)
    return Instance.from_dict(
        {"name": f"{prefix}-{project_count}{features}-seed-{seed}"} | document
    )


def _validate_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    if not is_integer(value) or value < minimum or (maximum is not None and value > maximum):
        expected = f"of {minimum} or more" if maximum is None else f"from {minimum} to {maximum:,}"
        raise InputError(
            f"{name}: expected a whole number {expected}, found {describe_value(value)}."
        )
    return int(value)


def _validate_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(
            f"{name}: expected one of {', '.join(choices)}; found {describe_value(value)}."
            f"{format_suggestion(str(value), choices)}"
        )


def _build_published_document(
    project_count: int, topology: str, synergy: bool, seed: int
) -> Document:
    rng = np.random.default_rng(seed)
    ids = [f"p{index + 1}" for index in range(project_count)]
    columns = {
        column: rng.integers(*bounds, size=project_count, endpoint=True).tolist()
        for column, bounds in _AMOUNT_RANGES.items()
    }
    links: list[Document] = [
        {"between": [ids[first], ids[second]]}
        for first, second in _sample_edges(project_count, topology, seed)
    ]
    if synergy:
        bounds = _DENSE_SYNERGY_RANGE if topology == "fc" else _SPARSE_SYNERGY_RANGE
        profits = rng.integers(*bounds, size=len(links), endpoint=True).tolist()
        for link, profit in zip(links, profits, strict=True):
            link["profit"] = profit
    return {
        "budget": sum(columns["cost"]) / 4,
        "max_projects": max(1, project_count // 5),
        "projects": [
            {"id": ids[index]} | {column: amounts[index] for column, amounts in columns.items()}
            for index in range(project_count)
        ],
        "links": links,
    }


def _sample_edges(node_count: int, topology: str, seed: int) -> list[tuple[int, int]]:

    pair_count = node_count * (node_count - 1) // 2
    attachment_count = min(_ATTACHMENT_COUNT, node_count - 1)
    if topology == "fc" or node_count == 1:
        validate_entry_count("links", pair_count)
        graph = nx.complete_graph(node_count)
    elif topology == "ba":
        graph = nx.barabasi_albert_graph(node_count, attachment_count, seed=seed)
    else:
        density = attachment_count * (node_count - attachment_count) / pair_count
        graph = nx.fast_gnp_random_graph(node_count, density, seed=seed)
    return list(graph.edges)
