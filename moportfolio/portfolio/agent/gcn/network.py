"""The GCN's forward pass, in operations that NumPy arrays and torch tensors share."""

from collections.abc import Callable, Mapping
from typing import Any

from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn.features import NODE_FEATURE_COUNT, STEP_FEATURE_COUNT

Tensor = Any  # a NumPy array when solving, a torch tensor when training
Parameters = Mapping[str, Tensor]
GAIN_SKIP = 4.0  # the weight of the skip connection from the marginal gain to the logit


def get_parameter_shapes(design: GcnDesign) -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each of the network's parameters."""
    hidden, head = design.hidden, design.head
    shapes = {
        "conv1.own": (NODE_FEATURE_COUNT, hidden),
        "conv1.linked": (NODE_FEATURE_COUNT, hidden),
        "conv1.bias": (hidden,),
        "conv2.own": (hidden, hidden),
        "conv2.linked": (hidden, hidden),
        "conv2.bias": (hidden,),
        "head.embedding": (hidden, head),
        "head.features": (STEP_FEATURE_COUNT, head),
        "head.bias": (head,),
        "actor.hidden": (head,),
        "actor.features": (STEP_FEATURE_COUNT,),
        "critic.hidden": (head,),
    }
    if design.published and not design.self_weights:
        # In Kipf and Welling's layer a node is one of its own neighbours.
        del shapes["conv1.own"], shapes["conv2.own"]
    return shapes


def apply_convolutions(
    parameters: Parameters, nodes: Tensor, aggregate: Callable[[Tensor], Tensor]
) -> Tensor:
    """Apply two graph convolutions. Rows are the nodes of one graph for each weight vector."""
    for layer in ("conv1", "conv2"):
        summed = aggregate(nodes) @ parameters[f"{layer}.linked"]
        if f"{layer}.own" in parameters:
            summed = nodes @ parameters[f"{layer}.own"] + summed
        nodes = (summed + parameters[f"{layer}.bias"]).clip(min=0)
    return nodes


def project_embeddings(parameters: Parameters, embedding: Tensor) -> Tensor:
    """Return the embedding's part of the head, which is the same at every step."""
    return embedding @ parameters["head.embedding"] + parameters["head.bias"]


def compute_logits(
    parameters: Parameters, projected: Tensor, features: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a logit for each row of step features, and the hidden layer that the critic pools."""
    hidden = (features @ parameters["head.features"] + projected).clip(min=0)
    logits = hidden @ parameters["actor.hidden"] + features @ parameters["actor.features"]
    return GAIN_SKIP * (logits + features[..., 0]), hidden
