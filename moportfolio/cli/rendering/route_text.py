"""The summary of a walk or a fleet plan."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from statistics import median

from moportfolio.cli.rendering.terminal import Screen
from moportfolio.core.errors import quote_text
from moportfolio.core.status import Status
from moportfolio.core.text import (
    format_count,
    format_duration,
    format_percentage_bound,
    format_truncated_list,
)
from moportfolio.routing.fleet.plan import FleetPlan
from moportfolio.routing.formatting import format_distance, format_number, format_time
from moportfolio.routing.routes import Route
from moportfolio.routing.stops import Stop, convert_load
from moportfolio.routing.walk import RoutingResult, Walk

MAX_LISTED = 30
MAX_LISTED_PER_ROUTE = 12
_MAX_SHORT_SERVICE = 45  # seconds; shorter services were probably meant as minutes


def print_routing_result(
    result: RoutingResult,
    depots: Sequence[Stop],
    listed: Sequence[Stop],
    saved: Sequence[Sequence[Path]],
) -> None:
    """Print the summary. `listed` are the stops file's rows; `saved` has each output's files."""
    screen = Screen()
    if isinstance(result, FleetPlan):
        _print_plan(screen, result)
    elif isinstance(result, Walk):
        _print_walk(screen, result, listed)
    if lengths := result.non_vehicle_lengths:
        parts = ", ".join(f"{format_number(length)} on {kind}" for kind, length in lengths.items())
        share = sum(lengths.values()) / (result.length or 1)
        screen.print_paragraph(
            f"{share:.0%} of the {result.roads.weight} is not on roads for vehicles: {parts}. "
            f"--avoid {','.join(lengths)} leaves these out.",
            "Ways   ",
        )
    if result.routes:
        times = [f"{stage.name} {format_duration(stage.seconds)}" for stage in result.stages]
        screen.print_paragraph(", ".join(times), "Time   ")
    for depot in depots:
        if depot.moved is not None:
            screen.print_paragraph(
                f"The {depot.name} is the node {quote_text(depot.node)}, {_format_move(depot)} "
                "from its coordinates.",
                "Depot  ",
            )
    _print_moves(screen, result, listed)
    if not saved and sum(len(route.walk) for route in result.routes) > MAX_LISTED:
        screen.print_paragraph(
            "--out runs.csv saves run sheets, --out map.png a map, and --json prints it all."
        )
    for first, *others in saved:
        screen.print_saved_path(first)
        if others:
            names = " to ".join(dict.fromkeys([others[0].name, others[-1].name]))
            screen.print_item(f"and a sheet for each vehicle: {names}")


def _print_walk(screen: Screen, walk: Walk, listed: Sequence[Stop]) -> None:
    if walk.status is Status.INFEASIBLE:
        screen.print_paragraph(
            f"infeasible: no single walk covers the stops. {walk.conflict}", style="bold"
        )
    elif not walk.routes:
        screen.print_paragraph(
            "unknown: stopped before any walk was found. Raise --time-limit.", style="bold"
        )
    else:
        screen.print_paragraph(f"{_format_totals(walk)}. {_format_proof(walk)}", style="bold")
        names = {stop.node: stop.name for stop in listed if stop.name}
        stops = [f"{node} ({names[node]})" if node in names else node for node in walk.stops]
        screen.print_paragraph(format_truncated_list(stops, MAX_LISTED), "Stops  ")
        screen.print_paragraph(format_truncated_list(walk.walk, MAX_LISTED, " > "), "Walk   ")


def _print_plan(screen: Screen, plan: FleetPlan) -> None:
    if plan.routes:
        fleet = format_count(len(plan.routes), "vehicle")
        if len(plan.routes) < plan.vehicles and not plan.roads.is_matrix:
            fleet = f"{len(plan.routes):,} of {plan.vehicles:,} vehicles"
        headline = f"{_format_totals(plan)}, with {fleet}."
    else:
        headline = f"{plan.status}: no routes."
    if plan.unserved:
        headline += f" {format_count(len(plan.unserved), 'stop')} unserved."
    elif plan.routes:
        headline += f" {_format_proof(plan)}"
    screen.print_paragraph(headline, style="bold")
    for number, route in enumerate(plan.routes[:MAX_LISTED], 1):
        screen.print_paragraph(_format_route(plan, route), f"{number:>5}  ")
    if len(plan.routes) > MAX_LISTED:
        screen.print_item(f"and {format_count(len(plan.routes) - MAX_LISTED, 'more route')}")
    groups = groupby(plan.unserved, key=lambda entry: (entry.cause, entry.explanation))
    for index, ((cause, explanation), entries) in enumerate(groups):
        if index == MAX_LISTED:
            screen.print_item("and more unserved stops, which --json lists")
            break
        labels = [entry.stop.format_label() for entry in entries]
        screen.print_paragraph(
            f"{format_truncated_list(labels, MAX_LISTED, '; ')} ({cause}). {explanation}",
            "Unserved  ",
        )
    stops = [visit.stop for route in plan.routes for visit in route.visits]
    if plan.capacity is None and any(stop.demand or stop.pickup for stop in stops):
        screen.print_paragraph("Loads are not limited, since --capacity is not given.", "Note   ")
    if plan.routes and plan.end is None:
        screen.print_paragraph(
            "Routes finish at their last stop; --return brings them back.", "Note   "
        )
    longest_service = max((stop.service or 0 for stop in stops), default=0)
    if plan.has_clock_times and 0 < longest_service <= _MAX_SHORT_SERVICE:
        screen.print_paragraph(
            f"The longest service is {longest_service:g} seconds. For minutes, "
            'head the column "service (min)".',
            "Note   ",
        )


def _format_route(plan: FleetPlan, route: Route) -> str:
    facts = [f"{plan.roads.weight} {format_number(route.length)}"]
    if plan.capacity is not None:
        facts.append(f"load {route.load:,} of {convert_load(plan.capacity):,}")
    elif route.load:
        facts.append(f"load {route.load:,}")
    if route.departure is not None and route.finish is not None:
        times = (route.departure, route.finish)
        facts.append(" to ".join(format_time(time, plan.has_clock_times) for time in times))
    names = [visit.stop.name or visit.stop.node for visit in route.visits]
    return f"{', '.join(facts)}: {format_truncated_list(names, MAX_LISTED_PER_ROUTE, ' > ')}"


def _format_totals(result: RoutingResult) -> str:
    stops = format_count(sum(len(route.visits) for route in result.routes), "stop")
    if result.end is not None:
        stops += " and back" if result.closed else f" and on to {quote_text(result.end)}"
    total = f"{result.roads.weight} {format_number(result.length or 0)}"
    return f"{result.status}: {total}, from {quote_text(result.routes[0].walk[0])} to {stops}"


def _format_proof(result: RoutingResult) -> str:
    if result.status is Status.COMPLETE:
        return "No walk is shorter."
    if result.gap is not None:
        saving = format_percentage_bound(result.gap)
        return f"The shortest saves at most {saving}; more --time-limit may prove it."
    if isinstance(result, FleetPlan):
        return "Every route is verified; the plan is not proven the shortest."
    return "--method exact can prove whether it is the shortest."


def _print_moves(screen: Screen, result: RoutingResult, listed: Sequence[Stop]) -> None:
    moved = [stop for stop in listed if stop.moved is not None]
    if not moved:
        return
    farthest = max(moved, key=lambda stop: stop.moved or 0)
    median_move = format_distance(median(stop.moved or 0 for stop in moved), farthest.unit == "m")
    screen.print_paragraph(
        f"{format_count(len(moved), 'stop')} to "
        f"{format_count(len({stop.node for stop in listed}), 'node')}, by {median_move} (median) "
        f"and at most {_format_move(farthest)} ({farthest.format_label()}).",
        "Moved  ",
    )
    for stop in moved:
        node = quote_text(stop.node)
        if stop.instead_of is not None:
            screen.print_item(
                f"{stop.format_label()} moved {_format_move(stop)} to {node}: one-way or missing "
                f"streets cut off its nearest node, {quote_text(stop.instead_of)}."
            )
        elif isinstance(result, Walk) and result.conflict and node in result.conflict:
            screen.print_item(f"{stop.format_label()} is at the node {node}.")


def _format_move(stop: Stop) -> str:
    return format_distance(stop.moved or 0, stop.unit == "m")
