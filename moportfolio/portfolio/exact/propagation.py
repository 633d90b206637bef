"""Answers the conflict analysis from the forced variables alone, where they settle a question."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.portfolio.formulation.builder import Objective, build_formulation
from moportfolio.portfolio.formulation.implications import Implications
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.results.verification import find_violated_conditions

_MAX_WITNESS_CELLS = 2**24  # conditions x (variables + rule entries)


class PropagatedProblem:
    """An instance under `conditions`, after unit propagation of its rules."""

    def __init__(
        self, instance: Instance, conditions: Sequence[Limit | Rule], objective: Objective
    ) -> None:
        self._conditions = conditions
        self._instance = replace(
            instance,
            limits=tuple(condition for condition in conditions if isinstance(condition, Limit)),
            rules=tuple(condition for condition in conditions if isinstance(condition, Rule)),
        )
        self._formulation = build_formulation(instance, conditions, [objective])
        self._implications = Implications(self._formulation.problem)

    @cached_property
    def conflict(self) -> list[Limit | Rule] | None:
        """The conditions, in order, that propagation used to prove infeasibility, if it did."""
        if (contradiction := self._implications.find_contradiction()) is None:
            return None
        limit_index, rows = contradiction
        problem, origins = self._formulation.problem, self._formulation.origins
        dense_count = problem.limits_end - problem.objective_count
        indices = [dense_count + row for row in rows] + (
            [] if limit_index is None else [limit_index]
        )
        used = {id(origins[index].source) for index in indices}
        return [condition for condition in self._conditions if id(condition) in used]

    def find_forced_optimum(self) -> np.ndarray | None:
        """Return the selection of only the forced variables, if it is feasible and optimal."""
        formulation, values = self._formulation, self._implications.values
        problem, objective = formulation.problem, formulation.objectives[0].column
        is_linear = objective.is_linear and not objective.quadratic_coefficients.any()
        if not is_linear or formulation.objective_scales[0].error:
            return None
        if (problem.coefficients[values < 0, 0] > 0).any():
            return None
        bits = formulation.auxiliary.truncate_bits(pack_bits(values[None] == 1))
        return None if find_violated_conditions(self._instance, bits) else bits

    def find_necessary_conditions(self) -> set[Limit | Rule]:
        """Return conditions without any one of which the others are proven feasible.

        The witness for a condition selects the forced variables that do not depend on it.
        """
        formulation, conditions = self._formulation, self._conditions
        problem, count = formulation.problem, len(conditions)
        size = len(problem.coefficients) + len(problem.sparse_entries)
        is_linear = not (formulation.convex_terms or len(problem.link_targets))
        is_exact = problem.limits_end == problem.coefficients.shape[1]
        if not (is_linear and is_exact) or count * size > _MAX_WITNESS_CELLS:
            return set()
        indices = {id(condition): index for index, condition in enumerate(conditions)}
        # A row that limits a project's choices belongs to no condition.
        owners = [indices.get(id(origin.source), -1) for origin in formulation.origins]
        witnesses = self._build_witnesses(owners[problem.limits_end - problem.objective_count :])
        variables, coefficients = problem.sparse_entries.T
        activities = np.zeros((count, len(variables) + 1), np.int64)
        activities[:, 1:] = witnesses[:, variables] * coefficients
        activities = np.diff(activities.cumsum(axis=1, out=activities)[:, problem.sparse_offsets])
        columns = slice(problem.objective_count, None)
        totals = np.einsum("wv,vc->wc", witnesses, problem.coefficients[:, columns])
        is_violated = np.hstack(
            [totals > problem.right_hand_sides[columns], activities > problem.sparse_bounds]
        )
        is_violated &= np.array(owners, np.int64) != np.arange(count)[:, None]
        return {conditions[index] for index in np.flatnonzero(~is_violated.any(axis=1)).tolist()}

    def _build_witnesses(self, row_owners: list[int]) -> np.ndarray:
        """Return (condition_count, variable_count) booleans."""
        implications, count = self._implications, len(self._conditions)
        dependencies: dict[int, int] = {}  # variable to a bitset of conditions
        row_dependencies: dict[int, int] = {}
        for variable, row in implications.forcing_rows.items():
            if row not in row_dependencies:
                row_dependencies[row] = 0 if row_owners[row] < 0 else 1 << row_owners[row]
                for antecedent in implications.iterate_antecedents(row):
                    row_dependencies[row] |= dependencies.get(antecedent, 0)
            dependencies[variable] = row_dependencies[row]
        selected, byte_count = np.flatnonzero(implications.values == 1), count // 8 + 1
        packed = b"".join(dependencies[x].to_bytes(byte_count, "little") for x in selected.tolist())
        octets = np.frombuffer(packed, np.uint8).reshape(len(selected), byte_count)
        witnesses = np.zeros((count, len(implications.values)), bool)
        witnesses[:, selected] = ~unpack_bits(octets, count).T
        return witnesses
