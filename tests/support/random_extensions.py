"""Adds quantities, calendar amounts, tags, funds, cells and confidence to `random_plans`."""

import itertools
import math
import random

from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan

WHERES = [{"ward": "n"}, {"ward": {"not": "e"}}, {"tags": "a"}, {"tags": {"not": ["b"]}}]
QUANTITIES = [{"max": 3}, {"min": 0.5, "max": 1, "step": 0.25}, {"min": 1, "max": 6}]


def generate_extended_plan(seed):
    """Return a document with three or four projects, and at most a few thousand plans."""
    rng = random.Random(f"extended {seed}")
    kinds = {"scenarios": rng.random() < 0.2, "tails": rng.random() < 0.2}
    data = generate_plan(seed, **kinds, project_count=rng.choice([3, 4]))
    data["limits"], data["rules"] = data["limits"][:1], data["rules"][:1]
    for project in data["projects"]:
        project |= {"tags": rng.sample("abc", rng.choice([0, 1, 2])), "loss": rng.randint(0, 9)}
    data["projects"][0]["tags"] = ["a", "b"]
    extensions = [add_quantity, add_calendar, add_finer_rules, add_cells, add_cells, add_funds]
    for extension in [x for x in [*extensions, add_confidence] if rng.random() < 0.45]:
        extension(rng, data, len(data.get("periods", ())))
    return data


def list_small_seeds(count, max_plan_count=130):
    """Return the first `count` seeds whose plans are quick to enumerate."""

    def is_small(seed):
        ids = [key for key, _ in PlanOracle(generate_extended_plan(seed)).rows]
        return math.prod(1 + ids.count(key) for key in set(ids)) <= max_plan_count

    return list(itertools.islice(filter(is_small, itertools.count()), count))


def list_rows(data):
    return [row for project in data["projects"] for row in [project, *project.get("options", ())]]


def add_quantity(rng, data, _):
    project = rng.choice(data["projects"])
    fixed = {"fixed_columns": ["risk", "loss"]}
    project["quantity"] = rng.choice(QUANTITIES) | rng.choice([{}, fixed, fixed])
    if project["id"] in data.get("current", ()):
        data["current"][project["id"]]["quantity"] = rng.choice([1, 3])
    coefficients = {row["id"]: rng.choice([-1, 0.5, 2]) for row in rng.sample(data["projects"], 3)}
    data["limits"].append({"coefficients": coefficients, "max": rng.randint(1, 5)})


def add_calendar(rng, data, period_count):
    def draw_list():
        return [rng.randint(0, 9) for _ in range(period_count or 1)]

    def draw_amount():
        recurring = {"recurring": rng.choice([3, draw_list()]), "delay": rng.randint(0, 1)}
        by_start = {"by_start": [rng.choice([x, [x, 2]]) for x in draw_list()]}
        return rng.choice([recurring, recurring | {"life": 2}, by_start])

    for row in list_rows(data):
        column = rng.choice(["cost", "benefit"])
        if not isinstance(row.get(column), dict):
            row[column] = draw_amount()
        elif "scenarios" in row[column] and rng.random() < 0.2:
            row[column]["scenarios"][0] = draw_amount()
        elif "scenarios" in row[column]:
            row[column]["scenarios"] = [
                {"recurring": draw_list()} for _ in row[column]["scenarios"]
            ]
    for project in (project for project in data["projects"] if rng.random() < 0.6):
        baseline = rng.choice([4, draw_list()])
        for row in [project, *project.get("options", ())]:
            amount = 2 if rng.random() < 0.1 else baseline
            row["loss"] = {"until_start": amount, "delay": rng.randint(0, 1)}
    data["escalation"] = {rng.choice(["cost", "loss"]): rng.choice([0.04, 0.5])}
    data["metrics"]["npv"]["sum"]["loss"] = -1
    scope = rng.choice([{}, {"where": rng.choice(WHERES)}, {"for_each": "ward"}])
    data["limits"].append({"column": "loss", "max": 14, "per_period": bool(period_count)} | scope)


def add_finer_rules(rng, data, period_count):
    ids, periods = [project["id"] for project in data["projects"]], data.get("periods")
    for link in data["links"]:
        link["within"] = rng.randint(0, 1)
    for project in (project for project in data["projects"][1:] if "options" in project):
        kind = rng.choice(["requires", "requires_any", *["after"] * bool(periods)])
        data["rules"].append({"project": project["id"], "option": "full", kind: ids[:1]})
    window = {rng.choice(["from_period", "to_period"]): periods[1]} if period_count else {}
    scope = rng.choice([{"for_each": "tags"}, {"where": rng.choice(WHERES)}])
    data["limits"].append({"column": "cost", "max": rng.randint(10, 40)} | window | scope)


def add_cells(rng, data, period_count):
    name, key = f"cells{len(data['metrics'])}", rng.choice([None, "cap", "excess", "shortfall"])
    metric = {"sum": {rng.choice(["cost", "benefit", "risk", "count", "loss"]): 1}}
    if rng.random() < 0.35:
        metric = {"sum": {rng.choice(["cost", "risk"]): 1}, "once": True}
    metric |= rng.choice([{"for_each": "ward"}, {"for_each": "tags"}, {"for_each": "tags"}, {}])
    metric |= rng.choice([{}, {}, {"where": rng.choice(WHERES[1:3])}])
    if period_count and rng.random() < 0.4:
        metric["per_period"] = True
    if key:
        thresholds = [1, 7.5, *[[rng.randint(0, 12) for _ in range(period_count)]] * 2]
        metric[key] = rng.choice(thresholds[: 4 if "per_period" in metric else 2])
        if "for_each" in metric and rng.random() < 0.3:
            metric[key] = {group: rng.choice([metric[key], 3]) for group in "abcnse"}
    if "risk" in metric["sum"] and rng.random() < 0.5:
        metric |= {"sum": {"risk": 6}, "normalize": True}
    if "for_each" in metric and rng.random() < 0.5:
        metric["weights"] = {"a": 2, "n": 0.5, "c": 0}
    sense = {"cap": "max", None: rng.choice(["max", "min"])}.get(key, "min")
    if metric.keys() & {"for_each", "per_period"} and rng.random() < 0.4:
        metric["aggregate"] = "min" if sense == "max" else "max"
    data["metrics"][name] = metric
    if rng.random() < 0.3:
        tail = {"downside": 1} if "downside" in data["metrics"] else {}
        terms = {"npv": 1, name: 2 if sense == "max" else -2} | tail
        if key and rng.random() < 0.5:  # a second tier on the same column
            data["metrics"][f"tier of {name}"] = metric | {key: 4}
            terms[f"tier of {name}"] = terms[name] / 4
        data["metrics"][f"sum of {name}"] = {"sum": terms}
        name, sense = f"sum of {name}", "max"
    if rng.random() < 0.65:
        data["objectives"] = dict(list(data["objectives"].items())[:2]) | {name: sense}
        return
    limit = {"column": name} | ({"min": 2} if sense == "max" else {"max": rng.randint(2, 20)})
    is_yearly = "per_period" in metric and name.startswith("cells")
    scopes = [{}, {"per_period": is_yearly}, {"where": WHERES[1]}, {"for_each": "ward"}]
    data["limits"].append(limit | rng.choice(scopes))


def add_funds(rng, data, period_count):
    def draw_available():
        amounts = [rng.choice([None, *range(0, 18, 2)]) for _ in range(period_count)]
        return rng.choice([rng.randint(5, 30), *[amounts] * 2 * bool(amounts)])

    for link in data["links"]:
        link.pop("cost", None)
    wheres = [{"tags": "a"}, {"tags": ["b", "c"]}, {"ward": {"not": "x"}}, {}]
    data["funds"] = [
        {"id": f"f{index}", "available": draw_available(), "carry_over": rng.random() < 0.4}
        | {"where": where, "max_share": rng.choice([1, 1, 0.5, 0.8]) if where else 1}
        for index, where in enumerate(wheres[rng.randint(0, 2) :])
    ]
    data["metrics"]["debt"] = {"drawn_from": rng.choice(data["funds"])["id"]}
    if rng.random() < 0.5:
        data["objectives"] = dict(list(data["objectives"].items())[:2]) | {"debt": "min"}
    elif rng.random() < 0.5:
        data["limits"].append({"column": "debt", "max": rng.randint(0, 15)})


def add_confidence(rng, data, period_count):
    bound = rng.choice([{"column": "cost", "max": 30}, {"column": "benefit", "min": 15}])
    scope = rng.choice([{}, {"per_period": bool(period_count)}, {"where": WHERES[1]}])
    data["limits"].append(bound | scope | {"confidence": rng.choice([0.3, 0.6, 0.8, 1])})
