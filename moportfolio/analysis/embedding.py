"""The policy's embedding of each project, and its t-SNE projection."""

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits
lazy from sklearn.manifold import TSNE

from moportfolio.core.errors import InputError
from moportfolio.core.stages import validate_integer_range
from moportfolio.portfolio.agent.construct import PolicySource, compute_embeddings, load_policy
from moportfolio.portfolio.model.instance import Instance, validate_instance

PERPLEXITY = 30  # scikit-learn's default; few projects get less


def embeddings(
    instance: Instance, weight: ArrayLike | None = None, policy: PolicySource = None
) -> np.ndarray:
    """Return the policy's last hidden layer, with shape (projects, hidden units).

    Args:
        instance: The instance. A project's options and starts are averaged.
        weight: One weight for each objective. By default, equal weights.
        policy: A policy file. By default, the shipped policy.
    """
    validate_instance("embeddings", instance)
    count = len(instance.objectives)
    error_message = (
        f"weight must have one number for each objective ({count}), none below 0 and not all 0."
    )
    vector = np.ones(count) if weight is None else _parse_finite_array(weight, error_message)
    if vector.shape != (count,) or vector.min() < 0 or not vector.any():
        raise InputError(error_message)
    hidden = compute_embeddings(instance, vector / vector.sum(), load_policy(policy))
    return average_by_project(instance, hidden)


def average_by_project(instance: Instance, rows: np.ndarray) -> np.ndarray:
    """Average `rows`, which has one entry for each variable, over each project's variables."""
    offsets = instance.variables.offsets
    return np.asarray((np.add.reduceat(rows, offsets[:-1]).T / np.diff(offsets)).T)


def tsne(points: ArrayLike, seed: int = 0) -> np.ndarray:
    """Return the t-SNE projection, with shape (rows, 2). Identical rows all map to 0.

    Args:
        points: A 2-D array, such as `embeddings` returns.
        seed: The seed of the optimiser.
    """
    error_message = (
        "tsne takes a table of finite numbers, a row for each project, as embeddings gives."
    )
    table = _parse_finite_array(points, error_message)
    if table.ndim != 2 or not table.size:
        raise InputError(error_message)
    validate_integer_range("seed", seed, 0, 2**63)
    if not np.ptp(table, axis=0).any():
        return np.zeros((len(table), 2))

    model = TSNE(
        perplexity=min(PERPLEXITY, max(1, (len(table) - 1) / 3)),
        init="pca" if table.shape[1] > 1 else "random",
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    # Threads would add up the gradient in a varying order, and t-SNE magnifies the difference.
    with threadpool_limits(1):
        return np.asarray(model.fit_transform(table), float)


def _parse_finite_array(values: ArrayLike, error_message: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, float)
    except TypeError, ValueError:
        raise InputError(error_message) from None
