"""The street networks and deliveries of the routing study."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.routing.loading import read
from moportfolio.routing.roads import Roads
from moportfolio.routing.stops import Stop

SPEED = 20  # km/h
CAPACITY = 100
HOUR = 3600
_BLOCK_DEGREES = 0.001


class StreetNetwork(NamedTuple):
    name: str
    roads: Roads
    component: np.ndarray  # the nodes of the largest strong component


def read_largest_network(files: list[Path]) -> StreetNetwork:
    networks = ((file.stem, read(file, speed=SPEED)) for file in files)
    name, roads = max(networks, key=lambda network: len(network[1].nodes))
    _, components = connected_components(roads.build_graph(), connection="strong")
    nodes = np.flatnonzero(components == np.bincount(components).argmax())
    if len(nodes) < 3:
        raise InputError(
            f"--data: {escape_control_characters(name)} has no round trip through three nodes."
        )
    return StreetNetwork(name, roads, nodes)


def generate_deliveries(nodes: list[str], rng: np.random.Generator) -> list[Stop]:
    """Demands of 1 to 10, five-minute services, and two-hour windows between 08:00 and 16:00."""
    demands = rng.integers(1, 11, len(nodes)).tolist()
    starts = (8 * HOUR + rng.integers(13, size=len(nodes)) * HOUR // 2).tolist()
    return [
        Stop(node, demand=demand, earliest=start, latest=start + 2 * HOUR, service=300)
        for node, demand, start in zip(nodes, demands, starts, strict=True)
    ]


def write_grid_city(path: Path, side: int, rng: np.random.Generator) -> np.ndarray:
    """Write a strongly connected grid as GraphML, and return its (longitude, latitude) rows.

    Every third street is one-way. Edges have OSMnx's main attributes.
    """
    cells = np.indices((side, side)).reshape(2, -1).T
    points = (cells + 0.6 * rng.random(cells.shape)) * _BLOCK_DEGREES
    names = "crs", "x", "y", "length", "oneway", "highway", "name"
    lines = ["<graphml>", *(f'<key id="{name}" attr.name="{name}"/>' for name in names)]
    lines.append('<graph edgedefault="directed"><data key="crs">epsg:4326</data>')
    lines += [
        f'<node id="{node}"><data key="x">{x:.7f}</data><data key="y">{y:.7f}</data></node>'
        for node, (x, y) in enumerate(points.tolist())
    ]
    for axis, stride in enumerate((side, 1)):
        tails = np.flatnonzero(cells[:, axis] < side - 1)
        lengths = 111_195 * np.linalg.norm(points[tails] - points[tails + stride], axis=1)
        streets = cells[tails, 1 - axis]
        for tail, length, street in zip(
            tails.tolist(), lengths.tolist(), streets.tolist(), strict=True
        ):
            is_oneway = street % 3 == 1 and street < side - 1
            directions = [(tail, tail + stride), (tail + stride, tail)]
            lines += [
                f'<edge source="{source}" target="{target}"><data key="length">{length:.3f}</data>'
                f'<data key="oneway">{is_oneway}</data><data key="highway">residential</data>'
                f'<data key="name">{("Street", "Avenue")[axis]} {street}</data></edge>'
                for source, target in ([directions[street % 2]] if is_oneway else directions)
            ]
    path.write_text("\n".join([*lines, "</graph></graphml>\n"]))
    return np.asarray(points)
