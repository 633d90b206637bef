"""From the sheets of a workbook, a text file or a frame to a document and its source."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from typing import Any

from moportfolio.core.errors import InputError, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.table import Grid, count_filled
from moportfolio.portfolio.readers.amounts import build_score_tables, remove_incomplete_projects
from moportfolio.portfolio.readers.conditions import ConditionResolver
from moportfolio.portfolio.readers.context import ParseContext, iterate_choices
from moportfolio.portfolio.readers.expressions import parse_limit, parse_periods, split_tail
from moportfolio.portfolio.readers.objectives import ObjectiveResolver, Requests
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.planning import apply_options
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.spreadsheet import limit_sheets, relation_sheets
from moportfolio.portfolio.readers.spreadsheet.currencies import reject_mixed_currencies
from moportfolio.portfolio.readers.spreadsheet.estimates import DEFAULT_CORRELATION
from moportfolio.portfolio.readers.spreadsheet.header import choose_project_sheet, find_named_sheet
from moportfolio.portfolio.readers.spreadsheet.periods import find_schedule_columns, suggest_periods
from moportfolio.portfolio.readers.spreadsheet.project_options import group_options
from moportfolio.portfolio.readers.spreadsheet.projects import ProjectSheet
from moportfolio.portfolio.readers.spreadsheet.row_amounts import AmountLayout
from moportfolio.portfolio.readers.spreadsheet.rule_columns import RuleColumnReader
from moportfolio.portfolio.readers.spreadsheet.settings_sheet import read_settings
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import (
    classify_sheet,
    is_ignored,
    reject_budget_rows,
    reject_misnamed_sheets,
    reject_yearly_budgets,
)
from moportfolio.portfolio.schema.defaults import DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import format_quoted_list
from moportfolio.portfolio.schema.names import find_column, match_columns
from moportfolio.portfolio.schema.source import Source


def read_sheets(grids: Sequence[Grid], options: InputOptions) -> tuple[Any, Source]:
    reader = WorkbookReader(grids, options)
    context = reader.read_document()
    source = Source(sheet=reader.sheet.grid.name, header_row=reader.sheet.header_row)
    return context.document, context.build_source(options, source)


class WorkbookReader:
    """Finds the sheets, the settings and the columns on construction; reads the rest on demand."""

    def __init__(self, grids: Sequence[Grid], options: InputOptions) -> None:
        named = None if options.sheet is None else find_named_sheet(grids, options.sheet)
        filled = [grid for grid in grids if any(map(count_filled, grid.rows))]
        if not filled or (named and not any(grid is named for grid in filled)):
            raise InputError(
                "there is nothing in it. Write a header row, then one project to a row."
            )
        others = [
            grid for grid in filled if grid is not named and not is_ignored(grid, options.ignore)
        ]
        kinds = [classify_sheet(grid) for grid in others]
        if named is None and all(kinds):  # the projects are on a sheet with one of those names
            named = choose_project_sheet(others or filled, _list_expected_names(options, []))
        pairs = [
            (kind, grid) for kind, grid in zip(kinds, others, strict=True) if grid is not named
        ]
        self._settings = read_settings(grid for kind, grid in pairs if kind == "settings")
        options = self._settings.merge_options(options)
        self._grids: dict[str | None, list[Grid]] = {}
        for kind, grid in pairs:
            self._grids.setdefault(kind or classify_sheet(grid, bool(options.periods)), []).append(
                grid
            )
        if options.periods is None and "budgets" in self._grids:
            labels = limit_sheets.list_budget_periods(self._grids["budgets"][0])
            options = replace(options, periods=labels)
        names = _list_expected_names(options, [each.column for each in self._settings.objectives])
        unclassified = self._grids.pop(None, [])
        grid = named or choose_project_sheet(unclassified, names)
        self._unread = [other for other in unclassified if other is not grid]
        reject_misnamed_sheets(self._unread)
        self._options = options
        self._periods = (
            parse_periods(options.periods, "--periods") if isinstance(options.periods, str) else []
        )
        is_literal = grid.name == "projects" and "settings" in self._grids
        with self._prefix_errors(grid):
            uses_default_names = not self._grids and not options.list_objectives()
            self.sheet = ProjectSheet(grid, options, names, is_literal, uses_default_names)
            self._amounts = AmountLayout(self.sheet, self._periods, options)
        for name in options.ignore:
            if not match_columns(name, [*self.sheet.cells, *(each.name or "" for each in grids)]):
                find_column(name, self.sheet.cells, "--ignore")

    def _prefix_errors(self, grid: Grid) -> AbstractContextManager[None]:
        return (
            prefix_error_location(f"sheet {quote_text(grid.name)}") if grid.name else nullcontext()
        )

    def _get_grids(self, kind: str) -> list[Grid]:
        return self._grids.get(kind, [])

    def list_numeric_columns(self) -> list[str]:
        numeric = {*self.sheet.numeric_columns, *self._amounts.periods.groups}
        return [column for column in self._amounts.columns if column in numeric]

    def suggest_options(self) -> dict[str, Any]:
        """Return the options that would put the year, option and estimate columns to use."""
        suggestions: dict[str, Any] = {}
        if not self._periods and (periods := suggest_periods(self.sheet.cells)):
            suggestions["periods"] = periods
        if self.sheet.unused_option_column is not None:
            suggestions["option_column"] = self.sheet.unused_option_column
        estimates, declared = self._amounts.estimates, self._amounts.uncertain_columns
        if unused := [column for column in estimates.parts if column not in declared]:
            suggestions["uncertain"] = [*declared, *unused]
        return suggestions

    def read_document(self) -> ParseContext:
        sheet, amounts, options = self.sheet, self._amounts, self._options
        document: Document = dict(self._settings.document) | (
            {"periods": self._periods} if self._periods else {}
        )
        context = ParseContext(document, amounts.columns, get_unit=cache(amounts.get_unit))
        resolver = ObjectiveResolver(
            context,
            options,
            self._read_requests(),
            self.list_numeric_columns,
            amounts.periods.map_headings(),
        )
        options = replace(options, current=self._find_current_column())
        with self._prefix_errors(sheet.grid):
            amounts.select_columns(resolver, document)
            sheet.read_projects(context, amounts.list_summed_headings())
            scores = build_score_tables(context.projects, context, options)
            amounts.parse_cells(context, scores)
        self._read_relations(context)
        with self._prefix_errors(sheet.grid):
            reject_mixed_currencies(context, resolver, options)
            # Incomplete projects are about to be omitted, and their rules still bind the others.
            rules = RuleColumnReader(context.projects, context.row_numbers, context.omitted_ids)
            remove_incomplete_projects(
                context, amounts.find_missing_cells(context.projects), scores, options
            )
            rules.read_columns(sheet.rule_columns, self._list_filter_columns(resolver, options))
            amounts.convert_rows(context, options.current, self._settings.percentiles)
        if rules.rules:
            document.setdefault("rules", []).extend(rules.rules)
        context.notes += rules.notes
        self._add_risk_groups(context)
        if sheet.option_column is not None:
            row_columns = ["starts", "duration", options.current or ""]
            row_columns += (
                context.columns if sheet.grid.is_converted else resolver.list_summed_columns()
            )
            group_options(context, sheet.option_column, set(row_columns))
        self._read_correlations(context)
        apply_options(context, resolver, options)
        _validate_tails(context, resolver)
        self._reject_unread_budget(document, resolver)
        context.notes += self._list_notes()
        return context

    def _reject_unread_budget(self, document: Document, resolver: ObjectiveResolver) -> None:
        """Ask about a budget typed outside the table, if nothing else bounds the cost."""
        if {"budget", "max_projects"} & document.keys() or document.get("limits"):
            return
        if resolver.cost_column in resolver.list_summed_columns():
            return
        visible = [grid for grid in self._unread if not grid.is_hidden]
        for grid in visible:
            reject_yearly_budgets(grid)
        if resolver.cost_column is not None:
            skipped_rows = self._options.parse_row_numbers("skip_rows")
            reject_budget_rows(self.sheet.grid, self.sheet.header_row - 1, skipped_rows)
            for grid in visible:
                reject_budget_rows(grid)

    def _find_current_column(self) -> str | None:
        """In a plan, a column "today" needs no option."""
        if self._options.current is not None:
            return find_column(self._options.current, self._amounts.columns, "--current")
        columns = (name for name in self.sheet.cells if normalize_keyword(name) == "today")
        is_implicit = self._periods and not self.sheet.grid.is_converted
        return next(
            (name for name in columns if is_implicit and name not in self._options.ignore), None
        )

    def _read_requests(self) -> Requests:
        requests, columns = Requests(self._settings.objectives), self._amounts.columns
        for grid in self._get_grids("metrics"):
            requests.metrics += limit_sheets.read_metrics_sheet(grid)
        for grid in self._get_grids("budgets"):
            cost_column = self._amounts.periods.cost_column
            requests.limits += limit_sheets.read_budgets_sheet(
                grid, columns, self._periods, cost_column
            )
        for grid in self._get_grids("limits"):
            requests.limits += limit_sheets.read_limits_sheet(grid, columns)
        return requests

    def _list_filter_columns(self, resolver: ObjectiveResolver, options: InputOptions) -> list[str]:
        """Return the columns that stay in the projects even if they hold rules."""
        names = [condition.column for limit in resolver.limits for condition in limit.conditions]
        names += filter(None, [options.current, *(limit.for_each for limit in resolver.limits)])
        return [column for name in names for column in match_columns(name, self.sheet.rule_columns)]

    def _read_relations(self, context: ParseContext) -> None:
        document, columns = context.document, context.columns
        references = ProjectReferenceResolver(context.projects, context.omitted_ids)
        period_headings = self._amounts.periods.map_headings()
        for grid in self._get_grids("links"):
            if links := relation_sheets.read_links_sheet(
                grid, columns, period_headings, references
            ):
                document.setdefault("links", []).extend(links)
                if any(cell in period_headings for row in grid.rows for cell in map(str, row)):
                    context.notes.append(
                        "A link's amount falls in the later start of its two projects, whatever "
                        "year its column names."
                    )
        for grid in self._get_grids("rules"):
            if rules := relation_sheets.read_rules_sheet(grid, references):
                document.setdefault("rules", []).extend(rules)
        for grid in self._get_grids("scenarios"):
            option_column = self.sheet.option_column
            relation_sheets.read_scenarios_sheet(grid, document, columns, option_column, references)

    def _add_risk_groups(self, context: ParseContext) -> None:
        """A correlations sheet replaces the one coefficient for all risk groups."""
        estimates, coefficient = self._amounts.estimates, self._settings.correlation
        if self._get_grids("correlations") or self.sheet.grid.is_converted:
            return
        columns = self._amounts.uncertain_columns
        if correlations := estimates.build_correlations(context.projects, columns, coefficient):
            context.document["correlations"] = correlations
            if coefficient is None:
                context.notes.append(
                    f"Projects of one risk group have a correlation of {DEFAULT_CORRELATION}; the "
                    'setting "correlation" gives another.'
                )

    def _read_correlations(self, context: ParseContext) -> None:
        conditions = ConditionResolver(context)
        for grid in self._get_grids("correlations"):
            for request in limit_sheets.read_correlations_sheet(grid, context.columns):
                where = conditions.resolve_conditions(request.conditions, request.location, True)
                context.document.setdefault("correlations", []).append(
                    {"column": request.column, "coefficient": request.coefficient}
                    | ({"where": where} if where else {})
                )

    def _list_notes(self) -> list[str]:
        notes, suggestions = [], self.suggest_options()
        encoding, estimates = self.sheet.grid.encoding, self._amounts.estimates
        if encoding == "Windows-1252" and self._options.encoding is None:
            notes.append("The text was read as Windows-1252; --encoding names another.")
        if self._unread:
            names = ", ".join(quote_text(grid.name or "") for grid in self._unread)
            notes.append(f"Sheets not read: {names}.")
        schedule = find_schedule_columns(self.sheet.cells, self._options.ignore)
        bounds = [schedule[role] for role in ("earliest", "latest") if role in schedule]
        bounds += [name for name in self.sheet.cells if normalize_keyword(name) == "after"]
        if "periods" in suggestions:
            notes.append(
                "The year columns are read as separate columns. To plan across years, add "
                f"--periods {suggestions['periods']}."
            )
        elif bounds and not self._periods:
            notes.append(
                f"{format_quoted_list(bounds)} has no effect without periods. To plan across "
                "years, add --periods FIRST-LAST."
            )
        if "option_column" in suggestions:
            notes.append(
                "Rows that share an id are separate projects. To choose at most one of them, add "
                f"--option-column {quote_text(suggestions['option_column'])}."
            )
        if "uncertain" in suggestions:
            arguments = " ".join(
                f"--uncertain {quote_text(name)}" for name in suggestions["uncertain"]
            )
            notes.append(f"Some low and high estimates are not used. To use them, add {arguments}.")
        used = (
            estimates.parts[name].get("probability") for name in self._amounts.uncertain_columns
        )
        if estimates.probability_column not in (None, *used):
            notes.append(
                f"Column {quote_text(estimates.probability_column or '')} is not used as a "
                "chance of success; --uncertain COL applies it to a maximised column."
            )
        return notes


def _list_expected_names(options: InputOptions, setting_names: list[str]) -> list[str]:
    """Return the column names by which a header can be told from a title."""
    objectives = [name for name, _ in options.list_objectives()] or setting_names
    names = [(split_tail(name) or (name, name))[1] for name in objectives] or list(
        DEFAULT_OBJECTIVES
    )
    for text in options.limit:
        with suppress(InputError):  # reported once the columns are known
            names.append(parse_limit(text, "--limit", []).column or "")
    if options.cost is not None or options.budget is not None or not options.list_objectives():
        names.append(options.cost or "cost")
    return [*names, *(each.column for each in options.parse_conditions()), options.id or "id"]


def _validate_tails(context: ParseContext, resolver: ObjectiveResolver) -> None:
    """The tail of a certain amount equals its mean, which is not what the user asked for."""
    for name, metric in context.document.get("metrics", {}).items():
        columns = resolver.list_summed_columns([name]) if "tail" in metric else []
        choices = iterate_choices(context.projects)
        if columns and not any(
            isinstance(row.get(key), dict) for row in choices for key in columns
        ):
            raise InputError(
                f"{quote_text(name)} needs uncertain amounts. Add the columns "
                f"{quote_text(columns[0] + ' low')} and {quote_text(columns[0] + ' high')}, or "
                '"probability".'
            )
