"""From the sheets of a workbook, a text file or a frame to a document and its source."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any

from moportfolio.core.errors import (
    InputError,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.tabular.names import find_column, match_columns
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.roles import DATA_ROLE
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.amounts import build_score_tables, remove_incomplete_projects
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.objectives import ObjectiveResolver, Requests
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import suggest_periods
from moportfolio.portfolio.readers.planning import apply_options
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.repetition import list_repetition_notes
from moportfolio.portfolio.readers.spreadsheet import limit_sheets, relation_sheets
from moportfolio.portfolio.readers.spreadsheet.budgets_sheet import ColumnScale
from moportfolio.portfolio.readers.spreadsheet.columns_sheet import FIXED_ROLE
from moportfolio.portfolio.readers.spreadsheet.cost_checks import (
    orient_outflows,
    reject_mixed_currencies,
)
from moportfolio.portfolio.readers.spreadsheet.groups_sheet import GroupsSheet
from moportfolio.portfolio.readers.spreadsheet.long_format import merge_period_rows
from moportfolio.portfolio.readers.spreadsheet.project_options import (
    group_options,
    resolve_rule_options,
    validate_options,
)
from moportfolio.portfolio.readers.spreadsheet.projects import ProjectSheet
from moportfolio.portfolio.readers.spreadsheet.quantity_columns import (
    QUANTITY_ROLES,
    read_quantities,
)
from moportfolio.portfolio.readers.spreadsheet.reading_notes import (
    list_reading_notes,
    suggest_options,
)
from moportfolio.portfolio.readers.spreadsheet.row_amounts import AmountLayout
from moportfolio.portfolio.readers.spreadsheet.rule_columns import RuleColumnReader
from moportfolio.portfolio.readers.spreadsheet.rule_headings import GATE_ROLE
from moportfolio.portfolio.readers.spreadsheet.scenarios_sheet import read_scenarios_sheet
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import (
    PERIOD_ROLES,
)
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import (
    reject_budget_rows,
    reject_yearly_budgets,
)
from moportfolio.portfolio.readers.spreadsheet.sheet_set import SheetSet
from moportfolio.portfolio.readers.spreadsheet.uncertainty import (
    add_risk_groups,
    read_correlations,
    validate_tails,
)
from moportfolio.portfolio.readers.spreadsheet.units import find_money_unit
from moportfolio.portfolio.readers.spreadsheet.unused_columns import UnusedColumns
from moportfolio.portfolio.readers.tags import TAGS_ROLE, split_tags
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.source import Source

_FILTERED = "selects projects"


def read_sheets(
    grids: Sequence[Grid], options: InputOptions, base_document: Document | None = None
) -> tuple[Any, Source]:
    """`base_document` holds keys that the document starts with."""
    reader = WorkbookReader(grids, options)
    context = reader.read_document(base_document)
    source = Source(sheet=reader.sheet.grid.name, header_row=reader.sheet.header_row)
    roles, unused_columns = reader.describe_columns()
    source = replace(source, roles=roles, unused_columns=unused_columns)
    return context.document, context.build_source(options, source)


class WorkbookReader:
    """Finds the sheets, the settings and the columns on construction; reads the rest on demand."""

    def __init__(self, grids: Sequence[Grid], options: InputOptions) -> None:
        self._has_typed_periods = options.periods is not None
        self._sheets = sheets = SheetSet(grids, options)
        self._options, self._calendar = sheets.options, sheets.calendar
        with self._prefix_errors():
            self.sheet = ProjectSheet(sheets)
            self._amounts = AmountLayout(self.sheet, self._calendar, self._options)
        self._roles = self.sheet.roles
        role = self._roles.describe_role("id")
        traits = (*self.sheet.tag_columns, *self._amounts.timed.by_column)
        if role not in (None, "id", "name") or "id" in traits:
            raise InputError('the column "id" is reserved for ids. Rename it to give it a role.')
        for column in self.sheet.tag_columns:
            if (role := self._roles.describe_role(column)) not in (None, TAGS_ROLE):
                raise InputError(
                    f"column {quote_text(column)} is read as {quote_text(str(role))}, so it "
                    "cannot hold tags. Give it one role."
                )
        self._uses: dict[str, str] = {}  # column to how the options and limits use it
        for name in options.ignore:
            if not match_columns(name, [*self.sheet.cells, *(grid.name or "" for grid in grids)]):
                find_column(name, self.sheet.cells, "--ignore")

    def _prefix_errors(self) -> AbstractContextManager[None]:
        name = self._sheets.project_grid.name
        return prefix_error_location(f"sheet {quote_text(name)}") if name else nullcontext()

    def list_numeric_columns(self) -> list[str]:
        numeric = {*self.sheet.numeric_columns, *self._roles.year_groups}
        return [column for column in self._amounts.columns if column in numeric]

    def describe_columns(self) -> tuple[dict[str, str], tuple[str, ...]]:
        """Return the role of each column in use, by heading, and the other headings."""
        roles = {}
        for heading in self.sheet.cells:
            role, text = self._roles.by_heading.get(heading), self._roles.describe_role(heading)
            owner = role.column if role and role.kind in ("amount", "total", "timing") else heading
            is_dormant = role and (role.column or role.kind in ("probability", "risk group"))
            if heading == self.sheet.id_column:
                roles[heading] = "id"
            elif owner in self._uses or (text and not is_dormant):
                roles[heading] = text or self._uses[owner]
            elif heading == self.sheet.label_column:
                roles[heading] = "name"
        return roles, tuple(heading for heading in self.sheet.cells if heading not in roles)

    def suggest_options(self) -> dict[str, Any]:
        """Return the options that would put the year and estimate columns to use."""
        return suggest_options(self._sheets, self.sheet, self._amounts)

    def read_document(self, base_document: Document | None = None) -> ParseContext:
        sheet, amounts, options = self.sheet, self._amounts, self._options
        settings, labels = self._sheets.settings, self._calendar.labels
        document: Document = (
            (base_document or {}) | settings.document | ({"periods": labels} if labels else {})
        )
        context = ParseContext(document, amounts.columns, get_unit=cache(amounts.get_unit))
        context.get_money_unit = cache(lambda name: self._get_scale(name).unit)
        context.literal_columns = {heading for heading, _ in self._roles.list_roles(DATA_ROLE)}
        options = replace(options, current=self._find_current_column())
        with self._prefix_errors():
            self._validate_periods(options)
        requests = self._read_requests(context.notes)
        resolver = ObjectiveResolver(
            context, options, requests, self.list_numeric_columns, amounts.period_headings
        )
        with self._prefix_errors():
            has_gates = bool(self._roles.list_roles(GATE_ROLE)) or self._sheets.has_gate_rules()
            amounts.select_columns(resolver, document, has_gates)
            sheet.read_projects(context, amounts.list_summed_headings())
            self._account_for_columns(resolver, options)
            scores = build_score_tables(context.projects, context, options)
            amounts.parse_cells(context, scores)
            self._merge_rows(context)
        self._read_relations(context)
        with self._prefix_errors():
            reject_mixed_currencies(context, resolver, options)
            # Incomplete projects are about to be omitted, and their rules still bind the others.
            rules = RuleColumnReader(context, self._roles)
            remove_incomplete_projects(
                context, amounts.find_missing_cells(context.projects), scores, options
            )
            rules.read_columns([name for name, use in self._uses.items() if use == _FILTERED])
            for column in dict.fromkeys(sheet.tag_columns):
                split_tags(context.projects, column)
            if quantity_roles := self._roles.list_roles(*QUANTITY_ROLES):
                headings = {role.kind: heading for heading, role in quantity_roles}
                read_quantities(context, headings, sheet.option_column)
            amounts.convert_rows(context, options.current, settings.percentiles)
            orient_outflows(context, resolver, options)
        if rules.rules:
            document.setdefault("rules", []).extend(rules.rules)
        context.notes += rules.notes
        add_risk_groups(context, self._sheets, amounts)
        if sheet.option_column is not None:
            row_columns = {"starts", "duration", options.current or "", *context.literal_columns}
            row_columns |= {*amounts.timed.by_column, *["quantity"] * bool(quantity_roles)}
            group_options(
                context, sheet.option_column, row_columns | {*resolver.list_summed_columns()}
            )
        resolve_rule_options(context)
        context.units = {x: unit for x in amounts.parsed_columns if (unit := context.get_unit(x))}
        apply_options(context, resolver, options)
        read_correlations(context, self._sheets)
        validate_tails(context, resolver)
        self._reject_unread_budget(document, resolver)
        context.notes += list_reading_notes(self._sheets, sheet, amounts)
        context.notes += [note for groups in requests.group_sheets for note in groups.list_notes()]
        context.notes += list_repetition_notes(context.projects, document.get("objectives", {}))
        return context

    def _validate_periods(self, options: InputOptions) -> None:
        """Periods that nothing in the file refers to would put all amounts into the first."""
        roles, calendar = self._roles, self._calendar
        starts = [role.indices.start for _, role in roles.list_roles("amount")]
        if not self._has_typed_periods or any(0 <= start < len(calendar) for start in starts):
            return
        is_scheduled = roles.list_roles(*PERIOD_ROLES, "duration", "period", "after")
        typed = suggest_periods(list(self.sheet.cells))
        is_movable = options.slip is not None or any(
            (
                options.current,
                options.timing,
                options.fund,
                self._sheets.budgets,
                self._sheets.funds,
            )
        )
        if starts or (not is_scheduled and (typed or not is_movable)):
            self._find_unused_columns(self.sheet.cells).reject_schedule_columns(calendar)
            advice = f"Its years are {typed}" if typed else 'Add a column for each, or "start"'
            raise InputError(
                f"--periods: no heading names one of the periods, {calendar.format_range()}. "
                f"{advice}."
            )

    def _find_unused_columns(self, cells: Mapping[str, Sequence[Cell]]) -> UnusedColumns:
        mentioned = filter(self._sheets.is_mentioned, cells)
        return UnusedColumns(
            self._roles, cells, {*self._uses, *mentioned, self.sheet.id_column or ""}
        )

    def _account_for_columns(self, resolver: ObjectiveResolver, options: InputOptions) -> None:
        """Record what is summed or filtered, and ask about the other columns' content."""
        amounts = self._amounts
        names = [*resolver.list_selecting_names(), *(x.column for x in options.parse_conditions())]
        filtered = (column for name in names for column in match_columns(name, self.sheet.cells))
        self._uses = dict.fromkeys(filtered, _FILTERED)
        for column in amounts.uncertain_columns:
            self._uses |= dict.fromkeys(amounts.estimates.parts[column].values(), "estimate")
            self._uses[amounts.estimates.group_column or ""] = "risk group"
        self._uses |= dict.fromkeys(amounts.parsed_columns, "summed") | {
            options.current or "": "today"
        }
        self._uses |= dict.fromkeys(self.sheet.tag_columns, TAGS_ROLE)
        self._uses |= dict.fromkeys(amounts.timed.list_life_columns(), "life")
        fixed = (
            column for name in options.fixed for column in match_columns(name, amounts.columns)
        )
        self._uses |= dict.fromkeys(fixed, FIXED_ROLE)
        self._uses |= {column: x.format_text() for column, x in amounts.timed.by_column.items()}
        if self._calendar or amounts.uncertain_columns:
            unused = self._find_unused_columns(self.sheet.select_project_cells())
            if self._calendar:
                unused.reject_schedule_columns(self._calendar)
            if amounts.uncertain_columns:
                unused.reject_estimate_columns(amounts.uncertain_columns)

    def _merge_rows(self, context: ParseContext) -> None:
        """Leave one row for each project, or for each of its options."""
        if self._roles.get_heading("period"):
            used_columns = self.describe_columns()[0]
            columns = self._amounts.parsed_columns
            merge_period_rows(context, self._roles, self._calendar, columns, used_columns)
        if column := self.sheet.option_column:
            ids, cells = ([row.get(key) for row in context.projects] for key in ("id", column))
            validate_options(list(map(str, ids)), cells, context.row_numbers)

    def _reject_unread_budget(self, document: Document, resolver: ObjectiveResolver) -> None:
        """Ask about a budget typed outside the table, if nothing else bounds the cost."""
        visible = [grid for grid in self._sheets.unread if not grid.is_hidden]
        limits = document.get("limits", ())
        if resolver.funds:
            return
        if self._calendar and not any(limit.get("per_period") for limit in limits):
            for grid in visible:
                reject_yearly_budgets(grid, has_periods=True)
        if {"budget", "max_projects"} & document.keys() or limits:
            return
        if resolver.cost_column in resolver.list_summed_columns():
            return
        for grid in visible:
            reject_yearly_budgets(grid, has_periods=False)
        if resolver.cost_column is not None:
            skipped_rows = self._options.parse_row_numbers("skip_rows")
            reject_budget_rows(self.sheet.grid, self.sheet.header_row - 1, skipped_rows)
            for grid in visible:
                reject_budget_rows(grid)

    def _find_current_column(self) -> str | None:
        if self._options.current is not None:
            return find_column(self._options.current, self._amounts.columns, "--current")
        return self._roles.get_heading("today")

    def _read_requests(self, notes: list[str]) -> Requests:
        requests, columns = Requests(self._sheets.settings.objectives), self._amounts.columns
        for grid in self._sheets.get_grids("metrics"):
            requests.metrics += limit_sheets.read_metrics_sheet(grid, columns)
        requests.group_sheets = [GroupsSheet(x, columns) for x in self._sheets.get_grids("groups")]
        for funds in self._sheets.funds:
            requests.funds += funds.read_funds(
                columns, self._calendar, self._roles.cost_column, cache(self._get_scale), notes
            )
        for budgets in self._sheets.budgets:
            requests.limits += budgets.read_budgets(
                columns, self._calendar, self._roles.cost_column, cache(self._get_scale), notes
            )
        for grid in self._sheets.get_grids("limits"):
            requests.limits += limit_sheets.read_limits_sheet(grid, columns)
        return requests

    def _get_scale(self, name: str) -> ColumnScale:
        sheet, columns = self.sheet, match_columns(name, self._amounts.columns)[:1]
        headings = self._amounts.list_headings(columns)
        titles = [cell for row in sheet.grid.rows[: sheet.header_row - 1] for cell in row]
        is_cost = columns == [self._roles.cost_column]
        cells = filter(None, (read_cell(cell) for x in headings for cell in sheet.cells[x]))
        largest_amount = max((abs(float(cell.resolve_value(""))) for cell in cells), default=0)
        return ColumnScale(find_money_unit([*headings, *titles * is_cost]), largest_amount)

    def _read_relations(self, context: ParseContext) -> None:
        document, columns = context.document, context.columns
        references = ProjectReferenceResolver(context.projects, context.omitted_ids)
        period_headings = self._amounts.period_headings
        for grid in self._sheets.get_grids("links"):
            if links := relation_sheets.read_links_sheet(
                grid, columns, period_headings, references, self._calendar
            ):
                document.setdefault("links", []).extend(links)
                if any(cell in period_headings for row in grid.rows for cell in map(str, row)):
                    context.notes.append(
                        "A link's amount falls in the later start of its two projects, whatever "
                        "year its column names."
                    )
        for grid in self._sheets.get_grids("rules"):
            if rules := relation_sheets.read_rules_sheet(grid, references, self._calendar):
                document.setdefault("rules", []).extend(rules)
        for grid in self._sheets.get_grids("scenarios"):
            read_scenarios_sheet(grid, context, self.sheet.option_column, references)
