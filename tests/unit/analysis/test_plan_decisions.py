"""`decide` and `explain` against enumeration, on plans with years, options, links and tails."""

import random
from collections import defaultdict
from fractions import Fraction
from functools import cache

import pytest

import moportfolio as mp
from moportfolio.analysis.schedule import build_schedule
from tests.support.brute_force import is_dominating
from tests.support.plan_oracle import PlanOracle, decode_portfolio, filter_nondominated
from tests.support.random_plans import generate_plan

SEEDS = range(48)


def generate_tied_plan(seed):
    """Coarse amounts without discounting, so that ties move, resize and swap projects."""
    generator, periods = random.Random(seed), [1, 2]
    projects = [
        {
            "id": f"p{index}",
            "value": generator.randint(1, 2),
            "cost": 1,
            "risk": 1,
            "starts": periods,
        }
        for index in range(4)
    ]
    projects[0]["options"] = [{"id": "a"}, {"id": "b", "value": 2}]
    return {
        "periods": periods,
        "projects": projects,
        "objectives": {"value": "max", "risk": "min"},
        "limits": [{"column": "cost", "per_period": True, "max": [generator.randint(1, 2), 1]}],
    }


class Enumeration:
    """All feasible plans of one random instance, with the solver's front."""

    def __init__(self, seed):
        self.data = generate_plan(seed, scenarios=seed % 3 == 1, tails=seed % 3 == 2)
        if seed % 12 == 0:
            self.data = generate_tied_plan(seed)
        self.oracle, self.ids = PlanOracle(self.data), [p["id"] for p in self.data["projects"]]
        plans = filter(self.oracle.is_feasible, self.oracle.iterate_plans())
        self.feasible = [(plan, self.oracle.compute_gains(plan)) for plan in plans]
        ties = defaultdict(list)
        for plan, gains in self.feasible:
            ties[gains].append(plan)
        self.efficient = {point: ties[point] for point in filter_nondominated(ties)}
        self.instance = mp.Instance.from_dict(self.data)
        self.front = mp.solve(self.instance, threads=1, time_limit=60)

    def compute_core_index(self, project):
        groups = [plans for plans in self.efficient.values() if {} not in plans]
        flags = [[project in plan for plan in plans] for plans in groups]
        return sum(all(flag) + any(flag) for flag in flags) / max(1, 2 * len(groups))

    def compute_loss(self, predicate):
        """Return how far the first objective's optimum falls; None if no plan qualifies."""
        values = [gains[0] for plan, gains in self.feasible if predicate(plan)]
        return max(gains[0] for _, gains in self.feasible) - max(values) if values else None


enumerate_plans = cache(Enumeration)


def decode_record(record):
    return decode_portfolio(record.projects, record.schedule)


def count_changes(before, after):
    return sum(before.get(key) != after.get(key) for key in before.keys() | after.keys())


def assert_cost_matches(enumeration, project, cost):
    predicate = {
        "include": lambda plan: project in plan,
        "exclude": lambda plan: project not in plan,
        "start": lambda plan: project in plan and plan[project][1] == cost.start,
    }[cost.action]
    expected = enumeration.compute_loss(predicate)
    assert cost.status == ("infeasible" if expected is None else "complete")
    if expected is not None:
        assert float(-cost.change.totals[cost.objective]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_core_index_and_forcing_costs_match_enumeration(seed, monkeypatch):
    monkeypatch.setattr("moportfolio.analysis.decision.MIN_FORCING_SECONDS", 60)
    enumeration = enumerate_plans(seed)
    decision = mp.decide(enumeration.front, time_limit=60)
    assert decision.core.proven
    expected = list(map(enumeration.compute_core_index, enumeration.ids))
    assert decision.core.index.tolist() == pytest.approx(expected)
    for project, role in zip(enumeration.ids, decision.core.roles, strict=True):
        if enumeration.feasible and role not in ("required", "ruled out"):
            assert decision.forcing_costs[project]
        for cost in decision.forcing_costs.get(project, ()):
            assert_cost_matches(enumeration, project, cost)


@pytest.mark.parametrize("seed", SEEDS)
def test_explanation_matches_enumeration(seed):
    enumeration = enumerate_plans(seed)
    project = enumeration.ids[seed % 4]
    explanation = mp.explain(enumeration.instance, project, 3, time_limit=60, threads=1)
    assert explanation.proven
    assert explanation.core_index == pytest.approx(enumeration.compute_core_index(project))
    for forced, is_included in ((explanation.forced_in, True), (explanation.forced_out, False)):
        points = {g for plan, g in enumeration.feasible if (project in plan) == is_included}
        assert (forced.status == "infeasible") == (not points)
        nonempty = {point for point, plans in enumeration.efficient.items() if {} not in plans}
        assert forced.points_kept == len(points & nonempty)
        for index, loss in enumerate(forced.best_lost.values()):
            best, remaining = (max(p[index] for p in ps) for ps in (enumeration.efficient, points))
            assert float(loss) == pytest.approx(best - remaining)
    allowed = {start for key, (_, start) in enumeration.oracle.rows if key == project}
    if len(allowed) > 1 and explanation.forced_in.status != "infeasible":
        assert {start.start for start in explanation.starts} == allowed
    for start in explanation.starts:
        assert_cost_matches(enumeration, project, start.cost)


@pytest.mark.parametrize("seed", SEEDS)
def test_alternatives_to_plan_match_enumeration(seed):
    enumeration = enumerate_plans(seed)
    oracle, feasible = enumeration.oracle, enumeration.feasible
    for today in random.Random(seed).sample(list(oracle.iterate_plans()), 3):
        entries = {
            key: {"option": option, "start": start} for key, (option, start) in today.items()
        }
        current = mp.decide(enumeration.front, entries, time_limit=60).current
        gains = oracle.compute_gains(today)
        assert current.proven
        assert bool(current.standing.broken) != oracle.is_feasible(today)
        dominating = [plan for plan, point in feasible if is_dominating(point, gains)]
        efficient = [p for p in dominating if oracle.compute_gains(p) in enumeration.efficient]
        for result, plans in (
            (current.fewest_changes, dominating),
            (current.nearest_efficient, efficient),
        ):
            assert bool(result) == bool(plans)
            if result:
                assert decode_record(result.portfolio) in plans
                assert result.change.count_changes() == min(count_changes(today, p) for p in plans)
        steps = [(e.change.count_changes(), decode_record(e.portfolio)) for e in current.recovery]
        assert all(oracle.is_feasible(plan) for _, plan in steps)
        points = [(-count_changes(today, plan), point[0]) for plan, point in feasible]
        expected = filter_nondominated(points) if current.standing.broken else []
        assert [(-count, oracle.compute_gains(plan)[0]) for count, plan in steps] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_schedule_matches_ledger(seed):
    enumeration = enumerate_plans(seed)
    for entry in mp.decide(enumeration.front, time_limit=0).shortlist:
        schedule = build_schedule(enumeration.instance, entry.portfolio.bits)
        assert (schedule is None) == ("periods" not in enumeration.data)
        if schedule is None:
            continue
        plan, count = decode_record(entry.portfolio), len(schedule.periods)
        windows = [*((index, index) for index in range(count)), (count, 99)]
        expected = [enumeration.oracle.compute_total(plan, schedule.column, *w) for w in windows]
        assert list(map(float, schedule.totals)) == pytest.approx(expected)
        amounts = [schedule.link_amounts, *((*row.amounts, row.later) for row in schedule.rows)]
        assert [
            float(sum(period_amounts)) for period_amounts in zip(*amounts, strict=True)
        ] == pytest.approx(expected)
        rows = {r.project: (r.option, schedule.periods[r.start_index]) for r in schedule.rows}
        assert rows == plan
        for use in schedule.budgets:
            carried_in = use.carried_in or [0] * count
            for budget, carried, spend, remaining in zip(
                use.budget, carried_in, use.spend, use.remaining, strict=True
            ):
                assert float(budget + carried - spend) == pytest.approx(float(remaining))
                assert remaining >= 0
            if use.carried_in:
                assert use.carried_in == (0, *use.remaining[:-1])


@pytest.mark.parametrize("seed", [0, 12, 24, 36])
def test_core_index_proves_by_project_if_variable_search_times_out(seed, monkeypatch):
    def find_no_ties(front, deadline):
        return front.bits * 0, False

    monkeypatch.setattr("moportfolio.analysis.ties.find_tie_differences", find_no_ties)
    enumeration = enumerate_plans(seed)
    core = mp.decide(enumeration.front, time_limit=60).core
    expected = list(map(enumeration.compute_core_index, enumeration.ids))
    assert (core.proven, core.index.tolist()) == (True, pytest.approx(expected))


def test_changes_count_disallowed_start_once():
    data = {
        "periods": [2027, 2028],
        "objectives": {"value": "max"},
        "projects": [{"id": "dam", "value": 5, "starts": [2028]}, {"id": "road", "value": 1}],
        "current": {"dam": {"start": 2027}, "road": {}},
    }
    current = mp.decide(mp.solve(mp.Instance.from_dict(data))).current
    assert "planned for 2027" in current.standing.broken[0]
    (step,) = current.recovery
    assert (step.change.moved, step.change.count_changes()) == ((("dam", 2027, 2028),), 1)


def test_risk_profile_lists_scenarios_and_downside_contributor():
    values = {"steady": [10, 10, 10, 10], "gamble": [0, 40, 40, 40], "mild": [4, 6, 6, 8]}
    projects = [{"id": key, "value": {"scenarios": value}} for key, value in values.items()]
    data = {"projects": projects, "objectives": {"value": "max"}}
    ((profile,),) = mp.decide(mp.solve(mp.Instance.from_dict(data))).risk_profiles
    assert (profile.bin_edges[0], profile.bin_edges[-1]) == (14, 58)
    assert (profile.bin_shares[0], sum(profile.bin_shares[-2:])) == (Fraction(1, 4), 0.75)
    assert profile.contributors == (("gamble", 30), ("mild", 2))
