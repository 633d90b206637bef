"""A linear model as LP or free MPS text, in the subset that HiGHS, CBC and GLPK all read."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

MAX_NAME_LENGTH = 80  # CBC takes 100 characters, which leaves room for a prefix and a suffix
MAX_COMMENT_LENGTH = 200
OBJECTIVE_NAME = "obj"

_TERMS_PER_LINE = 2  # LP readers limit the length of a line
# LP readers take these for a number, an exponent or a keyword, and MPS readers for a section.
# Some compare only the first letters of a word.
_RESERVED_NAME = re.compile(
    r"(?:\d|e[\de]|inf|nan|max|min|subj|such|bound|bin|gen|int|semi|sos|obj|end|free|scen).*"
    r"|e|s|st|sc|to|name|rows|columns|rhs|ranges|[qc]section|q(?:uad|c?matrix).*|basis|bnd|marker"
    r"|(?:lazycons|usercuts|delayedrows|modelcuts|indicators|sets|pwl(?:obj|nam|con))|",
    re.IGNORECASE,
)


class NamedModel(NamedTuple):
    """Maximise `costs @ x` subject to `matrix @ x <= upper_bounds`. It has at least one row."""

    costs: np.ndarray
    matrix: csr_array
    upper_bounds: np.ndarray
    column_lower_bounds: np.ndarray
    column_upper_bounds: np.ndarray
    binary_count: int  # the first columns are binary, and the others continuous
    column_names: list[str]
    row_names: list[str]
    comments: list[str]  # ASCII


def sanitize_name(label: str) -> str:
    """Return a name that every LP and MPS reader accepts."""
    letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    name = re.sub(r"\W+", "_", letters).strip("_")[:MAX_NAME_LENGTH]
    return f"x_{name}" if _RESERVED_NAME.fullmatch(name) else name


def iterate_lp_lines(model: NamedModel) -> Iterator[str]:
    names, matrix = model.column_names, model.matrix

    def format_terms(indices: Iterable[int], values: Iterable[float]) -> str:
        terms = [f"{value:+.15g} {names[i]}" for i, value in zip(indices, values, strict=True)]
        lines = batched(terms or [f"0 {names[0]}"], _TERMS_PER_LINE, strict=False)
        return "\n  ".join(map(" ".join, lines))

    yield from _iterate_comment_lines("\\", model.comments)
    yield "Maximize"
    # Listing every column here declares those that are in no row, and fixes their order.
    yield f" {OBJECTIVE_NAME}: {format_terms(range(len(names)), model.costs.tolist())}"
    yield "Subject To"
    for name, (start, end), bound in zip(
        model.row_names, pairwise(matrix.indptr.tolist()), model.upper_bounds.tolist(), strict=True
    ):
        terms = format_terms(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist())
        yield f" {name}: {terms} <= {bound:.15g}"
    if len(names) > model.binary_count:
        yield "Bounds"
    for name, lower, upper in _iterate_continuous_bounds(model):
        if lower == -np.inf:
            yield f" {name} free"
        else:
            yield f" {lower:.15g} <= {name}" + (f" <= {upper:.15g}" if upper < np.inf else "")
    yield "Binaries"
    yield from (f" {name}" for name in names[: model.binary_count])
    yield "End"


def iterate_mps_lines(model: NamedModel) -> Iterator[str]:
    """CBC ignores OBJSENSE and GLPK refuses it, so the negated objective is minimised."""
    remark = "The objective is negated and minimised: its optimum is minus the weighted sum."
    yield from _iterate_comment_lines("*", [*model.comments, remark])
    yield from ("NAME portfolio FREE", "ROWS", f" N {OBJECTIVE_NAME}")
    yield from (f" L {name}" for name in model.row_names)
    yield from ("COLUMNS", " MARKER 'MARKER' 'INTORG'")
    matrix = model.matrix.tocsc()
    for index, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
        name = model.column_names[index]
        yield f" {name} {OBJECTIVE_NAME} {0 - model.costs[index]:.15g}"
        rows, values = matrix.indices[start:end].tolist(), matrix.data[start:end].tolist()
        for row, value in zip(rows, values, strict=True):
            yield f" {name} {model.row_names[row]} {value:.15g}"
        if index + 1 == model.binary_count:
            yield " MARKER 'MARKER' 'INTEND'"
    yield "RHS"
    for name, bound in zip(model.row_names, model.upper_bounds.tolist(), strict=True):
        yield f" RHS {name} {bound:.15g}"
    yield "BOUNDS"
    yield from (f" UP BND {name} 1" for name in model.column_names[: model.binary_count])
    for name, lower, upper in _iterate_continuous_bounds(model):
        if lower:
            yield f" FR BND {name}" if lower == -np.inf else f" LO BND {name} {lower:.15g}"
        if upper < np.inf:
            yield f" UP BND {name} {upper:.15g}"
    yield "ENDATA"


def _iterate_continuous_bounds(model: NamedModel) -> Iterator[tuple[str, float, float]]:
    first = model.binary_count
    lower, upper = model.column_lower_bounds[first:], model.column_upper_bounds[first:]
    return zip(model.column_names[first:], lower.tolist(), upper.tolist(), strict=True)


def _iterate_comment_lines(prefix: str, comments: list[str]) -> Iterator[str]:
    for comment in comments:
        lines = textwrap.wrap(comment, MAX_COMMENT_LENGTH, subsequent_indent="  ")
        yield from (f"{prefix} {line}" for line in lines)
