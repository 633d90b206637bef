"""Maximum cut: move nodes to the other side while a move improves the cut."""

import numpy as np
from scipy.sparse import csr_array

from moportfolio.graphs.agent.environment import Environment, compute_message_scale


class CutEnvironment(Environment):
    """Weights have any sign, and are divided by their mean absolute value."""

    def __init__(self, adjacency: csr_array, rollout_count: int) -> None:
        mean_weight = np.abs(adjacency.data).mean() if adjacency.data.any() else 1
        super().__init__(adjacency / mean_weight, rollout_count)
        self._strength = abs(self.adjacency).sum(axis=1)[:, None].clip(min=1e-6)
        self._weight_norm = np.sqrt(self.adjacency.power(2).sum(axis=1))[:, None].clip(min=1e-6)
        self._gain = self._compute_gains()

    def _compute_gains(self) -> np.ndarray:
        return np.asarray(self.adjacency @ np.where(self.selected, np.float32(-1), np.float32(1)))

    def observe_state(self) -> tuple[np.ndarray, np.ndarray]:
        is_free, strength = ~self.selected, self._strength
        gain = self._gain * is_free
        is_improving = gain > 1e-5
        features = self._stack_features(
            is_free,
            compute_message_scale(strength),
            np.arcsinh(gain / 4),
            gain.clip(min=0) / 8,
            gain / strength,
            np.tanh(gain / self._weight_norm),
            np.log1p(strength) / 2,
            (self.adjacency @ is_free.astype(np.float32)) / strength,
            (self.adjacency @ is_improving.astype(np.float32)) / strength,
            np.log1p(self._weight_norm),
        )
        return features, is_free & is_improving.any(axis=0)

    def add_nodes(self, added: np.ndarray) -> np.ndarray:
        rewards = (self._gain * added).sum(axis=0)
        self.selected |= added
        self._gain = self._compute_gains()
        return np.asarray(rewards / 2)
