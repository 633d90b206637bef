"""Presolve keeps the feasible portfolios and their totals, and makes rules and limits alike."""

import itertools

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.logical_rows import extract_rule_rows
from moportfolio.portfolio.formulation.presolve import compute_group_bounds, detect_choice_groups
from moportfolio.portfolio.formulation.reduction import reduce_formulation
from moportfolio.portfolio.formulation.sparse_rows import SparseRows, stack_rows
from moportfolio.portfolio.formulation.state import evaluate_solutions
from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan
from tests.unit.portfolio.test_formulation import encode_plans


def list_selections(variable_count):
    return np.array(list(itertools.product([0, 1], repeat=variable_count)))


def find_satisfied_rows(rows, selections):
    matrix = np.zeros((len(rows.bounds), selections.shape[1]), np.int64)
    matrix[rows.list_entry_rows(), rows.entries[:, 0]] = rows.entries[:, 1]
    return selections @ matrix.T <= rows.bounds


def list_feasible_portfolios(formulation):
    """Return the objective totals of each feasible solution, by its portfolio."""
    problem = formulation.problem
    bits = pack_bits(list_selections(len(problem.coefficients)) > 0)
    totals, is_feasible = evaluate_solutions(problem, formulation.terms, bits)
    portfolios = formulation.auxiliary.truncate_bits(bits[is_feasible])
    points = totals[is_feasible, : problem.objective_count]
    return dict(zip(map(bytes, portfolios), points.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(24))
def test_reduce_formulation_matches_brute_force_on_plans(seed):
    data = generate_plan(seed, tails=seed % 3 == 0, project_count=3)
    oracle, instance = PlanOracle(data), mp.Instance.from_dict(data)
    original = build_formulation(instance)
    reduced, plans = reduce_formulation(original), list(oracle.iterate_plans())
    bits = encode_plans(instance, plans)
    solutions = reduced.auxiliary.extend_bits(bits)
    totals, is_feasible = evaluate_solutions(reduced.problem, reduced.terms, solutions)
    is_feasible &= (reduced.auxiliary.truncate_bits(solutions) == bits).all(axis=1)
    assert is_feasible.tolist() == list(map(oracle.is_feasible, plans))
    expected, _ = evaluate_solutions(
        original.problem, original.terms, original.auxiliary.extend_bits(bits)
    )
    points = totals[is_feasible, : original.problem.objective_count]
    assert points.tolist() == expected[is_feasible, : points.shape[1]].tolist()
    assert (points <= compute_group_bounds(reduced.problem)).all()


def create_row_instance(matrix, bounds, rules=()):
    projects = [
        {"id": str(index), "gain": index + 1, **{f"r{row}": a for row, a in enumerate(column)}}
        for index, column in enumerate(np.transpose(matrix).tolist())
    ]
    limits = [{"column": f"r{row}", "max": int(bound)} for row, bound in enumerate(bounds)]
    document = {"objectives": {"gain": "max"}, "projects": projects, "limits": limits}
    return mp.Instance.from_dict({**document, "rules": list(rules)})


@pytest.mark.parametrize("seed", range(60))
def test_reduce_formulation_matches_enumeration_on_random_rows(seed):
    random = np.random.default_rng(seed)
    matrix = random.choice([-3, -1, 1, 1, 1, 2, 4], (5, 7)) * (random.random((5, 7)) < 0.45)
    matrix[1] = matrix[0] + (random.random(7) < 0.2)
    rules = [{"exactly_one": ["0", "1", "2"]}, {"at_most_one": ["3", "4"]}][: seed % 3]
    original = build_formulation(create_row_instance(matrix, random.integers(-1, 4, 5), rules))
    reduced = reduce_formulation(original)
    assert list_feasible_portfolios(reduced) == list_feasible_portfolios(original)


def test_extract_rule_rows_keeps_binary_solutions_of_each_row():
    random, selections = np.random.default_rng(0), list_selections(4)
    matrix = random.choice([-6, -3, -2, -1, 0, 0, 1, 2, 3, 6], (3000, 4))
    bounds = random.integers(-2, 5, len(matrix))
    rows = stack_rows([*map(SparseRows.from_row, itertools.repeat(np.arange(4)), matrix, bounds)])
    rules, sources = extract_rule_rows(rows)
    assert len(set(sources)) > 200
    assert len(sources) > len(set(sources))
    assert set(rules.entries[:, 1]) == {-1, 1}
    expected, actual = (find_satisfied_rows(block, selections) for block in (rows, rules))
    for source in set(sources):
        assert (actual[:, sources == source].all(axis=1) == expected[:, source]).all()


def test_reduce_formulation_finds_groups_and_implications_in_limits():
    matrix = [[5, 6, 7, 0, 0], [-1, -1, -1, 0, 0], [0, 0, 1, 1, -9], [3, 4, 5, 6, 7]]
    problem = reduce_formulation(
        build_formulation(create_row_instance(matrix, [9, -1, 0, 17]))
    ).problem
    groups = detect_choice_groups(problem)
    assert groups.group_indices.tolist() == [0, 0, 0, 1, 2]
    assert groups.is_required.tolist() == [True, False, False]
    assert (problem.rule_count, problem.limits_end) == (4, 2)


def test_reduce_formulation_removes_unaffordable_starts_and_implied_rows():
    projects = [
        {"id": "a", "cost": 9, "gain": 1, "starts": [1, 2, 3, 4]},
        {"id": "b", "cost": 2, "gain": 1, "starts": [1, 2, 3, 4]},
    ]
    instance = mp.Instance.from_dict(
        {
            "periods": [1, 2, 3, 4],
            "objectives": {"gain": "max"},
            "projects": projects,
            "limits": [{"column": "cost", "per_period": True, "max": [5, 9, 9, 9]}],
            "rules": [{"project": "b", "after": ["a"]}],
        }
    )
    problem = reduce_formulation(build_formulation(instance)).problem
    # "a" cannot start in period 1, so "b" cannot start before period 3.
    assert len(problem.coefficients) == 3 + 2
    assert problem.limits_end - problem.objective_count == 2
