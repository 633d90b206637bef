"""The tour as a linear model in HiGHS, over the arcs and subtour cuts generated so far."""

import highspy
import numpy as np
from scipy import sparse

from moportfolio.core.deadline import Deadline
from moportfolio.core.highs_options import run_highs, set_highs_options

_STATUS = highspy.HighsModelStatus
_SLICE_SECONDS = 0.25  # of the simplex method between checks for cancellation


class TourModel:
    """Rows are the degree constraints, then one subtour elimination constraint for each cut.

    If `is_symmetric`, a column is an edge, and `costs` is finite only above its diagonal.
    """

    def __init__(self, costs: np.ndarray, is_symmetric: bool) -> None:
        self.costs, self.is_symmetric = costs, is_symmetric
        self.city_count = city_count = len(costs)
        self.tails, self.heads = np.zeros((2, 0), np.int64)
        self.cuts = np.zeros((0, city_count), bool)
        self._cut_keys: set[bytes] = set()
        self._degrees = np.full(city_count, 2.0) if is_symmetric else np.ones(2 * city_count)
        self.highs = highspy.Highs()
        # Presolve would discard the basis between time slices.
        set_highs_options(self.highs, output_flag=False, threads=1, presolve="off")
        degrees = self._degrees
        _check_status(self.highs.addRows(len(degrees), degrees, degrees, 0, [], [], []))

    def add_arcs(self, arc_mask: np.ndarray) -> int:
        """Add the arcs of `arc_mask` that are new, and return their number."""
        arc_mask = arc_mask & np.isfinite(self.costs)
        arc_mask[self.tails, self.heads] = False
        tails, heads = arc_mask.nonzero()
        count = len(tails)
        rows = np.append(tails, heads + (0 if self.is_symmetric else self.city_count))
        entries = np.ones(2 * count), (rows, np.tile(np.arange(count), 2))
        degree_rows = sparse.csr_array(entries, (len(self._degrees), count))
        matrix = sparse.vstack([degree_rows, _build_cut_rows(self.cuts, tails, heads)], "csc")
        columns = self.costs[tails, heads], np.zeros(count), np.ones(count)
        _check_status(self.highs.addCols(count, *columns, *_unpack_matrix(matrix)))
        self.tails, self.heads = np.append(self.tails, tails), np.append(self.heads, heads)
        return count

    def add_cuts(self, city_masks: list[np.ndarray]) -> int:
        """Add the cuts of `city_masks` that are new, and return their number."""
        # A set and its complement define the same cut, and the smaller one gives the sparser row.
        masks = (~m if 2 * m.sum() + m[0] > self.city_count else m for m in city_masks)
        new_cuts = {key: mask for mask in masks if (key := mask.tobytes()) not in self._cut_keys}
        if new_cuts:
            self._cut_keys.update(new_cuts)
            cuts = np.array(list(new_cuts.values()))
            matrix = _build_cut_rows(cuts, self.tails, self.heads)
            bounds = np.full(len(cuts), -np.inf), cuts.sum(axis=1) - 1.0
            _check_status(self.highs.addRows(len(cuts), *bounds, *_unpack_matrix(matrix)))
            self.cuts = np.vstack([self.cuts, cuts])
        return len(new_cuts)

    def solve_relaxation(self, deadline: Deadline) -> np.ndarray | None:
        """Return the flow on each arc at the LP optimum, or None if that was not reached."""
        highs, status = self.highs, _STATUS.kTimeLimit
        while status == _STATUS.kTimeLimit and not deadline.is_expired():
            seconds = min(deadline.get_remaining_seconds(), _SLICE_SECONDS)
            # The time limit of an LP counts all runs of the model.
            set_highs_options(highs, time_limit=seconds + highs.getRunTime())
            run_highs(highs)
            status = highs.getModelStatus()
        return np.array(highs.getSolution().col_value) if status == _STATUS.kOptimal else None

    def solve_integer_model(
        self, tour_mask: np.ndarray, absolute_gap: float, deadline: Deadline
    ) -> tuple[float, list[np.ndarray]]:
        """Return a dual bound and all integer flows found, starting from the arcs `tour_mask`."""
        highs, columns = self.highs, np.arange(len(self.tails), dtype=np.int32)
        count, start = len(columns), tour_mask[self.tails, self.heads].astype(float)
        _check_status(highs.changeColsIntegrality(count, columns, np.ones(count, np.uint8)))
        set_highs_options(highs, presolve="on", mip_rel_gap=0.0, mip_abs_gap=absolute_gap)
        set_highs_options(highs, time_limit=deadline.get_remaining_seconds())
        _check_status(highs.setSolution(count, columns, start))
        flows: list[np.ndarray] = []
        highs.cbMipSolution.subscribe(
            lambda event: flows.append(np.array(event.data_out.mip_solution))
        )
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(deadline.is_expired()))
        run_highs(highs)
        if (solution := highs.getSolution()).value_valid:
            flows.append(np.array(solution.col_value))
        valid_statuses = _STATUS.kOptimal, _STATUS.kTimeLimit, _STATUS.kInterrupt
        has_bound = flows and highs.getModelStatus() in valid_statuses
        return highs.getInfo().mip_dual_bound if has_bound else -np.inf, flows

    def compute_reduced_costs(self) -> tuple[float, np.ndarray]:
        """Return the Lagrangian bound of the current duals, and the reduced costs of all arcs.

        The bound is valid for any duals, so it does not depend on the solver's tolerances.
        """
        degree_duals, cut_duals = np.split(self.highs.getSolution().row_dual, [len(self._degrees)])
        reduced_costs = self.costs - degree_duals[: self.city_count, None]
        reduced_costs -= degree_duals[-self.city_count :]
        bound = degree_duals @ self._degrees
        for row in np.flatnonzero(cut_duals < 0):
            cities = np.flatnonzero(self.cuts[row])
            reduced_costs[cities[:, None], cities] -= cut_duals[row]
            bound += cut_duals[row] * (len(cities) - 1)
        # A tour uses each edge at most once, or exactly one arc out of each city.
        terms = reduced_costs[reduced_costs < 0] if self.is_symmetric else reduced_costs.min(axis=1)
        return float(bound + terms.sum()), reduced_costs


def _check_status(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS rejected a change to the tour model.")


def _build_cut_rows(cuts: np.ndarray, tails: np.ndarray, heads: np.ndarray) -> sparse.csr_array:
    membership = sparse.csc_array(cuts, dtype=float)
    return sparse.csr_array(membership[:, tails] * membership[:, heads])


def _unpack_matrix(matrix: sparse.csr_array) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    return matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
