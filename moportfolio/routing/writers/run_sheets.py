"""Run sheets: a CSV row for each stop, with its times and the streets that lead to it."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import groupby

from moportfolio.core.errors import escape_control_characters
from moportfolio.formats.csv_escaping import BYTE_ORDER_MARK, escape_formula
from moportfolio.routing.coordinates import convert_to_wgs84
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.formatting import format_time
from moportfolio.routing.highways import split_tag
from moportfolio.routing.roads import Roads
from moportfolio.routing.routes import list_loads
from moportfolio.routing.stops import Stop, convert_load
from moportfolio.routing.walk import RoutingResult

COLUMNS = (
    *("vehicle", "order", "name", "arrival", "service start", "departure", "earliest", "latest"),
    *("demand", "load after", "driven", "streets", "notes", "node", "latitude", "longitude", "row"),
    "pickup",
)
type SheetRow = dict[str, object]


def build_route_rows(result: RoutingResult, number: int) -> list[SheetRow]:
    """Return the rows of vehicle `number`, counted from 1: its start, its stops and its end."""
    roads, route = result.roads, result.routes[number - 1]
    stops, arc_count = [visit.stop for visit in route.visits], 0
    has_loads = any((stop.demand, stop.pickup) != (None, None) for stop in stops)
    loads = [convert_load(load) if has_loads else None for load in list_loads(stops)]
    rows: list[SheetRow] = [
        {
            "order": "start",
            "node": route.walk[0],
            "departure": _format_cell_time(result, route.departure),
            "load after": loads[0],
            "driven": 0,
        }
    ]
    for order, visit in enumerate(route.visits, 1):
        start = visit.service_start
        departure = None if start is None else start + (visit.stop.service or 0)
        rows.append(
            {
                **_describe_stop(result, visit.stop),
                "order": order,
                "arrival": _format_cell_time(result, visit.arrival),
                "service start": _format_cell_time(result, start),
                "departure": _format_cell_time(result, departure),
                "load after": loads[order],
                "driven": _round_amount(visit.driven),
                "streets": _format_streets(roads, route.arcs[arc_count : visit.arc_count]),
            }
        )
        arc_count = visit.arc_count
    if result.end is not None:
        rows.append(
            {
                "order": "end",
                "node": result.end,
                "arrival": _format_cell_time(result, route.finish),
                "driven": _round_amount(route.length),
                "streets": _format_streets(roads, route.arcs[arc_count:]),
            }
        )
    return [row | {"vehicle": number} for row in rows]


def build_unserved_rows(plan: FleetPlan) -> list[SheetRow]:
    return [
        _describe_stop(plan, stop) | {"vehicle": "unserved", "notes": f"{cause}: {explanation}"}
        for stop, cause, explanation in plan.unserved
    ]


def format_run_sheet(roads: Roads, rows: Sequence[SheetRow]) -> bytes:
    degrees = None
    if roads.points is not None and rows:
        indices = [roads.node_indices[str(row["node"])] for row in rows]
        degrees = convert_to_wgs84(roads.points[indices], roads.crs)
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    for index, row in enumerate(rows):
        cells = {
            column: escape_formula(escape_control_characters(cell))
            if isinstance(cell, str)
            else cell
            for column, cell in row.items()
        }
        if degrees is not None:
            cells["longitude"], cells["latitude"] = degrees[index].round(7).tolist()
        writer.writerow(cells)
    return (BYTE_ORDER_MARK + text.getvalue()).encode()


def _describe_stop(result: RoutingResult, stop: Stop) -> SheetRow:
    return {
        "name": stop.name,
        "earliest": _format_cell_time(result, stop.earliest),
        "latest": _format_cell_time(result, stop.latest),
        "demand": convert_load(stop.demand),
        "pickup": convert_load(stop.pickup),
        "notes": stop.notes,
        "node": stop.node,
        "row": stop.row or None,
    }


def _format_cell_time(result: RoutingResult, time: float | None) -> object:
    if time is None:
        return None
    is_clock = isinstance(result, FleetPlan) and result.has_clock_times
    return format_time(time, is_clock=True, has_seconds=True) if is_clock else _round_amount(time)


def _round_amount(amount: float) -> object:
    """Keep one decimal, or five significant digits if that is more."""
    return convert_load(round(amount, 1) if amount >= 1000 else float(f"{amount:.5g}"))


def _format_streets(roads: Roads, arcs: Iterable[int]) -> str:
    def get_street_name(arc: int) -> str:
        names = split_tag(roads.get_attribute(arc, "name")) or split_tag(
            roads.get_attribute(arc, "ref")
        )
        return " / ".join(names)

    return " > ".join(name for name, _ in groupby(filter(None, map(get_street_name, arcs))))
