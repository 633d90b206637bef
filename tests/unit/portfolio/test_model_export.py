"""Exported models and the pymoo problem, against enumeration."""

import itertools
import json
import os
import re
import shutil
import subprocess
from fractions import Fraction

import dimod
import highspy
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.baselines.portfolio.exact import compute_epsilon_front
from moportfolio.core.highs_options import run_highs, set_highs_options
from moportfolio.portfolio.writers import qubo
from moportfolio.portfolio.writers.model_export import write_model
from tests.support.plan_oracle import PlanOracle, decode_portfolio
from tests.support.random_extensions import generate_extended_plan, list_small_seeds
from tests.support.random_plans import generate_plan

MAX_ENUMERATED_BIT_COUNT = 21


def create_weights(data):
    return {name: Fraction(2 * index + 1, 2) for index, name in enumerate(data["objectives"])}


def compute_weighted_sum(oracle, plan, weights):
    gains = oracle.compute_gains(plan)
    return sum(weight * gain for weight, gain in zip(weights.values(), gains, strict=True))


def compute_optimum(oracle, weights):
    plans = filter(oracle.is_feasible, oracle.iterate_plans())
    return max((compute_weighted_sum(oracle, plan, weights) for plan in plans), default=None)


def decode_entries(entries):
    """Return the plan of the chosen variables, or None if a project is chosen twice."""
    schedule = {entry["id"]: entry for entry in entries}
    return decode_portfolio(list(schedule), schedule) if len(schedule) == len(entries) else None


def solve_milp_file(path):
    """Return the optimal value and the entries of the chosen variables; None if infeasible."""
    highs = highspy.Highs()
    set_highs_options(highs, output_flag=False, mip_rel_gap=0.0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    run_highs(highs)
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    text = re.sub(r"\n[\\*]   ", " ", path.read_text())
    comments = re.findall(r"^[\\*] (\w+) is (\{.*)", text, re.MULTILINE)
    entries = {name: json.loads(entry) for name, entry in comments}
    model = highs.getLp()
    columns = zip(model.col_names_, model.integrality_, highs.getSolution().col_value, strict=True)
    chosen = [
        entries.get(name, {"id": name})
        for name, kind, value in columns
        if kind == highspy.HighsVarType.kInteger and value > 0.5
    ]
    return highs.getObjectiveValue() * (-1 if path.suffix == ".mps" else 1), chosen


def solve_with_program(program, path):
    """Return the optimal weighted sum that CBC or GLPK finds; None if infeasible."""
    if shutil.which(program) is None:
        assert not os.environ.get("CI"), f"CI must install {program}"
        pytest.skip(f"{program} is not installed")
    output = path.with_suffix(".out")
    option = "--lp" if path.suffix == ".lp" else "--freemps"
    arguments = [path, "solve", "solu"] if program == "cbc" else [option, path, "--output"]
    subprocess.run([program, *arguments, output], check=True, capture_output=True)
    pattern = r"(?:^Optimal - objective value|INTEGER OPTIMAL\nObjective: +obj =) +(\S+)"
    match = re.search(pattern, output.read_text())
    return match and float(match[1]) * (-1 if path.suffix == ".mps" else 1)


@pytest.mark.parametrize("seed", range(20))
def test_lp_and_mps_optimum_matches_enumeration(seed, tmp_path):
    data = generate_plan(seed, tails=seed % 4 >= 2)
    oracle, weights = PlanOracle(data), create_weights(data)
    path = tmp_path / ("model.lp", "model.mps")[seed % 2]
    write_model(mp.Instance.from_dict(data), path, weights)
    expected, solution = compute_optimum(oracle, weights), solve_milp_file(path)
    assert (solution is None) == (expected is None)
    if solution is not None:
        # A variable that is named by its id has its project's only option and start.
        only_choices = {
            key: {"option": option, "start": start} for key, (option, start) in oracle.rows
        }
        plan = decode_entries(
            [
                entry if len(entry) > 1 else entry | only_choices[entry["id"]]
                for entry in solution[1]
            ]
        )
        assert oracle.is_feasible(plan)
        assert compute_weighted_sum(oracle, plan, weights) == expected
        assert solution[0] == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize("seed", range(16))
def test_other_solvers_find_optimum_of_enumeration(seed, tmp_path):
    data = generate_plan(seed, tails=seed % 4 >= 2)
    weights, path = create_weights(data), tmp_path / ("model.lp", "model.mps")[seed % 2]
    write_model(mp.Instance.from_dict(data), path, weights)
    assert_solvers_find_optimum(path, compute_optimum(PlanOracle(data), weights))


def assert_solvers_find_optimum(path, expected):
    highs = solve_milp_file(path)
    found = [highs and highs[0], *(solve_with_program(x, path) for x in ("cbc", "glpsol"))]
    assert found == [None if expected is None else pytest.approx(float(expected), abs=1e-5)] * 3


@pytest.mark.parametrize("seed", list_small_seeds(24, max_plan_count=60))
def test_exports_and_pymoo_match_enumeration_of_extended_plan(seed, tmp_path):
    data = generate_extended_plan(seed)
    oracle, instance, weights = PlanOracle(data), mp.Instance.from_dict(data), create_weights(data)
    feasible = list(filter(oracle.is_feasible, oracle.iterate_plans()))
    optimum = max((compute_weighted_sum(oracle, plan, weights) for plan in feasible), default=None)
    write_model(instance, path := tmp_path / ("model.lp", "model.mps")[seed % 2], weights)
    assert_solvers_find_optimum(path, optimum)

    problem = mp.PymooProblem(instance)
    selections = np.array(list(itertools.product([False, True], repeat=problem.n_var)))
    values = problem.evaluate(selections, return_as_dictionary=True)
    is_feasible = (values["G"] <= 0).all(axis=1)
    schedules = list(map(problem.decode_solution, selections[is_feasible]))
    plans = [decode_portfolio(list(schedule), schedule) for schedule in schedules]
    assert len(plans) == len(feasible) and all(plan in feasible for plan in plans)
    for plan, totals in zip(plans, values["F"][is_feasible], strict=True):
        assert -totals == pytest.approx(list(map(float, oracle.compute_gains(plan))))


def create_gated_plan(**keys):
    """Phase 2 follows a trial that succeeds 30% of the time. `safe` is worth 35 for certain."""
    return {
        "projects": [
            {"id": "trial", "cost": 10, "profit": 0, "probability": 0.3},
            {"id": "phase", "cost": 100, "profit": 300},
            {"id": "safe", "cost": 5, "profit": 40},
        ],
        "rules": [{"project": "phase", "requires": ["trial"], "if_succeeds": True}],
        "metrics": {
            "net": {"sum": {"profit": 1, "cost": -1}},
            "downside": {"sum": {"profit": 1, "cost": -1}, "tail": {"side": "low", "share": 0.5}},
        },
        "objectives": {"net": "max", "downside": "max"},
        "sample_count": 10,
    } | keys


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ([], [[85, 25], [35, 35]]),
        ([{"column": "cost", "max": 50, "confidence": 0.7}], [[85, 25], [35, 35]]),
        ([{"column": "cost", "max": 50, "confidence": 0.8}], [[35, 35]]),
    ],
)
def test_exports_keep_gate_tail_and_confidence(limits, expected, tmp_path):
    instance = mp.Instance.from_dict(create_gated_plan(limits=limits))
    for name in ("model.lp", "model.mps"):
        write_model(instance, tmp_path / name, {"net": 1, "downside": 2})
        assert_solvers_find_optimum(tmp_path / name, (np.array(expected) @ [1, 2]).max())
    write_model(instance, tmp_path / "model.mop")
    assert solve_front(mp.read(tmp_path / "model.mop")) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    "keys",
    [
        {"funds": [{"id": "bond", "available": 50}]},
        {"limits": [{"column": "cost", "max": 50, "confidence": 0.8}]},
        {"metrics": {"net": {"sum": {"profit": 1}, "cap": 50}}},
    ],
)
def test_qubo_refuses_nonlinear_keys(keys, tmp_path):
    instance = mp.Instance.from_dict(create_gated_plan(objectives={"net": "max"}, **keys))
    with pytest.raises(mp.InputError, match=r"not a sum over projects.*\.lp or \.mps"):
        write_model(instance, tmp_path / "model.bqm.json")


def test_export_keeps_infeasible_empty_row_beyond_tolerances(tmp_path):
    data = {
        "projects": [{"id": "a", "value": 1, "tags": []}],
        "objectives": {"value": "max"},
        "metrics": {"reach": {"sum": {"value": 1}, "for_each": "tags", "once": True}},
        "limits": [{"column": "reach", "min": 1e-9}],
    }
    write_model(mp.Instance.from_dict(data), tmp_path / "model.lp")
    assert_solvers_find_optimum(tmp_path / "model.lp", None)


AWKWARD_IDS = [
    *("EEA", "scenario", "OBJSENSE", "e1", "free", "Sets", "bounds", "st", "MARKER", "constant"),
    *("general", "subject", "BND", "RHS", "N", "UP", "sos", "Infra", "x" * 300, "y" * 3000),
]
AWKWARD_MODELS = {
    "ids": ({"budget": 19, "links": [{"between": AWKWARD_IDS[-2:], "value": 7}]}, 1, 216),
    "no rows": ({}, 1, 210),
    "constant": ({"current": {"EEA": {}, "st": {}}, "objectives": {"changes": "max"}}, 1, 20),
    "huge row": ({"budget": 2 * 10**17}, 10**17 + 1, 20),
    "tiny row": ({"budget": 2e-13}, 1e-13, 39),
}


@pytest.mark.parametrize("program", ["cbc", "glpsol"])
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("case", AWKWARD_MODELS)
def test_other_solvers_read_awkward_models(program, suffix, case, tmp_path):
    keys, cost, expected = AWKWARD_MODELS[case]
    projects = [
        {"id": project_id, "value": value, "cost": cost}
        for value, project_id in enumerate(AWKWARD_IDS, 1)
    ]
    instance = mp.Instance.from_dict({"projects": projects, "objectives": {"value": "max"}} | keys)
    write_model(instance, path := tmp_path / f"model{suffix}")
    assert solve_with_program(program, path) == pytest.approx(expected)
    assert solve_milp_file(path)[0] == pytest.approx(expected)


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_any_id_becomes_readable_name(suffix, tmp_path):
    ids = ["1", "x_1", "a b", "a_b", "free", "End", "e5", "inflow", "Łódź\nEnd", "北", "st", "RHS"]
    projects = [
        {"id": project_id, "value": 2**index, "cost": 1} for index, project_id in enumerate(ids)
    ]
    data = {"projects": projects, "objectives": {"value": "max"}, "budget": 11}
    write_model(mp.Instance.from_dict(data), tmp_path / f"model{suffix}")
    value, chosen = solve_milp_file(tmp_path / f"model{suffix}")
    assert (value, {entry["id"] for entry in chosen}) == (2**12 - 2, set(ids[1:]))


def find_ground_states(model):
    """Return the lowest energy and its states, enumerating all pairs of half-states."""
    labels = list(model.variables)
    linear, (rows, columns, biases), offset = model.to_numpy_vectors(labels)
    matrix = np.diag(linear)
    np.add.at(matrix, (np.minimum(rows, columns), np.maximum(rows, columns)), biases)
    split = len(labels) // 2
    first, second = (
        np.array(list(itertools.product([0.0, 1.0], repeat=count)))
        for count in (split, len(labels) - split)
    )
    energies = (
        offset
        + ((first @ matrix[:split, :split]) * first).sum(axis=1)[:, None]
        + ((second @ matrix[split:, split:]) * second).sum(axis=1)
        + first @ matrix[:split, split:] @ second.T
    )
    states = [
        set(itertools.compress(labels, [*first[row], *second[column]]))
        for row, column in np.argwhere(energies <= energies.min() + 1e-6)
    ]
    return energies.min(), states


def check_ground_states(data, path):
    """Return whether the QUBO was small enough to check, and had a feasible portfolio."""
    oracle, weights = PlanOracle(data), create_weights(data)
    if (expected := compute_optimum(oracle, weights)) is None:
        return False
    write_model(mp.Instance.from_dict(data), path, weights)
    document = json.loads(path.read_text())
    model = dimod.BinaryQuadraticModel.from_serializable(document)
    if len(model.variables) > MAX_ENUMERATED_BIT_COUNT:
        return False
    energy, states = find_ground_states(model)
    assert energy == pytest.approx(-float(expected), abs=1e-3)
    entries = document["info"]["variables"]
    for state in states:
        plan = decode_entries([entries[label] for label in state & entries.keys()])
        assert oracle.is_feasible(plan)
        assert compute_weighted_sum(oracle, plan, weights) == expected
    return True


def test_qubo_ground_states_match_optimal_plans(tmp_path):
    documents = (
        generate_plan(seed, scenarios=seed % 3 == 0, project_count=3) for seed in range(90)
    )
    assert sum(check_ground_states(data, tmp_path / "model.bqm.json") for data in documents) >= 30


def create_knapsack(seed):
    generator = np.random.default_rng(seed)
    projects = [
        {"id": f"p{index}", "value": int(value), "cost": int(cost)}
        for index, (value, cost) in enumerate(generator.integers([-5, -9], [30, 40], (5, 2)))
    ]
    return {
        "projects": projects,
        "objectives": {"value": "max"},
        "budget": int(generator.integers(0, 60)),
        "links": [{"between": ["p0", "p1"], "value": 9, "cost": int(generator.integers(-9, 9))}],
    }


def test_qubo_with_digits_and_carries_keeps_its_ground_states(tmp_path, monkeypatch):
    split_count = 0
    for seed in range(30):
        data = create_knapsack(seed)
        instance, weights = mp.Instance.from_dict(data), create_weights(data)
        whole, _ = qubo.build_qubo(instance, weights)
        with monkeypatch.context() as patch:
            patch.setattr(qubo, "_MAX_RESOLVED_ENERGY", 2**19)
            assert check_ground_states(data, tmp_path / "model.bqm.json")
            split_count += len(qubo.build_qubo(instance, weights)[0].variables) > len(
                whole.variables
            )
    assert split_count >= 15


def test_qubo_biases_stay_exact_for_amounts_in_cents():
    projects = [
        {"id": f"p{i}", "value": 90 + i, "cost": float(f"{1_234_567 + i}.{i}")} for i in range(30)
    ]
    data = {"projects": projects, "objectives": {"value": "max"}, "budget": 20_000_000}
    model, _ = qubo.build_qubo(mp.Instance.from_dict(data), {"value": Fraction(1)})
    linear, (_, _, quadratic), offset = model.to_numpy_vectors()
    assert np.abs(linear).sum() + np.abs(quadratic).sum() + abs(offset) < 2**53


@pytest.mark.parametrize("seed", range(20))
def test_pymoo_problem_matches_enumeration(seed):
    data = generate_plan(seed, tails=seed % 2 == 1, project_count=3)
    oracle, problem = PlanOracle(data), mp.PymooProblem(mp.Instance.from_dict(data))
    selections = np.random.default_rng(seed).random((150, problem.n_var)) < 2 / problem.n_var
    objectives, constraints = problem.evaluate(selections, return_values_of=["F", "G"])
    for x, totals, excesses in zip(selections, objectives, constraints, strict=True):
        plan = decode_entries(list(itertools.compress(problem.variables, x)))
        assert (excesses <= 0).all() == (plan is not None and oracle.is_feasible(plan))
        if plan is not None:
            assert -totals == pytest.approx(list(map(float, oracle.compute_gains(plan))))
            schedule = problem.decode_solution(x)
            assert decode_portfolio(list(schedule), schedule) == plan


def solve_front(instance):
    front = mp.solve(instance, threads=1, time_limit=60)
    assert front.status in ("complete", "infeasible")
    return front.values


@pytest.mark.parametrize("seed", range(20))
def test_mop_reads_back_to_front_of_enumeration(seed, tmp_path):
    data = generate_plan(seed, scenarios=seed % 2 == 1, project_count=3)
    write_model(mp.Instance.from_dict(data), tmp_path / "model.mop")
    copy = mp.read(tmp_path / "model.mop")
    assert list(copy.objectives.values()) == list(data["objectives"].values())
    signs = [1 if sense == "max" else -1 for sense in data["objectives"].values()]
    expected = np.array(PlanOracle(data).compute_front(), float).reshape(-1, len(signs))
    assert solve_front(copy) * signs == pytest.approx(expected, rel=1e-12, abs=1e-12)


def test_mop_keeps_tie_that_floats_would_break(tmp_path):
    amounts = {"a": (1, 1), "b": (6, 1), "c": (7, 1)}
    data = {
        "metrics": {"value": {"sum": {"gain": 1}, "discount_rate": 0.1}},
        "objectives": {"value": "max", "risk": "min"},
        "limits": [{"column": "gain", "max": 7, "min": 7}],
        "periods": [1, 2],
        "projects": [
            {"id": key, "gain": [0, gain], "risk": risk} for key, (gain, risk) in amounts.items()
        ],
    }
    write_model(mp.Instance.from_dict(data), tmp_path / "model.mop")
    copy = mp.read(tmp_path / "model.mop")
    first, second, third = (Fraction(project["value"]) for project in copy.projects)
    assert first + second == third
    assert solve_front(copy) == pytest.approx(np.array([[7 / 1.1, 1]]))


@pytest.mark.parametrize(
    "family",
    [
        "funds",
        "borrowing",
        "partial-funding",
        "coverage",
        "fairness",
        "overspend",
        "shared-costs",
        "general-integer",
    ],
)
def test_exports_of_new_families_agree_with_front(family, tmp_path):
    instance = mp.generate(6 if family == "borrowing" else 5, family=family, seed=1)
    values = solve_front(instance)
    weights = dict(zip(instance.objectives, (1, 2), strict=True))
    signed = [
        weight if instance.objectives[name] == "max" else -weight
        for name, weight in weights.items()
    ]
    for program, name in (("cbc", "model.lp"), ("glpsol", "model.mps")):
        write_model(instance, tmp_path / name, weights)
        assert solve_with_program(program, tmp_path / name) == pytest.approx(
            (values @ signed).max()
        )
    write_model(instance, tmp_path / "model.mop")
    assert compute_epsilon_front(mp.read(tmp_path / "model.mop")).gains.shape == values.shape
