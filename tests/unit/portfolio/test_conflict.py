"""Conflicts are minimal, and each remedy makes the instance feasible with no slack to spare."""

import random
from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.core.deadline import Deadline
from moportfolio.core.workers import Workers
from moportfolio.portfolio.exact.conflict import diagnose_infeasibility
from moportfolio.portfolio.model.rules import Rule
from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan


def has_feasible_plan(data):
    oracle = PlanOracle(data)
    return any(map(oracle.is_feasible, oracle.iterate_plans()))


def diagnose_document(data):
    instance = mp.Instance.from_dict(data)
    with Workers(1, Deadline(60)) as workers:
        return instance, diagnose_infeasibility(instance, workers)


def generate_infeasible_plan(seed):
    for attempt in range(100):
        data = generate_plan(100 * seed + attempt, scenarios=seed % 5 == 0, project_count=3)
        data["rules"].append({"include": ["p0", "p1", "p2"][: 1 + seed % 3]})
        if not has_feasible_plan(data):
            return data
    raise AssertionError("every attempt was feasible")


@pytest.mark.parametrize("seed", range(20))
def test_remedies_suffice_and_move_minimally(seed):
    instance, diagnosis = diagnose_document(generate_infeasible_plan(seed))
    assert diagnosis.is_complete and diagnosis.conflict and diagnosis.remedies
    for remedy in diagnosis.remedies:
        assert has_feasible_plan(instance.replace(**remedy.to_edits()).to_dict())
        indices = range(len(remedy.bound_changes))
        for moved in [indices] if remedy.is_uniform else [[index] for index in indices]:
            edits = remedy.to_edits()
            for edit in (edits["bounds"][index] for index in moved):
                edit["value"] += Decimal("0.0001") * (1 if edit["side"] == "min" else -1)
            assert not has_feasible_plan(instance.replace(**edits).to_dict())


def test_several_limits_move_together():
    projects = [{"id": "a", "x": 2, "y": 0}, {"id": "b", "x": 1, "y": 4.5}]
    limits = [{"name": name, "column": name, "min": 5} for name in "xy"] + [{"max": 2}]
    _, diagnosis = diagnose_document(
        {"objectives": {"x": "min"}, "projects": projects, "limits": limits}
    )
    assert diagnosis.format_remedies() == ("lower x by 2, to 3; and lower y by 0.5, to 4.5",)


def test_rule_conflict_has_remedy_per_rule():
    rules = [
        {"name": "needs", "project": "a", "requires": ["b"]},
        {"name": "unrelated", "include": ["c"]},
        {"name": "mandate", "include": ["a"]},
        {"name": "veto", "exclude": ["b"]},
    ]
    data = {"objectives": {"count": "max"}, "projects": [{"id": x} for x in "abc"], "rules": rules}
    _, diagnosis = diagnose_document(data | {"max_projects": 3})
    assert diagnosis.format_conflict() == ("needs", "mandate", "veto")
    assert diagnosis.format_remedies() == tuple(
        f"drop the rule ({name})" for name in ("needs", "mandate", "veto")
    )


def test_conflict_names_year_and_offers_earlier_years_with_carry_over():
    limit = {"name": "funds", "column": "cost", "per_period": True, "max": 10, "carry_over": True}
    data = {
        "periods": [2027, 2028, 2029],
        "objectives": {"cost": "min"},
        "projects": [{"id": "dam", "cost": [5, 19]}],
        "limits": [limit],
        "rules": [{"name": "law", "include": ["dam"]}],
    }
    _, diagnosis = diagnose_document(data)
    assert diagnosis.format_conflict() == ("funds in 2028, with carry-over", "law")
    assert diagnosis.format_remedies() == (
        "raise funds in 2027 by 4, to 14",
        "raise funds in 2028 by 4, to 14",
        "raise funds in every period by 2, to 12",
    )


@pytest.mark.parametrize("seed", range(20))
def test_conflict_stays_infeasible_and_minimal(seed):
    generator, ids = random.Random(seed), list("abcdef")
    rules = [{"include": ["a"]}, {"exclude": ["f"]}]
    for kind in generator.choices(["requires"] * 4 + ["requires_any", "at_most_one"], k=9):
        project, *members = generator.sample(ids, 3)
        rules.append({kind: members} | ({"project": project} if "requires" in kind else {}))
    projects = [{"id": key, "cost": generator.randint(1, 4)} for key in ids]
    data = {"objectives": {"cost": "max"}, "projects": projects, "budget": 8}
    if has_feasible_plan(data | {"rules": rules}):
        rules.append({"include": ids[:5]})
    conflict = diagnose_document(data | {"rules": rules})[1].conflict
    needed = [rules[condition.index] for condition in conflict if isinstance(condition, Rule)]
    if len(needed) < len(conflict):
        assert has_feasible_plan(data | {"rules": needed, "budget": 99})
    else:
        data["budget"] = 99
    assert not has_feasible_plan(data | {"rules": needed})
    for index in range(len(needed)):
        assert has_feasible_plan(data | {"rules": needed[:index] + needed[index + 1 :]})


@pytest.mark.parametrize("shape", ["chain", "reversed chain", "star"])
def test_diagnosis_handles_thousands_of_prerequisites_without_search(shape, monkeypatch):
    monkeypatch.setattr("moportfolio.portfolio.exact.conflict.find_optimum", None)
    costs = [1 + index % 7 for index in range(2000)]
    projects = [{"id": index, "cost": cost} for index, cost in enumerate(costs)]
    rules = [
        {"project": 0 if shape == "star" else index - 1, "requires": [index]}
        for index in range(1, 2000)
    ]
    data = {"objectives": {"cost": "max"}, "budget": 4000, "rules": [*rules, {"include": [0]}]}
    _, diagnosis = diagnose_document(
        data | {"projects": projects[::-1] if shape == "reversed chain" else projects}
    )
    assert diagnosis.format_remedies() == ("raise the budget by 3995, to 7995",)
    forced_costs = [costs[(rule.index + 1) % 2000] for rule in diagnosis.conflict[1:]]
    removable_cost = min(forced_costs[:-1]) if shape == "star" else forced_costs[-2]
    assert sum(forced_costs) - removable_cost <= 4000 < sum(forced_costs)
