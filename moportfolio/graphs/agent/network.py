"""structure2vec and its Q-function, in operations that NumPy arrays and torch tensors share."""

from collections.abc import Callable, Mapping
from typing import Any

Tensor = Any  # a NumPy array when solving, a torch tensor when training
FEATURE_COUNT = 10
ACTIVE_FEATURE, SCALE_FEATURE = 0, 1  # whether a node is active, and the scale of its messages
WIDTH, LAYER_COUNT = 32, 3


def get_parameter_shapes(settings: object = None) -> dict[str, tuple[int, ...]]:
    """The architecture is fixed, so a policy's `settings` are ignored."""
    return {
        "features": (FEATURE_COUNT, WIDTH),
        "bias": (WIDTH,),
        **{f"{part}{i}": (WIDTH, WIDTH) for part in ("own", "linked") for i in range(LAYER_COUNT)},
        "graph": (WIDTH, WIDTH),
        "node": (WIDTH, WIDTH),
        "q.graph": (WIDTH,),
        "q.node": (WIDTH,),
    }


def compute_q_values(
    parameters: Mapping[str, Tensor], features: Tensor, aggregate: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return Q for each row of `features`, (..., node_count, rollout_count, FEATURE_COUNT).

    `aggregate` sums rows over each node's neighbours, by edge weight.
    """
    is_active, scale = features[..., ACTIVE_FEATURE, None], features[..., SCALE_FEATURE, None]
    inputs = features @ parameters["features"] + parameters["bias"]
    embedding = inputs.clip(min=0) * is_active
    for layer in range(LAYER_COUNT):
        messages = (aggregate(embedding) * scale) @ parameters[f"linked{layer}"]
        embedding = inputs + embedding @ parameters[f"own{layer}"] + messages
        embedding = embedding.clip(min=0) * is_active
    graph_term = (embedding.sum(-3) @ parameters["graph"]).clip(min=0) @ parameters["q.graph"]
    node_term = (embedding @ parameters["node"]).clip(min=0) @ parameters["q.node"]
    return 0.1 * graph_term[..., None, :] + node_term
