"""The content of the board's page: one chosen plan, and what a signatory needs to know of it."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from moportfolio.analysis.budgets import list_budgets
from moportfolio.analysis.caps import list_budget_columns
from moportfolio.analysis.decision import ALTERNATIVE_MARKS, Decision
from moportfolio.analysis.groups import Grouping
from moportfolio.analysis.portfolios import (
    compare_portfolios,
    compute_project_amounts,
    get_column_label,
    get_value_objective,
)
from moportfolio.analysis.schedule import list_period_budgets, select_spend_column
from moportfolio.core.status import Status
from moportfolio.core.text import format_count
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.verification import compute_limit_fractions
from moportfolio.report import change_text, highlights, tables, text
from moportfolio.report.highlights import HighlightedPortfolio
from moportfolio.report.tables import Cell, Table
from moportfolio.report.units import format_heading, get_unit


def get_chosen(decision: Decision) -> HighlightedPortfolio | None:
    """Return the portfolio that the user chose, or else the best compromise."""
    featured = {entry.mark: entry for entry in highlights.list_featured(decision)}
    mark = decision.chosen or (decision.recommended.letter if decision.recommended else None)
    if mark in ALTERNATIVE_MARKS:  # An alternative that equals the previous one is not listed.
        marks = ALTERNATIVE_MARKS[ALTERNATIVE_MARKS.index(mark) :: -1]
        mark = next(filter(featured.__contains__, marks))
    return featured[mark] if mark else None


def list_trade_off_references(decision: Decision) -> list[HighlightedPortfolio]:
    """Return the most valuable shortlist entry, and then what that one is compared with."""
    instance, entries = decision.front.instance, highlights.list_shortlisted(decision)
    index = list(instance.objectives).index(get_value_objective(instance))
    letter = decision.recommended and decision.recommended.letter
    entries.sort(key=lambda entry: -entry.portfolio.gains[index])
    return [*entries[:1], *sorted(entries[1:], key=lambda entry: entry.mark != letter)[:1]]


def format_main_trade_off(decision: Decision, chosen: HighlightedPortfolio) -> str | None:
    """Return what `chosen` gains and gives up, or None if there is nothing to compare."""
    instance = decision.front.instance
    for other in list_trade_off_references(decision):
        if other.portfolio != chosen.portfolio:
            change = compare_portfolios(instance, other.portfolio, chosen.portfolio)
            label = other.label[:1].lower() + other.label[1:]
            effect = change_text.format_effect(instance, change)
            return f"Against {other.mark} ({label}), it has {effect}."
    return None


def list_beating_marks(decision: Decision) -> list[str]:
    """Return the letters of the shortlisted portfolios that beat today's plan."""
    rows = set(decision.current.standing.beaten_by if decision.current else ())
    return [entry.letter for entry in decision.shortlist if entry.row in rows]


def format_today_note(decision: Decision) -> str | None:
    """Return the sentence for a lettered plan that does not beat today's plan, if others do."""
    if not (marks := list_beating_marks(decision)):
        return None
    verb = "gives" if len(marks) == 1 else "give"
    return f"Unlike it, {text.join_words(marks)} {verb} up nothing against today's plan."


def format_proof(decision: Decision, entry: HighlightedPortfolio | None = None) -> str:
    """Return what is proven of `entry`, by default of any portfolio on the front."""
    front, instance = decision.front, decision.front.instance
    if entry and entry.broken:
        labels = text.format_constraint_labels(entry.broken, instance)
        return f"It does not fit, as it breaks: {labels}."
    opening = "It meets every limit and rule"
    if entry and not (front.gains == entry.portfolio.gains).all(axis=1).any():
        return f"{opening}, but is not one of the best trade-offs found."
    if front.status != Status.COMPLETE:
        return f"{opening}. No better plan was found, but one may exist."
    if len(instance.objectives) == 1:
        return f"{opening}. It is proven that no other plan is better."
    return f"{opening}. It is proven that any plan that is better in one aim is worse in another."


def format_thresholds(decision: Decision) -> str | None:
    """Return the thresholds under which the plan was picked. Those on chances are percentages."""
    instance, phrases = decision.front.instance, []
    for name, value in decision.thresholds.items():
        if sense := instance.objectives.get(name):
            amount = text.format_total(instance, name, value)
            bound = f"{'least' if sense == 'max' else 'most'} {amount}"
        else:
            bound = f"most {value:g}%"
        phrases.append(f"{get_column_label(instance, name)} at {bound}")
    return f"It was picked with {text.join_words(phrases)}." if phrases else None


def get_spend_column(instance: Instance) -> tuple[str, Column]:
    """Return the column by which the page sizes the projects, and its name."""
    names = list_budget_columns(instance)
    columns = [(Fraction(1), instance.get_column(name)) for name in names]
    if len(names) > 1 and all(column.is_linear for _, column in columns):
        return "total cost", combine_columns(columns)
    name = (
        "cost" if instance.funds else select_spend_column(instance, list_period_budgets(instance))
    )
    return name, instance.get_column(name)


def build_comparison_table(decision: Decision, chosen: HighlightedPortfolio) -> Table:
    """Return the totals of `chosen`, beside those of today's plan if there is one."""
    instance, plan = decision.front.instance, decision.current
    portfolios = [chosen.portfolio, *([plan.standing.portfolio] if plan else [])]
    totals: list[tuple[str, Sequence[Decimal | int | None]]] = [
        (
            format_heading(instance, name),
            [tables.round_cell(x.totals[name], column) for x in portfolios],
        )
        for name, column in instance.columns.items()
    ]
    bits = np.stack([portfolio.bits for portfolio in portfolios])
    totals += highlights.list_ratio_cells(decision, bits)
    totals.append((f"{text.get_item_noun(instance)}s", [len(x.projects) for x in portfolios]))
    if not plan:
        return Table(["Total", "This plan"], [[name, *values] for name, values in totals])
    today = "Today (does not fit)" if plan.standing.broken else "Today"
    rows = [
        [name, new, old, None if new is None or old is None else new - old]
        for name, (new, old) in totals
    ]
    return Table(["Total", "This plan", today, "Change"], rows)


def build_spend_table(instance: Instance, bits: np.ndarray) -> Table:
    """Return the spend against each budget that has no filter and is not per period."""
    limits = tuple(
        limit
        for budget in list_budgets(instance)
        for limit in budget.limits
        if limit.period_index is None
    )
    values = compute_limit_fractions(instance, limits, bits[None].copy())
    rows: list[list[Cell]] = []
    for limit, (value,) in zip(limits, values, strict=True):
        spend, cap = tables.round_cell(float(value or 0), limit.amounts) or 0, limit.max or 0
        name = text.capitalize_first(text.format_limit_name(limit))
        unit = "".join(get_unit(instance, str(limit.column))).strip()
        name += f" ({unit})" if unit and unit not in name else ""
        rows.append([name, spend, cap, cap - spend])
    return Table(["Budget", "Spend", "Available", "Left"], rows)


def build_membership_tables(
    decision: Decision, chosen: HighlightedPortfolio, max_count: int
) -> list[Table]:
    """Return the `max_count` largest projects that are in, and those that are out."""
    instance = decision.front.instance
    (name, column), noun = get_spend_column(instance), text.get_item_noun(instance)
    amounts = compute_project_amounts(instance, column, chosen.bits[None])
    cells, selected = tables.convert_units(amounts, column), set(chosen.portfolio.projects)
    today = decision.current and set(decision.current.standing.portfolio.projects)
    names = text.list_project_names(instance, instance.ids, chosen.portfolio.schedule)
    headings = ("Not 0", "At 0") if instance.is_model else ("In", "Out")
    order, results = (-amounts).argsort(kind="stable").tolist(), []
    for is_in, heading, change in zip((True, False), headings, ("new", "dropped"), strict=True):
        indices = [index for index in order if (instance.ids[index] in selected) == is_in]
        is_changed = [today is not None and (x in today) != is_in for x in instance.ids]
        indices.sort(key=lambda index: not is_changed[index])
        rows: list[list[Cell]] = [
            [text.shorten_name(names[index]) + f": {change}" * is_changed[index], cells[index]]
            for index in indices[:max_count]
        ]
        if rest := indices[max_count:]:
            rows.append([f"and {len(rest):,} more", sum(cells[index] for index in rest)])
        header = [f"{heading}: {format_count(len(indices), noun)}", format_heading(instance, name)]
        results.append(Table(header, rows))
    return results


def build_group_table(
    instance: Instance, grouping: Grouping, portfolios: Sequence[HighlightedPortfolio]
) -> Table:
    """Return a row for each portfolio and group; the portfolio is named if there are several."""
    totals = grouping.compute_totals(instance, np.stack([entry.bits for entry in portfolios]))
    count_name, *names = next(iter(totals.values()))
    rows: list[list[Cell]] = [
        [
            entry.mark,
            label,
            int(columns[count_name][index]),
            *(tables.round_cell(columns[name][index], instance.columns[name]) for name in names),
        ]
        for index, entry in enumerate(portfolios)
        for label, columns in totals.items()
    ]
    headings = [format_heading(instance, name) for name in names]
    header, first = ["Portfolio", grouping.name, count_name, *headings], len(portfolios) == 1
    return Table(header[first:], [row[first:] for row in rows])
