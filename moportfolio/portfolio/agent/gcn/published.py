"""The environment as Masoudi (2026) describes it. docs/study.md lists the open choices."""

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.errors import InputError
from moportfolio.portfolio.agent.design import GcnDesign
from moportfolio.portfolio.agent.gcn.environment import Environment
from moportfolio.portfolio.agent.gcn.features import Observation
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.formulation.sparse_rows import build_csr_index

FEASIBLE_BONUS = 10
_COLUMNS, _WEIGHTS, _CHOSEN = slice(0, 3), slice(3, 5), 5  # node features
_REMAINING = slice(1, 3)  # step features; the first has a skip connection to the logit


class PublishedEnvironment(Environment):
    """The state is the plain graph, the selection, and the budget and slots left."""

    has_static_nodes = False

    def __init__(
        self, problem: Problem, weights: np.ndarray, design: GcnDesign, link_ends: np.ndarray
    ) -> None:
        if problem.objective_count != 2:
            raise InputError("A policy of the published preset takes exactly two objectives.")
        super().__init__(problem, weights, design)
        self._weights, self.design = weights, design
        variable_count, limits = self.stop_action, range(2, problem.limits_end)
        counts = [column for column in limits if (problem.coefficients[:, column] == 1).all()]
        budgets = [column for column in limits if column not in counts]
        self._max_count = (
            max(1, int(problem.right_hand_sides[counts[0]])) if counts else variable_count
        )
        self._limits = [*budgets[:1], *counts[:1]]
        # One addition for each step, as published, up to the largest size in the publication.
        self.stride = 0.0 if variable_count <= 200 else self.stride

        columns = np.abs(problem.coefficients[:, [0, 1, *budgets[:1]]])
        self.nodes[:] = 0
        self.nodes[:, :-1, _COLUMNS][..., : columns.shape[1]] = columns / columns.max(0).clip(1)
        self.nodes[:, :-1, _WEIGHTS] = weights[:, None]

        ends = np.concatenate(
            [link_ends, link_ends[:, ::-1], np.arange(variable_count).repeat(2).reshape(-1, 2)]
        )
        self.link_offsets, order = build_csr_index(ends[:, 0], variable_count)
        self.link_targets = ends[order, 1]
        scaled = np.diff(self.link_offsets)[ends[order]].prod(axis=1) ** -0.5
        self.link_weights = np.tile(scaled.astype(np.float32), (len(weights), 1))

    def get_observation(self) -> Observation:
        """Keep only the mask of the usual observation. An episode ends when nothing fits."""
        observation = super().get_observation()
        observation.mask[:, -1] = ~observation.mask[:, :-1].any(axis=1)
        capacity, used = (
            self.problem.right_hand_sides[self._limits],
            self.states.totals[self.running],
        )
        remaining = (capacity - used[:, self._limits]) / np.abs(capacity).clip(1)
        observation.features[:] = 0
        observation.features[..., _REMAINING][..., : remaining.shape[1]] = remaining[:, None]
        self.nodes[:, :-1, _CHOSEN] = unpack_bits(self.states.bits, self.stop_action)
        return observation

    def compute_rewards(self) -> np.ndarray:
        """Return each rollout's final reward."""
        amounts = np.sort(self.problem.coefficients[:, :2], axis=0)
        # The bounds are the sums of the best and the worst projects that the size cap allows.
        low = amounts[: self._max_count].clip(max=0).sum(axis=0)
        high = amounts[-self._max_count :].clip(min=0).sum(axis=0)
        totals = self.states.totals[:, :2]
        if self.design.normalise:
            totals = (totals - low) / (high - low).clip(1)
        if self.design.tchebycheff:
            value = 1 - (self._weights * (1 - totals)).max(axis=1)
        else:
            value = (self._weights * totals).sum(axis=1)
        return np.asarray(value + FEASIBLE_BONUS * (self.compute_returns()[1] == 0))
