"""A model of variables as it was read, so that an export keeps its integer variables and rows."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from moportfolio.portfolio.readers.models.linear_model import LinearModel, LinearObjective
from moportfolio.portfolio.schema.document import Document

_MODEL_KEYS = {"kind", "name", "objectives", "constants", "projects", "limits", "rules"}


def restore_linear_model(document: Document) -> LinearModel | None:
    """Invert `build_model_document`, splitting each range into two rows.

    Return None if `document` is not such a model, as after most edits and input options.
    """
    limits, rules = document.get("limits", []), document.get("rules", [])
    if (
        document.get("kind") != "model"
        or any(value and key not in _MODEL_KEYS for key, value in document.items())
        or not all(limit.keys() <= {"name", "coefficients", "min", "max"} for limit in limits)
        or not all("coefficients" in limit for limit in limits)
        or not all(rule.keys() <= {"name", "include", "exclude"} for rule in rules)
    ):
        return None
    projects = document["projects"]
    included, excluded = (
        {key for rule in rules for key in rule.get(kind, ())} for kind in ("include", "exclude")
    )
    bounds = [_find_bounds(project, included, excluded) for project in projects]
    costs = [[project.get(name) for project in projects] for name in document["objectives"]]
    if None in bounds or any(type(cost) not in (int, float) for row in costs for cost in row):
        return None
    indices = {project["id"]: index for index, project in enumerate(projects)}
    rows = [row for number, limit in enumerate(limits, 1) for row in _split_limit(limit, number)]
    entries = [entry for _, coefficients, *_ in rows for entry in coefficients.items()]
    matrix = csr_array(
        (
            np.array([value for _, value in entries], float),
            np.array([indices[key] for key, _ in entries], int),
            np.cumsum([0, *(len(row[1]) for row in rows)]),
        ),
        (len(rows), len(projects)),
    )
    constants = document.get("constants", {})
    lower, upper = np.array(bounds, float).T
    return LinearModel(
        list(indices),
        lower,
        upper,
        [
            LinearObjective(name, sense, np.array(row, float), float(constants.get(name, 0)))
            for (name, sense), row in zip(document["objectives"].items(), costs, strict=True)
        ],
        [row[0] for row in rows],
        matrix,
        np.array([row[2] for row in rows], float),
        np.array([row[3] for row in rows], float),
    )


def _find_bounds(
    project: Document, included: set[str], excluded: set[str]
) -> tuple[int, int] | None:
    """Return the bounds of a project's value, or None if it is not a range of integers."""
    quantity = project.get("quantity", {"max": 1})
    if "options" in project or not isinstance(quantity, dict) or quantity.keys() - {"min", "max"}:
        return None
    lower, upper = quantity.get("min", 1), quantity["max"]
    if type(lower) is not int or type(upper) is not int:
        return None
    if project["id"] in included:
        return None if lower <= 0 <= upper or project["id"] in excluded else (lower, upper)
    if project["id"] in excluded:
        return 0, 0
    return None if lower > 1 or upper < -1 else (min(lower, 0), max(upper, 0))


def _split_limit(limit: Document, number: int) -> Iterator[tuple[str, Document, float, float]]:
    name, lower, upper = limit.get("name") or f"row {number}", limit.get("min"), limit.get("max")
    if lower is not None:
        yield name, limit["coefficients"], lower, lower if lower == upper else np.inf
    if upper not in (None, lower):
        yield name, limit["coefficients"], -np.inf, upper
