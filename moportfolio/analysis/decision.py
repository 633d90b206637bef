"""Everything that the summary and the reports say about a front."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from moportfolio.analysis.caps import list_budget_columns
from moportfolio.analysis.core import DEFAULT_ANALYSIS_TIME_LIMIT, Core, compute_core
from moportfolio.analysis.current import CurrentPlan, PlanAnalyzer
from moportfolio.analysis.forcing import ForcingCost, compute_forcing_costs
from moportfolio.analysis.groups import Grouping, find_grouping
from moportfolio.analysis.plan_input import PlanSource, read_baseline
from moportfolio.analysis.portfolios import get_value_objective, to_json_value
from moportfolio.analysis.priority_list import PriorityList, rank
from moportfolio.analysis.ratios import Ratio, find_ratios
from moportfolio.analysis.representatives import (
    ShortlistEntry,
    describe_entries,
    find_compromise,
    shortlist,
)
from moportfolio.analysis.risk import RiskProfile, compute_outcome_statistics, compute_risk_profiles
from moportfolio.analysis.stability import stabilize_rows
from moportfolio.core.deadline import CancellationToken, Deadline, create_partial_deadline
from moportfolio.core.errors import InputError, format_quoted_list
from moportfolio.portfolio.model.instance import validate_has_amounts
from moportfolio.portfolio.results.distributions import Distributions
from moportfolio.portfolio.results.front import Front

# The time for a report's solves. It grows to this share of a long solve's time.
MIN_FORCING_SECONDS, MAX_FORCING_SECONDS, MIN_LIST_SECONDS, SOLVE_TIME_SHARE = 0.1, 0.3, 0.4, 0.1
LIST_TOLERANCE, MAX_EXACT_LIST_VARIABLE_COUNT, MAX_LIST_SIZE_FACTOR = 0.005, 30, 5
STABILITY_TIME_SHARE = 0.2
CHOSEN_LABEL = "chosen"
ALTERNATIVE_MARKS = ("Today", "Fit", "Better", "Nearest", "Ranked")


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """A front with its shortlist, its core index and, if there is one, today's plan."""

    front: Front
    shortlist: tuple[ShortlistEntry, ...]
    core: Core
    current: CurrentPlan | None
    current_column: str | None = None  # the column that gave today's plan
    groupings: tuple[Grouping, ...] = ()
    ratios: tuple[Ratio, ...] = ()
    priority_list: PriorityList | None = None  # for the reports, in place of their default one
    chosen: str | None = None  # the letter or mark that the reports put first
    thresholds: Mapping[str, float] = field(default_factory=dict)  # that led to `chosen`

    @property
    def recommended(self) -> ShortlistEntry | None:
        """The best compromise of the shortlist."""
        return find_compromise([x for x in self.shortlist if x.label != CHOSEN_LABEL])

    def choose(
        self, portfolio: int | str, thresholds: Mapping[str, float] | None = None
    ) -> Decision:
        """Return a copy whose reports put `portfolio` first.

        Args:
            portfolio: A number from 1, a shortlist letter, or a mark such as "Today".
            thresholds: The bounds on objectives and chances under which it was picked.
        """
        labels = {entry.row: entry.label for entry in self.shortlist if entry.label != CHOSEN_LABEL}
        entries, typed = self.shortlist, str(portfolio).strip()
        if typed.isdecimal() and 1 <= int(typed) <= len(self.front):
            labels.setdefault(int(typed) - 1, CHOSEN_LABEL)
            entries = describe_entries(self.front, labels)
            typed = next(entry.letter for entry in entries if entry.row == int(typed) - 1)
        marks = [*(entry.letter for entry in entries), *self._list_alternative_marks()]
        if typed.capitalize() not in marks:
            raise InputError(
                f"there is no portfolio {typed}. Give a number from 1 to {len(self.front):,}, or "
                f"one of {format_quoted_list(marks)}."
            )
        chosen = typed.capitalize()
        return replace(self, shortlist=entries, chosen=chosen, thresholds=dict(thresholds or {}))

    def _list_alternative_marks(self) -> list[str]:
        if not (plan := self.current):
            return []
        found = (plan, plan.recovery, plan.fewest_changes, plan.nearest_efficient, plan.ranking)
        return list(compress(ALTERNATIVE_MARKS, found))

    def get_priority_list(self) -> PriorityList | None:
        """Return `priority_list`, or else a quick one for the default levels of any budget."""
        return self.priority_list or self._default_priority_list

    @cached_property
    def _default_priority_list(self) -> PriorityList | None:
        instance = self.front.instance
        if (
            not (self.shortlist and list_budget_columns(instance))
            or instance.objectives[get_value_objective(instance)] != "max"
            or instance.variables.has_increments
        ):
            return None
        size_factor = min(MAX_LIST_SIZE_FACTOR, 1 + instance.variable_count / 1000)
        found = rank(
            instance,
            time_limit=max(size_factor * MIN_LIST_SECONDS, 2 * self._compute_solve_time_share()),
            tolerance=LIST_TOLERANCE * (instance.variable_count > MAX_EXACT_LIST_VARIABLE_COUNT),
            seed=instance.seed,
            threads=1,
            front=self.front,
        )
        return found if any(level.portfolio for level in found.levels) else None

    def _compute_solve_time_share(self) -> float:
        return SOLVE_TIME_SHARE * sum(stage.seconds for stage in self.front.stages)

    @cached_property
    def forcing_costs(self) -> dict[str, tuple[ForcingCost, ...]]:
        """Id to what including, excluding or advancing the project costs; computed on first use.

        Projects that the time budget does not reach are missing.
        """
        min_seconds = max(MIN_FORCING_SECONDS, self._compute_solve_time_share())
        deadline = Deadline(max(min_seconds, MAX_FORCING_SECONDS))
        with deadline.catch_interrupt():
            return compute_forcing_costs(self.core, deadline, min_seconds)

    @cached_property
    def distributions(self) -> Distributions:
        """The mean, percentiles and violation probabilities of each shortlist entry."""
        return compute_outcome_statistics(self.front.instance, self._get_shortlist_bits())

    @cached_property
    def risk_profiles(self) -> list[list[RiskProfile]]:
        """For each shortlist entry, the histogram and downside of each uncertain total."""
        return compute_risk_profiles(self.front.instance, self._get_shortlist_bits())

    def _get_shortlist_bits(self) -> np.ndarray:
        return self.front.bits[[entry.row for entry in self.shortlist]]

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that a JSON result adds to the front."""
        index = dict(zip(self.front.instance.ids, self.core.index.tolist(), strict=True))
        groups = {grouping.name: self._list_group_totals(grouping) for grouping in self.groupings}
        return {
            "shortlist": self._list_shortlist_entries(),
            **({"recommended": self.recommended.letter} if self.recommended else {}),
            **({"groups": groups} if groups else {}),
            "core_index": index,
            "core_index_proven": self.core.proven,
            **({"current": to_json_value(self.current)} if self.current else {}),
        }

    def _list_shortlist_entries(self) -> list[dict[str, Any]]:
        entries, instance = list(map(to_json_value, self.shortlist)), self.front.instance
        for entry in entries if instance.funds else ():
            entry["portfolio"]["funding"] = self.front[entry["row"]].funding
        for ratio in self.ratios:
            values = ratio.compute_values(instance, self._get_shortlist_bits())
            for entry, value in zip(entries, values, strict=True):
                entry["portfolio"].setdefault("ratios", {})[ratio.name] = value
        return entries

    def _list_group_totals(self, grouping: Grouping) -> dict[str, Any]:
        """Return shortlist letter to group to column to total."""
        totals = grouping.compute_totals(self.front.instance, self._get_shortlist_bits())
        return {
            entry.letter: {
                label: {name: values[index] for name, values in columns.items()}
                for label, columns in totals.items()
            }
            for index, entry in enumerate(self.shortlist)
        }


def decide(
    front: Front,
    current: PlanSource | None = None,
    time_limit: float = DEFAULT_ANALYSIS_TIME_LIMIT,
    *,
    group_by: str | Iterable[str] = (),
    ratios: str | Iterable[str] = (),
    cancellation: CancellationToken | None = None,
) -> Decision:
    """Analyse a front. In `Decision.front`, a tied portfolio may replace a shortlisted one.

    Args:
        front: The result of a solve.
        current: Today's plan, as a column of yes and no, as project ids, or as a mapping from
            id to its `option` and `start`. Default: the instance's `current`, if it has one.
        time_limit: Seconds for the core index and today's plan together.
        group_by: Columns by whose values the reports total each portfolio.
        ratios: Ratios to show for each portfolio, such as "benefit / cost".
        cancellation: Ends the analysis early, with unproven results.
    """
    validate_has_amounts("decide", front.instance)
    baseline = read_baseline(front.instance, current)
    names = [group_by] if isinstance(group_by, str) else group_by
    groupings = tuple(find_grouping(front.instance, name) for name in dict.fromkeys(names))
    found_ratios = find_ratios(front.instance, [ratios] if isinstance(ratios, str) else ratios)
    deadline, entries = Deadline(time_limit, cancellation=cancellation), shortlist(front)
    has_preference = baseline is not None or front.instance.periods
    with deadline.catch_interrupt():
        share = 1 - STABILITY_TIME_SHARE if has_preference else 1
        main_deadline = create_partial_deadline(deadline, share)
        if baseline is None:
            core, plan = compute_core(front, main_deadline), None
        else:
            core, plan = _analyze_plan(front, PlanAnalyzer(front, baseline), main_deadline)
        stable = stabilize_rows(core, [entry.row for entry in entries], baseline, deadline)
    if stable is not front:
        core = replace(core, front=stable)
        entries = describe_entries(stable, {entry.row: entry.label for entry in entries})
    column = current if isinstance(current, str) else None
    return Decision(stable, entries, core, plan, column, groupings, found_ratios)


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
