"""Brute force for plans with periods, options and scenarios. It imports nothing from the product.

A plan maps each chosen id to (option id, start label). A ledger lists a plan's dated amounts.
"""

import itertools
from fractions import Fraction

from tests.support.brute_force import filter_nondominated


def to_fraction(number):
    return Fraction(str(number))


def wrap_in_list(value):
    return value if isinstance(value, list) else [value]


class PlanOracle:
    def __init__(self, data):
        self.data, self.periods = data, data.get("periods", [None])
        self.rows = {}
        for project in data["projects"]:
            for option in project.get("options", [{"id": None}]):
                row = project | option | {"id": project["id"]}
                for start in row.get("starts", self.periods[:1]):
                    self.rows[project["id"], (option["id"], start)] = row
        cells = [cell for row in self.rows.values() for cell in row.values()]
        count = max([len(cell["scenarios"]) for cell in cells if isinstance(cell, dict)] or [1])
        stated = data.get("scenario_probabilities", [Fraction(1, count)] * count)
        self.probabilities = list(map(to_fraction, stated))
        self.limits = (
            data.get("limits", [])
            + [{"name": "the budget", "column": "cost", "max": data["budget"]}]
            if "budget" in data
            else data.get("limits", [])
        )

    def iterate_plans(self):
        choices = [
            [None, *(key for key in self.rows if key[0] == project["id"])]
            for project in self.data["projects"]
        ]
        return (dict(filter(None, keys)) for keys in itertools.product(*choices))

    def build_ledger(self, plan, column, scenario_index):
        starts = {key: self.periods.index(start) for key, (_, start) in plan.items()}
        ledger = []
        for key, start in starts.items():
            cell = self.rows[key, plan[key]].get(column, 1)
            cell = cell["scenarios"][scenario_index] if isinstance(cell, dict) else cell
            ledger += [(start + age, amount) for age, amount in enumerate(wrap_in_list(cell))]
        for link in self.data.get("links", []):
            if starts.keys() >= set(link["between"]):
                ledger.append((max(map(starts.get, link["between"])), link.get(column, 0)))
        return ledger

    def compute_outcomes(self, plan, name, first=0, last=10**6):
        metric = self.data.get("metrics", {}).get(name, {"sum": {name: 1}})
        growth = 1 + to_fraction(metric.get("discount_rate", 0))
        return [
            sum(
                to_fraction(weight) * to_fraction(amount) / growth**period
                for column, weight in metric["sum"].items()
                for period, amount in self.build_ledger(plan, column, index)
                if first <= period <= last
            )
            for index in range(len(self.probabilities))
        ]

    def compute_total(self, plan, name, first=0, last=10**6):
        if name == "changes":
            today = {
                key: (entry.get("option"), entry.get("start"))
                for key, entry in self.data["current"].items()
            }
            return len({key for key, _ in today.items() ^ plan.items()})
        outcomes = self.compute_outcomes(plan, name, first, last)
        tail = self.data.get("metrics", {}).get(name, {}).get("tail")
        if not tail:
            return sum(map(Fraction.__mul__, self.probabilities, outcomes, strict=True))
        # The variational form of CVaR, which needs no sorting: the optimum is at an outcome.
        sign = 1 if tail["side"] == "high" else -1
        losses = [sign * outcome for outcome in outcomes]
        return sign * min(
            level
            + sum(
                p * max(loss - level, 0) for p, loss in zip(self.probabilities, losses, strict=True)
            )
            / to_fraction(tail["share"])
            for level in losses
        )

    def matches_where(self, row, where):
        return all(
            row[key] not in wrap_in_list(value["not"])
            if isinstance(value, dict)
            else row[key] in wrap_in_list(value)
            for key, value in where.items()
        )

    def iterate_limit_values(self, plan, limit):
        """Yield (side, bound, numerator, denominator) for each group, period and side."""
        where, key = limit.get("where", {}), limit.get("for_each")
        rows = [row for row in self.rows.values() if self.matches_where(row, where)]
        for group in [{key: value} for value in {row[key] for row in rows}] if key else [{}]:
            inside = dict(
                x for x in plan.items() if self.matches_where(self.rows[x], where | group)
            )
            for side in {"min", "max"} & limit.keys():
                if not limit.get("per_period"):
                    yield side, to_fraction(limit[side]), *self.compute_ratio(plan, inside, limit)
                    continue
                bounds = wrap_in_list(limit[side]) * len(self.periods)
                for last in range(len(self.periods)):
                    first = 0 if side == "max" and limit.get("carry_over") else last
                    if bounds[last] is not None:
                        bound = sum(map(to_fraction, bounds[first : last + 1]))
                        yield side, bound, *self.compute_ratio(plan, inside, limit, first, last)

    def compute_ratio(self, plan, inside, limit, *window):
        name = limit.get("column")
        if limit.get("measure") == "average":
            singles = [{key: choice} for key, choice in inside.items()]
            weights = [self.compute_total(single, limit.get("weight")) for single in singles]
            values = [self.compute_total(single, name) for single in singles]
            return sum(w * v for w, v in zip(weights, values, strict=True)), sum(weights)
        whole = self.compute_total(plan, name, *window) if limit.get("measure") == "share" else 1
        return self.compute_total(inside, name, *window), whole

    def satisfies_rule(self, plan, rule):
        if "project" in rule and rule["project"] not in plan:
            return True
        for member in rule.get("after", []):
            if member not in plan:
                return False
            row = self.rows[member, plan[member]]
            cost = row["cost"]["scenarios"][0] if isinstance(row["cost"], dict) else row["cost"]
            wait = row.get("duration", len(wrap_in_list(cost))) + rule.get("lag", 0)
            start, earlier_start = (
                self.periods.index(plan[x][1]) for x in (rule["project"], member)
            )
            if start - earlier_start < wait:
                return False
        kind = next(key for key, value in rule.items() if isinstance(value, list))
        size = len(set(rule[kind]))
        allowed_counts = {
            "exclude": [0],
            "requires_any": range(1, size + 1),
            "at_most_one": [0, 1],
            "exactly_one": [1],
            "all_or_none": [0, size],
        }.get(kind, [size])
        return len(plan.keys() & set(rule[kind])) in allowed_counts

    def is_feasible(self, plan):
        return all(self.satisfies_rule(plan, rule) for rule in self.data.get("rules", [])) and all(
            (bound * denominator - numerator) * (1 if side == "max" else -1) >= 0
            for limit in self.limits
            for side, bound, numerator, denominator in self.iterate_limit_values(plan, limit)
        )

    def compute_gains(self, plan):
        return tuple(
            self.compute_total(plan, name) * (1 if sense == "max" else -1)
            for name, sense in self.data["objectives"].items()
        )

    def compute_front(self):
        feasible = filter(self.is_feasible, self.iterate_plans())
        return filter_nondominated(map(self.compute_gains, feasible))


def decode_portfolio(projects, schedule):
    entries = {key: schedule.get(key, {}) for key in projects}
    return {key: (entry.get("option"), entry.get("start")) for key, entry in entries.items()}
