"""Brute force for plans with periods, options and scenarios. It imports nothing from the product.

A plan maps each chosen id to (option id, start label), followed by any quantity. A *selection*
lists (row, choice) pairs, where the choice of a project that is out is None. A ledger lists a
selection's dated amounts.
"""

import itertools
from fractions import Fraction

import networkx as nx

from tests.support.brute_force import filter_nondominated


def to_fraction(number):
    return Fraction(str(number))


def wrap_in_list(value):
    return value if isinstance(value, list) else [value]


def list_quantities(row):
    if not isinstance(row.get("quantity"), dict):
        return [()]
    step = to_fraction(row["quantity"].get("step", 1))
    first = to_fraction(row["quantity"].get("min", step))
    values = itertools.takewhile(
        lambda value: value <= to_fraction(row["quantity"]["max"]), itertools.count(first, step)
    )
    return [(value,) for value in values if value]


def list_dated_amounts(cell, start, period_count):
    """Return (period index, amount) for a certain `cell`; `start` is None if the project is out."""
    if not isinstance(cell, dict):
        return [] if start is None else list(enumerate(wrap_in_list(cell), start))
    if "by_start" in cell:
        return [] if start is None else list_dated_amounts(cell["by_start"][start], start, 0)
    amounts = cell.get("recurring", cell.get("until_start"))
    first = 10**6 if start is None else start + cell.get("delay", 0)
    if "until_start" in cell:
        periods = range(min(first, period_count))
    elif start is None:
        periods = []
    else:
        periods = range(first, first + cell["life"] if "life" in cell else period_count)
    if isinstance(amounts, list):
        return [(period, amounts[period]) for period in periods if period < period_count]
    return [(period, amounts) for period in periods]


def select_scenario(cell, index):
    return cell["scenarios"][index] if isinstance(cell, dict) and "scenarios" in cell else cell


class PlanOracle:
    def __init__(self, data):
        self.data, self.periods = data, data.get("periods", [None])
        self.rows = {}
        for project in data["projects"]:
            for option in project.get("options", [{"id": None}]):
                row = project | option | {"id": project["id"]}
                for start in row.get("starts", self.periods[:1]):
                    for quantity in list_quantities(row):
                        self.rows[project["id"], (option["id"], start, *quantity)] = row
        cells = [cell for row in self.rows.values() for cell in row.values()]
        count = max(len(x.get("scenarios", [0])) if isinstance(x, dict) else 1 for x in cells)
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

    def build_selection(self, plan, where=None):
        choices = {key: x[:2] if x[-1] is None else tuple(x) for key, x in plan.items()}
        pairs = [(self.rows[item], item[1]) for item in choices.items()]
        pairs += [(row, None) for row in self.data["projects"] if row["id"] not in plan]
        return self.filter_selection(pairs, where)

    def filter_selection(self, selection, where):
        return [pair for pair in selection if self.matches_where(pair[0], where or {})]

    def build_ledger(self, selection, column, scenario_index):
        starts, ledger = {}, []
        for row, choice in selection:
            start = choice and self.periods.index(choice[1])
            starts |= {row["id"]: start} if choice else {}
            cell, factor = select_scenario(row.get(column, 1), scenario_index), 1
            is_baseline = isinstance(cell, dict) and "until_start" in cell
            if choice and choice[2:] and not is_baseline:
                fixed = (None, "count", *row["quantity"].get("fixed_columns", ()))
                factor = 1 if column in fixed else choice[2]
            dated = list_dated_amounts(cell, start, len(self.periods))
            ledger += [(period, to_fraction(amount) * factor) for period, amount in dated]
        for link in self.data.get("links", []):
            if starts.keys() >= set(link["between"]):
                earlier, later = sorted(map(starts.get, link["between"]))
                if later - earlier <= link.get("within", later):
                    ledger.append((later, to_fraction(link.get(column, 0))))
        growth = 1 + to_fraction(self.data.get("escalation", {}).get(column, 0))
        return [(period, amount * growth**period) for period, amount in ledger]

    def compute_outcomes(self, plan, name, first=0, last=10**6):
        return self.sum_columns(self.build_selection(plan), self.get_metric(name), first, last)

    def get_metric(self, name):
        return self.data.get("metrics", {}).get(name, {"sum": {name: 1}})

    def sum_columns(self, selection, metric, first, last):
        growth = 1 + to_fraction(metric.get("discount_rate", 0))
        scales = {
            column: max(abs(row[column]) for row in self.rows.values()) or 1
            for column in (metric["sum"] if metric.get("normalize") else ())
        }
        return [
            sum(
                to_fraction(weight) / scales.get(column, 1) * amount / growth**period
                for column, weight in metric["sum"].items()
                if column not in self.data.get("metrics", {})
                for period, amount in self.build_ledger(selection, column, index)
                if first <= period <= last
            )
            for index in range(len(self.probabilities))
        ]

    def compute_mean(self, selection, metric, first, last):
        outcomes = self.sum_columns(selection, metric, first, last)
        return sum(map(Fraction.__mul__, self.probabilities, outcomes, strict=True))

    def compute_total(self, plan, name, first=0, last=10**6, where=None):
        selection = self.build_selection(plan, where)
        if name == "changes":
            today = decode_portfolio(self.data["current"], self.data["current"])
            chosen = {(row["id"], choice) for row, choice in selection if choice}
            return len({key for key, _ in today.items() ^ chosen})
        return self.evaluate_metric(selection, self.get_metric(name), first, last)

    def list_cell_values(self, selection, metric, first, last):
        key, windows = metric.get("for_each"), [(0, 10**6)]
        rows = [
            row for row in self.rows.values() if self.matches_where(row, metric.get("where", {}))
        ]
        if metric.get("per_period"):
            windows = [(x, x) for x in range(len(self.periods)) if first <= x <= last]
        groups = {tag for row in rows for tag in wrap_in_list(row[key])} if key else [None]
        for group, window in itertools.product(groups, windows):
            members = self.filter_selection(selection, key and {key: group})
            subsets = [[], *([pair] for pair in members)] if metric.get("once") else [members]
            total = max(self.compute_mean(subset, metric, *window) for subset in subsets)
            for kind in metric.keys() & {"cap", "excess", "shortfall"}:
                stated = metric[kind][group] if isinstance(metric[kind], dict) else metric[kind]
                stated = stated[window[0]] if isinstance(stated, list) else stated
                capped = min(total, threshold := to_fraction(stated))
                total = {"cap": capped, "excess": total - capped}.get(kind, threshold - capped)
            yield total * to_fraction(metric.get("weights", {}).get(group, 1))

    def compute_unfunded_cost(self, selection, funds):
        """Every period's supply has an arc to each cost that it may pay, through a share node."""
        graph, total = nx.DiGraph(), 0
        graph.add_nodes_from("st")
        for (row, choice), period in itertools.product(selection, range(len(self.periods))):
            window = (period, period) if "periods" in self.data else (0, 10**6)
            if not (cost := self.compute_mean([(row, choice)], {"sum": {"cost": 1}}, *window)):
                continue
            total += cost
            graph.add_edge((row["id"], period), "t", capacity=cost)
            for fund in (x for x in funds if self.matches_where(row, x.get("where", {}))):
                share, available = (row["id"], period, fund["id"]), fund.get("available")
                capacity = cost * to_fraction(fund.get("max_share", 1))
                graph.add_edge(share, (row["id"], period), capacity=capacity)
                is_carried = fund.get("carry_over") or not isinstance(available, list)
                for index, amount in enumerate(wrap_in_list(available)):
                    if index == period or (is_carried and index < period):
                        supply = 10**30 if amount is None else to_fraction(amount)
                        graph.add_edge("s", ("fund", fund["id"], index, 0), capacity=supply)
                        graph.add_edge(("fund", fund["id"], index, 0), share)
        return total - nx.maximum_flow_value(graph, "s", "t")

    def evaluate_metric(self, selection, metric, first, last):
        if "drawn_from" in metric:
            earlier = itertools.takewhile(
                lambda x: x["id"] != metric["drawn_from"], self.data["funds"]
            )
            return self.compute_unfunded_cost(selection, list(earlier))
        selection = self.filter_selection(selection, metric.get("where"))
        if metric.keys() & {"for_each", "per_period", "once", "cap", "excess", "shortfall"}:
            aggregate = {"sum": sum, "min": min, "max": max}[metric.get("aggregate", "sum")]
            return aggregate(self.list_cell_values(selection, metric, first, last))
        if not (tail := metric.get("tail")):
            return self.compute_mean(selection, metric, first, last) + sum(
                to_fraction(weight) * self.evaluate_metric(selection, inner, first, last)
                for name, weight in metric["sum"].items()
                if (inner := self.data.get("metrics", {}).get(name))
            )
        outcomes = self.sum_columns(selection, metric, first, last)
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
            set(wrap_in_list(row.get(key))).isdisjoint(wrap_in_list(value["not"]))
            if isinstance(value, dict)
            else not set(wrap_in_list(row.get(key))).isdisjoint(wrap_in_list(value))
            for key, value in where.items()
        )

    def iterate_limit_values(self, plan, limit):
        """Yield (side, bound, numerator, denominator) for each group, period and side."""
        where, key = limit.get("where", {}), limit.get("for_each")
        rows = [row for row in self.rows.values() if self.matches_where(row, where)]
        values = {tag for row in rows for tag in wrap_in_list(row[key])} if key else []
        for inside in [where | {key: value} for value in values] if key else [where]:
            for side in {"min", "max"} & limit.keys():
                if not limit.get("per_period"):
                    first = self.periods.index(limit.get("from_period", self.periods[0]))
                    last = self.periods.index(limit.get("to_period", self.periods[-1]))
                    window = (first, last) if limit.keys() & {"from_period", "to_period"} else ()
                    ratio = self.compute_ratio(plan, inside, limit, *window)
                    yield side, to_fraction(limit[side]), *ratio
                    continue
                bounds = wrap_in_list(limit[side]) * len(self.periods)
                for last in range(len(self.periods)):
                    first = 0 if side == "max" and limit.get("carry_over") else last
                    if bounds[last] is not None:
                        bound = sum(map(to_fraction, bounds[first : last + 1]))
                        yield side, bound, *self.compute_ratio(plan, inside, limit, first, last)

    def compute_ratio(self, plan, inside, limit, *window):
        name = limit.get("column")
        if "coefficients" in limit:
            quantities = {key: (*choice[2:], 1)[0] for key, choice in plan.items()}
            terms = limit["coefficients"].items()
            return sum(to_fraction(value) * quantities.get(key, 0) for key, value in terms), 1
        if "confidence" in limit:
            selection, sign = self.build_selection(plan, inside), 1 if "max" in limit else -1
            totals = self.sum_columns(selection, self.get_metric(name), *(window or (0, 10**6)))
            pairs = list(zip(self.probabilities, totals, strict=True))
            return sign * min(
                sign * level
                for level in totals
                if sum(p for p, x in pairs if sign * x <= sign * level)
                >= to_fraction(limit["confidence"])
            ), 1
        if limit.get("measure") == "average":
            singles = [
                ({row["id"]: choice}, {"id": row["id"]})
                for row, choice in self.build_selection(plan, inside)
                if choice
            ]
            weights, values = (
                [self.compute_total(single, column, where=own) for single, own in singles]
                for column in (limit.get("weight"), name)
            )
            return sum(w * v for w, v in zip(weights, values, strict=True)), sum(weights)
        whole = self.compute_total(plan, name, *window) if limit.get("measure") == "share" else 1
        return self.compute_total(plan, name, *window, where=inside), whole

    def satisfies_rule(self, plan, rule):
        if "project" in rule and rule["project"] not in plan:
            return True
        if "option" in rule and plan[rule["project"]][0] != rule["option"]:
            return True
        for member in rule.get("after", []):
            if member not in plan:
                return False
            ((row, _),) = self.build_selection(plan, {"id": member})
            start, earlier_start = (
                self.periods.index(plan[x][1]) for x in (rule["project"], member)
            )
            spend = list_dated_amounts(
                select_scenario(row["cost"], 0), earlier_start, len(self.periods)
            )
            length = (spend[-1][0] if spend else earlier_start) + 1 - earlier_start
            wait = row.get("duration", length) + rule.get("lag", 0)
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
        funds = self.data.get("funds")
        return (
            all(self.satisfies_rule(plan, rule) for rule in self.data.get("rules", []))
            and all(
                (bound * denominator - numerator) * (1 if side == "max" else -1) >= 0
                for limit in self.limits
                for side, bound, numerator, denominator in self.iterate_limit_values(plan, limit)
            )
            and not (funds and self.compute_unfunded_cost(self.build_selection(plan), funds))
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
    return {
        key: (entry.get("option"), entry.get("start"))
        + ((to_fraction(entry["quantity"]),) if "quantity" in entry else ())
        for key, entry in entries.items()
    }
