"""The tables that the reports show."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    compute_project_amounts,
    get_value_objective,
    list_project_columns,
)
from moportfolio.analysis.risk import list_profiled_columns
from moportfolio.core.version import __version__
from moportfolio.portfolio.model.instance import Column, Instance, Limit
from moportfolio.portfolio.results.verification import compute_limit_values
from moportfolio.portfolio.schema.rule_kinds import RULE_DESCRIPTIONS
from moportfolio.report import change_text, project_text, risk_text, text
from moportfolio.report.labels import format_constraint_label

type Cell = str | int | Decimal | float | None  # a float is a share, shown as a percentage


class Table(NamedTuple):
    """A header and rows of equal length."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column_index: int) -> bool:
        """Return whether the column's first non-empty cell is a number."""
        cells = (row[column_index] for row in self.rows if row[column_index] is not None)
        return not isinstance(next(cells, ""), str)

    def transpose_cells(self) -> Table:
        """Return the table whose header is this one's first column."""
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table(list(map(str, header)), rows)


class HighlightedPortfolio(NamedTuple):
    """A portfolio that the reports single out."""

    mark: str
    label: str
    portfolio: PortfolioRecord
    row: int | None  # in the front, for the shortlist
    change: Change | None  # from the previous shortlist entry, or from today's plan
    notes: Sequence[str] = ()
    broken: Sequence[str] = ()  # labels of the violated limits and rules

    @property
    def bits(self) -> np.ndarray:
        """The packed variables."""
        return self.portfolio.bits


def encode_table(
    table: Table, format_share: Callable[[float], str] = text.format_share
) -> dict[str, Any]:
    """Return `table` for a page: with every cell as text, and without its empty columns."""
    indices = [
        index
        for index in range(len(table.header))
        if any(row[index] is not None for row in table.rows)
    ]
    return {
        "header": [table.header[index] for index in indices],
        "numeric": list(map(table.is_numeric, indices)),
        "rows": [
            [format_cell(row[index], format_share) for index in indices] for row in table.rows
        ],
    }


def format_cell(cell: Cell, format_share: Callable[[float], str] = text.format_share) -> str:
    """Return `cell` as text."""
    match cell:
        case float():
            return format_share(cell)
        case int():
            return f"{cell:,}"
        case Decimal():
            return f"{cell:,f}"
    return cell or ""


def list_shortlisted(decision: Decision) -> list[HighlightedPortfolio]:
    """Return the shortlist."""
    return [
        HighlightedPortfolio(
            entry.letter,
            text.format_shortlist_label(entry),
            entry.portfolio,
            entry.row,
            entry.change,
            text.list_shortlist_notes(entry),
        )
        for entry in decision.shortlist
    ]


def list_current_alternatives(decision: Decision) -> list[HighlightedPortfolio]:
    """Return today's plan, and then its alternatives."""
    if not (plan := decision.current):
        return []
    portfolio, broken, _ = plan.standing
    label = "Today's plan" + " (does not fit)" * bool(broken)
    featured = [HighlightedPortfolio("Today", label, portfolio, None, None, (), broken)]
    for mark, label, alternative in (
        ("Fit", "Fits, with the fewest changes", plan.recovery[0] if plan.recovery else None),
        ("Better", "Better, with the fewest changes", plan.fewest_changes),
        ("Nearest", "The nearest best trade-off", plan.nearest_efficient),
    ):
        if alternative and alternative.portfolio != featured[-1].portfolio:
            label += "" if alternative.proven else " found"
            featured.append(
                HighlightedPortfolio(mark, label, alternative.portfolio, None, alternative.change)
            )
    if ranking := plan.ranking:
        portfolio, broken, _ = ranking.standing
        label = f"By {ranking.value} for {ranking.cost}" + " (does not fit)" * bool(broken)
        featured.append(
            HighlightedPortfolio("Ranked", label, portfolio, None, ranking.change, (), broken)
        )
    return featured


def list_featured(decision: Decision) -> list[HighlightedPortfolio]:
    """Return the shortlist, today's plan and its alternatives."""
    return list_shortlisted(decision) + list_current_alternatives(decision)


def sample_rows(decision: Decision, max_count: int) -> np.ndarray:
    """Return `max_count` evenly spaced rows of the front, or all, and the shortlist's rows."""
    row_count = len(decision.front)
    rows = np.linspace(0, row_count - 1, min(row_count, max(2, max_count))).round().astype(int)
    return np.union1d(rows, np.array([entry.row for entry in decision.shortlist], int))


def convert_units(units: np.ndarray, column: Column) -> Sequence[Decimal | int]:
    """Return integer totals of `column` in the user's units, all with equally many decimals."""
    if column.denominator == 1:
        return list(units.tolist())
    decimals = text.get_display_decimals(column)
    if column.denominator == 10**decimals:
        return [Decimal(f"{unit_count}e-{decimals}") for unit_count in units.tolist()]
    return [text.round_amount(value, decimals) for value in column.to_floats(units).tolist()]


def round_cell(amount: Decimal | float | None, column: Column) -> Decimal | None:
    """Return an amount of `column` with its display decimals."""
    return None if amount is None else text.round_amount(amount, text.get_display_decimals(column))


def list_ratio_cells(
    decision: Decision, bits: np.ndarray
) -> list[tuple[str, Sequence[Decimal | None]]]:
    """Return each ratio's name, with its value for each packed row of `bits`."""
    cells: list[tuple[str, Sequence[Decimal | None]]] = []
    for ratio in decision.ratios:
        values = ratio.compute_values(decision.front.instance, bits)
        largest = max((abs(value) for value in values if value), default=Decimal(1))
        decimals = max(0, text.SIGNIFICANT_DIGIT_COUNT - 1 - largest.adjusted())
        cells.append(
            (ratio.name, [x if x is None else text.round_amount(x, decimals) for x in values])
        )
    return cells


def build_totals_table(instance: Instance, portfolios: Sequence[HighlightedPortfolio]) -> Table:
    """Return a row for each portfolio, with its change from the one that it is compared with."""
    header = ["Portfolio", "What it is", *instance.columns, "Projects", "Better", "Worse"]
    rows: list[list[Cell]] = []
    for mark, label, portfolio, _, change, *_ in portfolios:
        totals = [
            round_cell(portfolio.totals[name], column) for name, column in instance.columns.items()
        ]
        trade_off = change_text.format_trade_off(instance, change) if change else (None, None)
        rows.append([mark, label, *totals, len(portfolio.projects), *trade_off])
    return Table(header, rows)


def build_recovery_table(decision: Decision, max_text_length: float = math.inf) -> Table:
    """Return the value that each further change recovers, when today's plan does not fit.

    A list of changed projects that is longer than `max_text_length` is replaced by their counts.
    """
    instance = decision.front.instance
    name = get_value_objective(instance)
    column, rows = instance.columns[name], list[list[Cell]]()
    previous_total = None
    for step in decision.current.recovery if decision.current else ():
        total, change = step.portfolio.totals[name], step.change
        recovered = None if previous_total is None else abs(total - previous_total)
        amounts = [round_cell(amount, column) for amount in (total, change.totals[name], recovered)]
        description = change_text.format_changed_projects(instance, change)
        if len(description) > max_text_length:
            description = change_text.format_change_counts(change)
        description = text.capitalize_first(description)
        rows.append(
            [change.count_changes(), *amounts, description + ("" if step.proven else " (unproven)")]
        )
        previous_total = total
    return Table(["Changes", name, "Against today", "Recovered", "What changes"], rows)


def build_project_table(decision: Decision) -> Table:
    """Return a row for each project, in the order of `get_project_order`."""
    instance, core = decision.front.instance, decision.core
    columns: list[tuple[str, Sequence[Cell]]] = [("Id", instance.ids)]
    if instance.names != instance.ids:
        columns.append((text.get_item_noun(instance).title(), instance.names))
    if decision.shortlist:
        columns += [("Core index", core.index.tolist()), ("In", core.roles)]
        if instance.periods:
            starts = [
                project_text.format_starts(decision, project_id) or None
                for project_id in instance.ids
            ]
            columns.append(("Starts", starts))
    columns += list_project_amounts(decision)
    columns += [(x.mark, _list_marks(instance, x.portfolio)) for x in list_featured(decision)]
    header, cells = zip(*columns, strict=True)
    rows = list(zip(*cells, strict=True))
    return Table(header, [rows[index] for index in get_project_order(decision)])


def list_project_amounts(decision: Decision) -> list[tuple[str, Sequence[Cell]]]:
    """Return each sum in use, with each project's amount in the first portfolio that has it."""
    instance, bits = decision.front.instance, np.array([x.bits for x in list_featured(decision)])
    return [
        (name, convert_units(compute_project_amounts(instance, column, bits), column))
        for name, column in list_project_columns(instance).items()
    ]


def build_forcing_table(decision: Decision) -> Table:
    """Return what overriding each project costs, as far as the time budget reached."""
    instance, costs = decision.front.instance, project_text.format_forcing_costs(decision)
    rows = [
        [project, name, role, costs[project]]
        for project, name, role in zip(
            instance.ids, instance.names, decision.core.roles, strict=True
        )
        if project in costs
    ]
    return Table(["Id", "Project", "In", "If you decide otherwise"], rows)


def get_project_order(decision: Decision) -> list[int]:
    """Return the project indices by decreasing core index."""
    return list((-decision.core.index).argsort(kind="stable").tolist())


def _list_marks(instance: Instance, portfolio: PortfolioRecord) -> list[Cell]:
    """Return for each project its option and start, a tick if it has neither, or None if out."""
    marks = dict.fromkeys(portfolio.projects, "✓")
    for project, choice in portfolio.schedule.items():
        marks[project] = text.format_choice(choice)
    return list(map(marks.get, instance.ids))


def convert_limit_value(limit: Limit, value: Decimal | None) -> Cell:
    """Return a bound or a value of `limit` as a cell: a share as a percentage."""
    if value is None or limit.measure == "share":
        return None if value is None else float(value)
    return text.round_amount(value, 3) if limit.denominator else round_cell(value, limit.amounts)


def build_limit_table(decision: Decision) -> Table:
    """Return each limit with its bounds and its value in each featured portfolio."""
    instance, featured = decision.front.instance, list_featured(decision)
    rows: list[list[Cell]] = []
    for limit in instance.limits:
        is_share = limit.measure == "share"
        bounds = [float(b) if is_share and b is not None else b for b in (limit.min, limit.max)]
        rows.append([text.format_limit_name(limit), *bounds])
    if featured and rows:
        values = compute_limit_values(instance, np.stack([entry.bits for entry in featured]))
        for row, limit, limit_values in zip(rows, instance.limits, values, strict=True):
            row += [convert_limit_value(limit, value) for value in limit_values]
    return Table(["Limit", "At least", "At most", *(entry.mark for entry in featured)], rows)


def build_outcome_table(decision: Decision) -> Table:
    """Return the mean and percentiles of each uncertain total of each shortlist entry."""
    instance, rows = decision.front.instance, list[list[Cell]]()
    for name in list_profiled_columns(instance) if decision.shortlist else ():
        column, statistics = instance.columns[name], decision.distributions.statistics[name]
        for index, entry in enumerate(decision.shortlist):
            cells = (round_cell(values[index], column) for values in statistics.values())
            rows.append([entry.letter, risk_text.format_outcome_name(instance, name), *cells])
    return Table(["Portfolio", "Total", "Mean", "P10", "P50", "P90"], rows)


def build_overrun_table(decision: Decision) -> Table:
    """Return each shortlist entry's chance of violating each limit on an uncertain column."""
    probabilities = decision.distributions.violation_probabilities
    rows = [[format_constraint_label(x), *values.tolist()] for x, values in probabilities.items()]
    return Table(["Chance of breaking", *(entry.letter for entry in decision.shortlist)], rows)


def build_rule_table(instance: Instance) -> Table:
    """Return each rule in words."""
    rows, names = [], list(text.get_display_names(instance).values()) if instance.rules else []
    for number, rule in enumerate(instance.rules, 1):
        subject = "" if rule.project is None else names[rule.project]
        meaning = RULE_DESCRIPTIONS[rule.kind].meaning.format(subject)
        if rule.option is not None:
            meaning += f", in its option {rule.option}"
        if rule.if_succeeds:
            meaning += ", and goes ahead only if they succeed"
        if rule.lag:
            meaning += f", with a lag of {rule.lag}"
        # An unnamed rule's label only repeats the other two cells.
        is_named = format_constraint_label(rule.label) == rule.label
        label = rule.label if is_named else f"rule {number}"
        rows.append([label, meaning, "; ".join(names[member] for member in rule.members)])
    return Table(["Rule", "What it says", "Projects"], rows)


def build_link_table(instance: Instance, max_count: int) -> Table:
    """Return what each of the first `max_count` linked pairs adds when both are chosen."""
    # A link between projects has a row for each pair of their variables; the first is shown.
    project_ends = instance.variables.project_indices[instance.link_ends]
    links = np.sort(np.unique(project_ends, axis=0, return_index=True)[1])[:max_count]
    columns = {
        name: column
        for name, column in instance.columns.items()
        if column.quadratic_coefficients.any()
    }
    ends = np.array(instance.ids, object)[project_ends[links]].T.tolist()
    amounts = [
        convert_units(column.quadratic_coefficients[links], column) for column in columns.values()
    ]
    return Table(["Project", "Linked with", *columns], list(zip(*ends, *amounts, strict=True)))


def build_skipped_table(instance: Instance) -> Table:
    """Return the rows of the input that are not projects."""
    rows = [(entry.row, entry.reason) for entry in instance.source.skipped]
    return Table(["Row", "Why it is not a project"], rows)


def build_record_table(decision: Decision, *, names_options: bool = True) -> Table:
    """Return what it takes to repeat the solve, with `names_options` on the command line."""
    front, source = decision.front, decision.front.instance.source
    settings = [
        f"{name.replace('_', ' ')} {value}"
        for name, value in front.settings.items()
        if value is not None
    ]
    bounds = (f"{name} {bound:,.10g}" for name, bound in (front.bounds or {}).items())
    entries: list[tuple[str, Cell]] = [
        ("Status", front.status.value),
        ("Relative gap", None if front.relative_gap is None else f"{front.relative_gap:.6g}"),
        ("Proven bounds", "; ".join(bounds)),
        ("Input file", source.file),
        ("SHA-256 of the input", source.sha256),
        ("Sheet", source.sheet),
        ("Header row", source.header_row and str(source.header_row)),
        ("Input options", " ".join(source.options) if names_options else None),
        ("Column of today's plan", decision.current_column),
        ("Columns not used", "; ".join(source.unused_columns)),
        *(("How it was read", note) for note in source.notes),
        ("Left out for missing figures", "; ".join(source.incomplete_names)),
        ("Settings", ", ".join(settings)),
        ("Made with", f"moportfolio {__version__}"),
    ]
    return Table(["Item", "Value"], [entry for entry in entries if entry[1]])
