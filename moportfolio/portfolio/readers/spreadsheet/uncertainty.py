"""The parts of uncertainty that span projects: risk groups, correlations, and what tails need."""

from moportfolio.core.errors import InputError, quote_text
from moportfolio.portfolio.readers.conditions import ConditionResolver
from moportfolio.portfolio.readers.context import ParseContext, iterate_choices
from moportfolio.portfolio.readers.objectives import ObjectiveResolver
from moportfolio.portfolio.readers.spreadsheet import limit_sheets
from moportfolio.portfolio.readers.spreadsheet.estimates import DEFAULT_CORRELATION
from moportfolio.portfolio.readers.spreadsheet.row_amounts import AmountLayout
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet


def add_risk_groups(context: ParseContext, sheets: SheetSet, amounts: AmountLayout) -> None:
    """A correlations sheet replaces the one coefficient for all risk groups."""
    estimates, coefficient = amounts.estimates, sheets.settings.correlation
    if sheets.get_grids("correlations"):
        return
    columns = amounts.uncertain_columns
    if correlations := estimates.build_correlations(context.projects, columns, coefficient):
        context.document["correlations"] = correlations
        if coefficient is None:
            context.notes.append(
                f"Projects of one risk group have a correlation of {DEFAULT_CORRELATION}; the "
                'setting "correlation" gives another.'
            )


def read_correlations(context: ParseContext, sheets: SheetSet) -> None:
    conditions = ConditionResolver(context)
    for grid in sheets.get_grids("correlations"):
        for request in limit_sheets.read_correlations_sheet(grid, context.columns):
            where = conditions.resolve_conditions(request.conditions, request.location, True)
            context.document.setdefault("correlations", []).append(
                {"column": request.column, "coefficient": request.coefficient}
                | ({"where": where} if where else {})
            )


def validate_tails(context: ParseContext, resolver: ObjectiveResolver) -> None:
    """The tail of a certain amount equals its mean, which is not what the user asked for."""
    for name, metric in context.document.get("metrics", {}).items():
        columns = resolver.list_summed_columns([name]) if "tail" in metric else []
        choices = iterate_choices(context.projects)
        is_declared = set(columns) <= set(context.literal_columns)
        if not is_declared and not any(
            isinstance(row.get(key), dict) for row in choices for key in columns
        ):
            raise InputError(
                f"{quote_text(name)} needs uncertain amounts. Add the columns "
                f"{quote_text(columns[0] + ' low')} and {quote_text(columns[0] + ' high')}, or "
                '"probability".'
            )
