"""The MILP in the user's units, as LP or MPS text written by HiGHS."""

import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import highspy
import numpy as np

from moportfolio.core.errors import InputError
from moportfolio.core.highs_options import set_highs_options
from moportfolio.portfolio.formulation.kernel_columns import scale_column
from moportfolio.portfolio.formulation.milp import Milp, build_milp, create_highs_model
from moportfolio.portfolio.formulation.problem import (
    Formulation,
    build_formulation,
    get_objectives,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.writers.json_output import encode_value
from moportfolio.portfolio.writers.variable_names import (
    NameRegistry,
    describe_variables,
    list_variable_labels,
)

MAX_NAME_LENGTH = 80
_COMMENT_PREFIXES = {".lp": "\\", ".mps": "*"}
# LP readers take these for a number, an exponent or a keyword, and MPS readers for a section.
_RESERVED_NAME = re.compile(
    r"\d.*|e(\d.*)?|inf.*|nan.*|(max|min)(imi[sz]e|imum)?|st|subject|such|bounds?|free|end|sos\d?"
    r"|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semis?|obj|name|rows|columns|rhs|ranges|endata|",
    re.IGNORECASE,
)


def format_milp(instance: Instance, weights: Mapping[str, Fraction], suffix: str) -> str:
    """Return the model that maximises the objectives in `weights`, for the suffix .lp or .mps."""
    objectives = [each for each in get_objectives(instance) if each.name in weights]
    formulation = build_formulation(instance, objectives=objectives)
    milp = build_milp(formulation.problem, formulation.tails)
    terms = [
        (weights[objective.name], scale)
        for objective, scale in zip(objectives, formulation.objective_scales, strict=True)
    ]
    row_scales, column_scales = _compute_scales(formulation, milp)
    costs = np.array([float(weight * scale.step) for weight, scale in terms]) @ milp.objectives
    rows = np.arange(len(row_scales)).repeat(np.diff(milp.row_offsets))
    scaled = milp._replace(
        values=milp.values * row_scales[rows] / column_scales[milp.column_indices],
        upper_bounds=milp.upper_bounds * row_scales,
    )
    model = create_highs_model(scaled, costs / column_scales)
    model.offset_ = float(sum(weight * scale.sign * scale.offset for weight, scale in terms))
    column_names = model.col_names_ = _list_column_names(formulation, milp)
    model.row_names_ = _list_row_names(formulation, milp)
    model.model_name_ = "portfolio"

    highs = highspy.Highs()
    set_highs_options(highs, output_flag=False, small_matrix_value=1e-12)
    if highs.passModel(model) != highspy.HighsStatus.kOk or abs(model.col_cost_).max() >= 1e20:
        raise InputError(
            "HiGHS takes amounts from 1e-12 to 1e15 in size, and the model has others. "
            "Give the amounts or the weights in another unit, such as thousands."
        )
    with TemporaryDirectory() as directory:
        path = Path(directory, f"model{suffix}")
        if highs.writeModel(str(path)) == highspy.HighsStatus.kError:
            raise RuntimeError(f"HiGHS failed to write the {suffix} model.")
        body = path.read_text("ascii")
    comments = [
        "Exported by moportfolio. Each binary variable is named by its project's id, except:"
    ]
    comments += [
        f"{name} is {encode_value(entry)}"
        for name, entry in zip(column_names, describe_variables(instance), strict=False)
        if name != entry["id"]
    ]
    if len(comments) == 1:
        comments = [comments[0].replace(", except:", ".")]
    return "".join(f"{_COMMENT_PREFIXES[suffix]} {comment}\n" for comment in comments) + body


def _compute_scales(formulation: Formulation, milp: Milp) -> tuple[np.ndarray, np.ndarray]:
    """Return the size, in the user's units, of one integer unit of each row and each column."""
    instance = formulation.instance
    steps = [float(scale.step) for scale in formulation.objective_scales]
    for limit, side in formulation.limit_rows:
        row, _ = limit.build_row(side)
        steps.append(scale_column(instance, row, is_limit=True).step / row.denominator)
    row_scales, column_scales = np.ones(len(milp.upper_bounds)), np.ones(milp.objectives.shape[1])
    row_scales[: milp.limit_row_count] = steps[len(formulation.objectives) :]
    # The rows and the columns of the tails come last.
    row_end, column_end = len(row_scales), len(column_scales)
    for tail in reversed(formulation.tails):
        scenario_count, step = len(tail.weights), steps[tail.column_index] * tail.tail_weight
        row_scales[row_end - scenario_count : row_end] = step
        column_scales[column_end - scenario_count - 1 : column_end] = step
        row_end, column_end = row_end - scenario_count, column_end - scenario_count - 1
    return row_scales, column_scales


def _list_column_names(formulation: Formulation, milp: Milp) -> list[str]:
    labels = list_variable_labels(formulation.instance)
    valid = {label for label in labels if _sanitize_name(label) == label}
    registry = NameRegistry(valid)
    names = [
        each if each in valid else registry.register_name(_sanitize_name(each)) for each in labels
    ]
    auxiliary = [f"link_{names[first]}_{names[second]}" for first, second in milp.link_ends]
    for number, tail in enumerate(formulation.tails, 1):
        auxiliary.append(f"tail{number}_threshold")
        auxiliary += [f"tail{number}_excess_{index + 1}" for index in range(len(tail.weights))]
    return names + list(map(registry.register_name, auxiliary))


def _list_row_names(formulation: Formulation, milp: Milp) -> list[str]:
    labels = [f"{limit.label} {side}" for limit, side in formulation.limit_rows]
    labels += formulation.rule_labels
    scenario_count = sum(len(tail.weights) for tail in formulation.tails)
    labels += ["link"] * (len(milp.upper_bounds) - len(labels) - scenario_count)
    labels += ["scenario"] * scenario_count
    registry = NameRegistry()
    return [registry.register_name(_sanitize_name(label)) for label in labels]


def _sanitize_name(label: str) -> str:
    """Return a name that every LP and MPS reader accepts."""
    letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    name = re.sub(r"\W+", "_", letters).strip("_")[:MAX_NAME_LENGTH]
    return f"x_{name}" if _RESERVED_NAME.fullmatch(name) else name
