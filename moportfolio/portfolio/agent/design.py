"""The architectures of the agent and their ablations. A policy file records its design."""

from dataclasses import dataclass, fields, replace
from typing import Any

_MAX_DIMENSION = 128


@dataclass(frozen=True)
class BipartiteDesign:
    """The shipped architecture: message passing between variables and constraints."""

    hidden: int = 16  # channels of a variable node
    rounds: int = 3
    dual_steps: int = 5  # in each round
    message_passing: bool = True
    lp_inputs: bool = True

    def __post_init__(self) -> None:
        for name in ("hidden", "rounds", "dual_steps"):
            if type(value := getattr(self, name)) is not int or not 1 <= value <= _MAX_DIMENSION:
                raise ValueError(f"{name} must be from 1 to {_MAX_DIMENSION}, got {value!r}.")


@dataclass(frozen=True)
class GcnDesign:
    """Two convolutions over projects: the published agent, and policy files of version 0.1."""

    hidden: int = 24
    head: int = 16
    published: bool = False  # the published state, convolutions and reward, and no stop action
    convolve: bool = True  # whether the convolutions use the links
    look_ahead: bool = True  # whether the features use links to unselected projects
    normalise: bool = True  # the objectives in the published reward
    tchebycheff: bool = False  # in place of the published reward's weighted sum
    # The favourable reading of the publication: each layer has a matrix for a node's own features,
    # and training starts the critic at the feasibility bonus.
    self_weights: bool = False


type Design = BipartiteDesign | GcnDesign

_LITERAL = GcnDesign(hidden=128, head=32, published=True)
PRESETS: dict[str, Design] = {
    "default": BipartiteDesign(),
    "long-horizon": BipartiteDesign(),
    "no-convolution": BipartiteDesign(message_passing=False),
    "no-lp": BipartiteDesign(lp_inputs=False),
    "graph-blind": BipartiteDesign(message_passing=False, lp_inputs=False),
    "published": replace(_LITERAL, self_weights=True),
    "published-literal": _LITERAL,
    "published-raw-reward": replace(_LITERAL, normalise=False),
    "published-tchebycheff": replace(_LITERAL, tchebycheff=True),
}


def parse_design(settings: dict[str, Any]) -> Design:
    """Return the design in a policy file's `settings`. Raises KeyError if a field is missing."""
    design_type = BipartiteDesign if "rounds" in settings else GcnDesign
    settings = {"self_weights": False} | settings  # absent from files of version 0.1
    return design_type(**{field.name: settings[field.name] for field in fields(design_type)})
