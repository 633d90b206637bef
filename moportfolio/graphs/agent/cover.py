"""Minimum vertex cover: add nodes until every edge has one."""

import numpy as np

from moportfolio.graphs.agent.environment import Environment, compute_message_scale


class CoverEnvironment(Environment):
    """The network sees only the edges that are still uncovered. `adjacency` holds ones."""

    def observe_state(self) -> tuple[np.ndarray, np.ndarray]:
        is_free = (~self.selected).astype(np.float32)
        degree = (self.adjacency @ is_free) * is_free
        is_active = degree > 0
        inverse_degree = is_active / degree.clip(min=1)
        features = self._stack_features(
            is_active,
            compute_message_scale(degree),
            np.log1p(degree) / 2,
            inverse_degree,
            degree == 1,
            degree == 2,
            (self.adjacency @ inverse_degree).clip(max=4) / 2,
            (self.adjacency @ (degree == 1).astype(np.float32)) > 0,
            degree / degree.max(axis=0).clip(min=1),
        )
        return features, is_active

    def add_nodes(self, added: np.ndarray) -> np.ndarray:
        self.selected |= added
        return np.asarray(-added.sum(axis=0))
