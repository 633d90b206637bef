"""Priority lists, against enumeration."""

import itertools
import json
import random
from fractions import Fraction

import pytest

import moportfolio as mp
from moportfolio.analysis import nesting
from moportfolio.report import priority_view
from tests.support.plan_oracle import PlanOracle, decode_portfolio

FACTORS = ["0.5", "0.75", "1", "1.3"]


def generate_document(seed):
    """Links, rules and minimums, and by seed also options, periods or a tail."""
    generator, kind = random.Random(seed), seed % 4
    projects = [
        {"id": f"p{index}"}
        | {column: generator.randint(1, 30) for column in ("cost", "value", "score", "staff")}
        for index in range(7 if kind in (0, 3) else 5)
    ]
    ids = [project["id"] for project in projects]
    rules = [
        {"project": ids[0], "requires": [ids[1]]},
        {"project": ids[2], "requires_any": ids[3:5]},
        {"at_most_one": ids[1:4]},
        {"all_or_none": ids[3:5]},
        {"exactly_one": ids[:2]},
        {"include": ids[4:5]},
    ]
    document = {
        "objectives": {"value": "max"},
        "projects": projects,
        "budget": 4 * (sum(project["cost"] for project in projects) // 7),
        "rules": generator.sample(rules, generator.randint(0, 2)),
        "links": [{"between": generator.sample(ids, 2), "value": generator.randint(-9, 15)}],
        "limits": [{"column": "staff", "min": 25}] * (seed % 3 == 0),
    }
    for project in projects[:3]:
        if kind == 1:
            half = {"id": "half", "cost": project["cost"] // 2, "value": project["value"] // 3}
            project["options"] = [{"id": "full"}, half]
        elif kind == 2:
            project["starts"] = document["periods"] = [1, 2]
        elif kind == 3:
            project["staff"] = {"scenarios": [project["staff"], generator.randint(1, 60)]}
    if kind == 2:
        document["limits"].append({"column": "staff", "per_period": True, "max": 40})
    if kind == 3:
        document["metrics"] = {
            "peak": {"sum": {"staff": 1}, "tail": {"side": "high", "share": 0.5}}
        }
        document["limits"].append({"column": "peak", "max": 90})
    return document


def list_feasible_plans(document, factor):
    oracle = PlanOracle(document | {"budget": document["budget"] * Fraction(factor)})
    plans = filter(oracle.is_feasible, oracle.iterate_plans())
    return {frozenset(plan.items()): oracle.compute_total(plan, "value") for plan in plans}


def get_plan(level):
    return frozenset(decode_portfolio(level.projects, level.portfolio.schedule).items())


@pytest.mark.parametrize("seed", range(32))
def test_rank_matches_best_nested_chain(seed, monkeypatch):
    if seed >= 24:
        monkeypatch.setattr(nesting, "has_joint_model", lambda *_: False)
    # Without the chains, which solve most small cases, the exact methods have to find the optimum.
    if seed % 8 < 4:
        monkeypatch.setattr(nesting.NestingSolver, "_build_chain", lambda *_: None)
    document = generate_document(seed)
    ranking = mp.rank(mp.Instance.from_dict(document), FACTORS, time_limit=100, threads=1)
    sums, funded = {frozenset(): 0}, []
    for factor, level in zip(FACTORS, ranking.levels, strict=True):
        values = list_feasible_plans(document, factor)
        assert level.best == max(values.values(), default=None)
        if values:
            assert level.total == values[get_plan(level)]
            assert set(ranking.order[: len(level.projects)]) == set(level.projects)
            funded.append(level)
            sums = {
                plan: value + max(earlier)
                for plan, value in values.items()
                if (earlier := [total for other, total in sums.items() if other <= plan])
            }
    assert all(get_plan(lower) <= get_plan(upper) for lower, upper in itertools.pairwise(funded))
    assert sum(level.total for level in funded) == max(sums.values())
    assert ranking.status == ("complete" if funded else "infeasible")
    assert sorted(ranking.order) == [project["id"] for project in document["projects"]]


@pytest.mark.parametrize("seed", range(16))
def test_rank_by_score_funds_each_project_that_still_fits(seed):
    document = generate_document(seed)
    ranking = mp.rank(mp.Instance.from_dict(document), by="score", time_limit=100, threads=1)
    order = [x["id"] for x in sorted(document["projects"], key=lambda project: -project["score"])]
    values = list_feasible_plans(document, 1)
    plans = list(values)
    for project in order:
        plans = [plan for plan in plans if project in dict(plan)] or plans
    (level,) = ranking.levels
    assert list(ranking.order) == order
    assert (level.total, level.best) == (max(map(values.get, plans)), max(values.values()))
    assert get_plan(level) in plans


def test_priority_list_states_price_and_lines(tmp_path):
    amounts = {"=big": (10, 30), "small": (6, 12), "tiny": (4, 3)}
    projects = [{"id": key, "cost": cost, "v": v} for key, (cost, v) in amounts.items()]
    instance = mp.Instance.from_dict(
        {"projects": projects, "objectives": {"v": "max"}, "budget": 10}
    )
    ranking = mp.rank(instance, "100%,60%", threads=1)
    assert [(level.total, level.best) for level in ranking.levels] == [(0, 12), (30, 30)]
    assert "costs up to 12 v (100.0%)" in priority_view.list_priority_sentences(ranking)[1]
    assert [position for position, _ in priority_view.list_funding_lines(ranking)] == [0, 1]
    mp.write(ranking, tmp_path / "list.csv")
    mp.write(ranking, tmp_path / "list.json")
    assert (tmp_path / "list.csv").read_text().splitlines()[1] == "1,'=big,'=big,30,10,10,from 100%"
    assert json.loads((tmp_path / "list.json").read_text())["order"] == ["=big", "small", "tiny"]


def test_rank_by_prints_one_table_in_80_columns(run_cli, tmp_path):
    (tmp_path / "list.csv").write_text(
        "id,name,Rank Points,Estimated Cost\n"
        "a,Construction of a cover for the Cedar Grove Reservoir,652.85001,62730000\n"
        "b,Lead service line replacement in the north ward,357.94274,144929550\n"
    )
    options = ["--by", "Rank Points", "--cost", "Estimated Cost", "--budget", 300_000_000]
    lines = run_cli("rank", "list.csv", *options).out.splitlines()
    assert sum(line.startswith("No.") for line in lines) == 1
    assert any("144,929,550" in line and "207,659,550" in line and "yes" in line for line in lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": ["a lot"]}, "is not a number"),
        ({"column": "value"}, "does not name one column with a cap"),
        ({"by": "scor"}, 'Did you mean "score"'),
        ({"by": "score", "factors": [1, 2]}, "one budget level"),
    ],
)
def test_rank_raises_input_error_for_bad_option(options, message):
    with pytest.raises(mp.InputError, match=message):
        mp.rank(mp.Instance.from_dict(generate_document(0)), **options)
