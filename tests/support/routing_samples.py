"""Small networks that several routing tests share."""

import networkx as nx

from moportfolio.data import EXAMPLE

TOWN, TOWN_STOPS = EXAMPLE.with_name("town.graphml"), EXAMPLE.with_name("town-stops.csv")
POINTS = {"a": (-11.5, 48.1), "b": (-11.51, 48.1), "c": (-11.51, 48.11), "end": (-11.5101, 48.1105)}


def create_streets():
    """A one-way triangle with a bend, a longer parallel arc, a loop and a street with no return."""
    graph = nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((node, {"x": str(x), "y": str(y)}) for node, (x, y) in POINTS.items())
    graph.add_edge("a", "b", length="950", geometry="LINESTRING (-11.5 48.1, -11 49, -11.51 48.1)")
    bend = "LINESTRING (-11.51 48.1, -11.505 48.099, -11.5 48.1)"  # drawn from its distances end
    graph.add_edge("a", "b", length="800", geometry=bend)
    for tail, head, length in ("b", "c", 1100), ("c", "a", 1300), ("c", "c", 0), ("c", "end", 60):
        graph.add_edge(tail, head, length=str(length))
    return graph
