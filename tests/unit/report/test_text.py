"""The sentences that the terminal and the reports share."""

import moportfolio as mp
from moportfolio.report import change_text, highlights, project_text, text


def solve_and_decide(projects, current=None, **document):
    instance = mp.Instance.from_dict({"projects": projects, **document})
    return mp.decide(mp.solve(instance, threads=1), current, time_limit=60)


def test_labels_disambiguate_equal_names_by_id():
    names = {"a": "Playground", "b": "playground ", "c": "Library"}
    projects = [{"id": key, "name": name, "v": 1} for key, name in names.items()]
    decision = solve_and_decide(projects, [], objectives={"v": "max"})
    groups = change_text.list_change_groups(
        decision.front.instance, decision.current.nearest_efficient.change
    )
    assert groups == [("Adds", ["Playground (a)", "playground (b)", "Library"])]


def test_text_formats_counts_as_projects_and_states_small_spend():
    projects = [{"id": f"p{cost}", "value": cost, "cost": cost} for cost in (10, 9, 900)]
    projects[1]["value"], projects[2]["value"] = 1000, 500
    decision = solve_and_decide(projects, objectives={"value": "max", "count": "min"}, budget=919)
    first, *_, last = highlights.list_shortlisted(decision)
    assert (first.notes, last.notes) == ([], ["It uses under 1% of the budget."])
    assert last.label == "Fewest projects"
    assert change_text.format_effect(decision.front.instance, last.change) == (
        "1 fewer project, for 500 less value"
    )


def test_excluded_project_text_states_forcing_cost(monkeypatch):
    monkeypatch.setattr("moportfolio.analysis.decision.MIN_FORCING_SECONDS", 60)
    amounts = {"bridge": (6, 12), "park": (5, 9), "pool": (5, 8), "tram": (11, 99), "zoo": (1, 1)}
    projects = [{"id": key, "cost": cost, "value": v} for key, (cost, v) in amounts.items()]
    decision = solve_and_decide(
        projects, objectives={"value": "max"}, budget=10, rules=[{"exclude": ["zoo"]}]
    )
    costs = project_text.format_forcing_costs(decision)
    assert costs["bridge"] == (
        "Including it gives 5 less value than the portfolio with the most value. That plan also "
        "drops park, pool. With no other change, it would break: the budget."
    )
    assert costs["tram"].startswith("Including it is impossible")
    assert "zoo" not in costs
    assert (
        project_text.format_role(decision, decision.core.roles[4]) == "It is ruled out by a rule."
    )


def test_remedy_text_states_any_one_suffices():
    projects = [{"id": "a", "cost": 5, "profit": 5, "risk": 1}]
    decision = solve_and_decide(
        projects, budget=4, limits=[{"name": "target", "column": "profit", "min": 5}]
    )
    assert text.list_obstacles(decision.front) == [
        ("These cannot hold together", ["the budget", "target"]),
        ("Any one of these is enough", ["raise the budget by 1, to 5", "lower target by 5, to 0"]),
    ]


def test_tail_text_says_better_or_worse():
    outcomes = {"safe": [4, 4], "risky": [0, 20]}
    decision = solve_and_decide(
        [{"id": key, "v": {"scenarios": outcome}} for key, outcome in outcomes.items()],
        metrics={"downside": {"sum": {"v": 1}, "tail": {"side": "low", "share": 0.5}}},
        objectives={"v": "max", "downside": "max"},
        max_projects=1,
    )
    entry = decision.shortlist[-1]
    effect = change_text.format_effect(decision.front.instance, entry.change)
    assert (entry.label, effect) == ("best downside", "4 better downside, for 6 less v")
    assert [profile.column for profile in decision.risk_profiles[0]] == ["v"]


def test_sampled_scenarios_qualify_proof():
    projects = [{"id": "a", "v": {"low": 1, "likely": 2, "high": 6}}]
    decision = solve_and_decide(projects, objectives={"v": "max"}, sample_count=200)
    assert "holds for the 200 scenarios drawn" in text.list_caveats(decision.front)[0]
