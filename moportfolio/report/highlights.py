"""The portfolios that the reports single out, and the tables that compare them."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import (
    Change,
    PortfolioRecord,
    get_value_objective,
)
from moportfolio.analysis.risk import list_profiled_columns
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import change_text, risk_text, text
from moportfolio.report.labels import format_constraint_label
from moportfolio.report.tables import Cell, Table, round_cell
from moportfolio.report.units import format_heading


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
    first, count = (text.adapt_terms(instance, heading) for heading in ("Portfolio", "Projects"))
    headings = [format_heading(instance, name) for name in instance.columns]
    header = [first, "What it is", *headings, count, "Better", "Worse"]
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
            description = change_text.format_change_counts(instance, change)
        description = text.capitalize_first(description)
        rows.append(
            [change.count_changes(), *amounts, description + ("" if step.proven else " (unproven)")]
        )
        previous_total = total
    return Table(["Changes", name, "Against today", "Recovered", "What changes"], rows)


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
