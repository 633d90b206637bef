"""From a MOP, MPS or LP file with its input options to a document and its source."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import highspy

from moportfolio.core.errors import InputError, format_quoted_list, format_unknown_name, quote_text
from moportfolio.formats.content import FilePath
from moportfolio.formats.tabular.names import match_columns
from moportfolio.formats.text import decode_text
from moportfolio.portfolio.readers.document_input import read_document
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.schema.document import MAX_OBJECTIVES, Document
from moportfolio.portfolio.schema.source import Source
lazy from moportfolio.portfolio.readers.models.highs_reader import ParsedModel
lazy from moportfolio.portfolio.readers.models.linear_model import (
    LinearModel,
    LinearObjective,
    build_model_document,
    validate_model_size,
)
lazy from moportfolio.portfolio.readers.models.lp_format import parse_lp
lazy from moportfolio.portfolio.readers.models.mps_format import parse_mps
lazy from moportfolio.portfolio.readers.models.variable_bounds import derive_integer_bounds

MODEL_SUFFIXES = (".mop", ".mps", ".lp")

_PROJECT_KEYS = ("id", "name", "starts", "options", "quantity", "count")


def is_model_file(path: FilePath) -> bool:
    return Path(path).suffix.lower() in MODEL_SUFFIXES


def read_model(path: FilePath, content: bytes, options: InputOptions) -> tuple[Document, Source]:
    """Return the document of a model file, with a note on all that it does not use as written."""
    text = decode_text(content, options.encoding)[0].replace("\r\n", "\n").replace("\r", "\n")
    parsed = (parse_lp if Path(path).suffix.lower() == ".lp" else parse_mps)(text)
    model, notes = parsed.model, parsed.notes
    validate_model_size(len(model.variable_names), len(model.row_names))
    if not model.variable_names:
        raise InputError("the model has no variables. Check that this is the right file.")
    _validate_integrality(parsed)
    selected = _select_objectives(model, options, notes)
    unused = [item for item in model.objectives if item.name not in selected]
    objectives = [_rename_objective(item, notes) for item in (*selected.values(), *unused)]
    bounded = derive_integer_bounds(model)
    notes += _list_model_notes(model, unused, set(selected))

    document = build_model_document(bounded._replace(objectives=objectives))
    document["objectives"] = {item.name: item.sense for item in objectives[: len(selected)]}
    other_options = replace(options, maximize=(), minimize=(), objectives=None, encoding=None)
    document, source = read_document({"name": Path(path).stem} | document, other_options)
    return document, replace(
        source, options=options.format_arguments(), notes=(*notes, *source.notes)
    )


def _validate_integrality(parsed: ParsedModel) -> None:
    """Refuse continuous variables, except those fixed at a whole value, as Pyomo's constant is."""
    model, kinds = parsed.model, highspy.HighsVarType
    is_fixed = (model.lower == model.upper) & (model.lower == np.floor(model.lower))
    offsets = model.matrix.indptr
    is_singleton = (np.diff(offsets) == 1) & (model.row_lower == model.row_upper)
    entries = offsets[:-1][is_singleton]
    is_whole = model.row_lower[is_singleton] % model.matrix.data[entries] == 0
    is_fixed[model.matrix.indices[entries[is_whole]]] = True
    for kind, description, advice in (
        (kinds.kContinuous, "continuous", "Declare each as integer, in a small enough unit"),
        (kinds.kSemiContinuous, "semi-continuous", "Use an integer and a binary variable for each"),
        (kinds.kSemiInteger, "semi-integer", "Use an integer and a binary variable for each"),
    ):
        is_refused = np.array([other == kind for other in parsed.variable_types])
        if kind == kinds.kContinuous:
            is_refused &= ~is_fixed
        if names := _select_names(model.variable_names, is_refused):
            raise InputError(
                f"variables must be binary or integer, but these are {description}: "
                f"{format_quoted_list(names)}. {advice}."
            )


def _select_objectives(
    model: LinearModel, options: InputOptions, notes: list[str]
) -> dict[str, LinearObjective]:
    """Return the rows that `options` name, or else the file's own objectives."""
    own = {objective.name: objective for objective in model.objectives}
    selected: dict[str, LinearObjective] = {}
    for typed_name, sense in options.list_objectives():
        name = _find_row([*own, *model.row_names], typed_name, f"--{sense}imize")
        if name in selected:
            raise InputError(f"--{sense}imize: {quote_text(name)} is named twice. Name it once.")
        if name in own:
            selected[name] = own[name]._replace(sense=sense)
            continue
        index = model.row_names.index(name)
        selected[name] = LinearObjective(name, sense, model.matrix[[index]].toarray()[0])
        if np.isfinite([model.row_lower[index], model.row_upper[index]]).any():
            notes.append(f"The row {quote_text(name)} is an objective, and its bounds still apply.")
    selected = selected or own
    if not 1 <= len(selected) <= MAX_OBJECTIVES:
        raise InputError(
            f"the model has {len(selected):,} objectives. Name 1 to {MAX_OBJECTIVES} rows with "
            "--maximize and --minimize."
        )
    return selected


def _find_row(row_names: list[str], typed_name: str, option: str) -> str:
    # Pyomo writes the constraint "value" as "c_l_value_", "c_u_value_" or "c_e_value_".
    decorated = {f"c_{side}_{typed_name}_" for side in "lue"}
    matches = match_columns(typed_name, row_names) or list(decorated.intersection(row_names))
    if not matches:
        raise InputError(f"{option}: {format_unknown_name('row', typed_name, row_names)}")
    if len(matches) > 1 or row_names.count(matches[0]) > 1:
        raise InputError(
            f"{option}: several rows match {quote_text(typed_name)}: "
            f"{format_quoted_list(matches)}. Give one row a name of its own, and name it in full."
        )
    return matches[0]


def _rename_objective(objective: LinearObjective, notes: list[str]) -> LinearObjective:
    if objective.name not in _PROJECT_KEYS:
        return objective
    name = f"{objective.name} objective"
    notes.append(f"The row {quote_text(objective.name)} is shown as {quote_text(name)}.")
    return objective._replace(name=name)


def _list_model_notes(
    model: LinearModel, unused: list[LinearObjective], selected_names: set[str]
) -> list[str]:
    is_free = np.isinf(model.row_lower) & np.isinf(model.row_upper)
    free_rows = _select_names(model.row_names, is_free)
    is_derived = np.isinf(model.lower) | np.isinf(model.upper)
    subjects = {
        "Objectives of the file that were not named are not optimised": [
            objective.name for objective in unused
        ],
        "Rows without a bound have no effect": [
            name for name in free_rows if name not in selected_names
        ],
        "Missing bounds were derived from the rows": _select_names(
            model.variable_names, is_derived
        ),
    }
    return [f"{text}: {format_quoted_list(names)}." for text, names in subjects.items() if names]


def _select_names(names: Sequence[str], mask: np.ndarray) -> list[str]:
    return [names[index] for index in np.flatnonzero(mask).tolist()]
