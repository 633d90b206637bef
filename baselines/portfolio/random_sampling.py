"""The front of random portfolios, sampled without regard to the objectives."""

import numpy as np

from moportfolio.baselines.portfolio.nsga2 import repair_selections
from moportfolio.baselines.portfolio.scoring import Portfolios, Scorer
from moportfolio.portfolio.model.instance import Instance

SAMPLE_COUNT = 1000


def sample_random_front(
    instance: Instance, seed: int = 0, sample_count: int = SAMPLE_COUNT
) -> Portfolios:
    """Draw portfolios of every size, repair them as NSGA-II does, and keep the non-dominated."""
    scorer, rng = Scorer(instance), np.random.default_rng(seed)
    selections = rng.random((sample_count, scorer.project_count)) < rng.random((sample_count, 1))
    return scorer.filter_feasible(repair_selections(scorer, selections, rng)).filter_nondominated()
