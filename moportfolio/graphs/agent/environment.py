"""The interface of a problem towards the agent and its trainer."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from moportfolio.graphs.agent.network import FEATURE_COUNT


class Environment(ABC):
    """Rollouts on one graph. Arrays are (node_count, rollout_count), and an action adds a node."""

    def __init__(self, adjacency: csr_array, rollout_count: int) -> None:
        self.adjacency = adjacency.astype(np.float32)  # for message passing
        self.selected = np.zeros((adjacency.shape[0], rollout_count), bool)

    @abstractmethod
    def observe_state(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the features and the action mask. A rollout with an empty mask has ended."""

    @abstractmethod
    def add_nodes(self, added: np.ndarray) -> np.ndarray:
        """Add the masked nodes, of which no two are adjacent, and return each rollout's reward."""

    def extract_solution(self, rollout: int) -> np.ndarray:
        return np.flatnonzero(self.selected[:, rollout])

    def _stack_features(self, *columns: np.ndarray | float) -> np.ndarray:
        features = np.zeros((*self.selected.shape, FEATURE_COUNT), np.float32)
        for index, column in enumerate(columns):
            features[..., index] = column
        return features


def compute_message_scale(degree: np.ndarray) -> np.ndarray:
    """Keep the sum over a hub's neighbours within the range seen in training."""
    return np.asarray(1 / np.maximum(np.sqrt(degree), degree / 4).clip(min=1))
