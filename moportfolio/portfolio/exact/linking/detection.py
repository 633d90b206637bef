"""Finds linking variables: a few whose removal leaves only small independent components."""

import math
from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.exact.parameters import DEFAULT_PARAMETERS, ExactParameters, SolverKind
from moportfolio.portfolio.formulation.builder import Formulation
from moportfolio.portfolio.formulation.presolve import ChoiceGroups, detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, get_sparse_rows
from moportfolio.portfolio.formulation.sparse_rows import build_csr_index

# The options of each choice group of a component; NO_VARIABLE chooses none.
type Component = list[list[int]]
NO_VARIABLE = -1
_MAX_STACK_SIZE = 2**23  # linking variables x variables


class Decomposition(NamedTuple):
    """No row has variables of two components."""

    linking_variables: np.ndarray
    components: list[Component]


def find_decomposition(
    formulation: Formulation, parameters: ExactParameters = DEFAULT_PARAMETERS
) -> Decomposition | None:
    """Return a decomposition with few linking variables, if the linking solver can take one."""
    problem = formulation.problem
    is_linear = not (formulation.convex_terms or len(problem.link_targets))
    has_limbs = problem.coefficients.shape[1] > problem.limits_end
    has_many_rows = len(problem.sparse_bounds) >= parameters.min_sparse_row_count
    if (
        has_limbs
        or not (is_linear and has_many_rows)
        or (SolverKind.LINKING not in parameters.solver_kinds)
    ):
        return None
    variable_count = len(problem.coefficients)
    max_linking_count = min(
        int(parameters.max_linking_share * variable_count), _MAX_STACK_SIZE // variable_count
    )
    return _detect_components(problem, max_linking_count, parameters.max_pattern_count)


def _detect_components(
    problem: Problem, max_linking_count: int, max_pattern_count: int
) -> Decomposition | None:
    """Return None if more than `max_linking_count` variables are linking.

    Choice groups are added in ascending order of their row count. A group is linking if it would
    merge components into one with more than `max_pattern_count` combinations of options.
    """
    groups = detect_choice_groups(problem)
    is_in_limit = problem.coefficients[:, problem.objective_count :] != 0
    sizes = np.bincount(groups.group_indices)
    # The bound prices a limit only if all its variables are linking, so a long one makes them so.
    is_long = is_in_limit.sum(axis=0) > sizes.max() + max_pattern_count.bit_length()
    is_forced = np.bincount(groups.group_indices, is_in_limit[:, is_long].any(axis=1)) > 0
    if sizes[is_forced].sum() > max_linking_count:
        return None
    is_forced[0] &= not is_forced.all()  # There must be a component.
    options = _list_options(groups)
    rows = get_sparse_rows(problem).select_rows(~groups.is_implied)
    limit_variables, limit_indices = is_in_limit.nonzero()
    entry_groups = groups.group_indices[np.append(rows.entries[:, 0], limit_variables)]
    entry_rows = np.append(rows.list_entry_rows(), len(rows.bounds) + limit_indices)
    offsets, order = build_csr_index(entry_groups, len(sizes))
    entry_rows = entry_rows[order]

    components: dict[int, list[int]] = {}  # the groups of each, by the group that was added last
    group_components = np.full(len(sizes) + 1, -1)
    row_groups = np.full(len(rows.bounds) + is_in_limit.shape[1], -1)  # any added group of the row
    linking_variables: list[int] = []
    for group in (np.diff(offsets) / sizes).argsort(kind="stable").tolist():
        group_rows = entry_rows[offsets[group] : offsets[group + 1]]
        adjacent = sorted(set(group_components[row_groups[group_rows]].tolist()) - {-1})
        members = [group, *(member for index in adjacent for member in components[index])]
        pattern_count = math.prod(len(options[member]) for member in members)
        if is_forced[group] or (adjacent and pattern_count > max_pattern_count):
            linking_variables += [option for option in options[group] if option != NO_VARIABLE]
            if len(linking_variables) > max_linking_count:
                return None
            continue
        for index in adjacent:
            del components[index]
        components[group], group_components[members], row_groups[group_rows] = members, group, group
    return Decomposition(
        np.array(sorted(linking_variables), np.int64),
        [[options[member] for member in members] for members in components.values()],
    )


def _list_options(groups: ChoiceGroups) -> list[list[int]]:
    options = [[] if is_required else [NO_VARIABLE] for is_required in groups.is_required.tolist()]
    for variable, group in enumerate(groups.group_indices.tolist()):
        options[group].append(variable)
    return options
