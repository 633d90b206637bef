"""A linear model as LP, free MPS or MOP text, in the subset that HiGHS, CBC and GLPK all read."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from moportfolio.portfolio.readers.models.linear_model import LinearModel

MAX_NAME_LENGTH = 80  # CBC takes 100 characters, which leaves room for a prefix and a suffix
MAX_COMMENT_LENGTH = 200

_COMPARISONS = {"L": "<=", "G": ">=", "E": "="}
_TERMS_PER_LINE = 2  # LP readers limit the length of a line
# MPS readers take these for a section. The last alternative is the empty name.
_MPS_KEYWORDS = (
    r"name|obj(?:sense|name)|rows|columns|rhs|ranges|bounds|endata|[qc]section|q(?:uad|c?matrix).*"
    r"|basis|bnd|marker|sos|lazycons|usercuts|delayedrows|modelcuts|indicators|sets"
    r"|pwl(?:obj|nam|con)|"
)
# LP readers take these for a number, an exponent or a keyword. Some compare only the first letters.
_RESERVED_NAME = re.compile(
    r"(?:\d|e[\de]|inf|nan|max|min|subj|such|bound|bin|gen|int|semi|sos|obj|end|free|scen).*"
    rf"|e|s|st|sc|to|{_MPS_KEYWORDS}",
    re.IGNORECASE,
)


class ExportedModel(NamedTuple):
    """A model with valid names, whose rows are each `<=`, `>=` or `=`."""

    model: LinearModel
    integer_count: int  # the first variables are integer, and the others continuous
    comments: list[str]  # ASCII


def sanitize_name(label: str) -> str:
    """Return a name that every LP and MPS reader accepts."""
    name = re.sub(r"\W+", "_", _convert_to_ascii(label)).strip("_")[:MAX_NAME_LENGTH]
    return f"x_{name}" if _RESERVED_NAME.fullmatch(name) else name


def sanitize_mop_name(label: str) -> str:
    """Return a name for MPS readers alone, which accept digits and punctuation anywhere."""
    name = re.sub(r"[^!-~]+|[$*'\"]", "_", _convert_to_ascii(label))[:MAX_NAME_LENGTH]
    return f"x_{name}" if re.fullmatch(_MPS_KEYWORDS, name, re.IGNORECASE) else name


def iterate_lp_lines(exported: ExportedModel) -> Iterator[str]:
    """The model has one objective, maximised and without a constant, and at least one row."""
    model, integer_count, comments = exported
    names, matrix = model.variable_names, model.matrix

    def format_terms(indices: Iterable[int], values: Iterable[float]) -> str:
        terms = [f"{value:+.15g} {names[i]}" for i, value in zip(indices, values, strict=True)]
        lines = batched(terms or [f"0 {names[0]}"], _TERMS_PER_LINE, strict=False)
        return "\n  ".join(map(" ".join, lines))

    yield from _iterate_comment_lines("\\", comments)
    yield "Maximize"
    # Listing every column here declares those that are in no row, and fixes their order.
    (objective,) = model.objectives
    yield f" {objective.name}: {format_terms(range(len(names)), objective.coefficients.tolist())}"
    yield "Subject To"
    for (name, kind, bound), (start, end) in zip(
        _iterate_rows(model), pairwise(matrix.indptr.tolist()), strict=True
    ):
        terms = format_terms(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist())
        yield f" {name}: {terms} {_COMPARISONS[kind]} {bound:.15g}"
    sections: dict[str, list[str]] = {"Bounds": [], "Generals": [], "Binaries": []}
    for index, (name, lower, upper) in enumerate(_iterate_bounds(model)):
        if index < integer_count and (lower, upper) == (0, 1):
            sections["Binaries"].append(name)
            continue
        if index < integer_count:
            sections["Generals"].append(name)
        text = f"{name} free" if lower == -np.inf else f"{lower:.15g} <= {name}"
        sections["Bounds"].append(text + (f" <= {upper:.15g}" if upper < np.inf else ""))
    for section, lines in sections.items():
        if lines:
            yield from (section, *(f" {line}" for line in lines))
    yield "End"


def iterate_mps_lines(
    exported: ExportedModel, format_number: Callable[[float], str]
) -> Iterator[str]:
    """The objectives have one sense."""
    model, integer_count, comments = exported
    yield from _iterate_comment_lines("*", comments)
    yield "NAME portfolio FREE"
    if model.objectives[0].sense == "max":
        yield from ("OBJSENSE", " MAX")
    rows = [(objective.name, "N", -objective.constant) for objective in model.objectives]
    rows += _iterate_rows(model)
    yield "ROWS"
    yield from (f" {kind} {name}" for name, kind, _ in rows)
    yield from ("COLUMNS", " MARKER 'MARKER' 'INTORG'")
    costs = np.array([objective.coefficients for objective in model.objectives], float)
    matrix = vstack([csr_array(costs), model.matrix], "csc")
    for index, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
        indices, values = matrix.indices[start:end].tolist(), matrix.data[start:end].tolist()
        for row, value in zip(indices or [0], values or [0], strict=True):
            yield f" {model.variable_names[index]} {rows[row][0]} {format_number(value)}"
        if index + 1 == integer_count:
            yield " MARKER 'MARKER' 'INTEND'"
    yield "RHS"
    for name, kind, bound in rows:
        if bound or kind != "N":
            yield f" RHS {name} {format_number(bound)}"
    yield "BOUNDS"
    for name, lower, upper in _iterate_bounds(model):
        if lower:
            yield (
                f" FR BND {name}" if lower == -np.inf else f" LO BND {name} {format_number(lower)}"
            )
        if upper < np.inf:
            yield f" UP BND {name} {format_number(upper)}"
    yield "ENDATA"


def _convert_to_ascii(label: str) -> str:
    return unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()


def _iterate_rows(model: LinearModel) -> Iterator[tuple[str, str, float]]:
    """Yield each row's name, its type in MPS and its right-hand side."""
    for name, lower, upper in zip(
        model.row_names, model.row_lower.tolist(), model.row_upper.tolist(), strict=True
    ):
        yield (
            (name, "L", upper)
            if lower == -np.inf
            else (name, "E" if lower == upper else "G", lower)
        )


def _iterate_bounds(model: LinearModel) -> Iterator[tuple[str, float, float]]:
    return zip(model.variable_names, model.lower.tolist(), model.upper.tolist(), strict=True)


def _iterate_comment_lines(prefix: str, comments: list[str]) -> Iterator[str]:
    for comment in comments:
        lines = textwrap.wrap(comment, MAX_COMMENT_LENGTH, subsequent_indent="  ")
        yield from (f"{prefix} {line}" for line in lines)
