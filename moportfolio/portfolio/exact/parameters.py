"""Tuning parameters of the exact stage, and the structure tests that choose its first solver."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from moportfolio.portfolio.formulation.presolve import detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, count_limits, get_sparse_rows

# HiGHS decides within tolerances, so it may close a bound only where they are far below one unit.
_MAX_MILP_COEFFICIENT, _MAX_MILP_COLUMN_SUM = 10**6, 10**9
_MIN_SPARSE_RULE_COUNT, _MAX_LP_RULE_COUNT = 40, 100
# Variables x limits. Smaller problems need not compile the LP kernels; links add LP rows.
_MIN_LP_CELL_COUNT, _MIN_LINKED_LP_CELL_COUNT = 100, 200


class SolverKind(Enum):
    """The implementations of `SubproblemSolver` that can prove a front."""

    LAGRANGIAN = auto()
    LP = auto()
    MILP = auto()


@dataclass(frozen=True)
class ExactParameters:
    """Tests shrink these to force each solver through many rounds. Work is in steps of ~10 ns."""

    solver_kinds: frozenset[SolverKind] = frozenset(SolverKind)
    uses_neighbourhood_search: bool = True
    first_step_limit: int = 20_000  # Lagrangian steps for one subproblem in the first round
    first_steps_per_entry: int = 30  # entries are variables, links and rule entries
    max_coupling_entry_count: int = 5000
    steps_per_dual_entry: int = 2000  # from this step limit on, an LP improves the multipliers
    min_round_work: int = 200_000
    min_job_work: int = 20_000
    min_filling_work: int = 3_000_000
    lp_start_work: int = 800_000  # for small problems with many constraints
    late_start_work: int = 60_000_000  # for a solver that the structure does not suggest

    def compute_first_step_limit(self, problem: Problem) -> int:
        """Branching on links and rules takes many more steps than independent variables do."""
        coupling_count = min(self.max_coupling_entry_count, 10 * count_coupling_entries(problem))
        entry_count = count_entries(problem) + coupling_count
        return self.first_step_limit + self.first_steps_per_entry * entry_count


DEFAULT_PARAMETERS = ExactParameters()


def count_coupling_entries(problem: Problem) -> int:
    """Return the number of link ends and rule entries."""
    return len(problem.link_targets) + int(problem.sparse_offsets[problem.rule_count])


def count_entries(problem: Problem) -> int:
    """Return the size of a problem for the Lagrangian solver."""
    return (
        len(problem.coefficients) + len(problem.link_targets) // 2 + 2 * len(problem.sparse_entries)
    )


def has_many_constraints(problem: Problem) -> bool:
    """Return whether there are more than two limits or many choice groups, and few links.

    Many general rules suit the Lagrangian solver better, since each would be a dense LP row.
    """
    variable_count = len(problem.coefficients)
    has_many_limits = count_limits(problem) > 2
    if 2 * len(problem.sparse_entries) <= variable_count:
        return has_many_limits and len(problem.link_targets) <= 2 * variable_count
    groups = detect_choice_groups(problem)
    group_size = variable_count / len(groups.is_required)
    has_few_rules = (~groups.is_implied).sum() <= max(_MAX_LP_RULE_COUNT, variable_count // 4)
    # A link between two choice groups is repeated for each pair of their options.
    has_few_links = len(problem.link_targets) <= 2 * variable_count * group_size**2
    return bool(has_few_links and (has_many_limits or (group_size > 1.3 and has_few_rules)))


def prefers_lp(problem: Problem) -> bool:
    """Return whether the LP solver should run from the start."""
    limit_count = count_limits(problem)
    cell_count = len(problem.coefficients) * limit_count + len(problem.sparse_entries)
    min_count = _MIN_LINKED_LP_CELL_COUNT if len(problem.link_targets) else _MIN_LP_CELL_COUNT
    return cell_count > min_count and has_many_constraints(problem)


def needs_gap_filling(problem: Problem) -> bool:
    """Return whether there are three objectives, links, or rules other than choice groups."""
    if problem.objective_count > 2 or len(problem.link_targets):
        return True
    return len(problem.sparse_bounds) > 0 and not detect_choice_groups(problem).is_implied.all()


def is_sparse(problem: Problem) -> bool:
    """Return whether the model consists largely of rule rows other than choice groups."""
    min_count = max(len(problem.coefficients) // 4, _MIN_SPARSE_RULE_COUNT)
    if len(problem.sparse_bounds) < min_count:
        return False
    return int((~detect_choice_groups(problem).is_implied).sum()) >= min_count


def estimate_milp_work(problem: Problem) -> int:
    """Return the work of the presolve and root node of one MILP in HiGHS."""
    return 2_000_000 + 20_000 * count_entries(problem)


def is_milp_reliable(problem: Problem, margin: int = 1) -> bool:
    """Return whether all coefficients are `margin` times below the largest that HiGHS may get."""
    sizes, link_sizes = np.abs(problem.coefficients), np.abs(problem.link_coefficients)
    sums = sizes.sum(axis=0)
    sums[problem.link_columns] += link_sizes.sum(axis=0) // 2
    rows = get_sparse_rows(problem)
    sums = np.append(sums, rows.sum_by_row(sparse_sizes := np.abs(rows.entries[:, 1])))
    largest = max(sizes.max(), link_sizes.max(initial=0), sparse_sizes.max(initial=0))
    return bool(
        largest <= _MAX_MILP_COEFFICIENT // margin and sums.max() <= _MAX_MILP_COLUMN_SUM // margin
    )
