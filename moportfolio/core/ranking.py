"""Selection helpers for heuristic kernels."""

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline


@compile_callee
def select_top_k(scores: np.ndarray, threshold: float, best: np.ndarray) -> int:
    """Fill `best` with the indices of the highest scores above `threshold`; return their count."""
    count = 0
    for index in range(len(scores)):
        score = scores[index]
        if score > threshold:
            position = min(count, len(best) - 1)
            while position > 0 and scores[best[position - 1]] < score:
                best[position] = best[position - 1]
                position -= 1
            best[position] = index
            count = min(count + 1, len(best))
            if count == len(best):
                threshold = scores[best[count - 1]]
    return count


@compile_inline
def draw_uniform(random_state: np.ndarray) -> float:
    """Advance a linear congruential generator, one uint64, and return a number in [0, 1)."""
    random_state[0] = random_state[0] * np.uint64(6364136223846793005) + np.uint64(1)
    return float(random_state[0] >> np.uint64(11)) / 2.0**53
