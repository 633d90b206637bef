"""The MILP in the user's units, with names and magnitudes that other solvers accept."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from moportfolio.core.errors import InputError
from moportfolio.portfolio.formulation.builder import Formulation, build_formulation, get_objectives
from moportfolio.portfolio.formulation.milp import Milp, build_milp
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.writers.json_output import encode_value
from moportfolio.portfolio.writers.milp_text import (
    NamedModel,
    iterate_lp_lines,
    iterate_mps_lines,
    sanitize_name,
)
from moportfolio.portfolio.writers.variable_names import (
    NameRegistry,
    describe_variables,
    list_variable_labels,
)

# A row whose largest coefficient lies outside this range is scaled, since solvers' tolerances are
# absolute. The objective keeps the user's units.
_MIN_ROW_MAGNITUDE, _MAX_ROW_MAGNITUDE = 1e-2, 1e7
_MAX_COST = 1e20  # solvers take it for infinity


def format_milp(instance: Instance, weights: Mapping[str, Fraction], suffix: str) -> str:
    """Return the model that maximises the objectives in `weights`, for the suffix .lp or .mps."""
    objectives = [objective for objective in get_objectives(instance) if objective.name in weights]
    formulation = build_formulation(instance, objectives=objectives)
    milp = build_milp(formulation.problem, formulation.convex_terms)
    terms = [
        (weights[objective.name], scale)
        for objective, scale in zip(objectives, formulation.objective_scales, strict=True)
    ]
    row_scales, column_scales = _compute_scales(formulation, milp)
    costs = np.array([float(weight * scale.step) for weight, scale in terms]) @ milp.objectives
    costs /= column_scales
    matrix = csr_array(
        (milp.rows.entries[:, 1].astype(float), milp.rows.entries[:, 0], milp.rows.offsets),
        (len(row_scales), len(costs)),
    ) @ diags_array(1 / column_scales)
    row_scales = _normalize_row_scales(row_scales, matrix)
    column_names = _list_column_names(formulation, milp)
    model = NamedModel(
        costs,
        (diags_array(row_scales) @ matrix).sorted_indices(),
        milp.rows.bounds * row_scales,
        milp.column_lower_bounds,
        milp.column_upper_bounds,
        milp.variable_count,
        column_names,
        _list_row_names(formulation, milp),
        _list_comments(instance, column_names),
    )
    offset = float(sum(weight * scale.sign * scale.offset for weight, scale in terms))
    model = _add_constant(model, offset) if offset else model
    if not model.row_names:  # GLPK refuses an empty constraint section.
        empty_row = csr_array((1, len(model.costs)))
        model = model._replace(matrix=empty_row, upper_bounds=np.zeros(1), row_names=["unlimited"])
    if abs(model.costs).max() >= _MAX_COST:
        raise InputError(
            f"solvers take objective coefficients below {_MAX_COST:g}, and the model has larger "
            "ones. Give the amounts or the weights in another unit, such as millions."
        )
    return "\n".join((iterate_lp_lines if suffix == ".lp" else iterate_mps_lines)(model)) + "\n"


def _normalize_row_scales(row_scales: np.ndarray, matrix: csr_array) -> np.ndarray:
    """Return `row_scales`, times a power of ten for each row of extreme magnitude."""
    magnitudes = abs(matrix).max(axis=1).toarray() * row_scales if matrix.nnz else row_scales
    magnitudes = np.where(magnitudes > 0, magnitudes, 1)
    is_extreme = (magnitudes < _MIN_ROW_MAGNITUDE) | (magnitudes > _MAX_ROW_MAGNITUDE)
    return np.where(is_extreme, row_scales * 10 ** (3 - np.floor(np.log10(magnitudes))), row_scales)


def _add_constant(model: NamedModel, offset: float) -> NamedModel:
    """Readers disagree on an objective constant, so it is the cost of a column fixed at 1."""
    return model._replace(
        costs=np.append(model.costs, offset),
        matrix=hstack([model.matrix, csr_array((len(model.row_names), 1))], "csr"),
        column_lower_bounds=np.append(model.column_lower_bounds, 1),
        column_upper_bounds=np.append(model.column_upper_bounds, 1),
        column_names=[
            *model.column_names,
            NameRegistry(model.column_names).register_name("constant"),
        ],
    )


def _list_comments(instance: Instance, column_names: list[str]) -> list[str]:
    exceptions = [
        f"{name} is {encode_value(entry)}"
        for name, entry in zip(column_names, describe_variables(instance), strict=False)
        if name != entry["id"]
    ]
    title = "Exported by moportfolio. Each binary variable is named by its project's id"
    return [title + (", except:" if exceptions else "."), *exceptions]


def _compute_scales(formulation: Formulation, milp: Milp) -> tuple[np.ndarray, np.ndarray]:
    """Return the size, in the user's units, of one integer unit of each row and each column."""
    units = [float(origin.unit) for origin in formulation.origins]
    steps = [*(float(scale.step) for scale in formulation.objective_scales), *units]
    row_scales, column_scales = np.ones(len(milp.rows.bounds)), np.ones(milp.objectives.shape[1])
    row_scales[: len(units)] = units
    # The rows and the columns of the convex terms come last.
    row_end, column_end = len(row_scales), len(column_scales)
    for term in reversed(formulation.convex_terms):
        cell_count, step = len(term.constants), steps[term.column_index] * term.total_weight
        row_scales[row_end - cell_count : row_end] = step
        column_scales[column_end - cell_count - 1 : column_end] = step
        row_end, column_end = row_end - cell_count, column_end - cell_count - 1
    return row_scales, column_scales


def _list_column_names(formulation: Formulation, milp: Milp) -> list[str]:
    labels = list_variable_labels(formulation.instance)
    valid = {label for label in labels if sanitize_name(label) == label}
    registry = NameRegistry(valid)
    names = [
        label if label in valid else registry.register_name(sanitize_name(label))
        for label in labels
    ]
    auxiliary = ["auxiliary"] * (milp.variable_count - len(names))
    auxiliary += [f"link_{names[first]}_{names[second]}" for first, second in milp.link_ends]
    for number, term in enumerate(formulation.convex_terms, 1):
        auxiliary.append(f"tail{number}_threshold")
        auxiliary += [f"tail{number}_excess_{index + 1}" for index in range(len(term.constants))]
    return names + [registry.register_name(sanitize_name(label)) for label in auxiliary]


def _list_row_names(formulation: Formulation, milp: Milp) -> list[str]:
    labels = list(map(formulation.format_origin, formulation.origins))
    cell_count = sum(len(term.constants) for term in formulation.convex_terms)
    labels += ["link"] * (len(milp.rows.bounds) - len(labels) - cell_count) + [
        "scenario"
    ] * cell_count
    registry = NameRegistry()
    return [registry.register_name(sanitize_name(label)) for label in labels]
