"""An instance as an LP, MPS or MOP file, with names that other solvers accept."""

from collections.abc import Callable, Collection, Mapping
from decimal import Context
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array, hstack

from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.models.linear_model import LinearModel, LinearObjective
from moportfolio.portfolio.readers.models.mps_format import NEGATION_COMMENT, UNIT_COMMENT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.writers.json_output import encode_value
from moportfolio.portfolio.writers.milp_conversion import ConvertedModel, convert_instance
from moportfolio.portfolio.writers.milp_direct import restore_linear_model
from moportfolio.portfolio.writers.milp_text import (
    ExportedModel,
    iterate_lp_lines,
    iterate_mps_lines,
    sanitize_mop_name,
    sanitize_name,
)
from moportfolio.portfolio.writers.variable_names import create_valid_names, describe_variables

_MAX_COST = 1e20  # solvers take it for infinity
_UNIT_CONTEXT = Context(prec=24)


def format_milp(instance: Instance, weights: Mapping[str, Fraction], suffix: str) -> str:
    """Return the model that maximises the objectives in `weights`, for the suffix .lp or .mps."""
    (model, integer_count, _), entries = _build_model(instance, weights, is_integral=False)
    costs, constant, remarks = np.zeros(len(model.variable_names)), 0.0, []
    for objective in model.objectives:
        factor = float(weights.get(objective.name, 0)) * (1 if objective.sense == "max" else -1)
        costs += factor * objective.coefficients
        constant += factor * objective.constant
    if constant:
        model, costs = _add_constant_variable(model), np.append(costs, constant)
    if not model.row_names:  # GLPK refuses an empty constraint section.
        model = model._replace(
            row_names=["unlimited"],
            matrix=csr_array((1, len(costs))),
            row_lower=np.full(1, -np.inf),
            row_upper=np.zeros(1),
        )
    _validate_costs(costs)
    objective = LinearObjective("obj", "max", costs)
    if suffix == ".mps":  # CBC ignores OBJSENSE, and GLPK refuses it.
        objective = objective.reverse_sense()
        remarks = ["The objective is negated and minimised: its optimum is minus the weighted sum."]
    model, comments = _assign_names(model._replace(objectives=[objective]), entries, sanitize_name)
    exported = ExportedModel(model, integer_count, comments + remarks)
    if suffix == ".lp":
        return "\n".join(iterate_lp_lines(exported)) + "\n"
    return "\n".join(iterate_mps_lines(exported, "{:.15g}".format)) + "\n"


def format_mop(instance: Instance) -> str:
    """Return the integer program with every objective."""
    (model, integer_count, units), entries = _build_model(instance, instance.objectives, True)
    has_both_senses = len(set(instance.objectives.values())) > 1
    names = create_valid_names(list(instance.objectives), sanitize_mop_name)
    objectives, remarks = [], []
    for name, objective in zip(names, model.objectives, strict=True):
        _validate_costs(objective.coefficients)
        if unit := units.get(objective.name):
            remarks.append(
                f"{UNIT_COMMENT} {name} {_UNIT_CONTEXT.divide(*unit.as_integer_ratio()):.23e}"
            )
        if has_both_senses and objective.sense == "max":
            objective = objective.reverse_sense()
            remarks.append(f"{NEGATION_COMMENT} {name}")
        objectives.append(objective._replace(name=name))
    model, comments = _assign_names(
        model._replace(objectives=objectives), entries, sanitize_mop_name
    )
    exported = ExportedModel(model, integer_count, comments + remarks)
    return "\n".join(iterate_mps_lines(exported, _format_exactly)) + "\n"


def _validate_costs(costs: np.ndarray) -> None:
    if abs(costs).max() >= _MAX_COST:
        raise InputError(
            f"solvers take objective coefficients below {_MAX_COST:g}, and the model has larger "
            "ones. Give the amounts or the weights in another unit, such as millions."
        )


def _format_exactly(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _build_model(
    instance: Instance, objective_names: Collection[str], is_integral: bool
) -> tuple[ConvertedModel, list[Document]]:
    """Return the model, and what each of its first variables stands for."""
    if instance.is_model and (model := restore_linear_model(instance.to_dict())):
        return ConvertedModel(model, len(instance.ids), {}), [{"id": key} for key in instance.ids]
    return convert_instance(instance, objective_names, is_integral), describe_variables(instance)


def _add_constant_variable(model: LinearModel) -> LinearModel:
    """Readers disagree on an objective constant, so it is the cost of a column fixed at 1."""
    return model._replace(
        variable_names=[*model.variable_names, "constant"],
        lower=np.append(model.lower, 1),
        upper=np.append(model.upper, 1),
        matrix=hstack([model.matrix, csr_array((len(model.row_names), 1))], "csr"),
    )


def _assign_names(
    model: LinearModel, entries: list[Document], sanitize: Callable[[str], str]
) -> tuple[LinearModel, list[str]]:
    """Return `model` with valid names, and comments that explain the variables."""
    names = create_valid_names(model.variable_names, sanitize)
    objective_names = [objective.name for objective in model.objectives]
    row_names = create_valid_names(model.row_names, sanitize, objective_names)
    exceptions = [
        f"{name} is {encode_value(entry)}"
        for name, entry in zip(names, entries, strict=False)
        if name != entry["id"] or "quantity" in entry
    ]
    title = "Exported by moportfolio. Each variable is named by its project's id"
    comments = [title + (", except:" if exceptions else "."), *exceptions]
    return model._replace(variable_names=names, row_names=row_names), comments
