"""Lin-Kernighan descent whose steps are sequential 3-opt moves.

A move removes the edges t1-t2, t3-t4 and t5-t6, adds t2-t3 and t4-t5, and closes with t6-t1. With
asymmetric distances the only move is the segment swap, which preserves the orientation: t2 then
precedes t1, and every distance below is looked up in the direction of travel.
"""

from typing import NamedTuple

import numpy as np

from moportfolio.core.kernels import compile_callee, compile_inline, compile_kernel
from moportfolio.tsp.distance_oracle import DistanceOracle, query_distance

MAX_CHAIN_DEPTH = 8
PENDING_COUNT, LOG_LENGTH, CHAIN_COUNT = range(3)  # indices in `counters`


class SearchState(NamedTuple):
    matrix: np.ndarray  # (city_count, city_count); unused if there is an oracle
    oracle: DistanceOracle | None
    is_symmetric: bool
    candidates: np.ndarray  # (city_count, k): heads of new arcs; a city pads its own row
    order: np.ndarray
    positions: np.ndarray  # inverse permutation of `order`
    pending: np.ndarray  # stack of cities whose don't-look bit is clear
    is_pending: np.ndarray
    last_chain: np.ndarray  # the last chain that moved each city
    chain_cities: np.ndarray  # (MAX_CHAIN_DEPTH, 6): t1 to t6 of each move
    undo_log: np.ndarray  # (capacity, 2): start position and length of each reversal
    counters: np.ndarray
    tolerance: float  # smaller gains are rounding errors


@compile_inline
def get_distance(state: SearchState, tail: int, head: int, limit: float = np.inf) -> float:
    """Return the distance. From `limit` upwards, an oracle returns only a lower bound."""
    return _dispatch_distance(state.matrix, state.oracle, tail, head, limit)


@compile_inline
def _dispatch_distance(
    matrix: np.ndarray, oracle: DistanceOracle | None, tail: int, head: int, limit: float
) -> float:
    # Numba resolves this test at compile time, but only for an argument.
    if oracle is None:
        return float(matrix[tail, head])
    return query_distance(oracle, tail, head, limit)


@compile_kernel
def run_descent(state: SearchState, max_cities: int) -> float:
    """Start chains from at most `max_cities` pending cities, and return the total gain."""
    counters, gain = state.counters, 0.0
    while counters[PENDING_COUNT] and max_cities:
        counters[PENDING_COUNT] -= 1
        city, max_cities = state.pending[counters[PENDING_COUNT]], max_cities - 1
        state.is_pending[city] = False
        for direction in (1, -1):
            if state.is_symmetric or direction < 0:
                gain += _run_chain(state, city, _get_adjacent(state, city, direction))
    return gain


@compile_callee
def _run_chain(state: SearchState, t1: int, t2: int) -> float:
    """Apply the best move repeatedly until the tour is shorter, or else undo every move."""
    counters = state.counters
    open_gain, log_length = get_distance(state, t2, t1), counters[LOG_LENGTH]
    counters[CHAIN_COUNT] += 1
    for depth in range(MAX_CHAIN_DEPTH):
        direction = 1 if _get_adjacent(state, t1, 1) == t2 else -1
        open_gain, t3, t4, t5, t6 = _find_best_move(state, t1, t2, direction, open_gain)
        if t3 < 0:
            break
        if t4 == _get_adjacent(state, t3, -direction):
            _reverse_path(state, t1, t2, t4)
            _reverse_path(state, t1, t4, t6)
        elif t6 != _get_adjacent(state, t5, direction):
            _reverse_path(state, t1, t2, t6)
            _reverse_path(state, t2, t5, t3)
        else:
            first, second, third = (t2, t6, t4) if direction > 0 else (t1, t3, t5)
            _swap_segments(state, first, second, third)
        for column, city in enumerate((t1, t2, t3, t4, t5, t6)):
            state.chain_cities[depth, column], state.last_chain[city] = city, counters[CHAIN_COUNT]
        gain = open_gain - get_distance(state, t6, t1, open_gain)
        if gain > state.tolerance:
            for index in range(6 * depth + 6):
                push_pending(state, state.chain_cities[index // 6, index % 6])
            return float(gain)
        t2 = t6
    undo_reversals(state, log_length)
    return 0.0


@compile_inline
def _find_best_move(
    state: SearchState, t1: int, t2: int, direction: int, open_gain: float
) -> tuple[float, int, int, int, int]:
    """Return (gain before closing, t3 to t6) of the first improving move, or else of the best."""
    candidates, positions, city_count = state.candidates, state.positions, len(state.order)
    last_chain, chain, best = state.last_chain, state.counters[CHAIN_COUNT], (0.0, -1, -1, -1, -1)
    for t3_index in range(candidates.shape[1]):
        t3 = candidates[t2, t3_index]
        g1 = open_gain - get_distance(state, t2, t3)
        if g1 <= 0 or _is_loop_or_tour_arc(state, t2, t3):
            continue
        for t4_side in (-direction, direction):
            t4 = _get_adjacent(state, t3, t4_side)
            is_tabu = last_chain[t3] == chain and last_chain[t4] == chain
            if is_tabu or not (state.is_symmetric or t4_side == direction):
                continue
            g2 = g1 + get_distance(state, t4, t3)
            if t4_side != direction and g2 - get_distance(state, t4, t1, g2) > state.tolerance:
                return g2, t3, t4, t4, t4  # a 2-opt move
            t3_offset = (positions[t3] - positions[t2]) * direction
            t3_offset += city_count * (t3_offset < 0)
            for t5_index in range(candidates.shape[1]):
                t5 = candidates[t4, t5_index]
                g3 = g2 - get_distance(state, t4, t5)
                if g3 <= 0 or _is_loop_or_tour_arc(state, t4, t5):
                    continue
                t5_offset = (positions[t5] - positions[t2]) * direction
                is_between = t5_offset + city_count * (t5_offset < 0) <= t3_offset
                for t6_side in (direction, -direction):
                    if t4_side != direction:
                        is_valid = is_between == (t6_side == direction) and t5 != t1
                    else:
                        can_reverse = state.is_symmetric and t5 != t2
                        is_valid = is_between and (t6_side == direction or can_reverse)
                    if is_valid:
                        t6 = _get_adjacent(state, t5, t6_side)
                        g4 = g3 + get_distance(state, t6, t5)
                        if g4 - get_distance(state, t6, t1, g4) > state.tolerance:
                            return g4, t3, t4, t5, t6
                        if g4 > best[0] and (last_chain[t5] != chain or last_chain[t6] != chain):
                            best = g4, t3, t4, t5, t6
    return best


@compile_inline
def _get_adjacent(state: SearchState, city: int, direction: int) -> int:
    position = state.positions[city] + direction
    return int(state.order[0 if position == len(state.order) else position])


@compile_inline
def _is_loop_or_tour_arc(state: SearchState, tail: int, head: int) -> bool:
    offset, last = state.positions[head] - state.positions[tail], len(state.order) - 1
    if state.is_symmetric:
        return bool(abs(offset) <= 1 or abs(offset) == last)
    return bool(0 <= offset <= 1 or offset == -last)


@compile_inline
def push_pending(state: SearchState, city: int) -> None:
    if not state.is_pending[city]:
        state.is_pending[city], state.pending[state.counters[PENDING_COUNT]] = True, city
        state.counters[PENDING_COUNT] += 1


@compile_inline
def _reverse_path(state: SearchState, outside: int, first: int, last: int) -> None:
    """Reverse the path from `first` to `last` that leads away from `outside`, or its complement."""
    if _get_adjacent(state, outside, 1) != first:
        first, last = last, first
    city_count, start = len(state.order), state.positions[first]
    length = (state.positions[last] - start) % city_count + 1
    if 2 * length > city_count:
        start, length = (start + length) % city_count, city_count - length
    reverse_segment(state, start, length)


@compile_inline
def _swap_segments(state: SearchState, first: int, second: int, third: int) -> None:
    """Swap the two shorter of the three consecutive segments that begin at these cities."""
    city_count = len(state.order)
    p, q, r = state.positions[first], state.positions[second], state.positions[third]
    while (p - r) % city_count < max((q - p) % city_count, (r - q) % city_count):
        p, q, r = q, r, p
    for start, end in ((p, q), (q, r), (p, r)):
        reverse_segment(state, start, (end - start) % city_count)


@compile_inline
def reverse_segment(state: SearchState, start: int, length: int) -> None:
    entry = state.counters[LOG_LENGTH]
    state.undo_log[entry, 0], state.undo_log[entry, 1] = start, length
    state.counters[LOG_LENGTH] += 1
    _reverse_order(state.order, state.positions, start, length)


@compile_inline
def undo_reversals(state: SearchState, log_length: int) -> None:
    log = state.undo_log
    for entry in range(state.counters[LOG_LENGTH] - 1, log_length - 1, -1):
        _reverse_order(state.order, state.positions, log[entry, 0], log[entry, 1])
    state.counters[LOG_LENGTH] = log_length


@compile_callee
def _reverse_order(order: np.ndarray, positions: np.ndarray, start: int, length: int) -> None:
    city_count = len(order)
    for step in range(length // 2):
        i, j = start + step, start + length - 1 - step
        i, j = i - city_count * (i >= city_count), j - city_count * (j >= city_count)
        order[i], order[j] = order[j], order[i]
        positions[order[i]], positions[order[j]] = i, j
