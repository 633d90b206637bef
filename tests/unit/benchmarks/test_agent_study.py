"""The agent and start studies, and their LP rounding baseline."""

import json

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.baselines.portfolio.exact import compute_weighted_optima
from moportfolio.baselines.portfolio.scoring import Scorer
from moportfolio.benchmarks.studies.portfolio import agent
from moportfolio.benchmarks.studies.portfolio.evaluation.lp_rounding import round_relaxations
from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.agent.construct import compute_rollouts
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.weights import generate_weight_vectors

WEIGHTS = generate_weight_vectors(21, 2)


def test_quick_study_reports_gap_to_independent_milp(run_cli):
    result = run_cli("bench", "agent", "--quick", "--json", "--jobs", 1, "--seed", 4)
    rows = {(row["case"], row["method"]): row for row in json.loads(result.out)["rows"]}
    instance = mp.generate(15, synergy=True, seed=1_000_004)
    scorer = Scorer(instance)
    optimum, found = (
        (scorer.filter_feasible(selections).gains * scorer.normalize_weights(WEIGHTS)).sum()
        for selections in (
            compute_weighted_optima(instance, WEIGHTS).selections,
            compute_rollouts(instance, WEIGHTS, sample_count=1),
        )
    )
    row = rows["synergies, 15", "agent, one sample"]
    assert row["optima_proven"]
    assert row["gap_percent"] == pytest.approx(100 * (1 - found / optimum), abs=1e-9)
    assert rows["start years, 6", "no-convolution"]["training_seed_count"] == 3


def test_intervals_span_training_seeds_and_omit_infeasible_instances():
    common = {"case": "a", "sample_count": 8, "is_proven": True, "reference_gap": 0}
    qualities = ([[1, 100], [2, 100], [3, 100]], [[3, 50], [4, 50], [5, 50]], [[None, 0]] * 3)
    (row,) = agent.summarise_case(
        [
            common | {"is_infeasible": index == 2, "qualities": {"default": runs}}
            for index, runs in enumerate(qualities)
        ]
    )
    assert (row["gap_percent"], row["feasible_percent"], row["instances"]) == (3, 75, 2)
    assert row["gap_half_width"] == pytest.approx(4.3027 / 3**0.5, abs=1e-3)


def test_lp_rounding_equals_greedy_ratio_rule_on_knapsack():
    amounts = [(4, 20), (3, 12), (7, 21), (2, 4), (2, 1)]
    projects = [{"id": str(p), "cost": c, "profit": p} for c, p in amounts]
    data = {"objectives": {"profit": "max"}, "budget": 9, "projects": projects}
    rollouts = round_relaxations(build_problem(mp.Instance.from_dict(data)), np.ones((1, 1)), 1)
    assert unpack_bits(rollouts.bits, 5).tolist() == [[True, True, False, True, False]]


def test_search_never_worsens_start(run_cli):
    (row,) = json.loads(run_cli("bench", "start", "--quick", "--json").out)["rows"]
    for start in ("agent", "lp_rounding"):
        assert 0 <= row[f"{start}_last_gap_percent"] <= row[f"{start}_first_gap_percent"] < 20
        assert (row[f"{start}_seconds"] is None) == (row[f"{start}_last_gap_percent"] > 1)
