"""Seeded small instances that mix periods, options, links, every limit and rule, and scenarios."""

import random

RULE_KINDS = ["requires", "requires_any", "at_most_one", "exactly_one", "all_or_none", "include"]
PROBABILITIES = {2: [0.3, 0.7], 3: [0.2, 0.45, 0.35], 5: [0.1, 0.4, 0.05, 0.45, 0]}


def generate_plan(seed, *, scenarios=False, tails=False, project_count=4):
    """Return a document with at most a few hundred plans. `tails` implies `scenarios`."""
    return _PlanGenerator(seed, scenarios or tails, tails).generate_document(project_count)


class _PlanGenerator:
    def __init__(self, seed, has_scenarios, has_tails):
        self.random, self.has_tails = random.Random(seed), has_tails
        self.periods = self.random.choice(
            [[], [2027, 2028, 2029], [2027, 2028, 2029], ["Q1", "Q2"]]
        )
        self.scenario_count = self.random.choice([2, 3, 5]) if has_scenarios else 0

    def is_drawn(self, probability):
        return self.random.random() < probability

    def generate_profile(self, low, high):
        length = self.random.choice([0, 1, 2, 3]) if self.periods or self.is_drawn(0.2) else 0
        amounts = [self.random.randint(4 * low, 4 * high) / 4 for _ in range(length or 1)]
        return amounts if length else amounts[0]

    def generate_amount(self, low, high):
        if self.scenario_count and self.is_drawn(0.7):
            return {
                "scenarios": [self.generate_profile(low, high) for _ in range(self.scenario_count)]
            }
        return self.generate_profile(low, high)

    def generate_row(self):
        row = {
            "cost": self.generate_amount(0, 20),
            "benefit": self.generate_amount(-5, 50),
            "risk": self.random.randint(0, 5),
            "ward": self.random.choice("nse"),
        }
        if self.periods and self.is_drawn(0.8):
            row["starts"] = self.random.sample(self.periods, self.random.choice([1, 2, 2]))
        return row | ({"duration": self.random.randint(0, 2)} if self.is_drawn(0.3) else {})

    def generate_project(self, project_id):
        project = {"id": project_id} | self.generate_row()
        if self.is_drawn(0.3):
            project["options"] = [
                {"id": label} | {k: v for k, v in self.generate_row().items() if self.is_drawn(0.6)}
                for label in ("full", 2)
            ]
        return project

    def generate_limit(self, has_current):
        choose, integer = self.random.choice, self.random.randint
        where = {"where": {"ward": choose(["n", ["n", "s"], {"not": "e"}, {"not": ["n", "s"]}])}}
        group = choose([where, {"for_each": "ward"}, where | {"for_each": "risk"}])
        limits = [
            {"column": choose(["cost", "npv"]), "max": integer(15, 70)} | choose([{}, group]),
            {"min": 1, "max": 2} | choose([{}, where]),
            {"column": "cost", "measure": "share", "max": choose([0.5, 0.75])} | group,
            {"column": choose(["cost", None]), "measure": "share", "min": 0.3} | where,
            {"column": choose(["risk", "npv"]), "measure": "average", choose(["min", "max"]): 2.5}
            | choose([{}, {"weight": "cost"}])
            | choose([{}, group]),
        ]
        yearly = {"per_period": True, "max": [integer(10, 35) for _ in self.periods]}
        if self.periods:
            limits += [
                {"column": "cost", "carry_over": True} | yearly | choose([{}, group, {"min": 1}]),
                {"column": choose(["cost", "npv", None])} | yearly | choose([{}, {"max": 2}]),
                {"column": "cost", "measure": "share", "per_period": True, "max": 0.7} | where,
                {"column": "cost", "measure": "share", "per_period": True, "max": 0.4}
                | {"carry_over": True}
                | choose([{}, where]),
            ]
        if has_current:
            changes = {"column": "changes", "max": integer(1, 3)}
            limits += [
                changes | choose([{}, {"per_period": bool(self.periods)}]),
                changes | group,
                changes | {"measure": "share", "max": 0.7} | where,
                changes | {"min": 1} | choose([{}, where]),
                {"column": "changes", "min": 2},
            ]
        if self.has_tails:
            limits += [
                {"column": "overrun", "max": integer(20, 80)} | choose([{}, group]),
                {"column": "downside", "min": integer(-10, 30)},
            ] * 2
            if self.periods:
                limits.append({"column": "overrun", "carry_over": self.is_drawn(0.5)} | yearly)
        return choose(limits)

    def generate_rule(self, ids):
        if self.periods and self.is_drawn(0.5):
            *earlier, later = sorted(self.random.sample(ids, self.random.choice([2, 2, 3])))
            return {"project": later, "after": earlier, "lag": self.random.choice([0, 0, 1, -1])}
        kind = self.random.choice([*RULE_KINDS, "exclude"])
        rule = {kind: self.random.sample(ids, 1 if kind.endswith("clude") else 2)}
        return rule | ({"project": self.random.choice(ids)} if "requires" in kind else {})

    def generate_document(self, project_count):
        choose, ids = self.random.choice, [f"p{index}" for index in range(project_count)]
        npv = {
            "sum": {"benefit": 1, "cost": -0.5},
            "discount_rate": choose([0, 0.05, 0.0375, 0.25]),
        }
        data = {"projects": list(map(self.generate_project, ids)), "metrics": {"npv": npv}}
        others = {"risk": "min", "cost": "min", "count": "max"}
        if self.periods:
            data["periods"] = self.periods
        if self.is_drawn(0.4):
            others["changes"], data["current"] = "min", {}
            for project in self.random.sample(data["projects"], 2):
                option = {"option": "full"} if "options" in project else {}
                start = {"start": choose(self.periods)} if self.periods else {}
                data["current"][project["id"]] = option | start
        if self.scenario_count and self.is_drawn(0.5):
            data["scenario_probabilities"] = PROBABILITIES[self.scenario_count]
        names = self.random.sample(list(others), choose([0, 1, 1, 2]))
        data["objectives"] = {choose(["npv", "benefit"]): "max"} | {x: others[x] for x in names}
        if self.has_tails:
            share = choose([0.1, 0.25, 0.5, 0.37])
            data["metrics"]["downside"] = npv | {"tail": {"side": "low", "share": share}}
            data["metrics"]["overrun"] = {
                "sum": {"cost": 1},
                "tail": {"side": "high", "share": share},
            }
            data["objectives"] |= choose([{"downside": "max"}, {"overrun": "min"}])
        data["links"] = [
            {"between": self.random.sample(ids, 2), "benefit": self.random.randint(-9, 9)}
            | choose([{}, {"cost": 1.5}])
            for _ in range(choose([0, 1, 3]))
        ]
        data["limits"] = [self.generate_limit("current" in data) for _ in range(choose([1, 2, 3]))]
        data["rules"] = [self.generate_rule(ids) for _ in range(choose([0, 1, 2]))]
        return data | ({"budget": self.random.randint(20, 80)} if self.is_drawn(0.3) else {})
