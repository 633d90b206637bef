"""Random instances, as in Dai and others (2017)."""

import networkx as nx
import numpy as np

_ATTACHMENT_COUNT = 4


def generate_edges(
    node_count: int, rng: np.random.Generator, mean_degree: float | None = None
) -> np.ndarray:
    """Return Barabási–Albert edges or, given `mean_degree`, Erdős–Rényi edges."""
    seed = int(rng.integers(2**31))
    if mean_degree is None:
        graph = nx.barabasi_albert_graph(node_count, _ATTACHMENT_COUNT, seed)
    else:
        graph = nx.gnm_random_graph(node_count, round(node_count * mean_degree / 2), seed)
    return np.array(graph.edges, np.int64).reshape(-1, 2)


def generate_cities(count: int, rng: np.random.Generator, is_clustered: bool) -> np.ndarray:
    """Return points in the unit square: uniform, or normal around a few centres."""
    if not is_clustered:
        return rng.random((count, 2))
    centres = rng.random((max(3, count // 20), 2))
    offsets = rng.normal(size=(count, 2)) * 0.5 / count**0.5
    return np.asarray(centres[rng.integers(len(centres), size=count)] + offsets)
