"""The timing studies that are only a table of cases."""

from functools import partial
from typing import Any

from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import LARGE_GROUP, MEDIUM_GROUP
from moportfolio.benchmarks.studies.portfolio.evaluation.timing import Case, Table, create_study
from moportfolio.portfolio.schema.document import Document

MARKUP = 30


def _apply_markup(document: Document, max_projects: int | None = None) -> None:
    """Make profit and cost strongly correlated, which is the hard case of a knapsack."""
    for project in document["projects"]:
        project["profit"] = project["cost"] + MARKUP
    document["max_projects"] = max_projects or document["max_projects"]


def _create_proof_case(label: str, size: int, **fields: Any) -> Case:
    group = MEDIUM_GROUP if size <= 100 else LARGE_GROUP
    return Case("published", size, label=label, groups=[group], **fields)


PROOF_CASES = (
    *(_create_proof_case("plain", size) for size in (50, 100, 200, 1000)),
    *(_create_proof_case("synergy", size, options={"synergy": True}) for size in (50, 100, 200)),
    _create_proof_case("all pairs", 50, options={"topology": "fc", "synergy": True}),
    _create_proof_case(f"cost+{MARKUP}", 100, edit=_apply_markup),
    _create_proof_case(f"cost+{MARKUP} cap 50", 100, edit=partial(_apply_markup, max_projects=50)),
)
PROOF = create_study(Table(PROOF_CASES), quick_size=10)

# The baselines need explicit scenarios; the larger instances have three-point estimates.
UNCERTAINTY = create_study(
    Table(
        [Case("scenarios", 40, {"scenarios": 500}, instance_count=5, groups=["tails"])],
        [Case("uncertain", size, {"scenarios": 1000}, instance_count=2) for size in (200, 1000)],
    ),
    quick_size=6,
)

MONEY = create_study(
    Table(
        [
            Case(family, size, groups=[family, "all families"])
            for family in ("funds", "borrowing", "quantities", "partial-funding")
            for size in (40, 70, 100)
        ],
        [
            Case(family, 1000, {"periods": 10}, measures_memory=True)
            for family in ("funds", "borrowing")
        ],
    ),
    quick_size=6,
)

METRICS = create_study(
    Table(
        [
            Case(family, size, groups=[family, "all families"])
            for family in ("coverage", "fairness", "overspend", "shared-costs")
            for size in (50, 75, 100)
        ],
        [Case("coverage", 1000, {"demand_points": 20_000}, measures_memory=True)],
    ),
    quick_size=8,
)

# Each family's sizes for two, three and four objectives, at which a baseline takes 1 to 100 s.
_MODEL_SIZES = {
    "assignment": (30, 10, 7),
    "set-covering": (400, 100, 50),
    "set-partitioning": (600, 150, 80),
    "facility-location": (15, 5, 4),
    "generalised-assignment": (25, 10, 7),
    "general-integer": (25, 12, 11),
}
MODELS = create_study(
    Table(
        [
            Case(family, size, {"objectives": count}, groups=[family, "all families"])
            for family, sizes in _MODEL_SIZES.items()
            for count, size in enumerate(sizes, 2)
        ],
        [Case("assignment", 30, {"objectives": 3}, time_limit=30)],
    ),
    quick_size=4,
)
