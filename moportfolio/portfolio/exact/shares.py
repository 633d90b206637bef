"""How the exact stage divides its work, from the progress that each activity has measured."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

_TRAILING_SHARE = 0.08
_HORIZON = 20  # the multiple of the work so far beyond which a proof is not expected to end
_MAX_TABLE_LIMIT_COUNT = 3  # beyond this, the two axes of the subset table prune little
_SINGLE_LIMIT_COUNT, _TRIAL_SHARE, _TRIAL_WORK = 1.2, 0.6, 20_000_000


class Role(Enum):
    """The activities of the exact stage; the first three can close the region."""

    LP_PROOF = auto()
    LAGRANGIAN = auto()
    LINKING = auto()
    LP_GAP = auto()
    NEIGHBOURHOOD_SEARCH = auto()
    LOCAL_SEARCH = auto()


@dataclass(eq=False)
class Activity:
    """A solver or heuristic under weighted fair queueing."""

    run_round: Callable[[int], tuple[int, float]]  # requested work -> work, remaining work
    estimate_round_work: Callable[[int], int]
    virtual_time: float  # the sum of work / share
    share: float = 0.0
    work: int = 0
    remaining_work: float = math.inf
    recent_work: float = 1.0
    recent_point_count: float = 1.0


class Structure(NamedTuple):
    """What is known about the problem before any solver shows progress."""

    has_many_constraints: bool
    is_enumerable: bool  # whether a complete front is sought, and may be in reach
    binding_limit_count: float = 0.0  # the mean over the LP roots
    has_large_basis: bool = False  # whether the LP's dense basis inverse is too slow to branch on


def compute_shares(
    activities: Mapping[Role, Activity], structure: Structure, total_work: int
) -> dict[Role, float]:
    """Give most work to the solver that expects to finish first, and the rest to heuristics."""
    shares = {role: _TRAILING_SHARE for role in list(Role)[:3] if role in activities}
    prefers_lp = structure.has_many_constraints and not structure.has_large_basis
    default = Role.LP_PROOF if prefers_lp and Role.LP_PROOF in shares else Role.LAGRANGIAN
    default = Role.LINKING if Role.LINKING in shares else default
    fastest_role = min(shares, key=lambda role: activities[role].remaining_work)
    exceeds_work_horizon = activities[fastest_role].remaining_work > _HORIZON * total_work
    if default in shares and (exceeds_work_horizon or not activities[default].work):
        fastest_role = default
    if Role.LAGRANGIAN in shares and structure.binding_limit_count > _MAX_TABLE_LIMIT_COUNT:
        shares[Role.LAGRANGIAN] = _TRAILING_SHARE / 2
    is_trial = structure.is_enumerable and structure.binding_limit_count <= _SINGLE_LIMIT_COUNT
    if Role.LAGRANGIAN in shares and is_trial and total_work < _TRIAL_WORK:
        # Where only one of many limits binds, enumeration often ends long before the LP does.
        shares[Role.LAGRANGIAN] = _TRIAL_SHARE
    shares[fastest_role] += 1 - sum(shares.values())
    if Role.LP_GAP not in activities:
        return shares

    # The longer the proof will take, the more goes to better points and a smaller gap.
    # Problems with few constraints have their own schedule for local search.
    primary_role = fastest_role if structure.has_many_constraints else Role.LP_PROOF
    remaining_work = activities[primary_role].remaining_work if activities[primary_role].work else 0
    retained_fraction = min(
        max(1 / (1 + remaining_work / (_HORIZON * total_work + 1e7)), 0.1), 0.88
    )
    released_share = shares[primary_role] * (1 - retained_fraction)
    shares[Role.LP_GAP] = released_share * (0.4 if primary_role == Role.LP_PROOF else 0.02)
    shares[primary_role] *= (
        retained_fraction
        if primary_role == Role.LP_PROOF
        else retained_fraction + 0.25 * (1 - retained_fraction)
    )
    heuristics = [
        role for role in (Role.NEIGHBOURHOOD_SEARCH, Role.LOCAL_SEARCH) if role in activities
    ]
    rates = [
        activities[role].recent_point_count / activities[role].recent_work for role in heuristics
    ]
    # Local search counts many small improvements, so its rate alone would overstate it.
    min_fractions = [0.05 if structure.has_large_basis else 0.6, 0.1]
    weights = [
        max(rate / (sum(rates) + 1e-30), floor)
        for rate, floor in zip(rates, min_fractions, strict=False)
    ]
    for role, weight in zip(heuristics, weights, strict=True):
        shares[role] = 0.6 * released_share * weight / sum(weights)
    return shares
