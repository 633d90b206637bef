"""The request that the Lagrangian kernel works on, and its step limit."""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline
from moportfolio.portfolio.exact.lagrangian.node import STEPS, Node

ABORTED_THRESHOLD = 2**62  # the threshold of an enumeration that proved nothing
_MAX_THRESHOLD_INCREASE_COUNT = 8
STATUS_DTYPE = np.dtype(
    [
        ("threshold", np.int64),
        ("root_bound", np.int64),
        ("step_limit", np.int64),
        ("increase_count", np.int64),
        ("is_strict", np.int64),  # whether merged states must agree in every limit
        ("dominance_objective", np.int64),
    ]
)


class EnumerationTask(NamedTuple):
    """Find every new point at or above `floor` whose weighted sum reaches the threshold."""

    status: np.ndarray  # (1,) of STATUS_DTYPE
    floor: np.ndarray  # (objective_count,)
    stop: np.ndarray
    path: np.ndarray  # scratch (variable_count + 1, state fields): sums along the traversal
    trial_totals: np.ndarray  # scratch (column_count,)
    bits: np.ndarray  # scratch (2, words): the solution without flips, and a candidate
    tie_difference_mask: np.ndarray  # (known slots, words), or no words if ties are not sought


@compile_inline
def is_work_limit_reached(task: EnumerationTask, node: Node) -> bool:
    """Return whether `raise_threshold` is due; each increase grants an eighth more steps."""
    step_limit, increase_count = task.status[0]["step_limit"], task.status[0]["increase_count"]
    return node.counts[STEPS] > step_limit + increase_count * (step_limit >> 3) or task.stop[0] != 0


@compile_callee
def raise_threshold(task: EnumerationTask) -> None:
    """Narrow the task. What a lower threshold has pruned stays pruned under a higher one."""
    status = task.status[0]
    status["increase_count"] += 1
    if status["increase_count"] > _MAX_THRESHOLD_INCREASE_COUNT or task.stop[0]:
        status["threshold"] = ABORTED_THRESHOLD
    else:
        bound_gap = max(status["root_bound"] - status["threshold"], 0)
        status["threshold"] += bound_gap // max(2, 8 - status["increase_count"])
