"""Rules over projects as rows over variables, with coefficients of +1 and -1."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import assert_never

import numpy as np

from moportfolio.portfolio.formulation.sparse_rows import NO_ROWS, SparseRows
from moportfolio.portfolio.model.rules import Rule
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.rule_kinds import RuleKind

# sum(x[added]) - sum(x[subtracted]) <= bound
_Row = tuple[Sequence[int], Sequence[int], int]


def build_rule_rows(
    variables: Variables, rules: Sequence[Rule]
) -> tuple[SparseRows, list[Rule | int]]:
    """Return an at-most-one row for each project with several choices, and the other rules.

    The list has each row's rule, or the project whose choices it limits.
    """
    if not rules and variables.is_identity:
        return NO_ROWS, []
    ranges = list(starmap(range, pairwise(variables.offsets.tolist())))
    origins: list[Rule | int] = [
        index for index, index_range in enumerate(ranges) if len(index_range) > 1
    ]
    rows: list[_Row] = [(index_range, (), 1) for index_range in ranges if len(index_range) > 1]
    for project_index, row in _generate_increment_rows(variables):
        origins.append(project_index)
        rows.append(row)
    for rule in rules:
        rows += _generate_rows(rule, ranges, variables)
        origins += [rule] * (len(rows) - len(origins))
    indices: list[int] = []
    run_lengths = [0]
    for added, subtracted, _ in rows:
        indices += added
        indices += subtracted
        run_lengths += (len(added), len(subtracted))
    lengths = np.array(run_lengths)
    entries = np.empty((len(indices), 2), np.int64)
    entries[:, 0] = indices
    entries[:, 1] = (np.arange(len(lengths)) % 2 * 2 - 1).repeat(lengths)
    bounds = np.array([bound for *_, bound in rows], np.int64)
    return SparseRows(lengths.cumsum()[::2].copy(), entries, bounds), origins


def _generate_increment_rows(variables: Variables) -> Iterator[tuple[int, _Row]]:
    """Yield, with its project, the row by which each increment needs a choice that admits it."""
    choices: dict[int, list[int]] = {}
    for index in range(variables.choice_count) if variables.has_increments else ():
        for increment in variables.get_increments(index):
            choices.setdefault(increment, []).append(index)
    for increment, indices in choices.items():
        yield int(variables.project_indices[increment]), ((increment,), indices, 0)


def _generate_rows(rule: Rule, ranges: list[range], variables: Variables) -> Iterator[_Row]:
    """`ranges` holds each project's variable indices."""
    members = [ranges[member] for member in rule.members]
    dependent = rule.choice_indices or (() if rule.project is None else ranges[rule.project])
    match rule.kind:
        case RuleKind.INCLUDE:
            yield from (((), rule.choice_indices or member, -1) for member in members)
        case RuleKind.EXCLUDE:
            yield from ((member, (), 0) for member in members)
        case RuleKind.REQUIRES:
            yield from ((dependent, ranges[x], 0) for x in rule.members if x != rule.project)
        case RuleKind.REQUIRES_ANY:
            if rule.project not in rule.members:
                yield dependent, _concatenate_ranges(members), 0
        case RuleKind.AT_MOST_ONE:
            yield _concatenate_ranges(members), (), 1
        case RuleKind.EXACTLY_ONE:
            yield _concatenate_ranges(members), (), 1
            yield (), _concatenate_ranges(members), -1
        case RuleKind.ALL_OR_NONE:
            if len(members) > 1:
                yield from ((members[index - 1], member, 0) for index, member in enumerate(members))
        case RuleKind.AFTER:
            for member in members:
                yield from _generate_precedence_rows(dependent, member, rule.lag, variables)
        case _:
            assert_never(rule.kind)


def _generate_precedence_rows(
    successor: Sequence[int], predecessor: range, lag: int, variables: Variables
) -> Iterator[_Row]:
    """The cumulative form: started by period t implies that the predecessor ended by t - lag."""
    starts = variables.start_indices[list(successor)].tolist()
    ends = variables.end_indices[predecessor.start : predecessor.stop].tolist()
    # Of the periods with the same ended variables, the last gives the row that implies the others.
    last_periods = {
        tuple(
            index for index, end in zip(predecessor, ends, strict=True) if end + lag <= period
        ): period
        for period in sorted(set(starts))
    }
    for ended, period in last_periods.items():
        started = [index for index, start in zip(successor, starts, strict=True) if start <= period]
        yield started, ended, 0


def _concatenate_ranges(ranges: list[range]) -> list[int]:
    return [index for index_range in ranges for index in index_range]
