"""Multi-year plans and uncertain estimates in spreadsheets and input options."""

import json
import random
import re
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import moportfolio as mp
from moportfolio.portfolio.readers.formulas import Vocabulary, parse_formula
from moportfolio.portfolio.writers.template import write_template
from tests.support.plan_oracle import PlanOracle
from tests.support.random_plans import generate_plan
from tests.support.workbooks import build_workbook, get_column

PLAN = [
    [
        "id",
        "option",
        "ward",
        "2027",
        "2028",
        "2029",
        "benefit",
        "risk",
        "earliest start",
        "latest start",
        "after",
        "today",
    ],
    ["study", None, "west", 30, None, None, 0, 1, 2027, 2028, None, 2027],
    ["pipe", "long", "east", None, 210, 90, 700, 4, 2027, 2028, "study"],
    ["pipe", "short", None, None, 80, "-", 260, 2, None, None, None, "yes"],
    ["park", None, "north", None, None, 50, 120, 3],
]
EXPECTED_PROJECTS = [
    {"id": "study", "ward": "west", "benefit": 0, "risk": 1, "today": 2027, "cost": 30}
    | {"starts": [2027, 2028]},
    {
        "id": "pipe",
        "ward": "east",
        "options": [
            {"id": "long", "benefit": 700, "risk": 4, "starts": [2027, 2028], "cost": [210, 90]},
            {
                "id": "short",
                "benefit": 260,
                "risk": 2,
                "starts": [2028],
                "cost": 80,
                "today": "yes",
            },
        ],
    },
    {"id": "park", "ward": "north", "benefit": 120, "risk": 3, "starts": [2029], "cost": 50},
]
YEARS = {"periods": "2027-2029", "maximize": "benefit"}


def format_csv(rows, delimiter=","):
    return "".join(delimiter.join("" if c is None else str(c) for c in row) + "\n" for row in rows)


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "frame"])
def test_read_gives_same_plan_for_all_formats(read_content, kind):
    if kind == "frame":
        instance = mp.Instance.from_frame(
            pd.DataFrame(dict(zip(PLAN[0], row, strict=False)) for row in PLAN[1:]), **YEARS
        )
    else:
        contents = {"csv": format_csv(PLAN), "tsv": format_csv(PLAN, "\t")}
        instance = read_content(contents.get(kind) or build_workbook(A=PLAN), f"a.{kind}", **YEARS)
    assert instance.to_dict() == {
        "periods": [2027, 2028, 2029],
        "objectives": {"benefit": "max"},
        "projects": EXPECTED_PROJECTS,
        "rules": [{"project": "pipe", "after": ["study"]}],
        "current": {"study": {"start": 2027}, "pipe": {"option": "short", "start": 2028}},
    }


def test_budgets_metrics_and_limits_sheets(read_content):
    content = build_workbook(
        projects=PLAN,
        settings=[["maximize", "NPV"], ["minimize", "changes"]],
        Budgets=[
            ["name", "column", 2027, "FY 2028", 2029, "carry over", "where"],
            ["capital", None, 100, "$250", 0, "yes"],
            ["grant", "cost", 50, "none", 70, None, "ward != east"],
        ],
        Metrics=[["name", "formula", "discount rate"], ["npv", "Benefit − cost", (0.04, "0%")]],
        Limits=[
            ["column", "measure", "min", "max", "weight", "for each", "where ward", "limit"],
            ["cost", "Share", (0.25, "0%"), None, None, None, "east, North"],
            ["risk", "average", None, 2.5, "cost", "ward"],
            [*[None] * 7, "at most 2 projects"],
        ],
    )
    document = read_content(content, "a.xlsx").to_dict()
    assert document["objectives"] == {"npv": "max", "changes": "min"}
    assert document["metrics"] == {
        "npv": {"sum": {"benefit": 1, "cost": -1}, "discount_rate": 0.04}
    }
    yearly = {"column": "cost", "per_period": True}
    assert document["limits"] == [
        {"name": "capital", "max": [100, 250, 0], "carry_over": True} | yearly,
        {"name": "grant", "max": [50, None, 70], "where": {"ward": {"not": "east"}}} | yearly,
        {"column": "cost", "min": 0.25, "measure": "share", "where": {"ward": ["east", "north"]}},
        {"column": "risk", "max": 2.5, "measure": "average", "weight": "cost", "for_each": "ward"},
        {"max": 2},
    ]


SHARE = {"column": "cost", "min": 0.3, "measure": "share"}
YEARLY = {"column": "cost", "per_period": True}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("share of cost>=30% where ward=east", SHARE | {"where": {"ward": "east"}}),
        ("at least 30% of spend in east wards", SHARE | {"where": {"ward": "east"}}),
        ("At least 30% of cost in North", SHARE | {"where": {"ward": "north"}}),
        ("share cost >= 0.3 for each ward", SHARE | {"for_each": "ward"}),
        ("average risk at most 2.8", {"column": "risk", "max": 2.8, "measure": "average"}),
        (
            "mean risk weighted by cost<=3",
            {"column": "risk", "max": 3, "measure": "average", "weight": "cost"},
        ),
        ("count<=1 where ward=east or west", {"max": 1, "where": {"ward": ["east", "west"]}}),
        (
            "count>=1 where ward not in (east, west)",
            {"min": 1, "where": {"ward": {"not": ["east", "west"]}}},
        ),
        (
            "count<=1 where ward=not east and risk=3",
            {"max": 1, "where": {"ward": {"not": "east"}, "risk": 3}},
        ),
        ("cost<=1,500 per year", YEARLY | {"max": 1500}),
        (
            "cost<=10/20/30 per year with carry-over",
            YEARLY | {"max": [10, 20, 30], "carry_over": True},
        ),
        ("cost per year at most 10,20,30", YEARLY | {"max": [10, 20, 30]}),
        ("2028<=99", YEARLY | {"max": [None, 99, None]}),
        ("changes<=2", {"column": "changes", "max": 2}),
    ],
)
def test_limit_expressions(read_content, text, expected):
    assert read_content(format_csv(PLAN), **YEARS, limit=text).to_dict()["limits"] == [expected]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": "cost<=10/20 per year"}, "2 bounds for 3 periods"),
        ({"limit": "cost<=110,120,130 per year"}, "one number or one for each period"),
        ({"limit": "share of cost>=30%"}, "a share needs the projects"),
        ({"limit": "share of cost>=30 where ward=east"}, "between 0% and 100%"),
        ({"limit": "average risk<=30%"}, "no defined base"),
        ({"limit": "count<=1 where ward=east, wst"}, 'Did you mean "west"'),
        ({"limit": "at least 30% of cost in coastal areas"}, '"coastal areas" is unknown'),
        ({"metric": "net=benfit-cost"}, 'Did you mean "benefit"'),
        ({"metric": "net=benefit discounted at 5"}, "means 500%"),
        ({"metric": "risk=benefit"}, "already a column"),
        ({"periods": "2028-2029"}, 'row 2, column "earliest start": "2027" is outside the periods'),
        ({"periods": "2027,2027"}, "--periods: cannot read"),
        ({"periods": None, "slip": 1, "current": None}, "--slip needs periods"),
        ({"cell": "4:option=long"}, 'rows 3 and 4 both have the id "pipe"'),
        ({"cell": "3:today=2028"}, "marks 2 of its options"),
        ({"cell": "3:2028=n/a"}, 'row 3, column "2028": "n/a"'),
        ({"cell": "2:earliest start=2029"}, "row 2: the earliest start, 2029, is after the latest"),
        ({"include": "prak"}, '--include: .*Did you mean "park"'),
        ({"maximize": "worst 10% of benefit"}, "needs uncertain amounts"),
    ],
)
def test_plan_error_names_cause(read_content, options, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(format_csv(PLAN), **YEARS | options)


@pytest.mark.parametrize("spelling", ["PIPE", "pipe.", "ｐｉｐｅ"])
def test_read_rejects_options_with_two_id_spellings(read_content, spelling):
    rows = [*PLAN[:3], [spelling, *PLAN[3][1:]], *PLAN[4:]]
    with pytest.raises(mp.InputError, match='row 4: the id .* is almost that of "pipe", in row 3'):
        read_content(format_csv(rows), **YEARS)


def test_read_separates_similar_ids_with_same_options(read_content):
    text = "id,option,profit,risk\nA,full,2,2\nA,half,1,1\na,full,4,4\na,half,3,3\n"
    assert read_content(text, option_column="option").ids == ("A", "a")


def test_year_and_estimate_columns_have_no_effect_until_declared(read_content):
    text = "id,cost 2027,cost 2028,gain,gain low,gain high,after\na,1,2,5,4,9,\nb,3,4,6,1,7,a\n"
    instance = read_content(text, maximize="gain")
    assert get_column(instance, "cost 2028") == [2, 4]
    assert (instance.periods, instance.rules, get_column(instance, "gain")) == ((), (), [5, 6])
    assert re.search('--periods 2027-2028.*--uncertain "gain"', " ".join(instance.source.notes))


def test_read_spreads_cost_over_duration_and_keeps_year_columns(read_content):
    text = (
        "id,cost,duration,start,staff 2028,staff 2029,benefit\na,100,3,2027,,2,1\nb,9,,2029,,,1\n"
    )
    instance = read_content(text, **YEARS, limit="staff<=3 per year")
    assert get_column(instance, "cost") == [list(map(Decimal, ["33.333", "33.334", "33.333"])), 9]
    assert get_column(instance, "staff") == [[0, 0, 2], 0]
    assert get_column(instance, "starts") == [None, [2029]]


@pytest.mark.parametrize("seed", range(10))
def test_slip_never_moves_spend_past_last_budgeted_year(read_content, seed):
    rng, years = random.Random(seed), list(range(2030, 2036))
    rows = [[rng.choice([0, 0, 7]) for _ in years[:5]] + [0] for _ in range(12)]
    rows = [row for row in rows if any(row)]
    slip, budgeted_count = rng.randint(0, 3), rng.choice([5, 6])
    caps = "/".join(["9"] * budgeted_count + ["none"] * (6 - budgeted_count))
    instance = read_content(
        format_csv([["id", *years], *([f"p{index}", *row] for index, row in enumerate(rows))]),
        periods=years,
        slip=slip,
        objectives={"count": "max", "changes": "min"},
        limit=f"cost<={caps} per year",
    )
    for row, project in zip(rows, instance.projects, strict=True):
        first, *_, last = [index for index, amount in enumerate(row) if amount] * 2
        shifts = [shift for shift in range(slip + 1) if last + shift < budgeted_count]
        assert project["starts"] == [years[first + shift] for shift in shifts]
        assert instance.current[project["id"]].start == years[first]


def test_include_exclude_and_current_apply_to_json(read_content):
    projects = [{"id": key, "name": key.upper() * 2, "gain": 2, "now": key == "c"} for key in "abc"]
    options = {"objectives": {"gain": "max", "changes": "min"}, "include": "AA", "exclude": ["b"]}
    content = json.dumps({"projects": projects})
    front = mp.solve(read_content(content, "a.json", current="now", **options), threads=1)
    assert [(list(portfolio.projects), portfolio.totals["changes"]) for portfolio in front] == [
        (["a", "c"], 1)
    ]
    with pytest.raises(mp.InputError, match="with --current"):
        read_content(content, "a.json", **options)


def test_for_each_merges_spellings_of_value(read_content):
    text = "id,ward\na,Old Town\nb,old  town.\nc,Docks\n"
    instance = read_content(text, maximize="count", limit="count<=1 for each ward")
    assert [limit.amounts.linear_coefficients.tolist() for limit in instance.limits] == [
        [1, 1, 0],
        [0, 0, 1],
    ]


def test_where_keeps_options_of_project_together(read_content):
    instance = read_content(format_csv(PLAN), **YEARS, where="ward=east", ignore="after")
    assert [option["id"] for option in instance.projects[0]["options"]] == ["long", "short"]
    assert instance.ids == ("pipe",)


def test_read_preserves_user_changes_column(read_content):
    instance = read_content("id,changes,now\na,5,x\nb,7,\n", maximize="changes", current="now")
    assert mp.solve(instance, threads=1)[0].totals["changes"] == 12


ESTIMATES = (
    "id,cost low,cost,Cost (high),profit low,profit,profit high,Probability,Risk group\n"
    "a,8,10,20,30,50,90,60%,chips\nb,,5,,,20,,0.5,Chips\nc,1,2,3,,7,,,\n"
)


def test_tail_objective_declares_used_estimates(read_content):
    objectives = ["profit", "Worst 10% of PROFIT"]
    instance = read_content(ESTIMATES, maximize=objectives, limit="worst 5% of cost<=25")
    document = instance.to_dict()
    assert document["metrics"] == {
        "worst 10% of profit": {"sum": {"profit": 1}, "tail": {"side": "low", "share": 0.1}},
        "worst 5% of cost": {"sum": {"cost": 1}, "tail": {"side": "high", "share": 0.05}},
    }
    assert get_column(instance, "cost") == [
        {"low": 8, "likely": 10, "high": 20},
        5,
        {"low": 1, "likely": 2, "high": 3},
    ]
    assert [project["profit"] for project in document["projects"]] == [
        {"low": 30, "likely": 50, "high": 90, "probability": 0.6},
        {"likely": 20, "probability": 0.5},
        7,
    ]
    assert document["correlations"] == [
        {"column": column, "where": {"Risk group": labels}, "coefficient": 0.5}
        for column, labels in (("profit", ["chips", "Chips"]), ("cost", "chips"))
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": "2:cost low=25"}, "row 2: .*low <= likely <= high, got 25, 10, 20"),
        ({"cell": "2:cost low="}, 'row 2: .*Fill in "cost low"'),
        ({"cell": "3:probability=-1"}, 'row 3, column "Probability": a probability lies between'),
        ({"maximize": "highest 10% of profit"}, "high"),
        ({"maximize": "worst 0% of profit"}, "cannot read the tail"),
        ({"uncertain": "cost", "cell": "1:cost=1"}, "not under the header"),
    ],
)
def test_estimate_error_names_cause(read_content, options, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(ESTIMATES, **{"maximize": "profit", "uncertain": ["cost", "profit"]} | options)


def test_total_range_follows_yearly_profile(read_content):
    text = "id,2027,2028,cost low,cost high,benefit\na,30,10,20,80,1\n"
    assert get_column(read_content(text, **YEARS, uncertain="cost"), "cost") == [
        {"low": [15, 5], "likely": [30, 10], "high": [60, 20]}
    ]


@pytest.mark.parametrize("seed", range(20))
def test_formula_matches_reference_evaluation(seed):
    rng, values = random.Random(seed), {"cost": 3, "net-gain": -5, "staff 2027": 7, "CO2 (t)": 11}

    def generate_expression(depth):
        if not depth:
            name = rng.choice(list(values))
            return rng.choice([name, name.upper(), f'"{name}"', f"[{name}]"]), values[name]
        (left, left_value), (right, right_value) = (generate_expression(depth - 1) for _ in "ab")
        return rng.choice(
            [
                (f"{left} + {right}", left_value + right_value),
                (f"{left} - ({right})", left_value - right_value),
                (f"-2.5*({left})", Fraction(-5, 2) * left_value),
                (
                    f"({left}) / 8 + ({right}) * 30%",
                    Fraction(5 * left_value + 12 * right_value, 40),
                ),
            ]
        )

    text, expected = generate_expression(3)
    coefficients = parse_formula(text, Vocabulary(list(values)), "--metric").metric["sum"]
    assert sum(Fraction(value) * values[name] for name, value in coefficients.items()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a * b",
        "1 / a",
        "a / 0",
        "a + 1",
        "a +",
        "(a",
        "a)",
        "",
        "(" * 50 + "a",
        "open('x')",
        "a ** 2",
    ],
)
def test_formula_parser_rejects_nonlinear_expression(text):
    with pytest.raises(mp.InputError, match="^--metric: "):
        parse_formula(text, Vocabulary(["a", "b"]), "--metric")


@pytest.mark.parametrize("seed", range(24))
def test_random_plan_round_trips_through_workbook(tmp_path, seed):
    instance = mp.Instance.from_dict(
        generate_plan(seed, scenarios=seed % 3 > 0, tails=seed % 3 > 1)
    )
    mp.write(instance, tmp_path / "plan.xlsx")
    actual = PlanOracle(mp.read(tmp_path / "plan.xlsx").to_dict())
    assert actual.compute_front() == PlanOracle(instance.to_dict()).compute_front()


@pytest.mark.parametrize("family", ["multi-year", "uncertain", "scenarios"])
def test_generated_plans_convert_to_workbook(tmp_path, family):
    instance = mp.generate(12, family=family, **{"scenarios": 20} if family == "scenarios" else {})
    mp.write(instance, tmp_path / "plan.xlsx")
    actual = mp.read(tmp_path / "plan.xlsx")
    assert actual.objectives == instance.objectives
    for name, column in instance.columns.items():
        assert (
            actual.columns[name].linear_coefficients.tolist() == column.linear_coefficients.tolist()
        )


@pytest.mark.parametrize("kind", ["basic", "multi-year", "uncertain"])
def test_template_reads_same_after_resave(tmp_path, kind):
    write_template(path := tmp_path / "plan.xlsx", kind)
    expected = mp.read(path)
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, engine="openpyxl")
    edited = {}
    for name, frame in sheets.items():
        header, *rows = frame.where(frame.notna(), None).values.tolist()
        header = [str(cell).title() if name != "projects" else cell for cell in header]
        edited[name.title()] = [["Draft of 3 May"], [], header, *rows[:1], [], *rows[1:]]
    path.write_bytes(build_workbook(**edited))
    assert mp.read(path).to_dict() == expected.to_dict()
