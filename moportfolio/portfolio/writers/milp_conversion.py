"""The solver's formulation as a linear model, with a label for each variable and row."""

from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from moportfolio.portfolio.formulation.builder import Formulation, build_formulation, get_objectives
from moportfolio.portfolio.formulation.flow_terms import FlowTerm
from moportfolio.portfolio.formulation.milp import Milp, build_milp
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.models.linear_model import LinearModel, LinearObjective
from moportfolio.portfolio.writers.variable_names import list_variable_labels

# A row whose largest coefficient lies outside this range is scaled, since solvers' tolerances are
# absolute. The objective keeps the user's units.
_MIN_ROW_MAGNITUDE, _MAX_ROW_MAGNITUDE = 1e-2, 1e7


class ConvertedModel(NamedTuple):
    model: LinearModel
    integer_count: int  # the first variables are integer, and the others continuous
    units: dict[str, Fraction]  # by objective, the factor of its coefficients that floats round


def convert_instance(
    instance: Instance, objective_names: Collection[str], is_integral: bool
) -> ConvertedModel:
    """If `is_integral`, all variables are bounded integers and all rows in integer units."""
    objectives = [item for item in get_objectives(instance) if item.name in objective_names]
    formulation = build_formulation(instance, objectives=objectives, is_exported=True)
    milp = build_milp(formulation.problem, formulation.convex_terms)
    (offsets, entries, bounds), column_count = milp.rows, milp.objectives.shape[1]
    matrix = csr_array(
        (entries[:, 1].astype(float), entries[:, 0], offsets), (len(bounds), column_count)
    )
    linear_objectives, units = [], {}
    for objective, scale, counts in zip(
        objectives, formulation.objective_scales, milp.objectives.tolist(), strict=True
    ):
        exact = [scale.sign * scale.step * count if count else 0 for count in counts]
        costs = np.array(exact, float)
        if any(cost and Fraction(repr(float(cost))) != cost for cost in exact):
            units[objective.name] = scale.step
        sense = instance.objectives[objective.name]
        linear_objectives.append(LinearObjective(objective.name, sense, costs, float(scale.offset)))
    model = LinearModel(
        _list_column_labels(formulation, milp),
        milp.column_lower_bounds,
        milp.column_upper_bounds,
        linear_objectives,
        _list_row_labels(formulation, milp),
        matrix,
        np.full(len(bounds), -np.inf),
        bounds.astype(float),
    )
    if is_integral:
        return ConvertedModel(_bound_variables(model, formulation), column_count, units)
    return ConvertedModel(_scale_to_user_units(model, formulation), milp.variable_count, {})


def _locate_terms(shape: tuple[int, int], formulation: Formulation) -> list[tuple[slice, slice]]:
    """Return the rows and the columns of each convex term. They come last."""
    (row_end, column_end), locations = shape, []
    for term in reversed(formulation.convex_terms):
        row_start = row_end - len(term.build_epigraph(0)[1].bounds)
        column_start = column_end - term.column_count
        locations.append((slice(row_start, row_end), slice(column_start, column_end)))
        row_end, column_end = row_start, column_start
    return locations[::-1]


def _bound_variables(model: LinearModel, formulation: Formulation) -> LinearModel:
    """A best threshold of a term is a quantile of its cells, so that of their ranges bounds it."""
    lower, upper = model.lower.copy(), model.upper.copy()
    for term, (_, columns) in zip(
        formulation.convex_terms, _locate_terms(model.matrix.shape, formulation), strict=True
    ):
        if isinstance(term, FlowTerm):
            lower[columns], upper[columns] = 0, term.compute_upper_bound()
            continue
        lowest = np.minimum(term.coefficients, 0).sum(axis=0) + term.constants
        highest = np.maximum(term.coefficients, 0).sum(axis=0) + term.constants
        is_maximum = bool((term.max_weights >= term.total_weight).all())
        # The best thresholds lie between the cells at this rank and the next.
        rank = term.total_weight if is_maximum else term.total_weight + 1
        low, high = (_find_ranked_cell(x, term.max_weights, rank) for x in (lowest, highest))
        lower[columns.start] = low
        upper[columns] = high, *np.maximum(highest - low, 0) * (not is_maximum)
    return model._replace(lower=lower, upper=upper)


def _find_ranked_cell(cells: np.ndarray, weights: np.ndarray, rank: int) -> int:
    """Return the highest cell at which the weights from the top reach `rank`, or the lowest."""
    order = np.argsort(-cells)
    return int(
        cells[order[min(int(np.searchsorted(weights[order].cumsum(), rank)), len(cells) - 1)]]
    )


def _scale_to_user_units(model: LinearModel, formulation: Formulation) -> LinearModel:
    units = [float(origin.unit) for origin in formulation.origins]
    steps = [*(float(scale.step) for scale in formulation.objective_scales), *units]
    row_scales, column_scales = map(np.ones, model.matrix.shape)
    row_scales[: len(units)] = units
    for term, (rows, columns) in zip(
        formulation.convex_terms, _locate_terms(model.matrix.shape, formulation), strict=True
    ):
        row_scales[rows] = column_scales[columns] = steps[term.column_index] * term.total_weight
    matrix = model.matrix @ diags_array(1 / column_scales)
    row_scales = _normalize_row_scales(row_scales, matrix)
    return model._replace(
        objectives=[
            objective._replace(coefficients=objective.coefficients / column_scales)
            for objective in model.objectives
        ],
        matrix=(diags_array(row_scales) @ matrix).sorted_indices(),
        row_upper=model.row_upper * row_scales,
    )


def _normalize_row_scales(row_scales: np.ndarray, matrix: csr_array) -> np.ndarray:
    """Return `row_scales`, times a power of ten for each row of extreme magnitude."""
    magnitudes = abs(matrix).max(axis=1).toarray() if matrix.nnz else np.zeros(len(row_scales))
    # An empty row keeps its integer bound, so that no tolerance lets it pass.
    row_scales = np.where(magnitudes > 0, row_scales, 1)
    magnitudes = magnitudes * row_scales
    magnitudes = np.where(magnitudes > 0, magnitudes, 1)
    is_extreme = (magnitudes < _MIN_ROW_MAGNITUDE) | (magnitudes > _MAX_ROW_MAGNITUDE)
    return np.where(is_extreme, row_scales * 10 ** (3 - np.floor(np.log10(magnitudes))), row_scales)


def _list_column_labels(formulation: Formulation, milp: Milp) -> list[str]:
    labels = list_variable_labels(formulation.instance)
    labels += ["auxiliary"] * (milp.variable_count - len(labels))
    labels += [f"link_{labels[first]}_{labels[second]}" for first, second in milp.link_ends]
    for number, term in enumerate(formulation.convex_terms, 1):
        if isinstance(term, FlowTerm):
            labels += ["flow"] * term.column_count
            continue
        labels.append(f"term{number}_threshold")
        labels += [f"term{number}_excess_{index + 1}" for index in range(len(term.constants))]
    return labels


def _list_row_labels(formulation: Formulation, milp: Milp) -> list[str]:
    labels = list(map(formulation.format_origin, formulation.origins))
    return labels + ["definition"] * (len(milp.rows.bounds) - len(labels))
