"""Saves a walk or a fleet plan, in the format that the file's suffix names."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from moportfolio.formats.atomic import validate_output_path
from moportfolio.formats.content import FilePath, prefix_error_path
from moportfolio.formats.overwrite import (
    OutputKind,
    is_unchanged_output,
    validate_overwrite,
    write_output,
)
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.roads import Roads
from moportfolio.routing.stops import Stop
from moportfolio.routing.walk import RoutingResult, Walk
from moportfolio.routing.writers import run_sheets
from moportfolio.routing.writers.geojson import build_feature_collection
from moportfolio.routing.writers.gpx import convert_to_gpx_points, format_gpx
lazy from moportfolio.routing.writers.plotting import draw_map

SUFFIXES = (".json", ".csv", ".gpx", ".geojson", ".png", ".svg")
DOTS_PER_INCH = 150


def write(
    result: RoutingResult, path: FilePath, stops: Sequence[Stop] = (), *, force: bool = False
) -> list[Path]:
    """Save a result, and return the paths written.

    Args:
        result: From `route` or `route_fleet`.
        path: Ends with .json, .csv, .gpx, .geojson, .png or .svg. For a fleet, runs.csv has
            every route, and runs-vehicle-1.csv and so on have one each; such sheets of an
            earlier plan with more vehicles are removed, unless they have been edited.
        stops: From `read_stops`, for their names and rows.
        force: Replace a file that is not an earlier route.
    """
    path = Path(path)
    validate_output(path, force, result.roads)
    suffix = path.suffix.lower()
    stops_by_node: dict[str, list[Stop]] = defaultdict(list)
    for stop in stops:
        stops_by_node[stop.node].append(stop)
    start_name = ""
    if isinstance(result, Walk) and result.routes:
        start_name = _merge_stops(result.walk[0], stops_by_node).name
        visits = tuple(
            visit._replace(stop=_merge_stops(visit.stop.node, stops_by_node))
            for visit in result.routes[0].visits
        )
        result = replace(result, routes=(replace(result.routes[0], visits=visits),))
    if suffix == ".csv":
        return _write_run_sheets(result, path)
    with write_output(path, OutputKind.ROUTE) as temporary:
        if suffix == ".json":
            temporary.write_text(json.dumps(convert_to_json(result, stops), indent=2) + "\n")
        elif suffix == ".geojson":
            temporary.write_text(json.dumps(build_feature_collection(result, start_name)) + "\n")
        elif suffix == ".gpx":
            temporary.write_bytes(format_gpx(result))
        else:
            draw_map(result).savefig(temporary, dpi=DOTS_PER_INCH)
    return [path]


def validate_output(
    path: Path, force: bool, roads: Roads | None = None, inputs: Sequence[Path] = ()
) -> None:
    """Raise InputError if `write` would fail, or would replace an input or a user's file."""
    inputs = [*inputs, Path(roads.source)] if roads and roads.source else inputs
    validate_output_path(path, SUFFIXES, inputs)
    for target in (path, *_find_vehicle_sheets(path)):
        validate_output_path(target, SUFFIXES, inputs)
        validate_overwrite(target, OutputKind.ROUTE, force)
    suffix = path.suffix.lower()
    if roads and suffix not in (".json", ".csv"):
        with prefix_error_path(path):
            points = roads.get_points("a map")
            if suffix == ".gpx":
                convert_to_gpx_points(roads, points[:1])


def convert_to_json(result: RoutingResult, stops: Sequence[Stop]) -> dict[str, Any]:
    return result.to_dict() | ({"stops_file": [stop.to_dict() for stop in stops]} if stops else {})


def _merge_stops(node: str, stops_by_node: dict[str, list[Stop]]) -> Stop:
    """Return one stop for all the rows at `node`, which a walk visits once."""
    stops = stops_by_node[node]
    return Stop(
        node,
        stops[0].row if stops else 0,
        "; ".join(stop.name for stop in stops if stop.name),
        notes="; ".join(stop.notes for stop in stops if stop.notes),
    )


def _find_vehicle_sheets(path: Path) -> list[Path]:
    if path.suffix.lower() != ".csv":
        return []
    pattern = re.compile(rf"{re.escape(path.stem)}-vehicle-[1-9][0-9]*{re.escape(path.suffix)}")
    return sorted(sibling for sibling in path.parent.iterdir() if pattern.fullmatch(sibling.name))


def _write_run_sheets(result: RoutingResult, path: Path) -> list[Path]:
    numbers = range(1, len(result.routes) + 1)
    route_rows = [run_sheets.build_route_rows(result, number) for number in numbers]
    sheets = {path: [row for rows in route_rows for row in rows]}
    if isinstance(result, FleetPlan):
        sheets[path] += run_sheets.build_unserved_rows(result)
        for number, rows in enumerate(route_rows, 1):
            sheets[path.with_stem(f"{path.stem}-vehicle-{number}")] = rows
    for target, rows in sheets.items():
        with write_output(target, OutputKind.ROUTE) as temporary:
            temporary.write_bytes(run_sheets.format_run_sheet(result.roads, rows))
    # A driver must not be handed a sheet of the plan that this one replaces.
    for sheet in _find_vehicle_sheets(path):
        if sheet not in sheets and is_unchanged_output(sheet, OutputKind.ROUTE):
            sheet.unlink()
    return list(sheets)
