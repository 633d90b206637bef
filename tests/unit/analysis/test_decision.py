"""The core index, explanations, the shortlist and today's plan, against enumeration."""

import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.analysis import core_index, decide, shortlist
from moportfolio.analysis.ranking import take_in_order
from moportfolio.core.bitsets import unpack_bits
from tests.support import brute_force
from tests.support.brute_force import is_dominating


def enumerate_efficient_sets(data):
    """Each point of the true front, with all the portfolios that have it."""
    found = {}
    for chosen in brute_force.iterate_feasible_subsets(data):
        found.setdefault(brute_force.compute_gains(data, chosen), []).append(chosen)
    return {point: found[point] for point in brute_force.filter_nondominated(found)}


def compute_expected_index(data):
    tied = [group for group in enumerate_efficient_sets(data).values() if set() not in group]
    return [
        sum(
            all(project["id"] in member for member in group)
            + any(project["id"] in member for member in group)
            for group in tied
        )
        / max(1, 2 * len(tied))
        for project in data["projects"]
    ]


def generate_rated_instance(seed, project_count=11):
    """Coarse ratings tie often, under costs that tell the ties apart."""
    generator = random.Random(seed)
    rows = [
        {
            "id": f"p{number}",
            "profit": generator.randint(0, 3),
            "risk": generator.randint(0, 2),
            "cost": generator.randint(1, generator.choice([3, 60])),
            "staff": generator.randint(0, 5),
        }
        for number in range(project_count)
    ]
    limits = [{"column": "staff", generator.choice(["min", "max"]): 12}] * (seed % 3 == 0)
    return {"projects": rows, "limits": limits, "budget": sum(row["cost"] for row in rows) // 2}


def generate_instance(seed):
    return generate_rated_instance(seed) if seed % 2 else brute_force.generate_instance(seed)


@pytest.mark.parametrize("seed", range(24))
def test_core_index_counts_all_ties(seed):
    data = generate_instance(seed)
    front = mp.solve(mp.Instance.from_dict(data))
    core = core_index(front, time_limit=60)
    assert core.proven
    assert core.index.tolist() == pytest.approx(compute_expected_index(data))


def test_core_index_handles_exponentially_many_ties():
    identical = [{"id": f"t{number}", "profit": 5, "cost": 3} for number in range(70)]
    others = [{"id": "strong", "profit": 50, "cost": 1}, {"id": "weak", "profit": 1, "cost": 9}]
    data = {"projects": identical + others, "objectives": {"profit": "max"}, "budget": 100}
    core = core_index(mp.solve(mp.Instance.from_dict(data)), time_limit=60)
    assert (core.proven, core.index.tolist()) == (True, [0.5] * 70 + [1, 0])
    assert core.to_frame()["in"].tolist()[-3:] == ["some", "every", "none"]


def test_core_index_proves_projects_below_rounding_step():
    amounts = [Decimal("5e15"), Decimal("0.0001"), Decimal("0.333333333333333")]
    projects = [{"id": str(index), "v": amount} for index, amount in enumerate(amounts)]
    front = mp.solve(mp.Instance.from_dict({"projects": projects, "objectives": {"v": "max"}}))
    assert "v" in front.rounded
    core = core_index(front, time_limit=60)
    assert core.proven and core.index.tolist() == [1, 1, 1]


def test_rules_decide_roles_through_prerequisites():
    data = {
        "projects": [{"id": key, "profit": 2, "risk": 1} for key in "abcde"],
        "rules": [
            {"include": ["a"]},
            {"project": "a", "requires": ["b"]},
            {"exclude": ["c"]},
            {"project": "d", "requires": ["c"]},
        ],
    }
    roles = core_index(mp.solve(mp.Instance.from_dict(data))).roles
    assert roles == ["required", "required", "ruled out", "ruled out", "some"]


def test_core_index_reports_unproven_for_partial_front_or_timeout():
    instance = mp.generate(30)
    assert not core_index(mp.solve(instance, method="search")).proven
    assert not core_index(mp.solve(instance), time_limit=0).proven


@pytest.mark.parametrize("seed", range(24))
def test_explanations_match_enumeration(seed):
    data = generate_instance(seed + 1000)
    index = seed % len(data["projects"])
    project, front = data["projects"][index]["id"], enumerate_efficient_sets(data)
    explanation = mp.explain(mp.Instance.from_dict(data), project, 3, time_limit=60, threads=1)
    assert explanation.proven
    assert explanation.core_index == pytest.approx(compute_expected_index(data)[index])
    for side, is_included in ((explanation.forced_in, True), (explanation.forced_out, False)):
        points = [
            brute_force.compute_gains(data, s)
            for s in brute_force.iterate_feasible_subsets(data)
            if (project in s) == is_included
        ]
        assert (side.status == "infeasible") == (not points) == bool(side.conflict)
        nonempty = [point for point, group in front.items() if set() not in group]
        assert side.points_kept == len(set(nonempty) & set(points))
        for objective_index, loss in enumerate(side.best_lost.values()):
            best, left = (max(point[objective_index] for point in some) for some in (front, points))
            assert Fraction(loss) == best - left
        for effect in side.effects:
            assert project in (effect.change.added if is_included else effect.change.dropped)
            assert effect.change.losses


PLAN = {
    "budget": 10,
    "objectives": {"profit": "max"},
    "projects": [
        {"id": "a", "name": "Anchor", "cost": 6, "profit": 12, "now": "Yes"},
        {"id": "b", "cost": 5, "profit": 9, "now": None},
        {"id": "c", "cost": 5, "profit": 8, "now": "no"},
        {"id": "d", "cost": 11, "profit": 99},
    ],
}


def test_explain_names_cost_displaced_projects_and_blocker():
    instance = mp.Instance.from_dict(PLAN)
    explanation = mp.explain(instance, "anchor")
    (effect,) = explanation.forced_in.effects
    assert (explanation.project, explanation.group, explanation.forced_in.best_lost) == (
        "a",
        "none",
        {"profit": 5},
    )
    assert (effect.change.dropped, effect.blocked_by) == (("b", "c"), ("the budget",))
    forced_in = mp.explain(instance, "d").forced_in
    assert forced_in.conflict == ("the budget",)
    assert forced_in.remedies == ("raise the budget by 1, to 11",)
    with pytest.raises(mp.InputError, match='Did you mean "Anchor"'):
        mp.explain(instance, "Anchr")


def test_current_plan_reads_from_column_and_compares_with_ranking():
    front = mp.solve(mp.Instance.from_dict(PLAN))
    plan = decide(front, "NOW").current
    portfolio, violations, dominating_rows = plan.standing
    assert (portfolio.projects, portfolio.totals) == (("a",), {"profit": 12, "cost": 6})
    assert (violations, dominating_rows) == ((), (0,))
    assert plan.fewest_changes.change[:3] == (("b", "c"), ("a",), {"profit": 5, "cost": 4})
    assert plan.fewest_changes.row == plan.nearest_efficient.row == 0
    assert plan.ranking.standing.portfolio.projects == ("a",)
    assert decide(front, ["d"]).current.standing.broken == ("the budget",)
    with pytest.raises(mp.InputError, match="neither yes nor no"):
        decide(front, "cost")
    with pytest.raises(mp.InputError, match='"z"'):
        decide(front, ["z"])


@pytest.mark.parametrize("seed", range(24))
def test_changes_reach_minimum_over_all_and_efficient_portfolios(seed):
    data, generator = generate_instance(seed + 2000), random.Random(seed)
    today = {project["id"] for project in data["projects"] if generator.random() < 0.4}
    plan = decide(mp.solve(mp.Instance.from_dict(data)), today).current
    current_gains = brute_force.compute_gains(data, today)
    better = [
        group
        for point, group in enumerate_efficient_sets(data).items()
        if is_dominating(point, current_gains)
    ]
    assert plan.proven
    assert len(plan.standing.beaten_by) == len(better)
    violated = [
        condition
        for condition in brute_force.list_conditions(data)
        if not brute_force.satisfies_condition(data, today, condition)
    ]
    assert len(plan.standing.broken) == len(violated)
    if better:
        chosen = set(plan.nearest_efficient.portfolio.projects)
        assert any(chosen in group for group in better)
        assert len(chosen ^ today) == min(
            len(member ^ today) for group in better for member in group
        )
        dominating = [
            subset
            for subset in brute_force.iterate_feasible_subsets(data)
            if is_dominating(brute_force.compute_gains(data, subset), current_gains)
        ]
        chosen = set(plan.fewest_changes.portfolio.projects)
        assert chosen in dominating
        assert len(chosen ^ today) == min(len(portfolio ^ today) for portfolio in dominating)
    else:
        assert plan.fewest_changes is None


@pytest.mark.parametrize("seed", range(20))
def test_shortlist_has_distinct_nonempty_entries_with_changes(seed):
    data = generate_instance(seed + 3000)
    front = mp.solve(mp.Instance.from_dict(data))
    entries, nonempty = (
        shortlist(front),
        [row for row in range(len(front)) if len(front.members(row))],
    )
    assert min(1, len(nonempty)) <= len(entries) <= 5
    assert len({entry.row for entry in entries}) == len(entries)
    assert all(entry.portfolio.projects for entry in entries)
    for before, entry in zip(entries, entries[1:], strict=False):
        assert entry.change.gains and entry.change.losses
        moved = set(before.portfolio.projects) ^ set(entry.portfolio.projects)
        assert moved == {*entry.change.added, *entry.change.dropped}


def test_knee_maximizes_curvature():
    levels = [(1, 1), (50, 5), (90, 10), (95, 50), (100, 100)]
    projects = [{"id": str(p), "profit": p, "risk": r} for p, r in levels]
    entries = shortlist(mp.solve(mp.Instance.from_dict({"projects": projects, "max_projects": 1})))
    named = {entry.label: entry.portfolio.projects for entry in entries}
    assert (named["most profit"], named["knee"], named["least risk"]) == (("100",), ("90",), ("1",))


@pytest.mark.parametrize("seed", range(20))
def test_ranked_list_matches_reference_on_long_chains(seed):
    generator, count = random.Random(seed), 120
    costs = [generator.randint(-8 * (seed % 2), 20) for _ in range(count)]
    prerequisites = {
        index: generator.randrange(max(0, index - 3), index) for index in range(count) if index % 40
    }
    data = {
        "projects": [
            {"id": str(index), "cost": cost, "profit": 1, "risk": 1}
            for index, cost in enumerate(costs)
        ],
        "budget": 200,
        "rules": [
            {"project": str(index), "requires": [str(prerequisites[index])]}
            for index in prerequisites
        ],
    }
    order, expected = generator.sample(range(count), count), set()
    for project in order:
        trial = expected | {project}
        while project in prerequisites:
            trial.add(project := prerequisites[project])
        if sum(costs[index] for index in trial) <= 200:
            expected = trial
    bits = take_in_order(mp.Instance.from_dict(data), np.array(order), "profit")
    assert set(unpack_bits(bits, count).nonzero()[0]) == expected
