"""Simulated annealing for maximum cut, with dwave-samplers."""

import numpy as np
from dimod import BinaryQuadraticModel, SampleSet
from dwave.samplers import SimulatedAnnealingSampler
from scipy.sparse import csr_array, triu

from moportfolio.core.deadline import Deadline

_START_TEMPERATURE, _END_TEMPERATURE = 0.65, 0.1  # in units of the RMS local field
_QUENCH_SHARE = 0.1  # the last part of a run, which cools until the lightest edges matter
_FINAL_SWEEP_COUNT = 3  # at the lowest temperature
_INITIAL_SWEEP_COUNT, _SWEEP_GROWTH = 200, 1.5
_MAX_STALL_RUNS = 8  # runs that end at the best value
_MAX_BATCH_WORK = 100_000_000  # edges and nodes swept between deadline checks
_MIN_BATCH_SWEEPS = 50  # fewer would be dominated by the overhead of a call


def improve_cut(
    adjacency: csr_array, side: np.ndarray, deadline: Deadline, seed: int
) -> np.ndarray:
    """Return a mask no worse than `side`. Each run reheats the best cut and cools more slowly."""
    if deadline.get_remaining_seconds() < 2 * _estimate_call_seconds(adjacency):
        return side
    annealer, best = _Annealer(adjacency, seed), np.where(side, 1, -1).astype(np.int8)
    sweep_count, stall_count, run_seconds = float(_INITIAL_SWEEP_COUNT), 0, 0.0
    while stall_count < _MAX_STALL_RUNS:
        if (seconds := deadline.get_remaining_seconds()) <= 1.5 * annealer.call_seconds:
            break
        # One long run gains more than several short ones, so the last takes most of the time.
        is_last = seconds < 12 * run_seconds
        spins = annealer.run_schedule(best, np.inf if is_last else sweep_count, deadline)
        gain = annealer.compute_energy(best) - annealer.compute_energy(spins)
        stall_count = 1 if gain > 1e-9 else stall_count + (gain > -1e-9)
        best = spins if gain >= 0 else best
        if is_last:
            break
        sweep_count *= _SWEEP_GROWTH
        run_seconds = seconds - deadline.get_remaining_seconds()
    return best > 0


def _estimate_call_seconds(adjacency: csr_array) -> float:
    return float(3e-7 * adjacency.nnz + 4e-6 * adjacency.shape[0])


class _Annealer:
    """The cut as an Ising model: a node's side is its spin, and a larger cut has less energy."""

    def __init__(self, adjacency: csr_array, seed: int) -> None:
        self._couplings = couplings = triu(adjacency / abs(adjacency.data).max(), format="coo")
        node_count, weights = adjacency.shape[0], couplings.data
        self._model = BinaryQuadraticModel.from_numpy_vectors(
            np.zeros(node_count), (couplings.row, couplings.col, weights), 0, "SPIN"
        )
        field = np.sqrt(2 * (weights**2).sum() / np.count_nonzero(np.diff(adjacency.indptr)))
        self._start, self._end = _START_TEMPERATURE * field, _END_TEMPERATURE * field
        self._minimum = max(min(self._end, abs(weights).min()) / 10, 1e-15)
        sweep_work = couplings.nnz + 10 * node_count
        self._max_batch_size = max(_MIN_BATCH_SWEEPS, _MAX_BATCH_WORK // sweep_work)
        # Estimates, replaced by measurements after each call of the sampler.
        self.call_seconds, self._sweep_seconds = (
            _estimate_call_seconds(adjacency),
            3e-9 * sweep_work,
        )
        self._rng = np.random.default_rng(seed)

    def compute_energy(self, spins: np.ndarray) -> float:
        return float(spins @ (self._couplings @ spins))

    def run_schedule(self, spins: np.ndarray, sweep_count: float, deadline: Deadline) -> np.ndarray:
        """Cool over `sweep_count` sweeps, or over fewer if `deadline` requires it."""
        progress = 0.0
        while progress < 1 and not deadline.is_expired():
            start_time, seconds = deadline.clock(), deadline.get_remaining_seconds()
            amortized_seconds = self._sweep_seconds + self.call_seconds / self._max_batch_size
            affordable_count = (0.97 * seconds - self.call_seconds) / amortized_seconds
            remaining_count = max(int(min(sweep_count * (1 - progress), affordable_count)), 1)
            shares = np.arange(1, min(remaining_count, self._max_batch_size) + 1) / remaining_count
            schedule = 1 - (1 - progress) * (1 - shares)
            progress = schedule[-1]
            schedule = np.append(schedule, np.ones(_FINAL_SWEEP_COUNT * (progress >= 1)))
            samples = self._run_sweeps(spins, schedule)
            spins, timing = samples.record.sample[0], samples.info["timing"]
            elapsed = deadline.clock() - start_time
            self.call_seconds = elapsed * (1 - timing["sampling_ns"] / sum(timing.values()))
            self._sweep_seconds = (elapsed - self.call_seconds + 1e-9) / len(schedule)
        return spins

    def _run_sweeps(self, spins: np.ndarray, schedule: np.ndarray) -> SampleSet:
        """`schedule` is the progress of the run at each sweep, from 0 to 1."""
        temperatures = np.interp(schedule, [0, 1 - _QUENCH_SHARE], [self._start, self._end])
        quench_progress = np.interp(schedule, [1 - _QUENCH_SHARE, 1], [0, 1])
        temperatures *= (self._minimum / self._end) ** quench_progress
        return SimulatedAnnealingSampler().sample(
            self._model,
            beta_schedule_type="custom",
            beta_schedule=1 / temperatures,
            seed=int(self._rng.integers(1, 2**31)),
            initial_states=(spins[None].copy(), self._model.variables),
        )
