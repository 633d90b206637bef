"""A NumPy brute force for about 16 projects, and random instances that need real search."""

import itertools

import moocore
import numpy as np


def enumerate_feasible(data):
    """Return the feasible selections and their objective totals; all objectives are maximised."""
    ids = [project["id"] for project in data["projects"]]
    selections = np.arange(2 ** len(ids))[:, None] >> np.arange(len(ids)) & 1

    def count_chosen(members):
        return selections[:, [*map(ids.index, members)]].sum(axis=1)

    def compute_totals(column):
        if metric := data.get("metrics", {}).get(column):
            (source,) = metric["sum"]
            outcomes = np.sort(
                selections @ [project[source]["scenarios"] for project in data["projects"]]
            )
            count = round(metric["tail"]["share"] * outcomes.shape[1])
            tail = outcomes[:, :count] if metric["tail"]["side"] == "low" else outcomes[:, -count:]
            return tail.mean(axis=1)
        totals = selections @ [project.get(column, 1) for project in data["projects"]]
        for link in data["links"]:
            totals += link.get(column, 0) * (count_chosen(link["between"]) == 2)
        return totals

    is_feasible = np.ones(len(selections), bool)
    for limit in data["limits"]:
        totals = compute_totals(limit.get("column"))
        is_feasible &= (limit.get("min", totals) <= totals) & (totals <= limit.get("max", totals))
    for rule in data["rules"]:
        if "requires" in rule:
            is_feasible &= count_chosen([rule["project"]]) <= count_chosen(rule["requires"])
        elif "exactly_one" in rule:
            is_feasible &= count_chosen(rule["exactly_one"]) == 1
        else:
            is_feasible &= count_chosen(rule["at_most_one"]) <= 1
    points = np.column_stack([compute_totals(name) for name in data["objectives"]])
    return selections[is_feasible], points[is_feasible]


def enumerate_front(data):
    points = enumerate_feasible(data)[1]
    if points.shape[1] == 1 or not len(points):
        return sorted(points.tolist())[-1:]
    return sorted(points[moocore.is_nondominated(points, maximise=True)].tolist())


def generate_knapsack(seed, project_count, has_tails=False):
    """Mixes ties, huge coefficients, floors, choice groups, prerequisites and dense links."""
    rng = np.random.default_rng(seed)
    highest = int(rng.choice([4, 30, 1000, 10**11]))
    objectives = ["a", "b", "c"][: rng.choice([1, 2, 2, 2, 3])]
    resources = ["cost", "staff", "land", "power"][: rng.integers(1, 5)]
    columns = {
        name: rng.integers(1, highest, project_count) for name in ["a", "b", "c"] + resources
    }
    if seed % 3 == 0:
        columns["a"] = columns["cost"] + highest // 3
    ids = [str(index) for index in range(project_count)]
    rules = []
    if rng.random() < 0.6:
        groups = np.array_split(rng.permutation(ids), rng.integers(4, 9))
        kinds = rng.choice(["at_most_one", "exactly_one"], len(groups), p=[0.8, 0.2])
        rules += [{str(kind): group.tolist()} for kind, group in zip(kinds, groups, strict=True)]
    for _ in range(rng.choice([0, 0, 3])):
        first, second, *others = rng.choice(ids, 5, replace=False).tolist()
        rules += [{"project": first, "requires": [second]}, {"at_most_one": others}]
    share = 0.5 if rules else 1
    limits = [
        {"column": name, "max": int(columns[name].sum() * share * rng.uniform(0.3, 0.7))}
        for name in resources
    ]
    limits[-1]["min"] = limits[-1]["max"] // 2
    pairs = list(itertools.combinations(ids, 2))
    linked_column = rng.choice(["a", "b", "cost"]).item()
    data = {
        "objectives": dict.fromkeys(objectives, "max"),
        "projects": [
            {"id": key} | {name: int(column[index]) for name, column in columns.items()}
            for index, key in enumerate(ids)
        ],
        "limits": [*limits, {"max": int(rng.integers(project_count // 3, project_count))}],
        "rules": rules,
        "links": [
            {"between": pair, linked_column: int(rng.integers(-highest // 4, highest // 2))}
            for pair in rng.permutation(pairs)[: rng.choice([0, 0, 3, len(pairs)])].tolist()
        ],
    }
    if has_tails:
        for project in data["projects"]:
            project["gain"] = {"scenarios": rng.integers(-50, 100, 16).tolist()}
            project["loss"] = {"scenarios": rng.integers(0, 100, 16).tolist()}
        data["metrics"] = {
            "worst gain": {"sum": {"gain": 1}, "tail": {"side": "low", "share": 0.25}},
            "worst loss": {"sum": {"loss": 1}, "tail": {"side": "high", "share": 0.125}},
        }
        data["objectives"] = dict.fromkeys([*objectives[:-1], "worst gain"], "max")
        data["limits"].append({"column": "worst loss", "max": int(rng.integers(200, 500))})
    return data
