"""A priority list as sentences and tables, for the terminal, the reports and the application."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from typing import Any

import numpy as np

from moportfolio.analysis.portfolios import compute_project_amounts, get_column_label
from moportfolio.analysis.priority_list import Level, PriorityList
from moportfolio.core.status import Status
from moportfolio.core.text import format_percentage_bound
from moportfolio.report import tables, text
from moportfolio.report.labels import format_percentage
from moportfolio.report.tables import Cell, Table
from moportfolio.report.units import format_heading

MAX_VIEW_ROW_COUNT = 5000
MAX_UNREMARKED_GAP = 0.05
_UNFUNDED_TEXTS = {Status.INFEASIBLE: "nothing fits"}


def list_priority_sentences(ranking: PriorityList) -> list[str]:
    """Return how to read the list, its price, and what is proven."""
    instance, name = ranking.instance, ranking.objective
    label = get_column_label(instance, name)
    if ranking.by is None:
        sentences = [
            "If the budget is cut, drop from the bottom: each budget level funds everything "
            f"above its line. The list is chosen for {label} alone, summed over the levels."
        ]
    else:
        score = get_column_label(instance, ranking.by)
        sentences = [
            f"Projects are funded by decreasing {score}, passing over those that no longer fit."
        ]
    if ranking.status == Status.INFEASIBLE:
        return ["No portfolio meets every limit and rule, at any of these budget levels."]
    if ranking.status == Status.UNKNOWN:
        return ["No portfolio that meets every limit and rule was found in time."]
    levels = [level for level in ranking.levels if level.price is not None]
    level = max(levels, key=lambda level: level.price or 0)
    is_proven = all(level.best_status == Status.COMPLETE for level in levels)
    reference = f"the best plan{'' if is_proven else ' found'} that ignores the list"
    if level.price:
        share = f" ({abs(level.price / level.best):.1%})" if level.best else ""
        price = f"{text.format_total(instance, name, level.price)} {label}{share}"
        bound = "up to " if len(levels) > 1 else ""
        sentences.append(f"Following it costs {bound}{price} against {reference}.")
    else:
        sentences.append(f"Following it costs no {label} against {reference}.")
    if ranking.by is not None:
        is_complete = ranking.status == Status.COMPLETE
        return sentences + ([] if is_complete else ["Time ran out, so more projects may fit."])
    if ranking.status == Status.COMPLETE:
        return [*sentences, "It is proven that no list is better."]
    advice = " The rank command may improve it, given more time." * (
        ranking.relative_gap is None or ranking.relative_gap > MAX_UNREMARKED_GAP
    )
    if ranking.relative_gap is None:
        return [*sentences, f"A better list may exist.{advice}"]
    gap = format_percentage_bound(ranking.relative_gap)
    return [*sentences, f"No list is more than {gap} better.{advice}"]


def build_level_table(ranking: PriorityList) -> Table:
    """Return each budget level's total, and its price against the free optimum."""
    instance, name = ranking.instance, ranking.objective
    rows: list[list[Cell]] = []
    for level in ranking.levels:
        label = format_percentage(level.factor)
        if level.portfolio is None:
            reason = _UNFUNDED_TEXTS.get(level.best_status, "none found in time")
            rows.append([f"{label}: {reason}", None, None, None, None])
            continue
        amounts = (level.total, level.best, level.price)
        cells = (tables.round_cell(amount, instance.columns[name]) for amount in amounts)
        rows.append([label, len(level.projects), *cells])
    header = ["Budget", "Projects", format_heading(instance, name), "Best without the list"]
    return Table([*header, "Price of the list"], rows)


def build_order_table(ranking: PriorityList) -> Table:
    """Return a row for each project, in the order of funding."""
    instance, funded = ranking.instance, [x for x in ranking.levels if x.portfolio]
    portfolios = [level.portfolio for level in funded if level.portfolio]
    bits = np.array([portfolio.bits for portfolio in portfolios])
    indices = {project: index for index, project in enumerate(instance.ids)}
    order = [indices[project] for project in ranking.order]
    amounts: dict[str, Sequence[Decimal | int]] = {}
    for name in filter(None, [ranking.by, ranking.objective, *ranking.columns]):
        if (column := instance.get_mean_column(name)).is_linear:
            units = compute_project_amounts(instance, column, bits)[order]
            amounts[name] = tables.convert_units(units, column)
    entries = {project: level for level in reversed(funded) for project in level.projects}
    schedule = portfolios[-1].schedule if portfolios else {}
    columns: list[tuple[str, Sequence[Cell]]] = [
        ("No.", range(1, len(order) + 1)),
        ("Id", ranking.order),
        ("Project", text.list_project_names(instance, ranking.order, schedule)),
        *((format_heading(instance, name), cells) for name, cells in amounts.items()),
    ]
    if costs := [amounts[name] for name in ranking.columns if name in amounts]:
        is_funded = [project in entries for project in ranking.order]
        spends = (sum(row) * flag for *row, flag in zip(*costs, is_funded, strict=True))
        totals = zip(accumulate(spends), is_funded, strict=True)
        columns.append(("Running cost", [total if flag else None for total, flag in totals]))
    columns.append(("Funded", [_format_entry(ranking, entries.get(x)) for x in ranking.order]))
    header, cells = zip(*columns, strict=True)
    return Table(header, list(zip(*cells, strict=True)))


def list_funding_lines(ranking: PriorityList) -> list[tuple[int, str]]:
    """Return each funding line, as the number of rows above it and its caption."""
    positions = {project: position for position, project in enumerate(ranking.order, 1)}
    factors = defaultdict[int, list[str]](list)
    for level in ranking.levels:
        if level.portfolio:
            position = max(map(positions.__getitem__, level.projects), default=0)
            factors[position].append(format_percentage(level.factor))
    return [
        (position, f"Funding line at {text.join_words(percentages)} of the budget")
        for position, percentages in factors.items()
    ]


def build_priority_view(ranking: PriorityList) -> dict[str, Any]:
    """Return the JSON that `static/ranking.js` draws."""
    header, rows = build_order_table(ranking)
    sentences = list_priority_sentences(ranking)
    if len(rows) > MAX_VIEW_ROW_COUNT:
        sentences.append(f"The first {MAX_VIEW_ROW_COUNT:,} are shown; the workbook has all.")
    return {
        "sentences": sentences,
        "levels": tables.encode_table(build_level_table(ranking)),
        "order": tables.encode_table(Table(header, rows[:MAX_VIEW_ROW_COUNT])),
        "lines": list_funding_lines(ranking),
    }


def _format_entry(ranking: PriorityList, level: Level | None) -> str:
    if len(ranking.levels) == 1 or level is None:
        return "no" if level is None else "yes"
    return f"from {format_percentage(level.factor)}"
