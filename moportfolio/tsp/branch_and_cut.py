"""Finds a shortest tour on a distance matrix, and proves it with HiGHS or bounds it.

The LP relaxation with subtour cuts gives a lower bound and a reduced cost for each arc. The local
search takes the arcs of least reduced cost as candidates. An integer model over the arcs that
reduced-cost fixing leaves is then solved repeatedly, with a cut for each subtour that it contains.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.tsp.model import TourModel
from moportfolio.tsp.search import MAX_COST, TourCosts, compute_tour_length
from moportfolio.tsp.subtours import extract_cycles, patch_cycles, separate_subtour_cuts

TOLERANCE = 1e-9  # relative gap at which a tour counts as optimal
_ARCS_PER_CITY = 9  # in the first LP, in a pricing round, and among the search's candidates
_INTEGER_ARCS_PER_CITY = 30  # in the first integer model
_RELAXATION_TIME_SHARE = 0.4  # of the search's time
_MAX_STALL_KICKS_PER_CITY = 10  # before the search restarts
_MAX_STALL_RESTARTS = 8
_ROUNDING_NOISE = 0.8  # upper bound on the noise added to an arc's flow before a restart


class BranchAndCut:
    """`order` is the incumbent. Costs and bounds are scaled, as in `TourCosts`."""

    def __init__(self, distances: np.ndarray, order: np.ndarray) -> None:
        self.order, self._distances = order, distances
        self._costs = costs = TourCosts(distances, order)
        self._upper_bound = compute_tour_length(distances, order) * costs.scale
        self._lp_optimum: float | None = None
        arc_costs = np.where(costs.matrix < MAX_COST, costs.matrix, np.inf)
        np.fill_diagonal(arc_costs, np.inf)
        cheapest_entries = arc_costs[: len(order), bool(costs.offset) : len(order)].min(axis=0)
        self._lower_bound = float(cheapest_entries.sum()) if len(order) > 2 else self._upper_bound
        if costs.is_symmetric:
            arc_costs[np.tri(len(arc_costs), dtype=bool)] = np.inf
        self._reduced_costs, self._flow = arc_costs, np.zeros(0)  # of the last LP solved
        self._model = TourModel(arc_costs, costs.is_symmetric)

    def run_local_search(self, deadline: Deadline, seed: int = 0, brief: bool = False) -> None:
        """Improve `order` until the restarts stall or, if `brief`, for one short run."""
        self._solve_relaxation(create_partial_deadline(deadline, _RELAXATION_TIME_SHARE))
        if self._is_finished(deadline):
            return
        costs, reduced_costs, city_count = self._costs, self._reduced_costs, len(self.order)
        if costs.is_symmetric:
            reduced_costs = np.minimum(reduced_costs, reduced_costs.T)
        candidates = _select_cheapest_heads(reduced_costs)
        rng, stall_count = np.random.default_rng(seed), 0
        can_round = len(self._flow) and not costs.is_symmetric
        if can_round:
            self._update_incumbent(self._round_flow(rng, 0))
        start, max_kicks = self.order, city_count * (1 if brief else _MAX_STALL_KICKS_PER_CITY)
        max_restarts = min(_MAX_STALL_RESTARTS, city_count / 20)
        while stall_count < max_restarts and not self._is_finished(deadline):
            threshold, run_seed = self._upper_bound * (1 - TOLERANCE), int(rng.integers(2**32))
            self._update_incumbent(
                costs.improve_tour(start, deadline, run_seed, max_kicks, candidates)
            )
            if brief or deadline.is_expired():
                return
            stall_count = 0 if self._upper_bound < threshold else stall_count + 1
            start = self._round_flow(rng, _ROUNDING_NOISE) if can_round else self.order

    def compute_lower_bound(self, deadline: Deadline) -> float:
        """Return a lower bound on the tour length: the length of `order`, if time allows."""
        self._solve_relaxation(deadline)
        if self._lp_optimum is not None and not self._is_finished(deadline):
            self._solve_integer_models(self._lp_optimum, deadline)
        return min(self._lower_bound, self._upper_bound) / self._costs.scale

    def _is_finished(self, deadline: Deadline) -> bool:
        return self._lower_bound >= self._upper_bound * (1 - TOLERANCE / 2) or deadline.is_expired()

    def _solve_relaxation(self, deadline: Deadline) -> None:
        """Alternate pricing and separation until neither finds anything."""
        model, offset = self._model, self._costs.offset
        if not len(model.tails) and not self._is_finished(deadline):
            cheapest = _mask_cheapest_arcs(model.costs) | _mask_cheapest_arcs(model.costs.T).T
            model.add_arcs(self._mask_tour_arcs() | cheapest)
        while self._lp_optimum is None and not self._is_finished(deadline):
            if (flow := model.solve_relaxation(deadline)) is None:
                return
            bound, self._reduced_costs = model.compute_reduced_costs()
            self._lower_bound, self._flow = max(self._lower_bound, bound + offset), flow
            cuts = separate_subtour_cuts(model.city_count, model.tails, model.heads, flow, deadline)
            if not cuts and np.allclose(flow, flow.round()):
                self._patch_integer_flow(model, flow)
            entering = self._reduced_costs < -1e-6
            entering[model.tails, model.heads] = False
            if entering.sum() > _ARCS_PER_CITY * model.city_count:
                entering &= _mask_cheapest_arcs(np.where(entering, self._reduced_costs, 0))
            if not model.add_arcs(entering) + model.add_cuts(cuts) and not deadline.is_expired():
                self._lp_optimum = bound + offset

    def _solve_integer_models(self, lp_optimum: float, deadline: Deadline) -> None:
        """A tour that uses an arc costs at least `lp_optimum` plus the arc's reduced cost."""
        reduced_costs, cuts = self._reduced_costs, self._model.cuts
        arc_count = min(_INTEGER_ARCS_PER_CITY * len(reduced_costs), reduced_costs.size - 1)
        threshold = float(np.partition(reduced_costs, arc_count, axis=None)[arc_count])
        while not self._is_finished(deadline):
            threshold = min(threshold, self._upper_bound - lp_optimum)
            model = TourModel(self._model.costs, self._costs.is_symmetric)
            tour_mask, absolute_gap = self._mask_tour_arcs(), self._upper_bound * TOLERANCE / 4
            model.add_arcs(tour_mask | (reduced_costs <= threshold))
            model.add_cuts(list(cuts))
            bound, flows = model.solve_integer_model(tour_mask, absolute_gap, deadline)
            bound += self._costs.offset
            self._lower_bound = max(self._lower_bound, min(bound, lp_optimum + threshold))
            subtours = [mask for flow in flows for mask in self._patch_integer_flow(model, flow)]
            if not model.add_cuts(subtours) or bound >= self._upper_bound * (1 - TOLERANCE / 2):
                if threshold >= self._upper_bound - lp_optimum:
                    break
                threshold = np.inf
            cuts = model.cuts

    def _round_flow(self, rng: np.random.Generator, noise: float) -> np.ndarray:
        """Return a tour patched from the cycle cover that carries the most LP flow."""
        model, arc_count = self._model, len(self._flow)
        flow = self._flow + noise * rng.random(arc_count) * (self._flow > 0)
        arcs = model.tails[:arc_count], model.heads[:arc_count]
        weights = csr_array((201 - (100 * flow).round(), arcs), model.costs.shape)
        tails, heads = min_weight_full_bipartite_matching(weights)
        return patch_cycles(self._distances, extract_cycles(tails, heads, is_symmetric=False))

    def _patch_integer_flow(self, model: TourModel, flow: np.ndarray) -> list[np.ndarray]:
        """Offer the tour patched from `flow` as incumbent, and return the masks of its subtours."""
        support = flow > 0.5
        cycles = extract_cycles(model.tails[support], model.heads[support], model.is_symmetric)
        real_cycles = [cycle[cycle < len(self.order)] for cycle in cycles]
        self._update_incumbent(patch_cycles(self._distances, real_cycles))
        return [np.isin(np.arange(model.city_count), cycle) for cycle in cycles if len(cycles) > 1]

    def _update_incumbent(self, order: np.ndarray) -> None:
        cost = compute_tour_length(self._distances, order) * self._costs.scale
        if cost < self._upper_bound:
            self.order, self._upper_bound = order, cost

    def _mask_tour_arcs(self) -> np.ndarray:
        order, mask = self._costs.extend_tour(self.order), np.zeros(self._model.costs.shape, bool)
        mask[order, np.roll(order, -1)] = True
        return mask | mask.T if self._costs.is_symmetric else mask


def _select_cheapest_heads(costs: np.ndarray) -> np.ndarray:
    count = min(_ARCS_PER_CITY, len(costs) - 1)
    return costs.argpartition(count - 1)[:, :count]


def _mask_cheapest_arcs(costs: np.ndarray) -> np.ndarray:
    mask = np.zeros(costs.shape, bool)
    np.put_along_axis(mask, _select_cheapest_heads(costs), True, axis=1)
    return mask
