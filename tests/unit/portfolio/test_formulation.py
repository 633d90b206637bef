"""The formulation, the MILP and the verification each agree with brute force on every plan."""

from fractions import Fraction

import highspy
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import pack_bits, unpack_bits
from moportfolio.core.highs_options import run_highs
from moportfolio.portfolio.exact.candidates import compute_points
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.formulation.milp import build_milp, create_highs_model
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.results.verification import (
    compute_exact_totals,
    find_violated_conditions,
    verify_solutions,
)
from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan


def encode_plans(instance, plans):
    choices = ({key: Choice(*choice) for key, choice in plan.items()} for plan in plans)
    return np.array([instance.encode_plan(choice) for choice in choices])


def compute_kernel_totals(formulation, selected):
    """Evaluate the arrays of the problem and its tails as their docstrings define them."""
    problem = formulation.problem
    totals = selected @ problem.coefficients
    is_active = selected.repeat(np.diff(problem.link_offsets)) & selected[problem.link_targets]
    totals[problem.link_columns] += problem.link_coefficients[is_active].sum(axis=0) // 2
    for index, coefficients, constants, weights, total_weight in formulation.convex_terms:
        value = np.sort((selected @ coefficients + constants).repeat(weights))[-total_weight:].sum()
        assert value >= 0
        totals[index] += -value if index < problem.objective_count else value
    return totals


def satisfies_limit_columns(problem, totals):
    slack = (problem.right_hand_sides - totals).astype(object)
    limbs = slack[problem.limits_end :].reshape(-1, problem.limb_count)
    exact_slack = [sum(limb << (40 * index) for index, limb in enumerate(row)) for row in limbs]
    return min([0, *slack[problem.objective_count : problem.limits_end], *exact_slack]) == 0


def satisfies_rule_rows(problem, selected):
    terms = np.append(0, selected[problem.sparse_entries[:, 0]] * problem.sparse_entries[:, 1])
    return (np.diff(terms.cumsum()[problem.sparse_offsets]) <= problem.sparse_bounds).all()


@pytest.mark.parametrize("seed", range(20))
def test_rows_totals_and_verification_match_brute_force(seed):
    data = generate_plan(seed, scenarios=seed % 4 == 1, tails=seed % 2 == 0, project_count=3)
    oracle, instance = PlanOracle(data), mp.Instance.from_dict(data)
    formulation = build_formulation(instance)
    plans = list(oracle.iterate_plans())
    bits = encode_plans(instance, plans)
    units = compute_exact_totals(instance, instance.columns.values(), bits)
    points = compute_points(formulation, bits)
    for index, plan in enumerate(plans):
        is_feasible, selected = (
            oracle.is_feasible(plan),
            unpack_bits(bits[index], instance.variable_count),
        )
        totals = compute_kernel_totals(formulation, selected)
        problem = formulation.problem
        assert (
            satisfies_limit_columns(problem, totals) and satisfies_rule_rows(problem, selected)
        ) == is_feasible
        assert (not find_violated_conditions(instance, bits[index : index + 1])) == is_feasible
        expected = {name: oracle.compute_total(plan, name) for name in instance.columns}
        for (name, column), total in zip(instance.columns.items(), units, strict=True):
            assert Fraction(int(total[index]), column.denominator) == expected[name]
        assert points[index].tolist() == totals[: problem.objective_count].tolist()
        for name, scale, total in zip(
            instance.objectives, formulation.objective_scales, points[index], strict=True
        ):
            error = scale.sign * scale.step * int(total) + scale.offset - expected[name]
            assert abs(error) <= scale.error * scale.step or not is_feasible


@pytest.mark.parametrize("seed", range(100, 125))
def test_milp_matches_brute_force_optimum(seed):
    data = generate_plan(seed, tails=seed % 2 == 0, project_count=3)
    for metric in data["metrics"].values():
        metric["discount_rate"] = (
            0.25  # keeps the coefficients within the range that HiGHS resolves
        )
    oracle, formulation = PlanOracle(data), build_formulation(mp.Instance.from_dict(data))
    milp = build_milp(formulation.problem, formulation.convex_terms)
    scales = formulation.objective_scales
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    costs = [float(scale.step) for scale in scales] @ milp.objectives
    highs.passModel(create_highs_model(milp, costs, np.ones(len(milp.rows.bounds))))
    run_highs(highs)
    front = oracle.compute_front()
    assert (highs.getModelStatus() == highspy.HighsModelStatus.kOptimal) == bool(front)
    if front:
        optimum = highs.getObjectiveValue() + sum(scale.sign * scale.offset for scale in scales)
        assert optimum == pytest.approx(float(max(map(sum, front))), abs=1e-4)


def test_rule_rows_list_choices_first_and_accumulate_after():
    projects = [{"id": key, "cost": 1, "starts": [1, 2, 3]} for key in "ab"]
    rules = [{"name": "order", "project": "b", "after": ["a"]}]
    data = {
        "periods": [1, 2, 3],
        "objectives": {"cost": "max"},
        "projects": projects,
        "rules": rules,
    }
    formulation = build_formulation(mp.Instance.from_dict(data))
    problem = formulation.problem
    rows = np.zeros((len(problem.sparse_bounds), 6), int)
    row_indices = np.arange(len(rows)).repeat(np.diff(problem.sparse_offsets))
    rows[row_indices, problem.sparse_entries[:, 0]] = problem.sparse_entries[:, 1]
    assert np.column_stack([rows, problem.sparse_bounds]).tolist() == [
        [1, 1, 1, 0, 0, 0, 1],
        [0, 0, 0, 1, 1, 1, 1],
        [0, 0, 0, 1, 0, 0, 0],
        [-1, 0, 0, 1, 1, 0, 0],
        [-1, -1, 0, 1, 1, 1, 0],
    ]
    labels = list(map(formulation.format_origin, formulation.origins))
    assert labels == ['one choice for "a"', 'one choice for "b"', *["order"] * 3]
    with pytest.raises(RuntimeError, match="'a' is selected twice"):
        verify_solutions(formulation.instance, np.array([[0b101]]))


def test_verification_finds_single_violating_row():
    projects = [{"id": index, "profit": 1, "risk": 1} for index in range(70)]
    instance = mp.Instance.from_dict({"projects": projects, "rules": [{"at_most_one": [3, 9, 68]}]})
    selections = np.random.default_rng(0).random((150, 70)) < 0.5
    selections[:, [3, 68]] = False
    assert not find_violated_conditions(instance, pack_bits(selections))
    for row in range(len(selections)):
        changed = selections.copy()
        changed[row, [3, 68]] = True
        assert find_violated_conditions(instance, pack_bits(changed)) == [*instance.rules]


@pytest.mark.parametrize(
    ("cost", "rules", "best"),
    [
        (9, [], ["a", "b"]),
        (1, [{"exclude": ["big"]}], ["a", "b"]),
        (1, [{"project": "big", "requires": ["c"]}], ["a", "b"]),
        (1, [{"project": "big", "requires": ["a", "b"]}], ["a", "b"]),
        (1, [{"include": ["big"]}], ["big", "b"]),
    ],
)
def test_rounding_step_ignores_fixed_project(cost, rules, best):
    amounts = {"big": (cost, 5e9), "a": (1, 0.0001), "b": (1, 0.0002), "c": (9, 0.333333333333333)}
    projects = [{"id": key, "cost": cost, "v": value} for key, (cost, value) in amounts.items()]
    data = {"objectives": {"v": "max"}, "budget": 2, "projects": projects, "rules": rules}
    front = mp.solve(mp.Instance.from_dict(data))
    assert (front.status, front[0].projects, front.rounded) == ("complete", best, {})
