"""The core index: how firmly each project belongs to the efficient portfolios."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from moportfolio.analysis.portfolios import count_selections, find_nonempty_points
from moportfolio.analysis.ties import find_differences
from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance, validate_has_amounts
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.schema.rule_kinds import RuleKind

DEFAULT_ANALYSIS_TIME_LIMIT = 3.0
REQUIRED, RULED_OUT = "required", "ruled out"


@dataclass(frozen=True, eq=False, repr=False)
class Core:
    """Unless `proven`, the index counts only the portfolios and ties that were found."""

    front: Front
    index: np.ndarray  # (project_count,), from 0 to 1
    proven: bool
    tie_differences: np.ndarray  # like `front.project_bits`: where a tied portfolio differs
    tie_variables: np.ndarray  # like `front.bits`: no tied portfolio differs in any other variable

    @cached_property
    def groups(self) -> list[str]:
        """For each project, whether it is in "every" efficient portfolio, "some" or "none"."""
        return list(map(classify_index, self.index.tolist()))

    @cached_property
    def roles(self) -> list[str]:
        """`groups`, with "required" or "ruled out" for a project that the rules decide."""
        forced = find_forced_projects(self.front.instance)
        return [forced.get(index, group) for index, group in enumerate(self.groups)]

    @cached_property
    def starts(self) -> dict[str, dict[Any, int]]:
        """Id to start period to the number of the front's portfolios that start it then."""
        instance = self.front.instance
        if not instance.periods:
            return {}
        variables, counts = instance.variables, defaultdict[str, Counter[int]](Counter)
        selection_counts = count_selections(self.front.bits, variables.choice_count)
        for variable in np.flatnonzero(selection_counts).tolist():
            project = instance.ids[variables.project_indices[variable]]
            counts[project][variables.start_indices[variable]] += int(selection_counts[variable])
        return {
            project: {instance.periods[start]: counter[start] for start in sorted(counter)}
            for project, counter in counts.items()
        }

    def compute_max_reduction(self, row: int, coefficients: np.ndarray) -> int:
        """Return a bound on how far a tie of `row` can lower a linear function of the variables."""
        masks = np.stack([self.front.bits[row], self.tie_variables[row]])
        is_selected, may_differ = unpack_bits(masks, len(coefficients))
        reductions = np.where(is_selected, coefficients, -coefficients)[may_differ]
        return int(reductions[reductions > 0].sum())

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each project."""

        ids, names = self.front.instance.ids, self.front.instance.names
        frame = pd.DataFrame(
            {"id": ids, "name": names, "core_index": self.index, "in": self.groups}
        )
        if self.front.instance.periods:
            frame["starts"] = [self.starts.get(project, {}) for project in ids]
        return frame


def classify_index(index: float) -> str:
    """Return "every", "some" or "none" for a core index."""
    return "every" if index == 1 else "some" if index else "none"


def find_forced_projects(instance: Instance) -> dict[int, str]:
    """Map project indices to `REQUIRED` or `RULED_OUT`, following prerequisites."""
    prerequisites = defaultdict[int, list[int]](list)
    dependents = defaultdict[int, list[int]](list)
    included: list[int] = []
    excluded: list[int] = []
    for rule in instance.rules:
        if rule.option is not None:  # The project's other options are free of it.
            continue
        if rule.kind == RuleKind.INCLUDE:
            included += rule.members
        elif rule.kind == RuleKind.EXCLUDE:
            excluded += rule.members
        elif rule.kind in (RuleKind.REQUIRES, RuleKind.AFTER) and rule.project is not None:
            prerequisites[rule.project] += rule.members
            for member in rule.members:
                dependents[member].append(rule.project)
    roles = {}
    for role, stack, edges in (
        (REQUIRED, included, prerequisites),
        (RULED_OUT, excluded, dependents),
    ):
        while stack:
            roles[project := stack.pop()] = role
            stack += edges.pop(project, ())
    return roles


def core_index(front: Front, time_limit: float = DEFAULT_ANALYSIS_TIME_LIMIT) -> Core:
    """Compute each project's mean, over the non-empty points of the front, of 1, 0 or ½.

    A point gives 1 where every portfolio with its totals has the project, and 0 where none has.

    Args:
        front: The result of a solve.
        time_limit: Seconds for finding portfolios with the same totals as one on the front.
    """
    validate_has_amounts("core_index", front.instance)
    deadline = Deadline(time_limit)
    with deadline.catch_interrupt():
        return compute_core(front, deadline)


def compute_core(front: Front, deadline: Deadline) -> Core:
    """Like `core_index`, under a deadline."""
    instance, bits = front.instance, front.project_bits
    differences, is_proven = np.zeros(bits.shape, np.int64), front.status == Status.INFEASIBLE
    if front.status == Status.COMPLETE:
        differences, tie_variables, is_proven = find_differences(front, deadline)
    else:
        tie_variables = np.full_like(front.bits, -1)
    is_nonempty, project_count = find_nonempty_points(front), len(instance.ids)
    has_ties = is_nonempty & differences.any(axis=1)
    selected, varying = bits[has_ties], differences[has_ties]
    # Counting all rows and subtracting the empty point's avoids copying a large front.
    halves = 2 * count_selections(bits, project_count)
    halves -= 2 * count_selections(bits[~is_nonempty], project_count)
    halves += count_selections(varying & ~selected, project_count)
    halves -= count_selections(varying & selected, project_count)
    return Core(
        front, halves / max(1, 2 * is_nonempty.sum()), is_proven, differences, tie_variables
    )
