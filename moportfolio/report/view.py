"""A decision as the JSON that the components in `static` draw, in the report and the application.

A row is a portfolio: a sample of the front, followed by today's plan and its alternatives.
"""

import base64
import zlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.results.verification import find_violated_conditions
from moportfolio.report import change_text, project_text, risk_text, tables, text
from moportfolio.report.graph import build_link_graph
from moportfolio.report.schedule_view import build_schedule_view, build_variable_view
from moportfolio.report.series import encode_limit_series, encode_series
from moportfolio.report.tables import Cell, HighlightedPortfolio, Table

# Past either of these the front is sampled, so that the page stays small and opens at once.
MAX_SELECTION_BYTES = 2**25
MAX_TOTAL_COUNT = 400_000


def build_view(decision: Decision, max_row_count: int) -> dict[str, Any]:
    """Return the view of `decision`, with at most about `max_row_count` rows of its front."""
    front, instance = decision.front, decision.front.instance
    featured = tables.list_featured(decision)
    alternatives = [entry for entry in featured if entry.row is None]
    row_width = front.bits.shape[1] * front.bits.itemsize
    series_count = len(instance.columns) + len(instance.limits) + len(instance.periods)
    rows = tables.sample_rows(
        decision,
        min(max_row_count, MAX_SELECTION_BYTES // row_width, MAX_TOTAL_COUNT // series_count),
    )
    bits = np.vstack([front.bits[rows], *(alternative.bits for alternative in alternatives)])
    # Neighbouring portfolios differ in few projects, so their XOR compresses to almost nothing.
    differences = bits.copy()
    differences[1:] ^= bits[:-1]
    is_sampled = len(rows) < len(front)
    return {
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
        "limits": _build_limit_views(instance, bits, len(rows)),
        "featured": _build_featured_views(instance, featured, rows),
        "projects": _build_project_view(decision, len(featured)),
        "core_meaning": project_text.format_core_index_meaning(decision),
        "periods": list(map(format_cell, instance.periods)) or None,
        "variables": build_variable_view(instance),
        "schedule": build_schedule_view(instance, bits),
        "risk": _build_risk_view(decision),
        "today": decision.current
        and {
            "sentences": change_text.list_current_plan_sentences(decision),
            "recovery": encode_table(tables.build_recovery_table(decision)),
        },
        "graph": build_link_graph(instance),
        "tables": {
            "limits": encode_table(tables.build_limit_table(decision), "{:.1%}".format),
            "rules": encode_table(tables.build_rule_table(instance)),
            "skipped": encode_table(tables.build_skipped_table(instance)),
            "record": encode_table(tables.build_record_table(decision)),
        },
    }


def encode_table(
    table: Table, format_share: Callable[[float], str] = text.format_share
) -> dict[str, Any]:
    """Return `table` with every cell as text, and without its empty columns."""
    indices = [
        index
        for index in range(len(table.header))
        if any(row[index] is not None for row in table.rows)
    ]
    return {
        "header": [table.header[index] for index in indices],
        "numeric": list(map(table.is_numeric, indices)),
        "rows": [
            [_format_cell(row[index], format_share) for index in indices] for row in table.rows
        ],
    }


def _format_cell(cell: Cell, format_share: Callable[[float], str] = text.format_share) -> str:
    match cell:
        case float():
            return format_share(cell)
        case int():
            return f"{cell:,}"
        case Decimal():
            return f"{cell:,f}"
    return cell or ""


def _build_column_views(instance: Instance, bits: np.ndarray) -> list[dict[str, Any]]:
    totals = compute_exact_totals(instance, instance.columns.values(), bits)
    return [
        {
            "name": name,
            "sense": instance.objectives.get(name),
            "title": text.format_axis_title(instance, name)
            if name in instance.objectives
            else name,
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
    views = []
    for limit in instance.limits:
        scale, suffix = (2, "%") if limit.measure == "share" else (0, "")
        low, high = (
            None if bound is None else bound.scaleb(scale) if scale else bound
            for bound in (limit.min, limit.max)
        )
        if low is None:
            bounds = f"of {high:,f}{suffix}"
        elif high is None:
            bounds = f"(at least {low:,f}{suffix})"
        else:
            bounds = f"({low:,f}{suffix} to {high:,f}{suffix})"
        views.append(
            {
                "name": text.format_limit_name(limit),
                "bounds": bounds,
                "max_value": None if high is None else float(high),
                "violated_rows": [row for row, limits in violations.items() if limit in limits],
                **encode_limit_series(instance, limit, bits),
            }
        )
    return views


def _build_featured_views(
    instance: Instance, featured: Sequence[HighlightedPortfolio], rows: np.ndarray
) -> list[dict[str, Any]]:
    views: list[dict[str, Any]] = []
    next_row = len(rows)
    for entry in featured:
        view: dict[str, Any] = {"mark": entry.mark, "label": entry.label, "notes": entry.notes}
        if entry.row is None:
            view["row"], next_row = next_row, next_row + 1
        else:
            view["row"] = int(rows.searchsorted(entry.row))
            if entry.change:
                better, worse = change_text.format_trade_off(instance, entry.change)
                counts = change_text.format_change_counts(entry.change)
                view["change"] = {
                    "against": views[-1]["mark"],
                    "counts": counts,
                    "better": better,
                    "worse": worse,
                }
        views.append(view)
    return views


def _build_project_view(decision: Decision, featured_count: int) -> dict[str, Any]:
    instance, core = decision.front.instance, decision.core
    table = tables.build_project_table(decision)
    rows = [table.rows[index] for index in np.argsort(tables.get_project_order(decision))]
    # The table ends with the amounts of each summed column, and then the featured portfolios.
    end = len(table.header) - featured_count
    amount_count = sum(
        not column.tail and not column.offset for column in instance.columns.values()
    )
    view = {
        "ids": instance.ids,
        "names": list(text.get_display_names(instance).values()),
        "columns": [
            {"name": table.header[index], "texts": [_format_cell(row[index]) for row in rows]}
            for index in range(end - amount_count, end)
        ],
    }
    if not decision.shortlist:
        return view
    return view | {
        "core_index": core.index.tolist(),
        "roles": core.roles,
        "role_sentences": {
            role: project_text.format_role(decision, role) for role in set(core.roles)
        },
    }


def _build_risk_view(decision: Decision) -> dict[str, Any] | None:
    """`profiles` has, for each uncertain total, an entry for each portfolio of the shortlist."""
    instance, names = decision.front.instance, text.get_display_names(decision.front.instance)
    if not any(decision.risk_profiles):
        return None
    views = []
    for profiles in zip(*decision.risk_profiles, strict=True):
        name = profiles[0].column
        statistics, column = decision.distributions.statistics[name], instance.columns[name]
        entries = [
            {
                "bin_edges": profile.bin_edges,
                "bin_shares": profile.bin_shares,
                **{key: float(values[index]) for key, values in statistics.items()},
                "texts": [
                    _format_cell(tables.round_cell(column_statistics[index], column))
                    for column_statistics in statistics.values()
                ],
                "contributors": [
                    {
                        "id": project,
                        "name": names[project],
                        "amount": amount,
                        "text": _format_cell(tables.round_cell(amount, column)),
                    }
                    for project, amount in profile.contributors
                ],
            }
            for index, profile in enumerate(profiles)
        ]
        views.append({"name": risk_text.format_outcome_name(instance, name), "entries": entries})
    return {
        "sentences": risk_text.list_risk_sentences(decision),
        "overruns": encode_table(tables.build_overrun_table(decision)),
        "profiles": views,
    }
