"""Orders one vehicle's stops: the agent, then local search, then the proof."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moportfolio.core.deadline import Deadline, create_partial_deadline
from moportfolio.core.options import SolveOptions
from moportfolio.core.stages import Stage, Stopwatch
from moportfolio.core.status import Method, Status
from moportfolio.formats.policy_file import Policy, read_policy
from moportfolio.routing.agent import network, rollout
from moportfolio.tsp.branch_and_cut import TOLERANCE, BranchAndCut
from moportfolio.tsp.search import compute_tour_length, improve_tour, load_search_kernels

type PolicySource = Policy | str | PathLike[str] | None
SHIPPED_POLICY = Path(__file__).with_name("routing.safetensors")
_AGENT_SHARE = _FIRST_SEARCH_SHARE = 0.1  # of the remaining time
_MAX_PROOF_FIRST_STOPS = 110  # up to here the proof tends to end sooner than a full search


class Ordering(NamedTuple):
    order: np.ndarray  # a permutation of the matrix's rows that starts with 0
    bound: float | None
    stages: list[Stage]

    def assess_length(self, length: float) -> tuple[Status, float | None]:
        """Return the status and the lower bound of a verified route of this `length`."""
        if self.bound is not None and self.bound >= length * (1 - TOLERANCE):
            return Status.COMPLETE, length
        return Status.PARTIAL, self.bound


def load_policy(policy: PolicySource = None) -> Policy:
    """Return the given policy, the one in a file, or the shipped one for None."""
    if isinstance(policy, Policy):
        return policy
    path = SHIPPED_POLICY if policy is None else Path(policy)
    return read_policy(path, rollout.KIND, lambda _: network.get_parameter_shapes())


def order_stops(
    distances: np.ndarray,
    has_end: bool,
    policy: Policy,
    options: SolveOptions,
    deadline: Deadline,
) -> Ordering:
    """Return the shortest order found.

    Row 0 of `distances` is the start. If `has_end`, column 0 is the end; otherwise it is
    overwritten with zeros, since an open walk is a tour whose last leg is free.
    """
    method, seed = Method(options.method), options.seed
    stages: list[Stage] = []
    stopwatch = Stopwatch()

    def record_stage(name: str, order: np.ndarray) -> None:
        stages.append(Stage(name, stopwatch.measure_lap(), compute_tour_length(distances, order)))

    # Before a search the agent makes one rollout, as more would gain less than the search does.
    rollout_count, share = (None, 1.0) if method is Method.AGENT else (1, _AGENT_SHARE)
    agent_deadline = create_partial_deadline(deadline, share)
    order = rollout.construct_order(
        distances, has_end, policy.parameters, agent_deadline, seed, rollout_count
    )
    if not has_end:
        distances[:, 0] = 0
    record_stage("agent", order)
    if method is Method.AGENT:
        return Ordering(order, None, stages)
    if len(order) == 1:
        return Ordering(order, np.inf if method is Method.EXACT else None, stages)
    with deadline.pause_clock():
        load_search_kernels()
    stopwatch.measure_lap()
    search_deadline = create_partial_deadline(deadline, _FIRST_SEARCH_SHARE)
    order = improve_tour(distances, order, search_deadline, seed)
    if deadline.is_expired():
        return Ordering(order, None, stages)
    proof = BranchAndCut(distances, order)
    proves_first = method is Method.EXACT and len(order) <= _MAX_PROOF_FIRST_STOPS
    proof.run_local_search(deadline, seed, proves_first)
    record_stage("search", proof.order)
    if method is Method.SEARCH:
        return Ordering(proof.order, None, stages)
    if proves_first:
        proof.compute_lower_bound(create_partial_deadline(deadline, 0.5))
        proof.run_local_search(deadline, seed)  # returns at once if the tour is proven
    bound = proof.compute_lower_bound(deadline)
    record_stage("proof", proof.order)
    return Ordering(proof.order, bound, stages)
