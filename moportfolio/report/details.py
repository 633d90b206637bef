"""What lies behind a portfolio's totals: sources and uses, cells, and doing nothing."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.cells import list_cells
from moportfolio.portfolio.results.funding import compute_funding
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.report import tables, text
from moportfolio.report.series import encode_series
from moportfolio.report.tables import Cell, Table
from moportfolio.report.units import get_unit

MAX_VIEW_ROW_COUNT = 1000  # of one table
MAX_DETAILED_COUNT = 24  # a page with this few portfolios has the tables of every one
MAX_DECIMALS = 2
_VALUE_HEADINGS = {"cap": "Counted", "excess": "Excess", "shortfall": "Shortfall"}


class Detail(NamedTuple):
    """One table about one portfolio."""

    heading: str
    note: str | None
    table: Table


def list_details(instance: Instance, bits: np.ndarray) -> list[Detail]:
    """Return the sources and uses of one packed row, and the cells of each metric in use."""
    details = list(_describe_funding(instance, bits)) if instance.funds else []
    return details + [_describe_cells(instance, name, bits) for name in instance.cell_metrics]


def build_source_table(instance: Instance, bits: np.ndarray) -> Table:
    """Return what each fund pays over the whole plan, and what is left of it."""
    header, rows = next(_describe_funding(instance, bits)).table
    return Table([header[0], *header[-2:]], [[row[0], *row[-2:]] for row in rows])


def list_baseline_details(instance: Instance, bits: np.ndarray) -> list[Detail]:
    """Return each total that has a baseline, by period, for one packed row and for nothing."""
    details = []
    for name in _list_baseline_names(instance):
        columns, whole = instance.get_period_columns(name)[:-1], instance.get_column(name)
        totals = compute_exact_totals(instance, columns, np.stack([bits * 0, bits]))
        rows = [
            [str(period), *(tables.round_cell(x, whole) for x in column.to_floats(units).tolist())]
            for period, column, units in zip(instance.periods, columns, totals, strict=True)
        ]
        table = Table(["Period", "Doing nothing", "This plan"], rows)
        details.append(Detail(f"{name}, against doing nothing", None, table))
    return details


def build_detail_view(
    instance: Instance, bits: np.ndarray, featured_rows: Sequence[int]
) -> dict[str, Any] | None:
    """Return the baselines of each row of `bits`, and the tables of at least `featured_rows`."""
    baselines = [_build_baseline_view(instance, x, bits) for x in _list_baseline_names(instance)]
    rows = range(len(bits)) if len(bits) <= MAX_DETAILED_COUNT else featured_rows
    views = {row: list(map(_encode_detail, list_details(instance, bits[row]))) for row in rows}
    has_tables = any(views.values())
    sources = {
        row: tables.encode_table(build_source_table(instance, bits[row]))
        for row in (rows if instance.funds else ())
    }
    view = {"baselines": baselines, "tables": views if has_tables else None, "sources": sources}
    return view if baselines or has_tables else None


def _encode_detail(detail: Detail) -> tuple[str, str | None, dict[str, Any]]:
    heading, note, (header, rows) = detail
    if len(rows) > MAX_VIEW_ROW_COUNT:
        note = f"{note or ''} The first {MAX_VIEW_ROW_COUNT:,} are shown; the workbook has all."
    return heading, note, tables.encode_table(Table(header, rows[:MAX_VIEW_ROW_COUNT]))


def _describe_funding(instance: Instance, bits: np.ndarray) -> Iterator[Detail]:
    funding, names = compute_funding(instance, bits), text.get_display_names(instance)
    rows: list[Sequence[Cell]] = []
    for fund in instance.funds:
        drawn, remaining = funding.drawn[fund.id], funding.remaining[fund.id]
        # What a fund does not carry over lapses in each period.
        unused = remaining[-1:] if fund.is_carried else remaining
        left = None if None in unused else sum(filter(None, unused), Decimal(0))
        rows.append([fund.name, *(drawn if instance.periods else ()), sum(drawn), left])
    header = ["Fund", *map(str, instance.periods), "Drawn", "Left"]
    unit = "".join(get_unit(instance, "cost")).strip()
    note = "Funds are drawn in this order." + f" Amounts are in {unit}." * bool(unit)
    note += " An unlimited fund has nothing under Left." * any(row[-1] is None for row in rows)
    yield Detail("Sources: what each fund pays", note, Table(header, _align_decimals(rows)))
    rows = []
    for project, paid in funding.by_project.items():
        amounts = [paid.get(fund.id, Decimal(0)) for fund in instance.funds]
        totals = [sum(x, Decimal(0)) if isinstance(x, list) else x for x in amounts]
        rows.append([names[project], *(total or None for total in totals), sum(totals)])
    header = ["Project", *(fund.name for fund in instance.funds), "Total"]
    yield Detail("Uses: who pays for each project", None, Table(header, _align_decimals(rows)))


def _describe_cells(instance: Instance, name: str, bits: np.ndarray) -> Detail:
    entry, cells = instance.document["metrics"][name], list_cells(instance, name, bits)
    key = next((key for key in _VALUE_HEADINGS if key in entry), None)
    columns: list[tuple[str, Sequence[Cell]]] = []
    if "for_each" in entry:
        groups = ["(none)" if x.group is None else format_cell(x.group) for x in cells]
        columns.append((entry["for_each"], groups))
    if entry.get("per_period"):
        columns.append(("Period", [format_cell(cell.period) for cell in cells]))
    columns = columns or [("Scope", ["the whole plan"])]
    columns.append(("Total", [cell.total for cell in cells]))
    if key:
        columns.append(("Threshold", [cell.threshold for cell in cells]))
    if key or entry.get("weights"):
        columns.append((_VALUE_HEADINGS[key or "cap"], [cell.value for cell in cells]))
    note = {
        "min": f"{name} is the lowest of these.",
        "max": f"{name} is the highest of these.",
    }.get(entry.get("aggregate"))
    if note is None and (entry.get("once") or key) and len(cells) > 1:
        state = (
            "reached" if key in (None, "cap") else f"with {'an' if key == 'excess' else 'a'} {key}"
        )
        note = f"{sum(bool(cell.value) for cell in cells):,} of {len(cells):,} {state}."
    header, values = zip(*columns, strict=True)
    return Detail(name, note, Table(header, _align_decimals(list(zip(*values, strict=True)))))


def _align_decimals(rows: Sequence[Sequence[Cell]]) -> list[list[Cell]]:
    """Give every amount the decimals of the finest one, up to `MAX_DECIMALS`."""
    amounts = (cell for row in rows for cell in row if isinstance(cell, Decimal))
    finest = -min((int(x.normalize().as_tuple().exponent) for x in amounts), default=0)
    decimals = min(MAX_DECIMALS, max(0, finest))
    return [
        [text.round_amount(x, decimals) if isinstance(x, Decimal) else x for x in row]
        for row in rows
    ]


def _list_baseline_names(instance: Instance) -> list[str]:
    names = instance.columns if instance.periods else ()
    return [name for name in names if instance.has_baseline(name) and instance.has_periods(name)]


def _build_baseline_view(instance: Instance, name: str, bits: np.ndarray) -> dict[str, Any]:
    columns, unit = instance.get_period_columns(name)[:-1], get_unit(instance, name)
    totals = compute_exact_totals(instance, columns, bits)
    do_nothing = compute_exact_totals(instance, columns, bits[:1] * 0)
    bounds: list[float | None] = [None] * len(columns)
    for limit in instance.limits:
        is_plain = limit.measure == "total" and not (limit.where or limit.is_cumulative)
        if limit.column == name and is_plain and limit.period_index is not None:
            bounds[limit.period_index] = float(limit.min or 0 if limit.max is None else limit.max)
    return {
        "name": name,
        "bounds": bounds,
        "do_nothing": [x.to_floats(units)[0] for x, units in zip(columns, do_nothing, strict=True)],
        "totals": [
            encode_series(units, column) | unit._asdict()
            for column, units in zip(columns, totals, strict=True)
        ],
    }
