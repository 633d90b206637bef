"""Verifies solutions on their way into the archive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.formulation.builder import Formulation, Objective, build_formulation
from moportfolio.portfolio.formulation.sparse_rows import SparseRows
from moportfolio.portfolio.formulation.state import evaluate_solutions
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.results.verification import find_violated_conditions


class _RoundingError(Exception):
    """Solutions meet a limit only in its rounded form. `rows` cut them off."""

    def __init__(self, rows: list[SparseRows]) -> None:
        self.rows = rows


def archive_verified(formulation: Formulation, archive: Archive, bits: np.ndarray) -> np.ndarray:
    """Archive the feasible ones of the instance's portfolios `bits`; return the totals of all."""
    bits = formulation.auxiliary.extend_bits(bits)
    totals, is_feasible = evaluate_solutions(formulation.problem, formulation.terms, bits)
    archive.add_solutions(totals, bits, is_feasible.nonzero()[0])
    return totals


def compute_points(formulation: Formulation, bits: np.ndarray) -> np.ndarray:
    """Return the kernels' objective totals of the instance's portfolios `bits`."""
    problem, bits = formulation.problem, formulation.auxiliary.extend_bits(bits)
    totals, _ = evaluate_solutions(problem, formulation.terms, bits)
    return totals[:, : problem.objective_count].copy()


def get_archived_portfolios(formulation: Formulation, archive: Archive) -> np.ndarray:
    return formulation.auxiliary.truncate_bits(archive.store.bits[archive.get_live_slots()])


def run_with_exact_limits[T](
    instance: Instance,
    conditions: Sequence[Limit | Rule] | None,
    objectives: Sequence[Objective] | None,
    deadline: Deadline,
    run_solver: Callable[[Formulation, Archive], T],
) -> T:
    """Return the result of `run_solver`, whose archive then holds only feasible solutions.

    The kernels test a convex term with very many digits in rounded form, which admits more. A
    solution that this wrongly admits may have pruned others, so it is cut off and the run repeats.
    """
    no_good_rows: list[SparseRows] = []
    known = np.empty((0, 0), np.int64)
    while True:
        formulation = build_formulation(instance, conditions, objectives, no_good_rows)
        archive = Archive(formulation.problem, deadline)
        if len(known):
            archive_verified(formulation, archive, known)
        if formulation.relaxed_limits:
            archive.validate_solutions = partial(_validate_relaxed_limits, formulation)
        try:
            return run_solver(formulation, archive)
        except _RoundingError as error:
            no_good_rows += error.rows
            known = get_archived_portfolios(formulation, archive)


def _validate_relaxed_limits(formulation: Formulation, bits: np.ndarray) -> None:
    instance = replace(formulation.instance, limits=formulation.relaxed_limits, rules=())
    bits = formulation.auxiliary.truncate_bits(bits)
    if not find_violated_conditions(instance, bits):
        return
    rows = []
    for row in bits[:, None]:
        for limit in find_violated_conditions(instance, row):
            assert isinstance(limit, Limit)
            # Every solution that agrees on the limit's own variables violates it too.
            variables = limit.amounts.list_variables(instance.link_ends, instance.seed)
            is_chosen = unpack_bits(row, instance.variable_count)[0, variables].astype(np.int64)
            rows.append(SparseRows.from_row(variables, 2 * is_chosen - 1, int(is_chosen.sum()) - 1))
    raise _RoundingError(rows)
