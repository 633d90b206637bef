import copy
import json
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from moportfolio.core.errors import InputError, format_suggestion
from moportfolio.portfolio.formulation.builder import build_formulation
from moportfolio.portfolio.model import limits
from moportfolio.portfolio.model.instance import Instance

PLAN = {
    "budget": 250,
    "max_projects": 2,
    "projects": [
        {"id": "crm", "cost": 120, "profit": 300, "risk": 40, "region": "north", "year": 2024},
        {"id": "erp", "cost": 200, "profit": 410, "risk": 75, "name": "New ERP", "code": "007"},
        {"id": "sso", "cost": 30.5, "profit": 45, "risk": 5, "region": "north"},
    ],
    "links": [{"between": ["sso", "crm"], "profit": 25, "name": "one login"}],
    "limits": [{"column": "cost", "max": 5, "where": {"region": "north"}}],
    "rules": [{"project": "crm", "requires": ["sso"]}],
}


def build_instance(**changes):
    return Instance.from_dict(PLAN | changes)


def build_profit_document(*profits):
    projects = [{"id": row, "profit": profit} for row, profit in enumerate(profits)]
    return {"objectives": {"profit": "max"}, "projects": projects}


def generate_document(rng):
    digits = rng.choice([2, 9, 35])

    def generate_amount():
        return Decimal(f"{rng.randint(-(10**digits), 10**digits)}e{rng.randint(-4, 1)}")

    ids = [f"p{row}" for row in range(7)]
    wheres = [{}, {"team": "x"}, {"team": "y", "year": 1}, {"team": "nobody"}]
    return {
        "objectives": {"b": "min", "a": "max"},
        "projects": [
            {"id": id_, "team": rng.choice("xy"), "year": rng.randint(1, 2)}
            | {column: generate_amount() for column in "abc"}
            for id_ in ids
        ],
        "links": [
            {"between": rng.sample(ids, 2)}
            | {column: generate_amount() for column in "abc" if rng.random() < 0.5}
            for _ in range(15)
        ],
        "limits": [
            {"max": generate_amount(), "where": where} | column
            for where in wheres
            for column in ({}, {"column": "a"}, {"column": "c"})
        ],
    }


def sum_document_column(plan, chosen, column, where):
    kept = [p for p in plan["projects"] if p["id"] in chosen and where.items() <= p.items()]
    if column is None:
        return len(kept)
    links = [link for link in plan["links"] if set(link["between"]) <= {p["id"] for p in kept}]
    return sum(Fraction(entry.get(column, 0)) for entry in kept + links)


def sum_instance_column(instance, column, mask):
    units = (
        column.linear_coefficients[mask].sum()
        + column.quadratic_coefficients[mask[instance.link_ends].all(axis=1)].sum()
    )
    return Fraction(int(units), 10**column.decimals)


@pytest.mark.parametrize("seed", range(20))
def test_totals_match_plain_sums_also_after_round_trip(seed):
    rng = random.Random(seed)
    plan = generate_document(rng)
    first = Instance.from_dict(plan)
    for instance in (first, Instance.from_dict(first.to_dict())):
        assert list(instance.columns) == ["b", "a", "c"]
        for _ in range(10):
            mask = np.array([rng.random() < 0.7 for _ in instance.ids])
            chosen = set(np.array(instance.ids)[mask])
            for name, column in instance.columns.items():
                assert sum_instance_column(instance, column, mask) == sum_document_column(
                    plan, chosen, name, {}
                )
            for limit, entry in zip(instance.limits, plan["limits"], strict=True):
                expected = sum_document_column(plan, chosen, entry.get("column"), entry["where"])
                assert sum_instance_column(instance, limit.amounts, mask) == expected
                assert (limit.min, limit.max) == (None, entry["max"])


def test_instance_attributes():
    instance = build_instance()
    assert instance.names == ("crm", "New ERP", "sso")
    assert instance.objectives == {"profit": "max", "risk": "min"}
    assert instance.link_ends.tolist() == [[0, 2]]
    assert [(limit.label, limit.column, limit.max) for limit in instance.limits] == [
        ("the budget", "cost", 250),
        ("max_projects", None, 2),
        ("limit 1 (cost <= 5 where region = north)", "cost", 5),
    ]
    (rule,) = instance.rules
    assert (rule.label, rule.project, rule.members) == ('rule 1 ("crm" requires "sso")', 0, (2,))


def test_instance_copies_input_and_export():
    data = copy.deepcopy(PLAN)
    instance = Instance.from_dict(data)
    for changed in (data, instance.to_dict()):
        changed["projects"][0]["cost"] = 0
        changed["rules"][0]["requires"].clear()
    assert json.loads(json.dumps(instance.to_dict())) == PLAN


def test_numeric_types_convert_by_printed_value():
    plan = build_profit_document(
        0.1, np.float32(0.2), np.float64(0.3), np.uint8(4), Decimal("0.500"), -0.0
    )
    profit = Instance.from_dict(plan).columns["profit"]
    assert (profit.linear_coefficients.tolist(), profit.decimals) == ([1, 2, 3, 40, 5, 0], 1)


@pytest.mark.parametrize(("joint", "dtype"), [(0, np.int64), (-1, object)])
def test_columns_leave_int64_before_total_could_overflow(joint, dtype):
    plan = build_profit_document(2**61, 1 - 2**61) | {
        "links": [{"between": [0, 1], "profit": joint}]
    }
    profit = Instance.from_dict(plan).columns["profit"]
    assert profit.linear_coefficients.dtype == profit.quadratic_coefficients.dtype == dtype
    assert profit.linear_coefficients.tolist() == [2**61, 1 - 2**61]


def test_count_defaults_to_project_count_unless_column_exists():
    assert build_instance(objectives={"count": "MAX"}).columns[
        "count"
    ].linear_coefficients.tolist() == [1, 1, 1]
    own = {"objectives": {"count": "Min"}, "projects": [{"id": "a", "count": 9}]}
    assert Instance.from_dict(own).columns["count"].linear_coefficients.tolist() == [9]


def test_instance_keeps_degenerate_limits_and_rules():
    instance = build_instance(
        limits=[{"name": "odd", "min": 3, "max": 1}, {"max": 0, "where": {"code": "7"}}],
        rules=[{"exactly_one": []}, {"project": "erp", "requires": ["erp", "crm", "erp"]}],
    )
    crossed, unmatched = instance.limits[2:]
    assert (crossed.label, crossed.min, crossed.max) == ("odd", 3, 1)
    assert not unmatched.amounts.linear_coefficients.any()
    assert [rule.members for rule in instance.rules] == [(), (1, 0)]


def add_project(**changes):
    return {"projects": [*PLAN["projects"], {"id": "x", "cost": 1, "profit": 1} | changes]}


def set_link(*between, **amounts):
    return {"links": [{"between": between} | amounts]}


def set_where(**conditions):
    return {"limits": [{"max": 1, "where": conditions}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budjet": 1}, 'unknown key "budjet". Did you mean "budget"'),
        ({"format": 2, "future": 1}, "format 2.*Upgrade"),
        ({"projects": []}, "at least one project"),
        ({"projects": [{"ID": "a"}]}, 'project 1: "id" is missing. If "ID"'),
        ({"projects": [{}] * 100_001}, "at most 100,000"),
        (add_project(id="erp"), "project 4 .*project 2 has the same id"),
        (add_project(id=""), "project 4.*id is empty"),
        (add_project(), r'project 4 \("x"\), column "risk": the number is missing'),
        (add_project(Risk=1), 'If "Risk" stands for it'),
        (add_project(risk="12"), 'column "risk".*without quotes'),
        (add_project(risk=True), "expected a number, found true"),
        (add_project(risk=np.True_), "expected a number, found true"),
        (add_project(risk=None), "expected a number, found null"),
        (add_project(risk=float("inf")), "not a finite number"),
        (add_project(risk=10**100), "more than 100 digits"),
        ({"objectives": {}}, "Give 1 to 8"),
        ({"objectives": dict.fromkeys("abcdefghi", "max")}, "found 9"),
        ({"objectives": {"proft": "max"}}, 'Did you mean "profit"'),
        ({"objectives": {"risk": "minimise"}}, 'Did you mean "min"'),
        (set_link("crm", "crm"), "link 1 .*linked to itself"),
        (set_link("crm", "erp", "sso"), "needs two ids and has 3"),
        (set_link("crm", "SSO"), 'unknown id "SSO". Did you mean "sso"'),
        (set_link("crm", "sso", proft=1), 'link 1 .*Did you mean "profit"'),
        (set_link("crm", "sso", profit="1"), "link 1 .*without quotes"),
        ({"limits": [{"column": "cost"}]}, "limit 1: there is no bound"),
        ({"limits": [{"column": "costs", "max": 1}]}, 'limit 1: .*Did you mean "cost"'),
        ({"limits": [{"maximum": 1}]}, 'limit 1: .*Did you mean "max"'),
        (set_where(regoin="north"), 'Did you mean "region"'),
        (set_where(region="no rth"), "letter case, spacing"),
        (set_where(id="CRM"), "letter case, spacing"),
        (set_where(year="2024"), "some have the number 2024, and quotes count"),
        (set_where(code=7), 'some have the text "007"'),
        ({"rules": [{"name": "law"}]}, r'rule 1 \("law"\): the rule says nothing'),
        ({"rules": [{"include": [], "exclude": []}]}, "separate rule"),
        ({"rules": [{"requires": ["crm"]}]}, '"project" is missing'),
        ({"rules": [{"project": "erp", "exclude": ["crm"]}]}, 'use "at_most_one"'),
        ({"rules": [{"include": "crm"}]}, "Write a list of ids"),
        ({"rules": [{"include": ["\x1b[2J"]}]}, r'unknown id "\\x1b\[2J"'),
    ],
)
def test_errors_name_location_and_fix(changes, message):
    with pytest.raises(InputError, match=message):
        build_instance(**changes)


def test_instance_rejects_too_many_limit_amounts(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LIMIT_AMOUNTS", 8)
    with pytest.raises(InputError, match="8 amounts"):
        build_instance(limits=[{"max": 1}] * 3)


def iterate_mutations(node, replacement):
    """Every copy of `node` with one value or one key replaced by `replacement`."""
    yield replacement
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from (
                [*node[:index], new, *node[index + 1 :]]
                for new in iterate_mutations(item, replacement)
            )
    if isinstance(node, dict):
        for key, item in node.items():
            yield from (node | {key: new} for new in iterate_mutations(item, replacement))
            if not isinstance(replacement, list | dict):
                yield {
                    replacement if other == key else other: value for other, value in node.items()
                }


@pytest.mark.parametrize(
    "replacement",
    [None, True, -1, 0.5, "", "where", "[key]", "\ud800", b"x", 1j, [], [[]], {}, {1: 2}],
)
def test_any_mutation_gives_instance_or_one_printable_line(replacement):
    messages = []
    for plan in iterate_mutations(
        PLAN | {"objectives": {"profit": "max"}, "format": 1}, replacement
    ):
        try:
            Instance.from_dict(plan)
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert all(text.isprintable() and text.endswith((".", "?")) for text in messages)


@pytest.mark.parametrize(
    "replacement", [None, True, -1, 10**30, "", "tail", [], [[1]], {}, {"not": 1}]
)
def test_any_mutation_of_plan_gives_instance_or_one_printable_line(replacement):
    estimate = {"low": [1], "likely": [2], "high": [4], "percentiles": [10, 90], "probability": 0.5}
    options = [{"id": "x", "cost": {"scenarios": [1, [2]]}}, {"id": 2, "starts": [1]}]
    document = {
        "periods": [1, 2],
        "metrics": {
            "m": {"sum": {"cost": 1}, "discount_rate": 0.1, "tail": {"side": "low", "share": 0.5}}
        },
        "objectives": {"m": "max"},
        "projects": [
            {"id": "a", "cost": estimate, "duration": 1},
            {"id": "b", "cost": [1], "options": options},
        ],
        "limits": [
            {
                "column": "cost",
                "per_period": True,
                "max": [1, 2],
                "carry_over": True,
                "for_each": "id",
            },
            {
                "column": "cost",
                "measure": "average",
                "weight": "count",
                "max": 1,
                "where": {"id": {"not": ["a"]}},
            },
        ],
        "rules": [{"project": "b", "after": ["a"], "lag": 0}],
        "current": {"b": {"option": 2, "start": 1}},
        "scenario_probabilities": [0.5, 0.5],
        "correlations": [{"column": "cost", "where": {"id": "a"}, "coefficient": 0.5}],
        "sample_count": 4,
    }
    Instance.from_dict(document)
    messages = []
    for mutation in iterate_mutations(document, replacement):
        try:
            build_formulation(Instance.from_dict(mutation))
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert [x for x in messages if not (x.isprintable() and x.endswith((".", "?")))] == []


def test_suggestions_among_many_ids():
    ids = [f"project-{number}" for number in range(5000)]
    assert format_suggestion("projct-4321", ids) == ' Did you mean "project-4321"?'
    assert format_suggestion("zebra", ids) == ""
