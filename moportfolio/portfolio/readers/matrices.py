"""From the arrays of `Instance.from_matrices` to a document."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from moportfolio.core.errors import InputError, prefix_error_location
from moportfolio.formats.values import validate_project_id, validate_sense
from moportfolio.portfolio.readers.models.linear_model import (
    MAX_EXACT_INTEGER,
    LinearModel,
    LinearObjective,
    build_model_document,
    validate_model_size,
)
from moportfolio.portfolio.readers.models.variable_bounds import derive_integer_bounds
from moportfolio.portfolio.schema.document import MAX_OBJECTIVES, Document


def build_matrix_document(
    objectives: Any,
    matrix: Any,
    lower: Any = None,
    upper: Any = None,
    senses: str | Sequence[str] = "max",
    max_values: Any = 1,
    ids: Sequence[str | int] | None = None,
    min_values: Any = 0,
) -> Document:
    """Return the model of integer x from `min_values` to `max_values`, with `matrix @ x` bounded.

    A bound is one number or one for each row or variable; None or an infinity is no bound.
    """
    costs = _convert_matrix("objectives", objectives)
    objective_count, variable_count = costs.shape
    if not (1 <= objective_count <= MAX_OBJECTIVES and variable_count):
        raise InputError(
            f"objectives: expected a row for each of 1 to {MAX_OBJECTIVES} objectives, and a "
            f"column for each variable, got the shape {costs.shape}."
        )
    rows = csr_array((0, variable_count)) if matrix is None else _convert_matrix("matrix", matrix)
    if 0 in rows.shape:
        rows = csr_array((0, variable_count))
    row_count = rows.shape[0]
    validate_model_size(variable_count, row_count)
    if rows.shape[1] != variable_count:
        raise InputError(
            f"matrix: expected {variable_count} columns, as objectives has, got {rows.shape[1]}."
        )
    if row_count and lower is None and upper is None:
        raise InputError("matrix: its rows have no bounds. Give lower, upper or both.")
    with prefix_error_location("senses"):
        entries = [senses] * objective_count if isinstance(senses, str) else senses
        valid_senses = list(map(validate_sense, _validate_length(entries, objective_count)))
    with prefix_error_location("ids"):
        labels = [f"x{index + 1}" for index in range(variable_count)] if ids is None else ids
        names = list(map(validate_project_id, _validate_length(labels, variable_count)))
    model = LinearModel(
        names,
        _convert_bounds("min_values", min_values, variable_count, -np.inf),
        _convert_bounds("max_values", max_values, variable_count, np.inf),
        [
            LinearObjective(f"z{number}", sense, row)
            for number, (sense, row) in enumerate(
                zip(valid_senses, costs.toarray(), strict=True), 1
            )
        ],
        [f"row {index + 1}" for index in range(row_count)],
        rows,
        _convert_bounds("lower", lower, row_count, -np.inf),
        _convert_bounds("upper", upper, row_count, np.inf),
    )
    return build_model_document(derive_integer_bounds(model))


def _validate_length(entries: Any, expected: int) -> list[Any]:
    if isinstance(entries, str) or not hasattr(entries, "__len__") or len(entries) != expected:
        raise InputError(f"expected a list of {expected} entries.")
    return list(entries)


def _convert_array(name: str, values: Any) -> np.ndarray:
    """Return `values` as floats that print as the same decimals."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError
        is_narrow = array.dtype in (np.float16, np.float32)
        converted = (array.astype(str) if is_narrow else array).astype(float)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name}: expected a rectangular array of numbers.") from None
    if np.isnan(converted).any():
        raise InputError(f"{name}: expected numbers, found NaN or None.")
    is_large = (abs(converted) >= MAX_EXACT_INTEGER) & np.isfinite(converted)
    if array.dtype.kind != "f" and is_large.any():
        raise InputError(f"{name}: an integer is 2**53 or more. Use a larger unit, or from_dict.")
    return converted


def _convert_matrix(name: str, values: Any) -> csr_array:
    if issparse(values):
        matrix = csr_array(values.reshape(1, -1) if values.ndim == 1 else values, copy=True)
        matrix.data = _convert_array(name, matrix.data)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    elif (array := _convert_array(name, values)).ndim in (1, 2):
        matrix = csr_array(np.atleast_2d(array))
    else:
        raise InputError(f"{name}: expected two dimensions, got the shape {array.shape}.")
    if np.isinf(matrix.data).any():
        raise InputError(f"{name}: expected finite numbers, found an infinity.")
    return matrix


def _convert_bounds(name: str, values: Any, count: int, default: float) -> np.ndarray:
    if isinstance(values, list | tuple):
        values = [default if value is None else value for value in values]
    bounds = _convert_array(name, default if values is None else values)
    if bounds.shape not in ((), (count,)):
        raise InputError(f"{name}: expected one number or {count}, got the shape {bounds.shape}.")
    if (bounds == -default).any():
        raise InputError(f"{name}: no value satisfies the bound {-default}. Use None for no bound.")
    return np.full(count, bounds)
