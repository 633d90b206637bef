"""A reference implementation that shares no code with the solver, and random instances."""

import itertools
import random
from decimal import Decimal
from fractions import Fraction

RULE_KINDS = [
    "include",
    "exclude",
    "requires",
    "requires_any",
    "at_most_one",
    "exactly_one",
    "all_or_none",
]


def get_objectives(data):
    return data.get("objectives", {"profit": "max", "risk": "min"})


def list_limits(data):
    limits = list(data.get("limits", []))
    if "budget" in data:
        limits.append({"column": "cost", "max": data["budget"]})
    if "max_projects" in data:
        limits.append({"max": data["max_projects"]})
    return limits


def compute_total(data, chosen, column, where=None):
    required_items = (where or {}).items()
    rows = [p for p in data["projects"] if p["id"] in chosen and required_items <= p.items()]
    if column is None:
        return len(rows)
    ids = {row["id"] for row in rows}
    rows += [link for link in data.get("links", []) if ids.issuperset(link["between"])]
    return sum(Fraction(str(row.get(column, 0))) for row in rows)


def satisfies_condition(data, chosen, condition):
    """Whether a set of ids meets one limit or rule."""
    for kind in RULE_KINDS:
        if kind in condition:
            flags = [member in chosen for member in set(condition[kind])]
            if "project" in condition and condition["project"] not in chosen:
                return True
            return {
                "include": all(flags),
                "requires": all(flags),
                "exclude": not any(flags),
                "requires_any": any(flags),
                "at_most_one": sum(flags) <= 1,
                "exactly_one": sum(flags) == 1,
                "all_or_none": all(flags) or not any(flags),
            }[kind]
    activity = compute_total(data, chosen, condition.get("column"), condition.get("where"))
    return (
        Fraction(str(condition.get("min", activity)))
        <= activity
        <= Fraction(str(condition.get("max", activity)))
    )


def list_conditions(data):
    return list_limits(data) + data.get("rules", [])


def iterate_feasible_subsets(data, required=None):
    """Every set of ids that satisfies `required` (by default, every limit and rule)."""
    ids = [project["id"] for project in data["projects"]]
    required = list_conditions(data) if required is None else required
    for flags in itertools.product([0, 1], repeat=len(ids)):
        chosen = set(itertools.compress(ids, flags))
        if all(satisfies_condition(data, chosen, condition) for condition in required):
            yield chosen


def compute_gains(data, chosen):
    """The objective totals, negated where less is better."""
    return tuple(
        compute_total(data, chosen, column) * (1 if sense == "max" else -1)
        for column, sense in get_objectives(data).items()
    )


def is_dominating(point, other):
    return point != other and all(a >= b for a, b in zip(point, other, strict=True))


def filter_nondominated(points):
    kept = []
    for point in sorted(set(points), reverse=True):
        if not any(all(a >= b for a, b in zip(other, point, strict=True)) for other in kept):
            kept.append(point)
    return kept


def compute_true_front(data):
    return filter_nondominated(
        compute_gains(data, chosen) for chosen in iterate_feasible_subsets(data)
    )


def compute_verified_gains(data, front):
    """Assert what every result promises, and return its points."""
    ids = [project["id"] for project in data["projects"]]
    portfolios = [set(itertools.compress(ids, row)) for row in front.selections]
    assert all(
        satisfies_condition(data, chosen, condition)
        for chosen in portfolios
        for condition in list_conditions(data)
    )
    for column in get_objectives(data):
        stated = [Fraction(amount) for amount in front.totals(column)]
        assert stated == [compute_total(data, chosen, column) for chosen in portfolios]
    points = [compute_gains(data, chosen) for chosen in portfolios]
    assert points == filter_nondominated(points)
    assert bool(points) == (front.status in ("complete", "partial"))
    return points


def _select_number_generator(rng, fine):
    generators = [
        lambda: rng.randint(1, 100),
        lambda: rng.randint(1, 100),
        lambda: rng.randint(0, 3),
        lambda: rng.randint(-20, 40),
        lambda: Decimal(rng.randint(-50, 400)) / 100,
        lambda: rng.randint(1, 9) * 10**11 + rng.randint(0, 3),
        lambda: rng.randint(-(10**13), 10**14),
        lambda: 0,
    ]
    if fine:
        generators = [
            lambda: Decimal(rng.randint(-2, 9) * 10**18 // 3 + rng.randint(-1, 1)) / 10**18,
            lambda: rng.randint(1, 4) * 10**24 + rng.randint(0, 3),
        ]
    return rng.choice(generators)


def generate_instance(seed, most_projects=9, fine=()):
    """Mixes every feature. Columns named in `fine` need more than 64 bits."""
    rng = random.Random(seed)
    ids = [f"p{number}" for number in range(rng.randint(max(1, most_projects - 8), most_projects))]
    objectives = [f"goal{number}" for number in range(rng.choice([1, 2, 2, 2, 2, 3, 3, 4, 8]))]
    generators = {
        column: _select_number_generator(rng, column in fine)
        for column in [*objectives, "cost", "staff"]
    }
    data = {
        "projects": [],
        "objectives": {objective: rng.choice(["max", "max", "min"]) for objective in objectives},
        "limits": [],
        "links": [],
        "rules": [],
    }
    if len(objectives) < 8 and rng.random() < 0.2 and "cost" not in fine:
        data["objectives"]["cost"] = "min"
    for id_ in ids:
        new_row = {column: generate() for column, generate in generators.items()} | {
            "area": rng.choice("ns")
        }
        is_duplicate = data["projects"] and rng.random() < 0.15
        data["projects"].append(
            (rng.choice(data["projects"]) if is_duplicate else new_row) | {"id": id_}
        )
    for _ in range(rng.choice([0, 0, 2, len(ids), 3 * len(ids)]) * (len(ids) > 1)):
        columns = rng.sample(list(generators), rng.randint(0, 2))
        amounts = {column: generators[column]() * rng.choice([1, 1, -1]) for column in columns}
        data["links"].append({"between": rng.sample(ids, 2)} | amounts)
    for number in range(rng.randint(0, 3)):
        column = rng.choice(["cost", "cost", "staff", None])
        limit = {"name": f"limit {number}"} | ({"column": column} if column else {})
        if rng.random() < 0.25:
            limit["where"] = {"area": rng.choice("ns")}
        # Bounds that some subset attains exactly exercise the boundary cases.
        sums = sorted(
            compute_total(
                data, set(rng.sample(ids, len(ids) // divisor)), column, limit.get("where")
            )
            for divisor in (2, 3)
        )
        low, high = (Decimal(f"{int(total * 10**18)}e-18") for total in sums)
        limit |= rng.choice([{"max": high}, {"max": high}, {"min": low}, {"min": low, "max": high}])
        data["limits"].append(limit)
    for number in range(rng.choice([0, 0, 1, 2, len(ids) // 2])):
        kind = rng.choice(RULE_KINDS + RULE_KINDS[2:])
        size = 1 if kind in RULE_KINDS[:2] else rng.randint(1, min(4, len(ids)))
        rule = {"name": f"rule {number}", kind: rng.sample(ids, size)}
        data["rules"].append(rule | ({"project": rng.choice(ids)} if "requires" in kind else {}))
    return data
