"""Chained Lin-Kernighan: double-bridge kicks, each followed by a descent and an acceptance test."""

import numpy as np
from scipy.sparse import csr_array

from moportfolio.core.deadline import Deadline
from moportfolio.core.kernels import compile_inline, compile_kernel
from moportfolio.tsp import moves
from moportfolio.tsp.distance_oracle import (
    DistanceOracle,
    create_distance_oracle,
)
from moportfolio.tsp.moves import (
    LOG_LENGTH,
    MAX_CHAIN_DEPTH,
    PENDING_COUNT,
    SearchState,
    get_distance,
    run_descent,
)

_CANDIDATE_COUNT = 9
_NEAREST_COUNT = 5  # the other candidates lie in directions that the nearest miss
_MAX_WALK_LENGTH = 25  # of the random walks that select the edges of a kick
_TEMPERATURE = 0.3  # at the start of a cooling cycle, in mean edge lengths
_COOLING_KICKS_PER_CITY = 20
_MAX_DESCENT_CITIES = 1000  # after one kick


def run_lin_kernighan(
    distances: np.ndarray | DistanceOracle,
    order: np.ndarray,
    deadline: Deadline,
    seed: int,
    max_stall_kicks: int,
    is_symmetric: bool = True,
    candidates: np.ndarray | None = None,
) -> np.ndarray:
    """Return a tour from city 0 that is no longer than `order`, for finite `distances`.

    The search ends at `deadline`, or after `max_stall_kicks` kicks without a shorter tour.
    `candidates` has a row of preferred successors for each city; by default, near cities.
    """
    city_count = len(order)
    if city_count < 3 + is_symmetric:
        return np.roll(order, -order.argmin())
    if isinstance(distances, DistanceOracle):
        matrix, oracle, batch_size = np.zeros((0, 0)), distances, 10
        leg_lengths = oracle.compute_leg_lengths(order)
    else:
        matrix, oracle, batch_size = np.ascontiguousarray(distances, float), None, 100
        leg_lengths = matrix[order, np.roll(order, -1)]
    mean_length = float(leg_lengths.clip(min=0).mean())
    if candidates is None:
        candidates = np.arange(city_count).repeat(_CANDIDATE_COUNT).reshape(city_count, -1)
        scratch = np.zeros(city_count, np.int64)
        if oracle is not None:
            _select_graph_candidates(oracle, candidates)
        for city in range(len(matrix)):
            if not deadline.is_expired():
                _select_matrix_candidates(matrix, city, candidates[city], scratch)
    state = SearchState(
        matrix,
        oracle,
        is_symmetric,
        np.ascontiguousarray(candidates, np.int64),
        order.astype(np.int64),
        order.argsort(),
        np.arange(city_count),
        np.ones(city_count, bool),
        np.zeros(city_count, np.int64),
        np.zeros((MAX_CHAIN_DEPTH, 6), np.int64),
        np.zeros((6 * MAX_CHAIN_DEPTH * _MAX_DESCENT_CITIES + 4, 2), np.int64),
        np.array([city_count, 0, 0]),
        float(abs(leg_lengths).mean()) * 1e-9,
    )
    while state.counters[PENDING_COUNT] and not deadline.is_expired():
        state.counters[LOG_LENGTH] = 0
        run_descent(state, 2 * batch_size)
    best, rng, excess = state.order.copy(), np.random.default_rng(seed), 0.0
    kick_count, stall_count, total_seconds = 0, 0, deadline.get_remaining_seconds()
    while stall_count < max_stall_kicks and not deadline.is_expired():
        # If the time limit is too short for a full cooling cycle, the clock drives the schedule.
        seconds = deadline.get_remaining_seconds()
        elapsed_share = 1 - seconds / total_seconds if total_seconds < np.inf else 0
        progress = max(kick_count / (_COOLING_KICKS_PER_CITY * city_count), elapsed_share) % 1
        # A long tour has no time to recover from a high temperature.
        temperature = _TEMPERATURE * mean_length * (1 - progress) * min(1, 1e6 / city_count**2)
        cities = _sample_kick_cities(candidates, batch_size, rng)
        thresholds = rng.exponential(temperature, batch_size)
        excess, is_improved = _apply_kicks(state, cities, thresholds, best, excess)
        kick_count += batch_size
        stall_count = 0 if is_improved else stall_count + batch_size
    return np.roll(best, -best.argmin())


def load_kernels(has_oracle: bool = False) -> None:
    """Compile or load the search for a matrix or for an oracle."""
    matrix = 1 - np.eye(4)
    distances = create_distance_oracle(csr_array(matrix)) if has_oracle else matrix
    run_lin_kernighan(distances, np.arange(4), Deadline(np.inf), 0, 1)


@compile_kernel
def _select_graph_candidates(oracle: DistanceOracle, candidates: np.ndarray) -> None:
    """Fill each row of `candidates` by breadth-first search, lightest edges first."""
    for city in range(len(candidates)):
        row, count = candidates[city], 0
        for index in range(-1, _CANDIDATE_COUNT):
            parent = city if index < 0 else row[index]
            for arc in range(oracle.offsets[parent], oracle.offsets[parent + 1]):
                if count == _CANDIDATE_COUNT:
                    break
                count += _append_if_new(row, count, oracle.targets[arc])


@compile_kernel
def _select_matrix_candidates(
    matrix: np.ndarray, city: int, row: np.ndarray, remaining: np.ndarray
) -> None:
    """Fill `row`, which holds `city`. The nearest cities alone never lead out of a cluster."""
    distances, remaining_count, count = matrix[city], 0, min(_NEAREST_COUNT, len(matrix) - 1)
    for other in range(len(distances)):
        remaining[remaining_count] = other
        remaining_count += distances[other] > 0 and other != city
        index = count
        while index and (row[index - 1] == city or distances[other] < distances[row[index - 1]]):
            index -= 1
        if index < count and other != city:
            for later in range(count - 1, index, -1):
                row[later] = row[later - 1]
            row[index] = other
    # Select the nearest remaining city, and discard those that are nearer to it than to `city`.
    selected = city
    while count < _CANDIDATE_COUNT and remaining_count:
        kept_count, nearest = 0, city
        for index in range(remaining_count):
            other = remaining[index]
            if other != selected and matrix[selected, other] >= distances[other]:
                remaining[kept_count] = other
                kept_count += 1
                if nearest == city or distances[other] < distances[nearest]:
                    nearest = other
        remaining_count, selected = kept_count, nearest
        count += _append_if_new(row, count, selected)


@compile_inline
def _append_if_new(row: np.ndarray, count: int, city: int) -> bool:
    """Set `row[count]` unless `city` is in `row[: count + 1]`, whose last entry is padding."""
    for index in range(count + 1):
        if row[index] == city:
            return False
    row[count] = city
    return True


def _sample_kick_cities(candidates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 4) cities: the ends of four random walks from one random city."""
    cities = rng.integers(len(candidates), size=(count, 1)).repeat(4, axis=1)
    shape = rng.integers(2, _MAX_WALK_LENGTH), count, 4
    for columns in rng.integers(candidates.shape[1], size=shape):
        cities = candidates[cities, columns]
    return cities


@compile_kernel
def _apply_kicks(
    state: SearchState, cities: np.ndarray, thresholds: np.ndarray, best: np.ndarray, excess: float
) -> tuple[float, bool]:
    """Apply a double bridge at each row of `cities`; undo it if it loses more than its threshold.

    Returns the new `excess` of the current tour over `best`, and whether `best` was updated.
    """
    order, city_count, is_improved = state.order, len(best), False
    for kick in range(len(cities)):
        p, q = state.positions[cities[kick, 0]], state.positions[cities[kick, 1]]
        r, s = state.positions[cities[kick, 2]], state.positions[cities[kick, 3]]
        p, q, r, s = min(p, q), max(p, q), min(r, s), max(r, s)
        p, q, r, s = min(p, r), max(p, r), min(q, s), max(q, s)
        q, r = max(min(q, r), p + 1), max(q, r)
        r = max(r, q + 1)
        s = max(s, r + 1)
        if s >= city_count:
            continue
        state.counters[LOG_LENGTH], change = 0, 0.0
        for position, opposite in ((p, r), (q, s), (r, p), (s, q)):
            tail, head = order[position], order[(position + 1) % city_count]
            new_head = order[(opposite + 1) % city_count]
            change += get_distance(state, tail, new_head) - get_distance(state, tail, head)
            moves.push_pending(state, tail)
            moves.push_pending(state, head)
        for first, last in ((p, q), (q, r), (r, s), (p, s)):
            moves.reverse_segment(state, first + 1, last - first)
        change -= run_descent(state, _MAX_DESCENT_CITIES)
        if change > thresholds[kick]:
            moves.undo_reversals(state, 0)
            continue
        excess += change
        if excess < -state.tolerance:
            excess, is_improved = 0.0, True
            for position in range(city_count):
                best[position] = order[position]
    return excess, is_improved
