"""Rank correlations of degree with selection probability, or the reason why there is none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MIN_RELATIVE_RESIDUAL = 1e-9  # smaller residuals are rounding error


class Correlation(NamedTuple):
    """A value from -1 to 1, or None and the reason."""

    value: float | None
    reason: str | None = None

    def __str__(self) -> str:
        return f"undefined ({self.reason})" if self.value is None else f"{self.value:+.2f}"


def compute_rank_correlation(
    degree: np.ndarray, probability: np.ndarray, controls: Sequence[np.ndarray] = ()
) -> Correlation:
    """Return Spearman's correlation of the residuals of a regression on the ranks of `controls`."""
    if not degree.any():
        return Correlation(None, "the instance has no links")
    if np.ptp(degree) == 0:
        return Correlation(None, "all degrees are equal")
    if np.ptp(probability) == 0:
        return Correlation(None, "all selection probabilities are equal")
    ranks = np.column_stack([_compute_centred_ranks(degree), _compute_centred_ranks(probability)])
    regressors = np.column_stack([np.ones(len(degree)), *map(_compute_centred_ranks, controls)])
    coefficients, _, matrix_rank, _ = np.linalg.lstsq(regressors, ranks)
    # With one degree of freedom left, the result is 1 or -1 whatever the data.
    if len(degree) - matrix_rank < 2:
        return Correlation(None, "there are too few projects for so many columns")
    residuals = ranks - regressors @ coefficients
    residual_norms = np.linalg.norm(residuals, axis=0)
    is_explained = residual_norms <= _MIN_RELATIVE_RESIDUAL * np.linalg.norm(ranks, axis=0)
    if is_explained.any():
        subject = "degree" if is_explained[0] else "selection probability"
        return Correlation(None, f"the projects' own columns determine the order of {subject}")
    return Correlation(
        float(np.clip(residuals[:, 0] @ residuals[:, 1] / residual_norms.prod(), -1, 1))
    )


def compute_mean_correlation(correlations: Sequence[Correlation]) -> Correlation:
    """Return the mean of the defined correlations or, if there is none, the first one."""
    values = [value for value, _ in correlations if value is not None]
    return Correlation(float(np.mean(values))) if values else correlations[0]


def _compute_centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank. Unlike SciPy's, this orders integers of any size exactly."""
    _, value_indices, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((tie_counts.cumsum() - tie_counts / 2)[value_indices] - len(values) / 2)
