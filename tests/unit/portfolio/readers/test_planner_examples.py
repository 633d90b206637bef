"""Funds, calendar amounts, quantities and formulas, typed as a planner would type them."""

from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.core.errors import reword_options
from moportfolio.portfolio.writers.template import write_template
from tests.support.workbooks import build_workbook


def build_sheets(**texts):
    """Return a workbook from lines that "/" separates, with cells that "|" separates."""

    def parse_cell(cell):
        return int(cell) if cell.lstrip("-").isdigit() else cell or None

    return build_workbook(
        **{
            name: [[parse_cell(x.strip()) for x in line.split("|")] for line in text.split(" / ")]
            for name, text in texts.items()
        }
    )


BRIDGE = "Name|Area|Cost (k£)|Value / Bridge|Roads|100|10 / Park|Leisure|20|1"
WARDS = "id|ward|benefit|people / a|north|10|100 / b|north|9|100 / c|south|4|20"
STAFF = "id|staff 2027|staff 2028|npv / a|30|30|500 / b|12|15|900 / c|0|20|1000"
TWO = {"max_projects": 2}
YEARS = {"periods": "2027-2028"}
# name: (sheets, options, the objective values of the front)
EXAMPLES = {
    "funds": (
        {
            "projects": BRIDGE,
            "Funds": "Fund|Available (k£)|Max share|Where / Grant|35|50%|area = roads / Bond|85"
            " / Total|120",
        },
        {"maximize": "value", "minimize": "drawn from bond"},
        [(11, 85), (10, 65), (1, 20), (0, 0)],
    ),
    "fund options": (
        {"projects": BRIDGE},
        {"maximize": "value", "fund": ["grant: 35, max share 50%, where area=roads", "bond: 85"]},
        [(11,)],
    ),
    "yearly funds": (
        {
            "projects": "id|2027|2028|value / a|0|90|5 / b|20|0|1",
            "funds": "name|2027|2028|carry over / tax|50|50|yes",
        },
        {"maximize": "value"},
        [(5,)],
    ),
    "recurring": (
        {
            "projects": "id|start|running cost|value / a|2027|30|5 / b|2028|30|4",
            "columns": "column|timing / running cost|every year from its start",
            "budgets": "name|column|2027|2028 / cap|running cost|40|40",
        },
        {"maximize": "value"},
        [(5,)],
    ),
    "life": (
        {"projects": "id|cost|duration|saving|useful life / a|10|2|5|3 / b|10|1|7|"},
        {
            "periods": "2027-2031",
            "maximize": "saving",
            "timing": "saving=every year after it ends, for useful life years",
        },
        [(43,)],
    ),
    "fixed years": (
        {"projects": "id|start|avoided 2027|avoided 2028 / repair|2028|90|90"},
        {**YEARS, "maximize": "avoided", "role": "avoided 2027=fixed years"},
        [(90,)],
    ),
    "doing nothing": (
        {
            "projects": "id|option|km|cost|poor km|start / a|patch|8|5|8|2027 / a|rebuild|8|9||2027"
            " / b||2|3|2|2027 / c||10|4|0|2027",
            "columns": "column|timing / poor km|until it ends",
        },
        {**YEARS, "minimize": "cost", "limit": "poor km <= 10% of all km per year from 2028"},
        [(5,)],
    ),
    "doing nothing by ward": (
        {
            "projects": "id|option|ward|cost|loss / a|patch|x|5|8 / a|rebuild|x|9| / b||x|3|4"
            " / c||y|4|7",
            "columns": "column|timing / loss|until it starts",
        },
        {"minimize": "cost", "limit": "loss <= 7 for each ward"},
        [(5,)],
    ),
    "escalation": (
        {"projects": "id|2027|2028|must / a|100|100|in", "settings": "escalation|4%"},
        {**YEARS, "minimize": "cost"},
        [(204,)],
    ),
    "partial funding": (
        {"projects": "id|cost|value|Minimum award / a|60|90|50% / b|60|72|50%"},
        {"maximize": "value", "budget": 100},
        [(Decimal("137.52"),)],
    ),
    "partial option": (
        {"projects": "id|cost|value / a|60|90 / b|60|72"},
        {"maximize": "value", "budget": 100, "partial": "50% in steps of 1%"},
        [(Decimal("137.52"),)],
    ),
    "quantities": (
        {
            "projects": "id|cost|value|setup|Min units|Max units / bus|7|3|2|2|4000",
            "columns": "column|per unit / setup|no",
        },
        {"maximize": "value - setup", "budget": 7003},
        [(2998,)],
    ),
    "within": (
        {
            "projects": "id|cost|start|must / main|50|2027|in / street|50|2031|in",
            "links": "project|with|cost|Within (years) / main|street|-20|1",
        },
        {"periods": "2027-2031", "minimize": "cost"},
        [(100,)],
    ),
    "rule on one option": (
        {
            "projects": "id|option|cost|value|requires / plant|large|60|20|substation"
            " / plant|small|40|10|none / substation||50|0"
        },
        {"maximize": "value", "budget": 70},
        [(10,)],
    ),
    "stage gate": (
        {
            "projects": "id|cost|profit|probability|if succeeds / trial|10|0|30%"
            " / phase 2|100|300||trial"
        },
        {"maximize": "profit - cost"},
        [(50,)],
    ),
    "tags": (
        {"projects": "id|theme|cost / a|sport, education|10 / b|sport|9 / c|education|2"},
        {"maximize": "cost", "limit": "cost <= 10 for each theme"},
        [(11,)],
    ),
    "range of periods": (
        {"projects": "id|2027|2028|2029|value / a|6|0|50|3 / b|0|6|0|2 / c|0|0|9|1"},
        {"periods": "2027-2029", "maximize": "value", "limit": "cost<=10 in the first two years"},
        [(4,)],
    ),
    "once": (
        {"projects": "id|system|population / a|x|100 / b|x|100 / c|y|60"},
        {**TWO, "maximize": "population once for each system"},
        [(160,)],
    ),
    "largest of a group": (
        {"projects": "id|system|cost|population / a|x|9|100 / b|x|1|40 / c|y|1|60 / d||0|7"},
        {"budget": 2, "maximize": "largest population once for each system"},
        [(160,)],
    ),
    "per head of the largest": (
        {"projects": "id|ward|benefit|people / a|north|10|100 / b|north|9|50 / c|south|4|20"},
        {**TWO, "maximize": "min(benefit for each ward divided by largest people)"},
        [(Decimal("0.1"),)],
    ),
    "two tiers": (
        {"projects": "id|cost|value / a|3|10 / b|1|3 / c|1|6"},
        {"maximize": "value - 2 * excess(cost, 3) - 5 * excess(cost, 4)"},
        [(14,)],
    ),
    "resized since today": (
        {"projects": "id|cost|Max units|today|today quantity / bus|7|9|yes|4"},
        {"minimize": "changes", "maximize": "cost", "current": "today"},
        [(63, 1), (28, 0)],
    ),
    "coverage": (
        {
            "projects": "id|serves / a|Ash, Elm / b|elm, Oak / c|Fir",
            "groups": "village|people / Ash|10 / Elm|50 / Oak|15 / Fir|12",
        },
        {**TWO, "maximize": "people once for each serves", "tags": "serves"},
        [(77,)],
    ),
    "groups in the last column": (
        {"projects": "id|serves / a|Ash / b|Elm", "groups": "people|village / 10|Ash / 50|Elm"},
        {"max_projects": 1, "maximize": "people once for each serves"},
        [(50,)],
    ),
    "targets": (
        {"projects": WARDS, "groups": "ward|target / north|12 / south|5"},
        {**TWO, "minimize": "shortfall(benefit for each ward, target)"},
        [(3,)],
    ),
    "fairness": (
        {"projects": WARDS},
        {**TWO, "maximize": ["benefit", "min(benefit for each ward)"]},
        [(19, 0), (14, 4)],
    ),
    "per head": (
        {"projects": WARDS},
        {**TWO, "maximize": "min(benefit for each ward divided by people)"},
        [(Decimal("0.1"),)],
    ),
    "one group": ({"projects": WARDS}, {"maximize": "benefit where ward = South"}, [(4,)]),
    "shared cost": (
        {"projects": "id|street|cost|trench|must / a|x|60|40|in / b|x|60|40|in / c|x|60|40|in"},
        {"minimize": "cost + trench once for each street"},
        [(220,)],
    ),
    "level budget": (
        {"projects": "id|cost|latest start|must / a|60|2028|in / b|50|2028|in"},
        {**YEARS, "minimize": "max(cost per year)"},
        [(60,)],
    ),
    "soft limit": (
        {"projects": STAFF, "metrics": "name|formula / net|npv - 80 * excess(staff per year, 40)"},
        {**YEARS, "maximize": "net"},
        [(1900,)],
    ),
    "downside": (
        {
            "projects": "id|profit / safe|4 / bold|5",
            "scenarios": "project|column|bad|good / bold|profit|-10|20",
            "metrics": "name|formula|tail / downside|profit|worst 50%",
        },
        {"maximize": "profit + downside"},
        [(8,)],
    ),
    "normalized": (
        {"projects": "id|strategy|safety / a|5|20 / b|1|100"},
        {"max_projects": 1, "maximize": "normalized(60 * strategy + 40 * safety)"},
        [(68,)],
    ),
    "confidence": (
        {
            "projects": "id|cost|value / a|50|5 / b|40|4",
            "scenarios": "project|column|usual|bad / a|cost|40|90 / |probability|80%|20%",
        },
        {"maximize": "value", "limit": "cost<=100 with 90% confidence"},
        [(5,)],
    ),
    "ratio limit": (
        {"projects": "id|cost|benefit / a|10|30 / b|10|5 / c|20|10"},
        {"maximize": "benefit", "limit": "benefit / cost >= 1.5"},
        [(35,)],
    ),
}


def solve_values(instance):
    front = mp.solve(instance)
    assert front.status == "complete"
    return [pytest.approx(list(map(float, values))) for values in front.values]


@pytest.mark.parametrize("name", EXAMPLES)
def test_workbook_solves_to_expected_front_and_converts(read_content, tmp_path, name):
    sheets, options, expected = EXAMPLES[name]
    instance = read_content(build_sheets(**sheets), "plan.xlsx", **options)
    expected = [list(map(float, values)) for values in expected]
    assert solve_values(instance) == expected
    mp.write(instance, tmp_path / "copy.xlsx")
    assert solve_values(mp.read(tmp_path / "copy.xlsx")) == expected


@pytest.mark.parametrize("kind", ["funded", "assets"])
def test_template_solves_and_prints_its_terms(run_cli, tmp_path, kind):
    write_template(path := tmp_path / "plan.xlsx", kind)
    result = run_cli("convert", path, "--out", tmp_path / "copy.xlsx")
    assert "every year after it ends" in " ".join(result.out.split())
    assert len(mp.solve(mp.read(tmp_path / "copy.xlsx"), tolerance=0.05)) > 1


def test_convert_keeps_pin(tmp_path):
    write_template(path := tmp_path / "plan.xlsx", "multi-year")
    instance = mp.read(path).replace(pin={"bridge": {"option": "new", "start": 2029}})
    mp.write(instance, tmp_path / "copy.xlsx")
    rule = mp.read(tmp_path / "copy.xlsx").to_dict()["rules"][-1]
    assert rule["choice"] == {"option": "new", "start": 2029}


def test_convert_keeps_mixed_timings_and_sparse_limits(tmp_path):
    amounts = [
        {"recurring": 3, "delay": 1, "life": 5},
        {"recurring": [4, 0, 2]},
        {"by_start": [9, [5, 1], 2]},
        {"until_start": [1, 2, 3]},
        [2, 1],
    ]
    document = {
        "periods": [2027, 2028, 2029],
        "objectives": {"gain": "max"},
        "projects": [
            {"id": f"p{index}", "gain": amount, "starts": [2027, 2028], "kind": ["a, b"]}
            for index, amount in enumerate(amounts)
        ],
        "limits": [{"coefficients": {"p0": 2, "p1": -1.5}, "max": 1}],
    }
    mp.write(mp.Instance.from_dict(document), tmp_path / "copy.xlsx")
    copy = mp.read(tmp_path / "copy.xlsx").to_dict()
    assert [project["gain"] for project in copy["projects"]] == amounts
    assert copy["projects"][0]["kind"] == ["a, b"]
    assert copy["limits"] == document["limits"]


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"maximize": "benefit / people"}, "is a ratio.*two objectives"),
        ({"maximize": "benefit for each ward"}, "Say how they combine"),
        ({"maximize": "min(benefit)"}, 'needs "for each'),
        ({"minimize": "max(benefit per year)"}, "needs periods"),
        ({"minimize": "drawn from bond"}, "there are no funds"),
        ({"maximize": "worst 10% of benefit - people"}, "put brackets"),
        ({"maximize": "min(people for each ward divided by benefit)"}, '"north" have 2 values'),
        ({"maximize": "largest people once per year"}, '"largest" needs a group'),
        ({"maximize": "benefit", "timing": "people=sometimes"}, "cannot read the timing"),
        ({"maximize": "benefit", "timing": "people=fixed years"}, "a column for each year"),
        ({"maximize": "benefit", "limit": "people<=9 with 90 confidence"}, "between 0% and 100%"),
        ({"maximize": "benefit", "cost": "people", "fund": "a: none"}, '"unlimited"'),
        ({"maximize": "benefit", "budget": 5}, "column that the budget sums"),
    ],
)
def test_read_raises_input_error_with_description_free_of_options(read_content, options, pattern):
    with pytest.raises(mp.InputError, match=pattern) as raised:
        read_content(build_sheets(projects=WARDS), "plan.xlsx", **options)
    assert " --" not in raised.value.description


def test_reword_options_keeps_quoted_text():
    note = 'The ids are from column "--a; --b"; --id names another.'
    assert reword_options(note) == 'The ids are from column "--a; --b".'


def test_read_orders_rule_columns_by_first_filled_cell(read_content):
    instance = read_content("id,profit,risk,requires,must\na,1,2,,in\nb,3,4,a,\n")
    assert [rule.kind for rule in instance.rules] == ["include", "requires"]


def test_read_names_pdf(read_content):
    with pytest.raises(mp.InputError, match="this is a PDF"):
        read_content(b"%PDF-1.7\n", "plan.csv")


def test_read_uses_total_of_row_without_years(read_content):
    text = "id,2027,2028,All years,value\na,NULL,NULL,30,1\nb,5,6,11,2\n"
    instance = read_content(text, periods="2027-2028", maximize="value", budget=35)
    assert [project["cost"] for project in instance.projects] == [30, [5, 6]]


@pytest.mark.parametrize(("people", "is_asked"), [((100, 100, 60), True), ((100, 60, 60), False)])
def test_summary_asks_about_objective_repeated_within_groups(read_content, people, is_asked):
    text = "id,system,people\na,x,{}\nb,x,{}\nc,y,{}\n".format(*people)
    notes = read_content(text, maximize="people").source.notes
    assert any("people once for each system" in note for note in notes) == is_asked


def test_summary_offers_largest_value_where_a_group_has_several(read_content):
    rows = ["x,100", "x,100", "x,100", "x,90", "y,60", "y,60", "z,30"]
    text = "id,system,people\n" + "".join(f"p{index},{row}\n" for index, row in enumerate(rows))
    notes = read_content(text, maximize="people").source.notes
    assert notes[-1].endswith("write: largest people once for each system")


@pytest.mark.parametrize(
    ("heading", "typed", "expected"),
    [
        ("cost", "3M", 3_000_000),
        ("cost", "$2.5 million", 2_500_000),
        ("cost", "1,5 Mio. €", 1_500_000),
        ("cost", "750k", 750_000),
        ("Cost (k€)", "€3bn", 3_000_000),
        ("Cost ($M)", "300m", 300),
        ("cost", "300M", "may be in thousands or millions"),
        ("Cost (k€)", "$3M", "is in \\$"),
        ("Cost (m)", "5k", "millions or metres"),
        ("cost", "1.500M", "could be 1.500 or 1500"),
    ],
)
def test_read_converts_abbreviated_budget_to_unit_of_cost(read_content, heading, typed, expected):
    projects = f"id|{heading}|value / a|2000000|1 / b|1500000|2"
    for content, options in (
        (build_sheets(projects=projects), {"budget": typed}),
        (build_sheets(projects=projects), {"limit": f"cost <= {typed}"}),
        (build_sheets(projects=projects, settings=f"budget|{typed}"), {}),
    ):
        if isinstance(expected, str):
            with pytest.raises(mp.InputError, match=expected):
                read_content(content, "plan.xlsx", maximize="value", **options)
        else:
            instance = read_content(content, "plan.xlsx", maximize="value", **options)
            assert instance.limits[0].max == expected


YEARLY = "id|area|2027|2028|value / bridge|roads|60|40|10 / park|leisure|20|0|1"


@pytest.mark.parametrize(
    ("sheets", "pattern"),
    [
        ({"funds": "name|2027|2028|available / tax|50|50|60"}, "row 2.*60 is not the sum"),
        ({"funds": "name|2027|2028|Grand total / tax|50|50|60"}, "row 2.*60 is not the sum"),
        ({"funds": "name|available / tax|50"}, "the funds pay.*--periods 2027-2028"),
        ({"funds": "name|2027|2028|where / tax|9|9 / aid|5|5|area = water"}, "no project may use"),
        ({"funds": "name|2027|2028|where / aid|5|5|area = roads"}, '"park".*no fund may pay'),
        ({"projects": "id|value|max quantity|step / a|2|5|0"}, 'row 2: "step" must be above 0'),
    ],
)
def test_read_refuses_bad_fund_or_quantity(read_content, sheets, pattern):
    with pytest.raises(mp.InputError, match=pattern):
        read_content(build_sheets(**{"projects": YEARLY} | sheets), "plan.xlsx", maximize="value")


def test_summary_sums_amounts_as_typed_and_flags_idle_confidence(run_cli, tmp_path):
    (tmp_path / "plan.csv").write_text("id,cost,loss,min funding\na,60,5,50%\nb,40,2,\n")
    options = ["--periods", "2027-2028", "--timing", "loss=until it starts", "--minimize", "loss"]
    options += ["--limit", "cost<=90 with 90% confidence", "--out", "plan.json"]
    text = " ".join(run_cli("convert", "plan.csv", *options).out.split())
    assert "loss 14 if nothing is done; cost 100 (with each largest quantity)" in text
    assert "with 90% confidence, which has NO EFFECT without estimates" in text


def test_read_shows_applicant_as_name_and_records_currency(read_content):
    text = "Ref,Applicant,Loan,Points\nD1,Ames,$40,3\nD2,Ames,$50,4\n"
    instance = read_content(text, maximize="Points", cost="Loan", fund="state: 60")
    assert (instance.ids, instance.names) == (("D1", "D2"), ("Ames", "Ames"))
    assert instance.source.units == {"Loan": "$", "cost": "$"}
