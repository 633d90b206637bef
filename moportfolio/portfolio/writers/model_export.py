"""Exports an instance as a model for another solver."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from moportfolio.core.errors import (
    InputError,
    escape_control_characters,
    format_quoted_list,
    quote_text,
)
from moportfolio.formats.atomic import validate_writable
from moportfolio.formats.content import FilePath
from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
    write_output,
)
from moportfolio.formats.tabular.names import find_column
from moportfolio.portfolio.model.instance import Instance, validate_instance
lazy from moportfolio.portfolio.writers.milp_output import format_milp, format_mop
lazy from moportfolio.portfolio.writers.qubo import format_qubo

MODEL_SUFFIXES = (".lp", ".mps", ".mop", ".bqm.json")


def validate_model_path(path: Path, force: bool, inputs: Sequence[Path] = ()) -> None:
    """Raise InputError unless a model can be written to `path` without replacing another file."""
    validate_writable(path, inputs)
    if not path.name.lower().endswith(MODEL_SUFFIXES):
        raise InputError(
            f"{escape_control_characters(str(path))}: cannot write this kind of model. "
            "End its name with .lp, .mps, .mop or .bqm.json."
        )
    validate_overwrite(path, OutputKind.MODEL, force)


def write_model(
    instance: Instance,
    path: FilePath,
    objective_weights: Mapping[str, Any] | None = None,
    force: bool = False,
) -> None:
    """Write the model that maximises a weighted sum of the objectives, minimised ones negated.

    Args:
        instance: The problem. Estimates are sampled from its `seed`.
        path: The file, ending in .lp or .mps; .bqm.json, for a QUBO; or .mop, which keeps every
            objective and takes no weights.
        objective_weights: Objective to a weight of 0 or more, on totals in the user's units.
            An objective that is left out has the weight 0. Optional with one objective.
        force: Whether to replace a file that is not an earlier export.
    """
    validate_instance("write_model", instance)
    path = Path(path)
    validate_model_path(path, force)
    suffix = path.suffix.lower()
    if suffix == ".mop":
        if objective_weights is not None:
            raise InputError(
                "--objective-weights: a .mop file keeps every objective. Leave it out."
            )
        text = format_mop(instance)
    elif suffix == ".json":
        text = format_qubo(instance, _resolve_weights(instance, objective_weights))
    else:
        text = format_milp(instance, _resolve_weights(instance, objective_weights), suffix)
    with write_output(path, OutputKind.MODEL) as temporary:
        temporary.write_text(text, "ascii")


def _resolve_weights(instance: Instance, given: Mapping[str, Any] | None) -> dict[str, Fraction]:
    """Return each objective with a positive weight."""
    names = list(instance.objectives)
    if given is None and len(names) > 1:
        example = quote_text(",".join(f"{name}=1" for name in names))
        raise InputError(
            f"the objectives {format_quoted_list(names)} need weights to become one. "
            f"Add --objective-weights, as in {example}, or write a .mop file."
        )
    weights: dict[str, Fraction] = {}
    for typed_name, value in ({names[0]: 1} if given is None else given).items():
        try:
            name = find_column(typed_name, names, "--objective-weights")
        except InputError:
            raise InputError(
                f"--objective-weights: {quote_text(typed_name)} does not name one objective. "
                f"The objectives are {format_quoted_list(names)}."
            ) from None
        if name in weights:
            raise InputError(f"--objective-weights: {quote_text(name)} has two weights. Keep one.")
        try:
            weights[name] = Fraction(str(value))
        except ValueError:
            weights[name] = Fraction(-1)
        if weights[name] < 0:
            raise InputError(
                f"--objective-weights: the weight of {quote_text(name)} must be 0 or more, got "
                f"{value}. A minimised objective is negated for you."
            )
    if not any(weights.values()):
        raise InputError("--objective-weights: give one objective a weight above 0.")
    return {name: weight for name, weight in weights.items() if weight}
