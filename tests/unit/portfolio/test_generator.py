import json
from fractions import Fraction

import numpy as np
import pytest

from moportfolio.core.errors import InputError
from moportfolio.portfolio.model.constrained_generator import CONSTRAINED_FAMILIES
from moportfolio.portfolio.model.generator import TOPOLOGIES, generate
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.model.plan_generator import build_plan_document, expand_plan_document
from tests.support.plan_oracle import PlanOracle, decode_portfolio


def test_amounts_budget_and_cap():
    instance = generate(2000)
    ranges = {
        name: (column.linear_coefficients.min(), column.linear_coefficients.max())
        for name, column in instance.columns.items()
    }
    assert ranges["cost"] == (10, 100)
    assert ranges["risk"] == (1, 100)
    assert 50 <= ranges["profit"][0] < 55 and 495 < ranges["profit"][1] <= 500
    budget, cap = instance.limits
    assert budget.max == Fraction(int(instance.columns["cost"].linear_coefficients.sum()), 4)
    assert cap.max == 400
    assert not any(column.quadratic_coefficients.any() for column in instance.columns.values())


def test_graph_families():
    ba, er = (generate(1000, topology).link_ends for topology in ("ba", "er"))
    assert len(ba) == 3 * 997
    assert len(er) == pytest.approx(len(ba), rel=0.07)
    assert np.bincount(er.ravel()).max() < 25 < np.bincount(ba.ravel()).max()
    assert len(generate(30, "fc").link_ends) == 30 * 29 // 2


@pytest.mark.parametrize(
    ("projects", "topology", "bounds"), [(800, "ba", (-40, 160)), (40, "fc", (-10, 30))]
)
def test_synergies_change_only_profit(projects, topology, bounds):
    columns = generate(projects, topology, synergy=True).columns
    assert (
        columns["profit"].quadratic_coefficients.min(),
        columns["profit"].quadratic_coefficients.max(),
    ) == bounds
    assert (
        not columns["risk"].quadratic_coefficients.any()
        and not columns["cost"].quadratic_coefficients.any()
    )


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_seed_determines_instance(topology):
    first, repeated, other = (generate(20, topology, True, seed).to_dict() for seed in (1, 1, 2))
    assert json.dumps(first) == json.dumps(repeated)
    assert first["projects"] != other["projects"]
    assert first["projects"] == generate(20, seed=1).to_dict()["projects"]


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("projects", [1, 2, 3, 4])
def test_tiny_sizes(projects, topology):
    instance = generate(projects, topology, synergy=True)
    assert len(instance.ids) == projects
    assert instance.limits[1].max == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"projects": 0}, "projects: .* 1 or more"),
        ({"projects": 2.5}, "projects: .* whole number"),
        ({"projects": True}, "projects: .* found true"),
        ({"projects": 10**9}, "at most 100,000"),
        ({"projects": 50_000, "topology": "fc"}, "links are too many"),
        ({"topology": "BA"}, 'Did you mean "ba"'),
        ({"family": "region"}, 'Did you mean "regions"'),
        ({"floors": True}, 'floors does not apply to the family "published"'),
        ({"family": "multi-year", "periods": 4}, "periods: .* from 5 to 50"),
        ({"family": "scenarios", "scenarios": 10**6}, "scenarios: .* from 2 to 100,000"),
        ({"seed": -1}, "seed: .* 0 or more"),
        ({"synergy": "no"}, "synergy: expected True or False"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        generate(**arguments)


def get_column(instance, name):
    return np.array([project[name] for project in instance.projects])


def test_constrained_amounts_have_documented_distributions():
    instance = generate(3000, family="staff-limits")
    cost, npv, safety = (get_column(instance, name) for name in ("cost", "npv", "safety"))
    assert (np.log(cost).mean(), np.log(cost).std()) == pytest.approx((6.2, 0.8), abs=0.04)
    assert np.corrcoef([cost, npv, safety])[0, 1:] == pytest.approx([0.85, 0.6], abs=0.06)
    assert (get_column(instance, "skill0") > 0).mean() == pytest.approx(0.35, abs=0.03)
    shares = [
        float(limit.max) / get_column(instance, limit.column).sum() for limit in instance.limits
    ]
    assert shares == pytest.approx([0.4] + [0.45] * 9, abs=1e-4)


def test_start_years_shift_same_spend_and_discount_value():
    instance = generate(40, family="start-years")
    spend = np.column_stack([get_column(instance, f"y{year}") for year in range(5)]).reshape(
        40, 3, 5
    )
    assert (spend[:, :-1, :-1] == spend[:, 1:, 1:]).all()
    assert (get_column(generate(40, family="regions"), "cost") == spend.sum(axis=2).T).all()
    npv = get_column(instance, "npv").reshape(40, 3)
    assert npv[:, 1:] == pytest.approx(npv[:, :-1] / 1.07, abs=1)
    assert [rule.members for rule in instance.rules] == [
        (i, i + 1, i + 2) for i in range(0, 120, 3)
    ]


@pytest.mark.parametrize("family", CONSTRAINED_FAMILIES)
def test_options_add_to_same_projects(family):
    plain = generate(30, seed=4, family=family)
    full = generate(30, synergy=True, seed=4, family=family, floors=True, prerequisites=True)
    row_count = len(plain.ids) // 30
    assert all(a.items() <= b.items() for a, b in zip(plain.projects, full.projects, strict=True))
    assert (len(full.limits) - len(plain.limits), len(full.rules) - len(plain.rules)) == (
        4,
        3 * row_count,
    )
    assert len(plain.link_ends) == 0 < len(full.link_ends) <= 15 * row_count**2


def test_generate_overwrites_only_its_output(run_cli, tmp_path):
    arguments = ("generate", "--family", "regions", "--floors", "--seed", 3, "--out", "plan.json")
    assert [run_cli(*arguments).code for _ in range(2)] == [0, 0]
    expected = generate(seed=3, family="regions", floors=True).to_dict()
    assert read(tmp_path / "plan.json").to_dict()["projects"] == expected["projects"]
    (tmp_path / "plan.json").write_text('{"projects": []}')
    assert "--force" in run_cli(*arguments).err
    assert (tmp_path / "plan.json").read_text() == '{"projects": []}'
    assert run_cli(*arguments, "--force").code == 0


@pytest.mark.parametrize("seed", range(3))
def test_expanded_plan_has_same_feasible_set_and_totals(seed):
    native = build_plan_document(20, 6, seed, synergy=True)
    expanded = expand_plan_document(native)
    assert len(native["rules"]) == 1
    rng, outcomes = np.random.default_rng(seed), set()
    for attempt in range(240):
        # Each kind of condition is tested alone, since few random plans satisfy all of them.
        if attempt % 80 == 0:
            limit_indices = [([], []), ([0], range(6)), ([1], range(6, 16))][attempt // 80]
            oracles = [
                PlanOracle(document | {"limits": [document["limits"][index] for index in indices]})
                for document, indices in zip((native, expanded), limit_indices, strict=True)
            ]
        density = rng.uniform(0.1, 1)
        schedule = {
            project["id"]: {"start": int(rng.choice(project["starts"]))}
            for project in native["projects"]
            if rng.random() < density
        }
        rows = [f"{key}@{entry['start']}" for key, entry in schedule.items()]
        plans = decode_portfolio(list(schedule), schedule), decode_portfolio(rows, {})
        is_feasible, is_expanded_feasible = map(PlanOracle.is_feasible, oracles, plans, strict=True)
        gains, expanded_gains = map(PlanOracle.compute_gains, oracles, plans, strict=True)
        assert is_feasible == is_expanded_feasible
        assert np.array(gains, float) == pytest.approx(np.array(expanded_gains, float), abs=0.15)
        outcomes.add((attempt // 80, is_feasible))
    assert len(outcomes) >= 5


def test_explicit_scenarios_have_means_of_estimates():
    estimated, explicit = (
        generate(8, seed=1, family=family, scenarios=4000).to_dict()["projects"]
        for family in ("uncertain", "scenarios")
    )
    for estimates, project in zip(estimated, explicit, strict=True):
        for column in ("cost", "revenue"):
            estimate = estimates[column]
            mean = sum(estimate[key] for key in ("low", "likely", "high")) / 3
            expected = mean * estimate.get("probability", 1)
            assert np.mean(project[column]["scenarios"]) == pytest.approx(expected, rel=0.08)
    correlations = np.corrcoef([project["cost"]["scenarios"] for project in explicit])
    assert correlations[0, [1, 4]] == pytest.approx([0, 0.3], abs=0.05)
