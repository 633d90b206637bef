"""Ranges of quantities and partial funding, as a project's `quantity`."""

import re
from collections.abc import Sequence
from decimal import Decimal

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import Number
from moportfolio.portfolio.readers.context import ParseContext, list_options
from moportfolio.portfolio.readers.expressions import parse_share
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.schema.amounts import is_quantity
from moportfolio.portfolio.schema.document import Document

DEFAULT_FUNDING_STEP = Decimal("0.01")

_PARTIAL = re.compile(r"(?:from )?([\d.]+ ?%?)(?:,? (?:in steps of|step) ([\d.]+ ?%?))?", re.I)


def build_partial_funding(minimum: Number, step: Number | None) -> Document:
    """Return the shares from `minimum` up, in steps that end at full funding."""
    step = DEFAULT_FUNDING_STEP if step is None else step
    if not 0 < step <= 1:
        raise InputError("a step of funding lies above 0% and up to 100%. Write it as 5%.")
    lowest = 1 - (1 - minimum) // step * step
    return {"min": lowest or step, "max": 1, "step": step}


def get_largest_quantity(quantity: Document) -> Number:
    step = quantity.get("step", 1)
    minimum = quantity.get("min", step)
    return minimum + (quantity["max"] - minimum) // step * step


def set_quantity(entry: Document, quantity: Document) -> None:
    if "quantity" in entry:
        raise InputError('the column "quantity" has the name of a range of quantities. Rename it.')
    entry["quantity"] = quantity


def apply_quantity_options(context: ParseContext, options: InputOptions) -> None:
    """Apply --partial to the projects without a range of their own, and --fixed to all."""
    choices = [
        (entry, entry.get("quantity", project.get("quantity")))
        for project in context.projects
        for entry in list_options(project) or [project]
    ]
    if options.partial is not None:
        with prefix_error_location("--partial"):
            quantity = _parse_partial(options.partial)
            for entry, _ in (choice for choice in choices if not is_quantity(choice[1])):
                set_quantity(entry, dict(quantity))
    if options.fixed:
        _fix_columns(context, [find_column(x, context.columns, "--fixed") for x in options.fixed])


def _parse_partial(text: str) -> Document:
    if (match := _PARTIAL.fullmatch(" ".join(text.split()))) is None:
        raise InputError(f'cannot read {quote_text(text)}. Write "50%" or "50% in steps of 5%".')
    step = None if match[2] is None else parse_share(match[2], "a step")
    return build_partial_funding(parse_share(match[1], "the least funding"), step)


def _fix_columns(context: ParseContext, columns: Sequence[str]) -> None:
    for project in context.projects:
        for entry in (project, *list_options(project)):
            if is_quantity(quantity := entry.get("quantity")):
                fixed_columns = [*quantity.get("fixed_columns", ()), *columns]
                quantity["fixed_columns"] = list(dict.fromkeys(fixed_columns))
