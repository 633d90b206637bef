"""Randomised LP rounding, the baseline of the agent.

It shares the agent's decoder, with its masks, repair and fill, so the two differ only in where
the logits come from. Its LP has every rule and link.
"""

import numpy as np

from moportfolio.portfolio.agent.construct import Rollouts, select_best_samples
from moportfolio.portfolio.agent.decoder import STATE_FEATURE_COUNT
from moportfolio.portfolio.agent.graph import ProblemEncoder
from moportfolio.portfolio.agent.network import Output
from moportfolio.portfolio.agent.sampling import draw_uniforms, sample_solutions
from moportfolio.portfolio.formulation.problem import Problem
from moportfolio.portfolio.relaxation.model import build_linear_model
from moportfolio.portfolio.relaxation.root import RootSolver

# (inverse temperature at 100 groups, offset added to LP values before their log-odds), for
# problems with and without choice groups. Each is the best of a grid on training seeds.
_SETTINGS_WITH_GROUPS, _SETTINGS_WITHOUT_GROUPS = (40.0, 0.12), (20.0, 3.0)


def round_relaxations(problem: Problem, weights: np.ndarray, sample_count: int) -> Rollouts:
    """Return the best of `sample_count` roundings for each weight vector.

    A variable's logit is its reduced cost over a temperature, plus the log-odds of its LP value.
    The first sample is the deterministic rounding.
    """
    encoder = ProblemEncoder(problem, use_lp=False)
    graph, scaled = encoder.build_graph(weights)
    solver = RootSolver(build_linear_model(problem), encoder.variable_count)
    lp, _ = solver.solve_roots(scaled, np.zeros(1, np.int64))
    groups, has_groups = encoder.group_indices, encoder.group_count < encoder.variable_count
    inverse_temperature, offset = _SETTINGS_WITH_GROUPS if has_groups else _SETTINGS_WITHOUT_GROUPS
    null_values = 1 - np.array([np.bincount(groups, row) for row in lp.values])[:, groups]
    logits = (lp.null_penalties - lp.penalties) * (encoder.group_count / 100) ** 0.5
    logits = inverse_temperature * logits + np.log((lp.values + offset) / (null_values + offset))
    logits = (logits.T + inverse_temperature * graph.forced_scores).astype(np.float32)
    zeros = np.zeros((STATE_FEATURE_COUNT, *logits.shape[1:]), np.float32)
    output = Output(logits, zeros, zeros[:1], graph.multipliers, zeros, logits)
    uniforms = draw_uniforms(np.random.default_rng(0), encoder, len(weights), sample_count)
    uniforms[:, 0] = -1
    return select_best_samples(
        sample_solutions(encoder, graph, scaled, output, uniforms)[0], scaled
    )
