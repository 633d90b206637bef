"""A linear model in bounded integer variables, and its document."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.errors import InputError
from moportfolio.formats.values import Sense
from moportfolio.portfolio.schema.document import MAX_ENTRIES, Document

MAX_EXACT_INTEGER = 2**53
MAX_ROW_COUNT = 200_000


class LinearObjective(NamedTuple):
    name: str
    sense: Sense
    coefficients: np.ndarray  # (variable_count,) floats, integers or Decimals
    constant: float = 0

    def reverse_sense(self) -> LinearObjective:
        """Return the negative in the other sense, which has the same optimal solutions."""
        sense: Sense = "min" if self.sense == "max" else "max"
        return LinearObjective(self.name, sense, 0 - self.coefficients, 0 - self.constant)


class LinearModel(NamedTuple):
    """Integer x within its bounds, with `row_lower <= matrix @ x <= row_upper`.

    A missing bound is infinite.
    """

    variable_names: Sequence[str]
    lower: np.ndarray
    upper: np.ndarray
    objectives: Sequence[LinearObjective]
    row_names: Sequence[str]
    matrix: csr_array  # (row_count, variable_count), without duplicate entries
    row_lower: np.ndarray
    row_upper: np.ndarray


def validate_model_size(variable_count: int, row_count: int) -> None:
    for noun, count, maximum in (
        ("variables", variable_count, MAX_ENTRIES["projects"]),
        ("rows", row_count, MAX_ROW_COUNT),
    ):
        if count > maximum:
            raise InputError(f"the model has more than {maximum:,} {noun}. Use fewer {noun}.")


def build_model_document(model: LinearModel) -> Document:
    """Return the document of `model`, whose variables have finite integer bounds.

    A variable is a project, its value is the project's quantity, and 0 is out.
    """
    names = list(model.variable_names)
    projects: list[Document] = [{"id": name} for name in names]
    for objective in model.objectives:
        for project, amount in zip(projects, _list_numbers(objective.coefficients), strict=True):
            project[objective.name] = amount
    constants = {
        objective.name: _convert_number(objective.constant)
        for objective in model.objectives
        if objective.constant
    }
    rules: dict[str, list[str]] = {"include": [], "exclude": []}
    for project, lower, upper in zip(
        projects, _list_numbers(model.lower), _list_numbers(model.upper), strict=True
    ):
        if lower == upper == 0:
            rules["exclude"].append(project["id"])
        elif not lower <= 0 <= upper:
            rules["include"].append(project["id"])
        if lower < 0 or upper > 1:
            project["quantity"] = {"min": lower or 1, "max": upper or -1}
    return {
        "kind": "model",
        "objectives": {objective.name: objective.sense for objective in model.objectives},
        **({"constants": constants} if constants else {}),
        "projects": projects,
        "limits": _build_limits(model, names),
        "rules": [{"name": "variable bounds", kind: ids} for kind, ids in rules.items() if ids],
    }


def _build_limits(model: LinearModel, variable_names: list[str]) -> list[Document]:
    ids = [variable_names[index] for index in model.matrix.indices.tolist()]
    coefficients = _list_numbers(model.matrix.data)
    limits = []
    for name, (start, end), lower, upper in zip(
        model.row_names,
        pairwise(model.matrix.indptr.tolist()),
        _list_numbers(model.row_lower),
        _list_numbers(model.row_upper),
        strict=True,
    ):
        bounds = {"min": lower, "max": upper}
        if bounds := {side: bound for side, bound in bounds.items() if abs(bound) != np.inf}:
            row = dict(zip(ids[start:end], coefficients[start:end], strict=True))
            limits.append({"name": name, "coefficients": row} | bounds)
    return limits


def _list_numbers(values: np.ndarray) -> list[int | float]:
    return list(map(_convert_number, values.tolist()))


def _convert_number(value: float) -> int | float:
    """Return a whole `value` as an int. A float counts as the decimal that it prints as."""
    is_whole = abs(value) <= MAX_EXACT_INTEGER and value == int(value)
    return int(value) if is_whole else value
