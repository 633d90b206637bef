"""`moportfolio route`."""

import csv
import json
from collections.abc import Container
from pathlib import Path
from typing import Annotated, Literal

import typer

from moportfolio.cli import solving
from moportfolio.cli.inputs import Encoding, Force
from moportfolio.core.errors import InputError
from moportfolio.core.options import DEFAULT_TIME_LIMIT
from moportfolio.core.status import DEFAULT_METHOD
lazy from moportfolio import routing
lazy from moportfolio.cli.rendering.route_text import print_routing_result
lazy from moportfolio.routing.walk import RoutingResult
lazy from moportfolio.routing.writers import output


def route(
    file: Annotated[
        Path,
        typer.Argument(
            help="The road network as GraphML or node-link JSON, or a CVRPLIB .vrp file."
        ),
    ],
    start: Annotated[
        str | None, typer.Option(metavar="NODE", help="The depot: a node, or LATITUDE,LONGITUDE.")
    ] = None,
    stops: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,...", help="The nodes to reach; by default, every node."),
    ] = None,
    stops_file: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A CSV or Excel sheet: latitude and longitude, or node; optionally name, demand, "
            "earliest, latest and service.",
        ),
    ] = None,
    closed: Annotated[bool, typer.Option("--return", help="Finish at the start.")] = False,
    end: Annotated[
        str | None, typer.Option(metavar="NODE", help="Finish at this node, or LATITUDE,LONGITUDE.")
    ] = None,
    vehicles: Annotated[
        int | None, typer.Option(metavar="N", help="The most vehicles to use; default 1.")
    ] = None,
    capacity: Annotated[
        float | None, typer.Option(metavar="Q", help="The demand that one vehicle can carry.")
    ] = None,
    depart: Annotated[
        str | None, typer.Option(metavar="TIME", help="The earliest departure, such as 07:30.")
    ] = None,
    weight: Annotated[
        str | None,
        typer.Option(metavar="ATTRIBUTE", help="The edge attribute to minimise; default length."),
    ] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="KMH", help="Derive travel_time from lengths in metres.")
    ] = None,
    avoid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B,...", help="Leave out these highway values, such as steps,footway."
        ),
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The system of x and y, such as EPSG:4326, or planar."),
    ] = None,
    oneway: Annotated[
        Literal["follow", "ignore"] | None,
        typer.Option(metavar="follow|ignore", help="Whether the oneway attribute sets directions."),
    ] = None,
    max_snap: Annotated[
        float | None,
        typer.Option(
            metavar="METRES", help="The farthest that a stop moves to a node; default 1000."
        ),
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(
            "--role",
            metavar="ROLE",
            help='What a column of stops is, as in "Kilos=demand"; repeatable.',
        ),
    ] = None,
    encoding: Encoding = None,
    method: solving.LastStage = DEFAULT_METHOD,
    time_limit: solving.TimeLimit = DEFAULT_TIME_LIMIT,
    seed: solving.Seed = 0,
    threads: solving.Threads = None,
    policy: solving.Policy = None,
    as_json: solving.AsJson = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Save run sheets (.csv), .gpx, .geojson, .json or a map (.png, .svg); repeatable.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Plan the shortest routes along the streets, for one vehicle or a fleet.

    Exits with 0 (complete or partial), 2 (bad input), 3 (infeasible) or 4 (unknown).
    """

    targets, stops_files = out or [], stops_file or []
    if len(stops_files) > 1:
        raise InputError("--stops-file is given twice. Put all the stops in one file.")
    for target in targets:
        output.validate_output(target, force, inputs=[file, *stops_files, *filter(None, [policy])])
    depots: list[routing.Stop] = []
    listed: list[routing.Stop] = []
    nodes: list[str] = []
    if file.suffix.lower() == ".vrp":
        _reject_options(
            start=start, stops=stops, stops_file=stops_file, end=end, weight=weight, speed=speed,
            avoid=avoid, crs=crs, oneway=oneway, max_snap=max_snap, role=role,
        )  # fmt: skip
        instance = routing.read_cvrplib(file, encoding)
        roads, start, deliveries, closed = instance.roads, instance.start, instance.stops, True
        vehicles = instance.vehicles if vehicles is None else vehicles
        capacity = float(instance.capacity or 0) if capacity is None else capacity
    else:
        if start is None:
            raise InputError("--start is missing. Give the depot's node, or LATITUDE,LONGITUDE.")
        # With a stops file, --encoding is for that file: GraphML and JSON are Unicode or say so.
        roads = routing.read(
            file,
            weight=weight,
            speed=speed,
            avoid=avoid or (),
            crs=crs,
            oneway=oneway,
            encoding=None if stops_files else encoding,
        )
        depots = [routing.locate_node(roads, start, "start", max_snap)]
        start = depots[0].node
        if end is not None:
            depots.append(routing.locate_node(roads, end, "end", max_snap))
            end = depots[1].node
        for path in stops_files:
            listed = routing.read_stops(
                path,
                roads,
                start,
                closed,
                end=end,
                max_snap=max_snap,
                encoding=encoding,
                role=role or (),
            )
        nodes = [node for text in stops or [] for node in _split_nodes(text, roads.node_indices)]
        deliveries = [*listed, *map(routing.Stop, dict.fromkeys(nodes))]
    for target in targets:
        output.validate_output(target, force, roads)

    result: RoutingResult
    if (vehicles, capacity, depart) != (None,) * 3 or any(stop.has_fleet_fields for stop in listed):
        result = routing.route_fleet(
            roads,
            start,
            deliveries or roads.nodes,
            1 if vehicles is None else vehicles,
            capacity,
            closed,
            end=end,
            depart=depart,
            method=method,
            time_limit=time_limit,
            seed=seed,
            policy=policy,
            threads=threads,
        )
    else:
        nodes = [stop.node for stop in deliveries]
        result = routing.route(
            roads,
            start,
            nodes or None,
            closed,
            method,
            time_limit,
            seed,
            policy,
            end=end,
            threads=threads,
        )
    # Files come first, so that a closed pipe cannot lose them.
    saved = [routing.write(result, target, listed, force=force) for target in targets]
    if as_json:
        print(json.dumps(output.convert_to_json(result, listed), indent=2))
    else:
        print_routing_result(result, depots, listed, saved)
    solving.exit_with_status(result.status)


def _reject_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to a .vrp file, which has its own "
                "depot, stops and distances. Leave it out."
            )


def _split_nodes(text: str, known: Container[str]) -> list[str]:
    """Split at commas and line breaks. An id with a comma stands alone, or in double quotes."""
    if text in known:
        return [text]
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    nodes = [cell if cell in known else cell.strip() for row in rows for cell in row]
    if not any(nodes):
        raise InputError("--stops names no node. Name some, or leave it out to reach every node.")
    return list(filter(None, nodes))
