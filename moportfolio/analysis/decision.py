"""Everything that the summary and the reports say about a front."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from moportfolio.analysis.core import DEFAULT_ANALYSIS_TIME_LIMIT, Core, compute_core
from moportfolio.analysis.current import CurrentPlan, PlanAnalyzer
from moportfolio.analysis.forcing import ForcingCost, compute_forcing_costs
from moportfolio.analysis.plan_input import PlanSource, read_baseline
from moportfolio.analysis.portfolios import to_json_value
from moportfolio.analysis.representatives import ShortlistEntry, shortlist
from moportfolio.analysis.risk import RiskProfile, compute_risk_profiles
from moportfolio.core.deadline import CancellationToken, Deadline, create_partial_deadline
from moportfolio.portfolio.model.instance import validate_has_amounts
from moportfolio.portfolio.results.distributions import Distributions, compute_distributions
from moportfolio.portfolio.results.front import Front

# The forcing costs get a share of the time that the solve took, with a minimum.
FORCING_TIME_SHARE, MIN_FORCING_SECONDS = 0.1, 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """A front with its shortlist, its core index and, if there is one, today's plan."""

    front: Front
    shortlist: tuple[ShortlistEntry, ...]
    core: Core
    current: CurrentPlan | None
    current_column: str | None = None  # the column that gave today's plan

    @cached_property
    def forcing_costs(self) -> dict[str, tuple[ForcingCost, ...]]:
        """Id to what including, excluding or advancing the project costs; computed on first use.

        Projects that the time budget does not reach are missing.
        """
        solve_seconds = sum(stage.seconds for stage in self.front.stages)
        deadline = Deadline(max(MIN_FORCING_SECONDS, FORCING_TIME_SHARE * solve_seconds))
        with deadline.catch_interrupt():
            return compute_forcing_costs(self.core, deadline)

    @cached_property
    def distributions(self) -> Distributions:
        """The mean, percentiles and violation probabilities of each shortlist entry."""
        return compute_distributions(self.front.instance, self._get_shortlist_bits())

    @cached_property
    def risk_profiles(self) -> list[list[RiskProfile]]:
        """For each shortlist entry, the histogram and downside of each uncertain total."""
        return compute_risk_profiles(self.front.instance, self._get_shortlist_bits())

    def _get_shortlist_bits(self) -> np.ndarray:
        return self.front.bits[[entry.row for entry in self.shortlist]]

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that a JSON result adds to the front."""
        index = dict(zip(self.front.instance.ids, self.core.index.tolist(), strict=True))
        return {
            "shortlist": to_json_value(self.shortlist),
            "core_index": index,
            "core_index_proven": self.core.proven,
            **({"current": to_json_value(self.current)} if self.current else {}),
        }


def decide(
    front: Front,
    current: PlanSource | None = None,
    time_limit: float = DEFAULT_ANALYSIS_TIME_LIMIT,
    *,
    cancellation: CancellationToken | None = None,
) -> Decision:
    """Analyse a front.

    Args:
        front: The result of a solve.
        current: Today's plan, as a column of yes and no, as project ids, or as a mapping from
            id to its `option` and `start`. Default: the instance's `current`, if it has one.
        time_limit: Seconds for the core index and today's plan together.
        cancellation: Ends the analysis early, with unproven results.
    """
    validate_has_amounts("decide", front.instance)
    baseline = read_baseline(front.instance, current)
    deadline = Deadline(time_limit, cancellation=cancellation)
    with deadline.catch_interrupt():
        if baseline is None:
            core, plan = compute_core(front, deadline), None
        else:
            core, plan = _analyze_plan(front, PlanAnalyzer(front, baseline), deadline)
    column = current if isinstance(current, str) else None
    return Decision(front, shortlist(front), core, plan, column)


def _analyze_plan(
    front: Front, analyzer: PlanAnalyzer, deadline: Deadline
) -> tuple[Core, CurrentPlan]:
    """Each step gets a share of the time that the steps before it have left."""
    recovery = analyzer.find_recovery(create_partial_deadline(deadline, 0.5))
    fewest, is_proven = analyzer.find_fewest_changes(create_partial_deadline(deadline, 0.7))
    core = compute_core(front, create_partial_deadline(deadline, 0.75))
    nearest = analyzer.find_nearest_efficient(core, deadline)
    is_proven = (
        is_proven and core.proven and all(step.proven for step in (nearest, *recovery) if step)
    )
    ranking = analyzer.compute_ranking()
    return core, CurrentPlan(analyzer.evaluation, fewest, ranking, is_proven, nearest, recovery)
