"""Unit propagation over the rule rows, with the row that forces each variable."""

from collections.abc import Iterable, Iterator

import numpy as np

from moportfolio.portfolio.formulation.problem import Problem


class Implications:
    """The variables that the rule rows force, found in time linear in the rule entries."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._offsets: list[int] = problem.sparse_offsets[: problem.rule_count + 1].tolist()
        self._variables, self._signs = problem.sparse_entries[: self._offsets[-1]].T.tolist()
        self._values = [-1] * len(problem.coefficients)
        self.forcing_rows: dict[int, int] = {}  # by variable, in order of assignment
        self.violated_row = self._propagate_rows()
        self.values = np.array(self._values)  # (variable_count,) 0, 1, or -1 if not forced

    def iterate_antecedents(self, row: int) -> Iterator[int]:
        """Yield the variables whose forced values use up the slack of `row`."""
        for entry in range(self._offsets[row], self._offsets[row + 1]):
            if self._values[self._variables[entry]] == (self._signs[entry] > 0):
                yield self._variables[entry]

    def find_contradiction(self) -> tuple[int | None, set[int]] | None:
        """Return a violated dense limit's index, or None, and the rule rows that refute it.

        Returns None if the forced values contradict nothing.
        """
        if self.violated_row is not None:
            return None, self._collect_rows([self.violated_row])
        problem, order = self._problem, np.array(list(self.forcing_rows), np.int64)
        lowest = np.minimum(problem.coefficients, 0).sum(axis=0)
        lowest[problem.link_columns] += np.minimum(problem.link_coefficients, 0).sum(axis=0) // 2
        for column in range(problem.objective_count, problem.limits_end):
            coefficients = problem.coefficients[order, column]
            increases = self.values[order] * coefficients - np.minimum(coefficients, 0)
            # The shortest prefix of the assignments that raises the minimum above the bound
            minima = np.append(0, increases.cumsum()) + lowest[column]
            count = minima.searchsorted(problem.right_hand_sides[column], "right")
            if count < len(minima):
                variables = order[:count][increases[:count] > 0].tolist()
                rows = self._collect_rows(self.forcing_rows[variable] for variable in variables)
                return column - problem.objective_count, rows
        return None

    def _collect_rows(self, rows: Iterable[int]) -> set[int]:
        """Return `rows` and, transitively, the rows that force their antecedents."""
        collected = set(rows)
        pending = list(collected)
        while pending:
            for variable in self.iterate_antecedents(pending.pop()):
                if (row := self.forcing_rows[variable]) not in collected:
                    collected.add(row)
                    pending.append(row)
        return collected

    def _propagate_rows(self) -> int | None:
        """Assign the forced variables; return the first row that becomes violated, if any."""
        problem, values = self._problem, self._values
        is_rule_entry = problem.sparse_entries_by_variable[:, 0] < problem.rule_count
        variable_offsets = np.append(0, is_rule_entry.cumsum())[problem.variable_offsets].tolist()
        rows, row_signs = problem.sparse_entries_by_variable[is_rule_entry].T.tolist()
        # A row's slack is its bound minus its smallest possible activity.
        negative_counts = np.append(0, (np.array(self._signs) < 0).cumsum())[self._offsets]
        slacks = (problem.sparse_bounds[: problem.rule_count] + np.diff(negative_counts)).tolist()
        pending = [row for row, slack in enumerate(slacks) if slack <= 0]
        while pending:
            if slacks[row := pending.pop()] < 0:
                return row
            for entry in range(self._offsets[row], self._offsets[row + 1]):
                variable, sign = self._variables[entry], self._signs[entry]
                if values[variable] >= 0:
                    continue
                values[variable], self.forcing_rows[variable] = int(sign < 0), row
                for index in range(variable_offsets[variable], variable_offsets[variable + 1]):
                    if row_signs[index] != sign:
                        slacks[rows[index]] -= 1
                        if slacks[rows[index]] <= 0:
                            pending.append(rows[index])
        return None
