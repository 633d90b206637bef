"""Tuning parameters of the exact stage, and the structure tests that choose its first solver."""

from dataclasses import dataclass
from enum import Enum, auto

from moportfolio.portfolio.formulation.presolve import detect_choice_groups
from moportfolio.portfolio.formulation.problem import Problem, count_limits

_MAX_LP_RULE_COUNT = 100
# Variables x limits. Smaller problems need not compile the LP kernels; links add LP rows.
_MIN_LP_CELL_COUNT, _MIN_LINKED_LP_CELL_COUNT = 100, 200


class SolverKind(Enum):
    """The implementations of `SubproblemSolver` that can prove a front."""

    LAGRANGIAN = auto()
    LP = auto()
    LINKING = auto()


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
    min_sparse_row_count: int = 40  # with fewer rows, no decomposition is sought
    max_linking_share: float = 0.34  # of the variables
    max_pattern_count: int = 64  # combinations of options in a component of several groups
    first_sum_count: int = 2**14  # the partial Minkowski sums for which a leaf has room at first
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
