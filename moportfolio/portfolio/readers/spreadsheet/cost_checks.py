"""Checks the cost for mixed currencies, and for outflows that are typed as negative."""

from typing import Any

from moportfolio.core.errors import Resolution, normalize_text, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.names import match_columns, remove_unit
from moportfolio.formats.tabular.numbers import normalize_currency
from moportfolio.formats.values import format_cell, is_number
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.objectives import ObjectiveResolver
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.schema.amounts import CALENDAR_KEYS


def orient_outflows(
    context: ParseContext, resolver: ObjectiveResolver, options: InputOptions
) -> None:
    """Make spending positive under `--outflows negative`, and ask if it seems to be negative."""
    column = resolver.cost_column or ""
    if options.outflows == "negative":
        for entry in (*context.projects, *context.document.get("links", ())):
            if column in entry:
                entry[column] = _negate_amount(entry[column])
        return
    is_bounded = (
        options.budget is not None
        or "budget" in context.document
        or bool(resolver.funds)
        or context.document.get("objectives", {}).get(column) == "min"
        or any(limit.column == column and "max" in limit.bounds for limit in resolver.limits)
    )
    if options.outflows or not is_bounded:
        return
    amounts = list(filter(None, (_find_first_amount(row.get(column)) for row in context.projects)))
    if 2 * sum(amount < 0 for amount in amounts) > len(amounts):
        raise AmbiguousInputError(
            f"most projects begin with a negative {quote_text(column)}, which would add to the "
            "budget.",
            [
                Resolution("Read negative amounts as spending", {"outflows": "negative"}),
                Resolution("Read them as savings", {"outflows": "positive"}),
            ],
        )


def _find_first_amount(amount: Any) -> Any:
    if isinstance(amount, dict):
        return _find_first_amount(
            [amount.get(key) for key in ("scenarios", "likely", *CALENDAR_KEYS)]
        )
    if isinstance(amount, list):
        return next(filter(None, map(_find_first_amount, amount)), None)
    return amount if is_number(amount) else None


def _negate_amount(amount: Any) -> Any:
    if isinstance(amount, dict):
        sources = {"low": "high", "likely": "likely", "high": "low", "scenarios": "scenarios"}
        sources |= {key: key for key in CALENDAR_KEYS}
        negated = {key: _negate_amount(amount[x]) for key, x in sources.items() if x in amount}
        if "percentiles" in amount:
            negated["percentiles"] = [100 - value for value in amount["percentiles"][::-1]]
        return amount | negated
    if isinstance(amount, list):
        return list(map(_negate_amount, amount))
    return 0 - amount if is_number(amount) else amount


def reject_mixed_currencies(
    context: ParseContext, resolver: ObjectiveResolver, options: InputOptions
) -> None:
    """Raise InputError if the cost is summed, and its heading does not state one currency."""
    cost_column = resolver.cost_column or ""
    if cost_column not in resolver.list_summed_columns() or remove_unit(cost_column) != cost_column:
        return
    # A limit that groups or filters by currency shows that the user knows the column.
    known_names = [*options.ignore, *(limit.for_each or "" for limit in resolver.limits)]
    known_names += [condition.column for limit in resolver.limits for condition in limit.conditions]
    if "currency" in map(normalize_text, known_names):
        return
    for column in match_columns("currency", context.columns):
        first_rows: dict[str, int] = {}
        for project, row_number in zip(context.projects, context.row_numbers, strict=True):
            if currency := normalize_currency(format_cell(project.get(column, "")).upper()):
                first_rows.setdefault(currency, row_number)
        if len(first_rows) > 1:
            (first, _), (second, row_number), *_ = first_rows.items()
            raise AmbiguousInputError(
                f"row {row_number}, column {quote_text(column)}: the cost is in {second}, and "
                f"others in {first}. Use one currency.",
                [Resolution("Take the costs as converted already", {"ignore": [column]})],
            )
