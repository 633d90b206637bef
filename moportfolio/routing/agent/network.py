"""Scores the candidate stops, in operations that NumPy arrays and torch tensors share."""

from collections.abc import Mapping
from typing import Any

from moportfolio.routing.agent.environment import FEATURE_COUNT

Tensor = Any  # a NumPy array when solving, a torch tensor when training
HIDDEN_WIDTH, LAYER_COUNT = 32, 2
_EXCESS_DISTANCE_FEATURE = 1  # the distance to a stop minus that to the nearest


def get_parameter_shapes() -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each of the network's parameters."""
    parts = ("own", "linked", "mean")
    return {
        "features": (FEATURE_COUNT, HIDDEN_WIDTH),
        "bias": (HIDDEN_WIDTH,),
        **{
            f"{part}{layer}": (HIDDEN_WIDTH, HIDDEN_WIDTH)
            for part in parts
            for layer in range(LAYER_COUNT)
        },
        "score": (HIDDEN_WIDTH,),
    }


def compute_scores(parameters: Mapping[str, Tensor], features: Tensor, closeness: Tensor) -> Tensor:
    """Two graph convolutions over the candidates. Untrained, the nearest stop scores highest."""
    embedding = (features @ parameters["features"] + parameters["bias"]).clip(min=0)
    for layer in range(LAYER_COUNT):
        residual = (
            embedding @ parameters[f"own{layer}"]
            + closeness @ embedding @ parameters[f"linked{layer}"] / 2
            + (embedding.mean(1) @ parameters[f"mean{layer}"])[:, None]
        )
        embedding = embedding + residual.clip(min=0)
    return embedding @ parameters["score"] - 3 * features[..., _EXCESS_DISTANCE_FEATURE]
