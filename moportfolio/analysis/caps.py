"""Scales every cap on a column's total, for a smaller or larger budget."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

from moportfolio.analysis.budgets import is_cost_column, list_budgets
from moportfolio.core.errors import InputError, format_quoted_list, quote_text
from moportfolio.formats.tabular.names import find_column
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.defaults import COUNT

MAX_FACTOR = 10**6

type Factor = float | str | Decimal


def parse_factors(factors: Iterable[Factor], max_count: int) -> list[Decimal]:
    """Return the multipliers that `factors` gives as numbers, or as text such as "90%"."""
    parsed = list(map(_parse_factor, factors))
    if not 1 <= len(parsed) <= max_count:
        raise InputError(f"--factors takes 1 to {max_count} numbers, got {len(parsed)}.")
    return parsed


def find_capped_columns(instance: Instance, name: str | None = None) -> list[str]:
    """Return the column `name`, which must have a cap, or by default those of the budget."""
    columns = _list_capped_columns(instance)
    if not columns:
        raise InputError("there is no cap to scale. Add one, such as --budget 1000.")
    if name is not None:
        try:
            return [find_column(name, columns, "--column")]
        except InputError:
            error_message = f"--column: {quote_text(name)} does not name one column with a cap"
    elif defaults := list_budget_columns(instance):
        return defaults
    else:
        error_message = "several columns have caps"
    raise InputError(f"{error_message}. Give --column one of {format_quoted_list(columns)}.")


def list_budget_columns(instance: Instance) -> list[str]:
    """Return "cost", the budget's column, the only capped one, or those such as "cost 2027"."""
    caps, columns = _list_caps(instance), _list_capped_columns(instance)
    budgets = [limit.column for limit in caps if limit.entry_label == "the budget"]
    for candidate in ("cost", *budgets, *(columns if len(columns) == 1 else ())):
        if candidate in columns:
            return [str(candidate)]
    return list(filter(is_cost_column, dict.fromkeys(x.column for x in list_budgets(instance))))


def scale_caps(instance: Instance, columns: Sequence[str], factor: Decimal) -> Instance:
    """Return `instance` with every cap on the totals of `columns` multiplied by `factor`.

    What the funds have available counts as a cap on "cost".
    """
    caps = [limit for limit in _list_caps(instance) if (limit.column or COUNT) in columns]
    bounds = [_scale_cap(limit, factor) for limit in caps]
    for fund in instance.funds if "cost" in columns else ():
        scaled = [
            None if amount is None else convert_fraction(Fraction(amount) * Fraction(factor))
            for amount in to_list(fund.available)
        ]
        if any(amount is not None for amount in scaled):
            value = scaled if isinstance(fund.available, list) else scaled[0]
            bounds.append({"fund": fund.id, "value": value})
    return instance.replace(bounds=bounds)


def _list_capped_columns(instance: Instance) -> list[str]:
    has_fund_cap = any(fund.available is not None for fund in instance.funds)
    names = [limit.column or COUNT for limit in _list_caps(instance)]
    return list(dict.fromkeys(names + ["cost"] * has_fund_cap))


def _list_caps(instance: Instance) -> list[Limit]:
    """A sparse row has no column, like a count, but is neither a count nor a budget."""
    entries = enumerate(instance.document.get("limits", ()))
    sparse_locations = {("limits", index) for index, entry in entries if "coefficients" in entry}
    return [
        limit
        for limit in instance.limits
        if limit.max is not None
        and limit.measure == "total"
        and not limit.is_funding
        and limit.location not in sparse_locations
    ]


def _parse_factor(factor: Factor) -> Decimal:
    typed = str(factor).strip()
    try:
        value = Decimal(typed.removesuffix("%")).scaleb(-2 if typed.endswith("%") else 0)
        if 0 <= value <= MAX_FACTOR:
            return value
    except InvalidOperation, ArithmeticError:
        pass
    raise InputError(
        f"--factors: {quote_text(typed)} is not a number from 0 to {MAX_FACTOR:,}. "
        "Write the list as 0.9,1,1.1 or as 90%,100%,110%."
    )


def _scale_cap(limit: Limit, factor: Decimal) -> dict[str, Any]:
    value = Fraction(limit.get_stated_bound("max") or 0) * Fraction(factor)
    is_count = limit.column is None
    return limit.get_address() | {
        "value": math.floor(value) if is_count else convert_fraction(value)
    }
