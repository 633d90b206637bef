"""A decision as the JSON that the components in `static` draw, in the report and the application.

A row is a portfolio: a sample of the front, followed by today's plan and its alternatives.
"""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from moportfolio.analysis.budgets import list_budgets
from moportfolio.analysis.caps import list_budget_columns
from moportfolio.analysis.decision import Decision
from moportfolio.analysis.groups import MAX_COLUMN_COUNT, Grouping
from moportfolio.analysis.portfolios import get_counted_noun
from moportfolio.analysis.risk import list_profiled_columns
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.results.verification import find_violated_conditions
from moportfolio.report import (
    board,
    change_text,
    highlights,
    input_tables,
    project_text,
    risk_view,
    tables,
    text,
)
from moportfolio.report.details import build_detail_view
from moportfolio.report.graph import build_link_graph
from moportfolio.report.highlights import HighlightedPortfolio
from moportfolio.report.project_view import build_amount_views, build_project_view
from moportfolio.report.schedule_view import build_schedule_view, build_variable_view
from moportfolio.report.series import encode_limit_series, encode_series
from moportfolio.report.tables import Table, encode_table
from moportfolio.report.units import Unit, describe_column, get_unit

# Past either of these the front is sampled, so that the page stays small and opens at once.
MAX_SELECTION_BYTES = 2**25
MAX_TOTAL_COUNT = 400_000
MAX_LIMIT_COUNT = 2000  # a model file may have 200,000


def build_view(decision: Decision, max_row_count: int) -> dict[str, Any]:
    """Return the view of `decision`, with at most about `max_row_count` rows of its front."""
    front, instance = decision.front, decision.front.instance
    featured = highlights.list_featured(decision)
    alternatives = [entry for entry in featured if entry.row is None]
    row_width = front.bits.shape[1] * front.bits.itemsize
    series_count = len(instance.columns) + len(instance.limits[:MAX_LIMIT_COUNT])
    series_count += len(instance.periods)
    series_count += MAX_COLUMN_COUNT * sum(len(x.members) for x in decision.groupings)
    if list_profiled_columns(instance):
        max_row_count = min(max_row_count, risk_view.MAX_ROW_COUNT)
    rows = highlights.sample_rows(
        decision,
        min(max_row_count, MAX_SELECTION_BYTES // row_width, MAX_TOTAL_COUNT // series_count),
    )
    bits = np.vstack([front.bits[rows], *(alternative.bits for alternative in alternatives)])
    # Neighbouring portfolios differ in few projects, so their XOR compresses to almost nothing.
    differences = bits.copy()
    differences[1:] ^= bits[:-1]
    is_sampled = len(rows) < len(front)
    featured_views = _build_featured_views(decision, featured, rows)
    featured_rows = [view["row"] for view in featured_views]
    projects = build_project_view(decision)
    return {
        "noun": text.get_item_noun(instance),
        "portfolio_noun": text.adapt_terms(instance, "portfolio"),
        "has_budget": bool(list_budget_columns(instance)),
        "group_columns": [x["name"] for x in projects["text_columns"] if x["largest_group_size"]],
        "board": _build_board_view(decision, bits),
        "amounts": build_amount_views(instance),
        "title": text.format_title(instance),
        "aim": text.format_aim(instance),
        "status": {
            "name": front.status.value,
            "label": text.format_status_label(front),
            "sentence": text.format_status(front),
            "caveats": text.list_caveats(front),
        },
        "obstacles": text.list_obstacles(front),
        "front_size": len(front),
        "row_count": len(rows),
        "numbers": (rows + 1).tolist() if is_sampled else None,
        "sampling_note": text.format_sampling_note("This page", len(rows), front)
        if is_sampled
        else None,
        "row_width": row_width,
        "selections": base64.b64encode(zlib.compress(differences.tobytes(), 3)).decode(),
        "columns": _build_column_views(instance, bits),
        "ratios": [
            {"name": name, "texts": list(map(tables.format_cell, cells))}
            for name, cells in highlights.list_ratio_cells(decision, bits)
        ],
        "limits": _build_limit_views(instance, bits, len(rows)),
        "featured": featured_views,
        "projects": projects,
        "core_meaning": project_text.format_core_index_meaning(decision),
        "periods": list(map(format_cell, instance.periods)) or None,
        "variables": build_variable_view(instance),
        "schedule": build_schedule_view(instance, bits),
        "risk": risk_view.build_risk_view(decision, bits, featured_rows),
        "details": build_detail_view(instance, bits, featured_rows) if len(rows) else None,
        "today": decision.current
        and {
            "sentences": change_text.list_current_plan_sentences(decision),
            "recovery": encode_table(highlights.build_recovery_table(decision)),
        },
        "graph": build_link_graph(instance),
        "tables": {
            "limits": _encode_limit_table(decision),
            "rules": encode_table(input_tables.build_rule_table(instance)),
            "skipped": encode_table(input_tables.build_skipped_table(instance)),
            "record": encode_table(input_tables.build_record_table(decision, names_options=False)),
        },
    }


def _encode_limit_table(decision: Decision) -> dict[str, Any]:
    header, rows = input_tables.build_limit_table(decision)
    if len(rows) > MAX_LIMIT_COUNT:
        note = f"and {len(rows) - MAX_LIMIT_COUNT:,} more, which the workbook lists"
        rows = [*rows[:MAX_LIMIT_COUNT], [note, *[None] * (len(header) - 1)]]
    return encode_table(Table(header, rows), "{:.1%}".format)


def _build_board_view(decision: Decision, bits: np.ndarray) -> dict[str, Any]:
    instance, chosen = decision.front.instance, board.get_chosen(decision)
    return {
        "chosen": chosen and chosen.mark,
        "thresholds": list(decision.thresholds.items()),
        "references": [entry.mark for entry in board.list_trade_off_references(decision)],
        "proof": board.format_proof(decision),
        "today_note": board.format_today_note(decision),
        "beating_marks": board.list_beating_marks(decision),
        "groupings": [_build_grouping_view(instance, x, bits) for x in decision.groupings],
    }


def _build_grouping_view(
    instance: Instance, grouping: Grouping, bits: np.ndarray
) -> dict[str, Any]:
    groups = []
    for label in grouping.members:
        columns = grouping.build_columns(instance, label)
        totals = compute_exact_totals(instance, columns.values(), bits)
        series = [
            # A group's own amounts would give it other decimals than the whole column has.
            describe_column(instance, name)
            | encode_series(units, instance.columns.get(name, column))
            for (name, column), units in zip(columns.items(), totals, strict=True)
        ]
        groups.append({"label": label, "totals": series})
    return {"name": grouping.name, "groups": groups}


def _build_column_views(instance: Instance, bits: np.ndarray) -> list[dict[str, Any]]:
    totals = compute_exact_totals(instance, instance.columns.values(), bits)
    return [
        {
            **describe_column(instance, name),
            "sense": instance.objectives.get(name),
            "title": text.format_axis_title(instance, name)
            if name in instance.objectives
            else name,
            "counted_noun": get_counted_noun(instance, name),
            "is_tail": bool(column.tail),
            **encode_series(units, column),
        }
        for (name, column), units in zip(instance.columns.items(), totals, strict=True)
    ]


def _build_limit_views(
    instance: Instance, bits: np.ndarray, front_row_count: int
) -> list[dict[str, Any]]:
    violations = {
        row: {
            condition
            for condition in find_violated_conditions(instance, bits[row : row + 1])
            if isinstance(condition, Limit)
        }
        for row in range(front_row_count, len(bits))
    }
    views, budget_limits = [], {x for budget in list_budgets(instance) for x in budget.limits}
    for limit in instance.limits[:MAX_LIMIT_COUNT]:
        if limit.is_funding:  # The sources and uses show it.
            continue
        is_share, unit = limit.measure == "share", Unit()
        if is_share or (limit.column and limit.measure in ("total", "average")):
            unit = Unit("", "%") if is_share else get_unit(instance, str(limit.column))
        low, high = (
            bound.scaleb(2) if is_share and bound is not None else bound
            for bound in (limit.min, limit.max)
        )
        texts = [unit.format_number(f"{bound:,f}") for bound in (low, high) if bound is not None]
        template = "of {}" if low is None else "(at least {})" if high is None else "({} to {})"
        views.append(
            {
                "name": text.format_limit_name(limit),
                "bounds": template.format(*texts),
                "is_budget": limit in budget_limits and limit.period_index is None,
                **unit._asdict(),
                "max_value": None if high is None else float(high),
                "violated_rows": [row for row, limits in violations.items() if limit in limits],
                **encode_limit_series(instance, limit, bits),
            }
        )
    return views


def _build_featured_views(
    decision: Decision, featured: Sequence[HighlightedPortfolio], rows: np.ndarray
) -> list[dict[str, Any]]:
    instance, views = decision.front.instance, list[dict[str, Any]]()
    next_row = len(rows)
    for entry in featured:
        view: dict[str, Any] = {"mark": entry.mark, "label": entry.label, "notes": entry.notes}
        if entry.row is None:
            view["row"], next_row = next_row, next_row + 1
            view |= {"fits": not entry.broken, "proof": board.format_proof(decision, entry)}
        else:
            view["row"] = int(rows.searchsorted(entry.row))
            if entry.change:
                better, worse = change_text.format_trade_off(instance, entry.change)
                counts = change_text.format_change_counts(instance, entry.change)
                view["change"] = {
                    "against": views[-1]["mark"],
                    "counts": counts,
                    "better": better,
                    "worse": worse,
                }
        views.append(view)
    return views
