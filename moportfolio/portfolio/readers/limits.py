"""Turns the budget and typed limits into entries of a document."""

from decimal import Decimal, localcontext
from functools import cache
from typing import Any

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.values import (
    MAX_DIGITS,
    Cell,
    Number,
    format_cell,
    is_number,
)
from moportfolio.portfolio.readers.conditions import ConditionResolver
from moportfolio.portfolio.readers.context import (
    SET_PERIODS,
    ParseContext,
    iterate_choices,
    list_options,
    merge_options,
)
from moportfolio.portfolio.readers.expressions import LimitRequest, parse_share
from moportfolio.portfolio.readers.funds import build_fund
from moportfolio.portfolio.readers.objectives import (
    BUDGET_NAME,
    CHANGES,
    ObjectiveResolver,
    is_budget_limit,
)
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.period_ranges import restrict_periods
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.typed_amounts import (
    NO_BOUND,
    AmountParser,
    round_up_bound,
    split_bounds,
)
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import Document


def apply_limits(context: ParseContext, resolver: ObjectiveResolver, options: InputOptions) -> None:
    """Options replace the document's budget and project count, and add to its limits."""
    conditions, document = ConditionResolver(context), context.document
    groupings = [request.for_each for request in resolver.limits]
    for column in dict.fromkeys(filter(None, [*groupings, *resolver.metrics.list_groupings()])):
        conditions.prepare_groups(column)
    resolver.metrics.complete_metrics(conditions)
    amounts = AmountParser(context, resolver.metrics.expand_metric)
    builder = _LimitBuilder(context, conditions, amounts)
    # Limits in percent refer to the budget and to other limits, so they are built last.
    entries = {
        index: builder.build_limit(request)
        for index, request in enumerate(resolver.limits)
        if request.is_table_row and not _has_percentage(request)
    }
    if entries:
        document["limits"] = [*document.get("limits", ()), *entries.values()]
    builder.set_budget(options, resolver.cost_column)
    if options.max_projects is not None:
        document["max_projects"] = amounts.parse_option(options.max_projects, "--max-projects")
    for index, request in enumerate(resolver.limits):
        if index not in entries:
            document.setdefault("limits", []).append(builder.build_limit(request))
    builder.widen_minimums()
    if resolver.funds:
        funds = {fund["id"]: fund for fund in document.get("funds", ())}
        for fund in resolver.funds:
            where = conditions.resolve_where(fund.amounts)
            funds[fund.id] = build_fund(fund, where, amounts, resolver.cost_column)
        document["funds"] = list(funds.values())


def _has_percentage(request: LimitRequest) -> bool:
    return request.measure is None and "%" in str(request.bounds)


class _LimitBuilder:
    def __init__(
        self, context: ParseContext, conditions: ConditionResolver, amounts: AmountParser
    ) -> None:
        self._amounts = amounts
        self._context, self._document, self._conditions = context, context.document, conditions
        self._references = ProjectReferenceResolver(context.projects, context.omitted_ids)
        self._get_totals = cache(self._compute_totals)
        self._budget_column: str | None = None
        self._budget: Number | None = None

    def set_budget(self, options: InputOptions, column: str | None) -> None:
        document = self._document
        limits = document.get("limits", [])
        named = None if "budget" in document else next(filter(is_budget_limit, limits), None)
        amount = named["max"] if named else document.get("budget")
        if options.budget is not None:
            amount = self._amounts.parse_option(options.budget, "--budget", column)
        self._budget_column, self._budget = column, amount
        if amount is None or (named and named == {**named, "column": column, "max": amount}):
            return
        if named:
            limits.remove(named)
        if column == "cost":
            document["budget"] = round_up_bound(amount)
        else:
            document.pop("budget", None)
            budget = {"name": BUDGET_NAME, "column": column, "max": round_up_bound(amount)}
            document["limits"] = [budget, *limits]

    def build_limit(self, request: LimitRequest) -> Document:
        limit: Document = {} if request.name is None else {"name": request.name}
        is_count = request.column == COUNT and COUNT not in self._context.columns
        if request.column is not None and (request.is_table_row or not is_count):
            limit["column"] = request.column
        where = self._conditions.resolve_where(request)
        if request.measure == "share" and not where and request.for_each is None:
            raise InputError(
                f"{request.location}: a share needs the projects that it counts. Add a condition, "
                'as in "where area=north", or "for each area".'
            )
        is_periodic = request.per_period or request.period_index is not None
        if is_periodic and not self._context.periods:
            raise InputError(
                f"{request.location}: a limit for each year needs periods.", [SET_PERIODS]
            )
        if not request.is_table_row:  # a table can hold whatever JSON can
            self._reject_misleading_forms(request, bool(where) or is_periodic)
        for side, typed in request.bounds.items():
            with prefix_error_location(request.bound_locations.get(side, request.location)):
                limit[side] = self._build_bound(request, side, typed)
        keys = {
            "where": where,
            "measure": request.measure,
            "weight": request.weight,
            "for_each": request.for_each,
            "per_period": is_periodic,
            "carry_over": request.carry_over,
        }
        limit |= {key: value for key, value in keys.items() if value}
        with prefix_error_location(request.location):
            if request.confidence is not None:
                limit["confidence"] = parse_share(request.confidence, "a confidence")
            if request.coefficients is not None:
                limit["coefficients"] = self._references.resolve_coefficients(request.coefficients)
            return restrict_periods(limit, request, self._context.calendar)

    def _reject_misleading_forms(self, request: LimitRequest, is_restricted: bool) -> None:
        """Reject expressions whose meaning in JSON differs from what they appear to say."""
        is_changes = request.column == CHANGES and CHANGES not in self._context.columns
        if is_changes and (is_restricted or request.for_each or request.measure):
            raise InputError(
                f"{request.location}: {quote_text(CHANGES)} is counted over the whole plan. Write "
                'a plain bound, as in "changes<=5".'
            )
        if request.measure == "share" and request.carry_over:
            raise InputError(f"{request.location}: a share cannot carry over. Remove carry-over.")

    def _build_bound(self, request: LimitRequest, side: str, typed: Cell | list[Cell]) -> object:
        period_count = len(self._context.periods)
        if request.period_index is not None and not isinstance(typed, list):
            if request.period_index >= period_count:
                raise InputError("the column is past the last period.", [SET_PERIODS])
            cells = [
                typed if index == request.period_index else None for index in range(period_count)
            ]
        elif request.per_period:
            cells = typed if isinstance(typed, list) else split_bounds(typed, period_count)
            if len(cells) == 1 and request.measure is None and "%" in format_cell(cells[0]):
                cells *= period_count
        else:
            cells = typed if isinstance(typed, list) else [typed]
        if len(cells) == 1 and not isinstance(typed, list):
            return self._resolve_bound(request, side, cells[0], None)
        if len(cells) != period_count:
            raise InputError(
                f"there are {len(cells)} bounds for {period_count} periods. Give one for each "
                "period, or one for all."
            )
        bounds = [
            None
            if cell is None or normalize_keyword(cell) == NO_BOUND
            else self._resolve_bound(request, side, cell, index)
            for index, cell in enumerate(cells)
        ]
        return bounds

    def _resolve_bound(
        self, request: LimitRequest, side: str, cell: Cell, period_index: int | None
    ) -> Number:
        column = request.column or COUNT
        parsed = self._amounts.parse_number(cell, column, checks_scale=not request.is_table_row)
        if request.measure == "share" and not 0 <= parsed.value <= 1:
            raise InputError(
                f"a share lies between 0% and 100%, got {quote_text(format_cell(cell))}. Write it "
                "as 30% or 0.3."
            )
        if (
            parsed.unit != "%"
            or request.measure == "share"
            or "ratio" in self._document.get("metrics", {}).get(column, ())
            or (self._context.get_unit(column) == "%" and request.base_column is None)
        ):
            return round_up_bound(parsed.value) if side == "max" else parsed.value
        if "%" in column and _has_amount_above_one(self._context.projects, column):
            return parsed.value * 100  # Under "risk (%)", the cell 30 is 30%.
        base = None if request.measure else self._find_base(request, column, period_index)
        if base is None:
            raise InputError(
                f"{quote_text(format_cell(cell))} has no defined base: {quote_text(column)} has no "
                "budget or other maximum. Give a number, or, for a part of what the chosen "
                'projects sum to, use the measure "share".'
            )
        with localcontext(prec=4 * MAX_DIGITS):
            product = Decimal(parsed.value * base[0]).normalize()
        amount = int(product) if product == int(product) else product
        if not period_index:
            self._context.notes.append(
                f"{format_cell(cell)} of {base[1]} is {format_cell(amount)}."
            )
        return amount

    def _find_base(
        self, request: LimitRequest, column: str, period_index: int | None
    ) -> tuple[Number, str] | None:
        """Return what a percentage refers to, with its description."""
        context, name = self._context, quote_text(column)
        suffix = "" if period_index is None else f" in {context.periods[period_index]}"
        if base_column := request.base_column:
            amounts = [merge_options(x)[0].get(base_column, 1) for x in context.projects]
            is_plain = base_column not in self._document.get("metrics", {})
            if is_plain and all(map(is_number, amounts)):
                return sum(amounts), f"all {quote_text(base_column)}"
            raise InputError(f"{quote_text(base_column)} must be one number in each project.")
        if period_index is None and column == self._budget_column and self._budget is not None:
            return self._budget, BUDGET_NAME
        caps = [
            limit
            for limit in self._document.get("limits", ())
            if limit.get("column") == column
            and limit.get("max") is not None
            and not any(map(limit.get, ("where", "measure", "for_each")))
        ]
        bounds = [
            limit["max"][period_index or 0] if isinstance(limit["max"], list) else limit["max"]
            for limit in caps
            if bool(limit.get("per_period")) == (period_index is not None)
        ]
        if maximums := [bound for bound in bounds if bound is not None]:
            return min(maximums), f"the most allowed for {name}{suffix}"
        if caps or request.is_table_row:
            return None
        total = self._get_totals(column).get(period_index)
        return None if total is None else (total, f"the total of {name}{suffix}")

    def _compute_totals(self, column: str) -> dict[int | None, Number]:
        """Sum a column over all projects as typed: by period index, and in all under None.

        The result is empty if options or estimates leave the sum open.
        """
        context, totals = self._context, dict[int | None, Number]()
        if column == COUNT and COUNT not in context.columns:
            return {None: len(context.projects)}
        for project in context.projects:
            amount = project.get(column)
            entries: list[Any] = amount if isinstance(amount, list) else [amount]
            if list_options(project) or not all(map(is_number, entries)):
                return {}
            start_index = context.typed_starts.get((project["id"], None), 0)
            with localcontext(prec=4 * MAX_DIGITS):
                totals[None] = totals.get(None, 0) + sum(entries, 0)
                for index, entry in enumerate(entries, start_index) if context.typed_starts else ():
                    totals[index] = totals.get(index, 0) + entry
        return dict.fromkeys(range(len(context.periods) if context.typed_starts else 0), 0) | totals

    def widen_minimums(self) -> None:
        """Lower each minimum by what truncating its column's cells can have removed."""
        for limit in self._document.get("limits", ()):
            error = self._context.truncation_errors.get(limit.get("column"))
            if error and is_number(limit.get("min")) and limit["min"] and "measure" not in limit:
                limit["min"] -= error


def _has_amount_above_one(projects: list[Document], column: str) -> bool:
    amounts = (choice.get(column) for choice in iterate_choices(projects))
    return any(is_number(amount) and not -1 <= amount <= 1 for amount in amounts)
