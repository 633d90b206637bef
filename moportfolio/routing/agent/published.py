"""The published design: a step moves to a neighbour, and the actor serves one number of nodes."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from moportfolio.routing.agent.network import Tensor
from moportfolio.routing.generator import RandomRoads

KIND = "published routing policy"
FEATURE_COUNT, HIDDEN_WIDTH = 5, 128


def get_parameter_shapes(node_count: int) -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each of the network's parameters."""
    layers = {
        "own0": (FEATURE_COUNT, HIDDEN_WIDTH),
        "own1": (HIDDEN_WIDTH, HIDDEN_WIDTH),
        "actor": (node_count * HIDDEN_WIDTH, HIDDEN_WIDTH),
        "logits": (HIDDEN_WIDTH, node_count),
        "critic": (HIDDEN_WIDTH, HIDDEN_WIDTH),
    }
    return {
        **layers,
        **{f"{name}.bias": shape[1:] for name, shape in layers.items()},
        "linked0": layers["own0"],
        "linked1": layers["own1"],
        "value": (HIDDEN_WIDTH,),
    }


def evaluate_network(
    parameters: Mapping[str, Tensor],
    features: Tensor,
    adjacency: Tensor,
    tanh: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    """Return logits from the flattened embeddings, and a value from their mean."""

    def apply_linear(name: str, rows: Tensor) -> Tensor:
        return rows @ parameters[name] + parameters[f"{name}.bias"]

    embedding = features
    for layer in range(2):
        neighbour_sum = adjacency @ embedding @ parameters[f"linked{layer}"]
        embedding = tanh(apply_linear(f"own{layer}", embedding) + neighbour_sum)
    logits = apply_linear(
        "logits", tanh(apply_linear("actor", embedding.reshape(len(embedding), -1)))
    )
    return logits, tanh(apply_linear("critic", embedding.mean(1))) @ parameters["value"]


class PublishedEnvironment:
    """One episode on each graph. It ends with every node visited, or after N(N − 1)/2 steps."""

    def __init__(self, graphs: Sequence[RandomRoads]) -> None:
        self._lengths = np.stack([graph.lengths for graph in graphs])
        self.adjacency = (self._lengths > 0).astype(np.float32)
        episode_count, node_count, _ = self._lengths.shape
        self._static_features = np.zeros((episode_count, node_count, FEATURE_COUNT), np.float32)
        self._static_features[..., :2] = [graph.points for graph in graphs]
        self._static_features[..., 4] = self.adjacency.sum(axis=2) / node_count
        self._max_steps = node_count * (node_count - 1) // 2
        self.visited = np.tile(np.arange(node_count) == 0, (episode_count, 1))
        self.current = np.zeros(episode_count, np.int64)
        self.running = np.arange(episode_count)
        self.step_lengths: list[np.ndarray] = []  # (episode_count,) for each step

    def get_observation(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the running episodes' node features, and a mask of the adjacent nodes."""
        running, current = self.running, self.current[self.running]
        features = self._static_features[running]
        features[..., 2] = np.where(self.visited[running], 1, -1)
        features[np.arange(len(running)), current, 3] = 1
        return features, self.adjacency[running, current] > 0

    def apply_actions(self, actions: np.ndarray) -> None:
        """Move each running episode to the node `actions[episode]`."""
        running = self.running
        self.step_lengths.append(np.zeros(len(self.current)))
        self.step_lengths[-1][running] = self._lengths[running, self.current[running], actions]
        self.current[running], self.visited[running, actions] = actions, True
        is_running = ~self.visited[running].all(axis=1) & (len(self.step_lengths) < self._max_steps)
        self.running = running[is_running]


def run_episodes(
    environment: PublishedEnvironment,
    parameters: Mapping[str, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Sample each episode to its end, as in training. Greedy steps soon enter a cycle."""
    while len(environment.running):
        features, is_allowed = environment.get_observation()
        adjacency = environment.adjacency[environment.running]
        logits, _ = evaluate_network(parameters, features, adjacency, np.tanh)
        noisy = logits + rng.gumbel(size=is_allowed.shape)
        environment.apply_actions(np.where(is_allowed, noisy, -np.inf).argmax(axis=1))
