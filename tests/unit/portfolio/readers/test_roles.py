"""Every column of a plan is read in its role, asked about, or listed as unused."""

import datetime
import io
import random
import re
import zipfile
from decimal import Decimal

import openpyxl
import pytest

import moportfolio as mp
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.portfolio.readers.periods import Calendar, parse_periods
from tests.support.workbooks import build_workbook, get_column

PLAN = {"maximize": "benefit", "periods": "2027-2029", "limit": "cost<=200 per year"}
YEAR_ROWS = "a,100,200,,50\nb,,30,40,40\n"
SCHEDULES = [([100, 200], [2027]), ([30, 40], [2028])]


def list_schedules(instance):
    return [(project["cost"], project.get("starts", [2027])) for project in instance.projects]


@pytest.mark.parametrize(
    "headings",
    [
        "FY27,FY28,FY29",
        "FY 2027,FY'28,Fiscal year 2029",
        "2027/28,2028/29,2029/30",
        "2027-28,2028-29,2029-30",
        "2027-2028,2028-2029,2029-2030",
        "FY27/28,FY28/29,FY29/30",
        "27/28,28/29,29/30",
        "2027,2028 (est.),2029 forecast",
        "2027*,2028¹,2029 [a]",
        "2027A,2028E,2029F",
        "2027 Budget,2028 Forecast,2029 Forecast",
        "Spend 2027 (£k),Spend 2028 (£k),Spend 2029 (£k)",
        "Capex FY27,Capex FY28,Capex FY29",
        "cost_2027,cost_2028,cost_2029",
        "Estimated cost 2027,Estimated cost 2028,Estimated cost 2029",
        "2027-01-01,2028-01-01,2029-01-01",
        "31/12/2027,31/12/2028,31/12/2029",
        "Dec-27,Dec-28,Dec-29",
        "Q4 2027,2028 Q1,H2 2029",
    ],
)
def test_read_finds_years_under_any_spelling(read_content, headings):
    assert list_schedules(read_content(f"id,{headings},benefit\n{YEAR_ROWS}", **PLAN)) == SCHEDULES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,2029,2028,2027,benefit\na,,200,100,50\nb,40,30,,40", SCHEDULES),
        ("id,Q1 2027,Q2 2027,Q1 2028,benefit\na,60,40,200,5", SCHEDULES[:1]),
        ("id,Q1 2027,Q2 2027,2027,2028,benefit\na,60,40,100,200,5", SCHEDULES[:1]),
        ("id,Works 2027,Works 2028,Cost,benefit\na,100,200,300,5", SCHEDULES[:1]),
        ("id,2026,2027,2028,Total,benefit\na,9,100,200,309,5", SCHEDULES[:1]),
        ("id,Prior years,2027,2028,Total 2027-2029,benefit\na,9,100,200,300,5", SCHEDULES[:1]),
        ("id,2029,2030-2031,benefit\na,5,8,5", [([5, 4, 4], [2029])]),
        ("id,2029,2030+,benefit\na,5,8,5", [([5, 8], [2029])]),
        ("id,2029,Later years,benefit\na,5,8,5", [([5, 8], [2029])]),
        ("id,cost,Begin,Finish,benefit\na,8,FY28,2029-06-30,5", [([4, 4], [2028])]),
        ("id,cost,Start date,Completion,benefit\na,8,1 Mar 2028,2030,5", None),
        ("id,cost,End,Duration,benefit\na,8,2029,2,5", [([4, 4], [2028])]),
        ("id,cost,start,Duration (months),benefit\na,9,2027,18,5", [([6, 3], [2027])]),
        ("id,cost,start,duration,benefit\na,8,2027,8 quarters,5", [([4, 4], [2027])]),
        ("id,2027,2028,Deadline,benefit\na,4,4,2029,5", [([4, 4], [2027, 2028])]),
        ("id,2027,Not before,Not after,benefit\na,4,2028,2029,5", [(4, [2028, 2029])]),
        ("id,2027,starts,benefit\na,4,FY28-FY29,5", [(4, [2028, 2029])]),
        ("id,FY,cost,benefit\na,2028,200,\na,2027,100,5\nb,FY28,30,4\n,2029,40,0", SCHEDULES),
    ],
)
def test_read_converts_each_layout_to_its_schedule(read_content, text, expected):
    thirds = [([Decimal("2.667"), Decimal("2.666"), Decimal("2.667")], [2028])]
    instance = read_content(text.replace("Cost", "cost"), **PLAN)
    assert list_schedules(instance) == (expected or thirds)


@pytest.mark.parametrize(
    ("text", "heading", "role", "expected"),
    [
        ("id,cost,Go live,benefit\na,8,2028,5", "Go live", "start", (8, [2028])),
        ("id,cost,start,Length,benefit\na,8,2027,2,5", "Length", "duration", ([4, 4], [2027])),
        ("id,cost,Build,benefit\na,8,24 months,5", "Build", "duration", ([4, 4], [2027])),
        ("id,2027,2028 (B),2029,benefit\na,1,2,3,5", "2028 (B)", "cost 2028", ([1, 2, 3], [2027])),
        ("id,2027,2028-2029,benefit\na,1,2,5", "2028-2029", "cost 2028", ([1, 2], [2027])),
        ("id,cost,Year 1,benefit\na,8,8,5", "Year 1", "cost 2027", (8, [2027])),
        (
            "id,year,cost,benefit\na,2027,1,5\na,2028,2,5",
            "benefit",
            "per project",
            ([1, 2], [2027]),
        ),
    ],
)
def test_read_asks_for_role_of_unclear_column(read_content, text, heading, role, expected):
    text = text.replace("2028 (B)", heading := heading.replace("(B)", "(phase B)"))
    with pytest.raises(AmbiguousInputError, match=re.escape(f'column "{heading}"')) as raised:
        read_content(text, **PLAN)
    assert {"role": [f"{heading}={role}"]} in [
        answer.options for answer in raised.value.resolutions
    ]
    assert list_schedules(read_content(text, **PLAN, role=f"{heading}={role}")) == [expected]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,2022,2023,benefit\na,1,2,5", {}, "no heading names one .* 2022-2023"),
        ("id,cost,benefit\na,1,5", {}, "no heading names one"),
        ("id,2027,2028,All years,benefit\na,1,2,9,5", {}, '"All years" has 9, but its years sum'),
        ("id,2027 Budget,2027,benefit\na,1,2,5", {"role": "2027=price"}, "is not a role"),
        ("id,2027/28,2028/29,benefit\na,1,2,5", {"periods": "FY28-FY29"}, "does not say which"),
        ("id,2027/28,2028/29,benefit\na,1,2,5", {"periods": "2028-2029"}, "does not say which"),
        ("id,cost,start,end,duration,benefit\na,1,2027,2027,3,5", {}, "its duration is 3"),
        ("id,2027,2028,benefit\na,-9,20,5\nb,-4,9,5", {}, "--outflows negative"),
        ("id,year,cost,benefit\na,2027,1,5\na,2027,2,0", {}, "rows 2 and 3 both give"),
        ("id,Scope,2027,benefit\na,full,9,5\na,half,4,3", {}, "Scope=option"),
        ("id,option,2027,benefit,must\na,x,9,5,\na,y,4,3,in", {}, "holds for all options"),
    ],
)
def test_read_raises_input_error_for_contradictory_plan(read_content, text, options, message):
    with pytest.raises(mp.InputError, match=message):
        read_content(text, **PLAN | options)


def test_source_lists_every_column_as_used_or_unused(read_content):
    text = (
        "id,Title,FY27,FY28,benefit,ward,Priority,Built,Useful life (years),Population 2020\n"
        "a,Weir,1,2,5,north,1,1987,40,2028\nb,Ford,3,,4,south,2,2004,25,900"
    )
    source = read_content(text, **PLAN, where="ward!=east").source
    assert source.roles == {
        **{"id": "id", "Title": "name", "FY27": "cost 2027", "FY28": "cost 2028"},
        **{"benefit": "summed", "ward": "selects projects"},
    }
    assert source.unused_columns == ("Priority", "Built", "Useful life (years)", "Population 2020")


def test_options_lags_slip_signs_and_tags_reach_instance(read_content):
    text = "id,Alternative,2027,benefit\na,full,9,5\na,half,4,3"
    assert [x["id"] for x in read_content(text, **PLAN).projects[0]["options"]] == ["full", "half"]
    text = "id,2027,benefit,Predecessor,Lag (months),Latest start\na,1,5,,,2027\nb,1,5,a,13,"
    instance = read_content(text, **PLAN, slip=2)
    assert (instance.rules[0].lag, list_schedules(instance)[0]) == (2, (1, [2027]))
    assert instance.projects[1]["starts"] == [2027, 2028, 2029]
    instance = read_content("id,2027,2028,benefit\na,-9,20,5", **PLAN, outflows="negative")
    assert list_schedules(instance) == [([9, -20], [2027])]
    text = 'id,cost,votes,kind\nx,10,5,"sport, Education"\ny,10,9,education\nz,10,1,sport'
    instance = read_content(text, maximize="votes", limit="cost<=10 where kind=education")
    assert instance.limits[0].amounts.linear_coefficients.tolist() == [10, 10, 0]
    instance = read_content("id,v,risk (%)\na,1,25", maximize="v", limit="risk<=30%")
    assert instance.limits[0].max == 30


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2029-2027", [2027, 2028, 2029]),
        ("2029, 2028", [2028, 2029]),
        ("FY27-29", ["FY27", "FY28", "FY29"]),
        ("2027/28-2029/30", ["2027/28", "2028/29", "2029/30"]),
        ("2027-28 to 2028-29", ["2027/28", "2028/29"]),
        ("Q4 2027 - Q1 2028", ["Q4 2027", "Q1 2028"]),
        ("Dec 2027-Jan 2028", ["Dec 2027", "Jan 2028"]),
        ("wet, dry", ["wet", "dry"]),
    ],
)
def test_parse_periods_expands_ranges_in_ascending_order(text, expected):
    assert parse_periods(text, "--periods") == expected


@pytest.mark.parametrize("seed", range(3))
def test_calendar_locates_dates_like_datetime_module(seed):
    generator, calendar = random.Random(seed), Calendar(parse_periods("Q1 2027-Q4 2030", ""))
    for _ in range(100):
        date = datetime.date(2026, 1, 1) + datetime.timedelta(generator.randrange(2000))
        text = date.strftime(generator.choice(["%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%b-%y"]))
        assert calendar.find_index(text) == 4 * (date.year - 2027) + (date.month - 1) // 3


@pytest.mark.parametrize("seed", range(3))
def test_period_parsers_raise_only_input_error(seed):
    generator = random.Random(seed)
    tokens = [*"-/. +()Q1", "FY", "27", "2027", "2028", "to", "Jan", "H2", "after", "00", "13", "²"]
    calendars = [Calendar(parse_periods(x, "")) for x in ("2027-29", "2027/28,2028/29", "a,b")]
    for _ in range(1500):
        text = "".join(generator.choices(tokens, k=generator.randint(1, 7)))
        for calendar in calendars:
            assert calendar.find_plan_index(text) in (None, *range(len(calendar)))
            calendar.split_heading(text)
        try:
            assert parse_periods(text, "--periods")
        except mp.InputError as error:
            assert str(error).startswith("--periods")


PROJECTS = [["id", "2027 (£k)", "2028 (£k)", "benefit"], ["a", 100, 200, 5]]


@pytest.mark.parametrize(
    "rows",
    [
        [["name", "FY27", "FY28"], ["capital", 150, 250]],
        [["Source", 2028, 2027, "Total"], ["capital", 250, 150, 400]],
        [[None, "2027 budget", "2028 budget"], ["capital", 150, 250]],
        [["Year", "Budget"], [2027, 150], [2028, 250]],
        [["name", "2027 (£)", "2028 (£)"], ["capital", 150_000, 250_000]],
        [["All in £ million"], ["name", 2027, 2028], ["capital", 0.15, 0.25]],
        [["name", 2027, 2028], ["grant", 50, 50], ["loan", 100, 200], ["Total funding", 150, 250]],
    ],
)
def test_read_finds_same_budgets_in_each_layout(read_content, rows):
    content = build_workbook(projects=PROJECTS, budgets=rows)
    instance = read_content(content, "plan.xlsx", maximize="benefit")
    assert (instance.periods, [limit.max for limit in instance.limits]) == (
        (2027, 2028),
        [150, 250],
    )


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("budgets", [["name", 2027, 2029], ["capital", 1, 2]], "no column for 2028"),
        ("budgets", [["name", 2027, 2028], ["a", 90, 90], ["b", 80, 80]], "sources of one budget"),
        ("budgets", [["name", 2027, 2028], ["capital", 150_000, 250_000]], "another unit"),
        ("budgets", [["name", "2027 (€k)", "2028 (€k)"], ["capital", 1, 2]], "one currency"),
        ("Funding", [["Source", "FY27", "FY28"], ["capital", 1, 2]], "looks like yearly budgets"),
        ("Scenarios", [["project", "boom", "bust"], ["a", 1, 2]], "may hold scenarios"),
    ],
)
def test_read_raises_input_error_for_unclear_sheet(read_content, name, rows, message):
    options = {"periods": "2027-2028"} if name == "Funding" else {}
    with pytest.raises(mp.InputError, match=message):
        content = build_workbook(projects=PROJECTS, **{name: rows})
        read_content(content, "plan.xlsx", maximize="benefit", **options)


TRIANGLE = {"low": 10, "likely": 15, "high": 20}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,Min gain,gain,Max gain\na,10,15,20", TRIANGLE),
        ("id,gain (best case),gain,gain (worst case)\na,10,15,20", TRIANGLE),
        ("id,Low,gain,High\na,10,15,20", TRIANGLE),
        ("id,gain P10,gain P50,gain P90\na,10,15,20", TRIANGLE | {"percentiles": [10, 90]}),
        ("id,gain\na,10 – 20", TRIANGLE),
        ("id,gain\na,$10/$15/$20", TRIANGLE),
        ("id,gain\na,15 ± 5", TRIANGLE),
        ("id,gain,gain range\na,10,±50%", {"low": 5, "likely": 10, "high": 15}),
        ("id,gain,Probability (%)\na,15,25", {"likely": 15, "probability": Decimal("0.25")}),
        ("id,gain,Success rate\na,15,25%", {"likely": 15, "probability": Decimal("0.25")}),
    ],
)
def test_read_finds_estimates_under_any_spelling(read_content, text, expected):
    assert get_column(read_content(text, maximize="gain", uncertain="gain"), "gain") == [expected]


def test_read_asks_about_probabilities_beside_estimates(read_content):
    text = "id,gain low,gain,gain high,Confidence\na,10,15,20,0.4"
    with pytest.raises(AmbiguousInputError, match="Confidence=probability"):
        read_content(text, maximize="gain", uncertain="gain")


def test_read_takes_weights_from_scenario_headings_and_skips_totals(read_content):
    scenarios = [
        ["project", "column", "boom (20%)", "bust 80%", "Average"],
        ["a", "gain", 500, -100, 200],
        ["Total", "gain", 500, -100, 200],
    ]
    content = build_workbook(projects=[["id", "gain"], ["a", 1]], scenarios=scenarios)
    document = read_content(content, "plan.xlsx", maximize="gain").to_dict()
    assert document["scenario_probabilities"] == [0.2, 0.8]
    assert document["projects"][0]["gain"] == {"scenarios": [500, -100]}


def add_namespace_prefixes(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(stream, "w") as target:
        for name in source.namelist():
            xml = source.read(name)
            if re.fullmatch(r"xl/(?:worksheets/sheet\d|workbook|styles)\.xml", name):
                xml = re.sub(rb"<(/?)(\w+[ />])", rb"<\1x:\2", xml).replace(b"xmlns=", b"xmlns:x=")
            target.writestr(name, xml)
    return stream.getvalue()


@pytest.mark.parametrize("convert_content", [bytes, add_namespace_prefixes])
def test_read_detects_struck_rows_and_uncalculated_formulas(read_content, convert_content):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "gain"], ["a", 1], ["b", 2], ["c", "=1+2"]):
        workbook.active.append(row)
    workbook.active["A3"].font = openpyxl.styles.Font(strike=True)
    workbook.save(stream)
    content = convert_content(stream.getvalue())
    with pytest.raises(mp.InputError, match="row 3 .* struck through"):
        read_content(content, "plan.xlsx", maximize="gain")
    with pytest.raises(mp.InputError, match="never calculated"):
        read_content(content, "plan.xlsx", maximize="gain", skip_rows=3)


def test_converted_workbook_reads_same_after_resave(tmp_path):
    columns = {"probability": 0.3, "risk group": "x", "Depends on": "b", "End": "?", "FY28": "n"}
    gain = {"low": 1, "likely": 2, "high": 4}
    projects = [{"id": key, "cost": -1, "gain": gain, "fixed": 3} | columns for key in "ab"]
    projects.append({"id": "Total", "cost": -2, "gain": 4, "fixed": 6})
    metrics = {"floor": {"sum": {"fixed": 1}, "tail": {"side": "low", "share": 0.1}}}
    document = {"periods": [2027, 2028], "projects": projects, "metrics": metrics, "budget": 1}
    instance = mp.Instance.from_dict(document | {"objectives": {"gain": "max", "floor": "max"}})
    mp.write(instance, path := tmp_path / "plan.xlsx")
    openpyxl.load_workbook(path).save(path)
    assert mp.read(path).projects == instance.projects


def test_replace_pins_only_to_allowed_starts():
    options = [{"id": "early", "gain": 1}, {"id": "late", "gain": 9, "starts": [2029]}]
    project = {"id": "a", "starts": [2028, 2029], "options": options}
    document = {"periods": [2027, 2028, 2029], "objectives": {"gain": "max"}, "projects": [project]}
    instance = mp.Instance.from_dict(document)
    assert mp.solve(instance.replace(pin={"a": {"start": 2028}}))[0].totals["gain"] == 1
    for pin in ({"start": 2027}, {"start": 2028, "option": "late"}):
        with pytest.raises(mp.InputError, match="may not start"):
            instance.replace(pin={"a": pin})


def test_unlimited_period_ends_carry_over():
    limit = {"column": "cost", "per_period": True, "carry_over": True, "max": [5, None, 0]}
    projects = [{"id": "a", "cost": [5, 9, 9], "gain": 2}, {"id": "b", "cost": 6, "gain": 3}]
    document = {"periods": [1, 2, 3], "objectives": {"gain": "max"}, "limits": [limit]}
    assert mp.solve(mp.Instance.from_dict(document | {"projects": projects}))[0].projects == ["a"]
