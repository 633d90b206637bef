"""Verifies solutions on their way into the archive."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from moportfolio.core.bitsets import unpack_bits
from moportfolio.core.deadline import Deadline
from moportfolio.portfolio.formulation.builder import Formulation, Objective, build_formulation
from moportfolio.portfolio.formulation.fund_cuts import CutPools
from moportfolio.portfolio.formulation.sparse_rows import SparseRows
from moportfolio.portfolio.formulation.state import evaluate_solutions
from moportfolio.portfolio.model.instance import Instance, Limit, Rule
from moportfolio.portfolio.pareto.archive import Archive
from moportfolio.portfolio.results.verification import find_violating_rows
lazy from moportfolio.portfolio.exact.fund_separation import separate_fund_cuts

_REPAIR_TIME_SHARE = 0.6


class _RelaxationError(Exception):
    """The kernels misjudged solutions. `rows`, or new cuts in the pools, correct that."""

    def __init__(self, rows: list[SparseRows], feasible_bits: np.ndarray) -> None:
        self.rows, self.feasible_bits = rows, feasible_bits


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
    presolve: Callable[[Formulation], Formulation] = lambda formulation: formulation,
    may_repair: bool = False,
) -> T:
    """Return the result of `run_solver`, whose archive then holds only feasible solutions.

    The kernels know only some cuts of the funds, and test a term with very many digits in rounded
    form. A solution that they misjudge may have pruned others, so the run repeats without it.

    With `may_repair`, funds cause no repeat in the later part of the time, and `run_solver` must
    call `repair_portfolios` once the formulation has `checked_portfolios`.
    """
    repair_seconds = _REPAIR_TIME_SHARE * deadline.get_remaining_seconds()

    def validate_solutions(bits: np.ndarray) -> None:
        checked = formulation.checked_portfolios
        is_late = may_repair and deadline.get_remaining_seconds() <= repair_seconds < math.inf
        if is_late and archive.slot_count and instance.funds and not checked:
            checked.append(get_archived_portfolios(formulation, archive))
        if len(bits) and not checked:
            _validate_solutions(formulation, bits)

    no_good_rows: list[SparseRows] = []
    known, pools = np.empty((0, 0), np.int64), CutPools()
    while True:
        formulation = presolve(
            build_formulation(instance, conditions, objectives, no_good_rows, cut_pools=pools)
        )
        archive = Archive(formulation.problem, deadline)
        if len(known):
            archive_verified(formulation, archive, known)
        if formulation.is_relaxed:
            archive.validate_solutions = validate_solutions
        try:
            return run_solver(formulation, archive)
        except _RelaxationError as error:
            no_good_rows += error.rows
            known = np.vstack([get_archived_portfolios(formulation, archive), error.feasible_bits])


def _validate_solutions(formulation: Formulation, bits: np.ndarray) -> None:
    instance, bits = formulation.instance, formulation.auxiliary.truncate_bits(bits)
    is_misjudged, rows = np.zeros(len(bits), bool), []
    for pool in formulation.objective_pools:
        is_misjudged |= separate_fund_cuts(pool, bits)
    for limit, pools in formulation.relaxed_limits.items():
        if len(indices := np.flatnonzero(find_violating_rows(instance, limit, bits))):
            is_misjudged[indices] = True
            is_cut_off = [separate_fund_cuts(pool, bits[indices]) for pool in pools]
            if not np.any(is_cut_off):
                rows += _build_no_good_rows(instance, limit, bits[indices])
    if is_misjudged.any():
        raise _RelaxationError(rows, bits[~is_misjudged])


def _build_no_good_rows(instance: Instance, limit: Limit, bits: np.ndarray) -> list[SparseRows]:
    """Every solution that agrees with a row of `bits` on the limit's variables violates it too."""
    variables = limit.amounts.list_variables(instance.link_ends, instance.seed)
    selections = unpack_bits(bits, instance.variable_count)[:, variables].astype(np.int64)
    return [SparseRows.from_row(variables, 2 * row - 1, int(row.sum()) - 1) for row in selections]
