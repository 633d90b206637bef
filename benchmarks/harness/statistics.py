"""Intervals and tests. The sample is always the instances (or training seeds), never repeats."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.stats import bootstrap, wilcoxon

CONFIDENCE = 0.95
RESAMPLE_COUNT = 10_000
# Differences below this are rounding, and would otherwise count as wins.
TIE_DECIMALS = 12


def compute_interval(
    values: ArrayLike, statistic: Callable[..., Any] = np.mean
) -> tuple[float | None, float | None]:
    """The 95% percentile bootstrap interval of a statistic; (None, None) for one value.

    Unlike Student's, it stays within the values' range, as an interval of a share must.
    """

    sample = np.asarray_chkfinite(values, dtype=float)
    if len(sample) < 2:
        return None, None
    low, high = bootstrap(
        (sample,),
        statistic,
        confidence_level=CONFIDENCE,
        n_resamples=RESAMPLE_COUNT,
        batch=1000,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)


def compute_paired_p_value(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p-value of Wilcoxon's signed-rank test; 1 where every pair is tied."""

    differences = np.round(np.subtract(first, second, dtype=float), TIE_DECIMALS)
    untied = np.asarray_chkfinite(differences[differences != 0])
    return float(wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0
