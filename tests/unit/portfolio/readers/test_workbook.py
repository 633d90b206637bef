"""Rules in columns and sheets, and the way from JSON to a workbook and actual."""

import json
import random
import zipfile
from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.formats.tabular.table import Grid
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.spreadsheet.roles import ColumnRoles
from moportfolio.portfolio.readers.spreadsheet.rule_columns import (
    RuleColumnReader,
)
from moportfolio.portfolio.readers.spreadsheet.workbook import read_sheets
from moportfolio.portfolio.schema.document import RULE_KINDS

SPECIAL_TEXTS = [
    "007",
    "7",
    "=1+1",
    "a,b",
    "a",
    "b",
    "a, b",
    "A",
    "Total",
    "x;y",
    "two\nlines",
    "1.10",
]
SPECIAL_TEXTS += [
    "</script>",
    "[bold]",
    "東京",
    "none",
    "-",
    "<r>x</r>",
    "_x0041_",
    "1e5",
    "TRUE",
    "id",
]


def build_projects(*ids, **columns):
    return [
        {"id": project_id} | {key: cells.get(project_id) for key, cells in columns.items()}
        for project_id in ids
    ]


def read_rules(projects, omitted_ids=()):
    row_numbers = list(range(2, len(projects) + 2))
    context = ParseContext({"projects": projects}, [], row_numbers, omitted_ids=set(omitted_ids))
    cells = dict.fromkeys(projects[0], ())
    reader = RuleColumnReader(context, ColumnRoles(cells, InputOptions(), Calendar([]), bool))
    reader.read_columns()
    rules, notes = reader.rules, reader.notes
    return [{key: rule[key] for key in rule if key != "name"} for rule in rules], notes


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ("a", ["a"]),
        ("A; 007\r\n1.10,", ["a", "007", "1.10"]),
        ("x, y", ["x, y"]),
        ("a, x,y, 007", ["a", "x, y", "007"]),
        (7, ["007"]),
        ("7.0, 1.1", ["007", "1.10"]),
        (Decimal("1.1"), ["1.10"]),
        ("depot, NORTH; a", ["007", "a"]),
    ],
)
def test_rule_cell_accepts_ids_or_names(cell, ids):
    names = {"007": "Depot, north"}
    projects = build_projects("p", "a", "007", "1.10", "x, y", name=names, Requires={"p": cell})
    assert read_rules(projects) == ([{"project": "p", "requires": ids}], [])
    assert list(projects[0]) == ["id", "name"]


def test_read_rule_columns():
    columns = {
        "EXCLUDES": {"a": "b, c", "b": "a", "c": "none", "d": "-"},
        "At most one": {"a": "Site", "b": "site.; 7", "c": 7},
        "must": {"a": "In", "b": "OUT", "c": "no", "d": 1},
    }
    rules, notes = read_rules(build_projects("a", "b", "c", "d", **columns))
    exclusions = [{"at_most_one": list(pair)} for pair in ("ab", "ac", "ab", "bc")]
    assert rules == [*exclusions, {"include": ["a"]}, {"exclude": ["b"]}, {"include": ["d"]}]
    assert "free to choose" in notes[0]


def test_needing_left_out_project_rules_project_out():
    projects = build_projects("a", "b", requires={"a": "b, gone"}, excludes={"b": "gone"})
    rules, notes = read_rules(projects, ["gone"])
    assert rules == [{"exclude": ["a"]}]
    assert "--where left out" in notes[0]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("requires", "crm, ssso", 'row 3, column "requires": .*"ssso". Did you mean "sso"'),
        ("requires", "Twin", 'could be "crm", "sso"'),
        ("excludes", "sso", "cannot exclude itself"),
        ("must", "maybe", 'row 3, column "must": .*"maybe"'),
    ],
)
def test_error_names_bad_rule_cell(column, cell, message):
    names = {"crm": "Twin", "sso": "Twin"}
    with pytest.raises(mp.InputError, match=message):
        read_rules(build_projects("crm", "sso", name=names, **{column: {"sso": cell}}))


def read_extra_sheets(**grids):
    grids["plan"] = [
        ["id", "cost", "profit", "risk", "Area", "Year"],
        ["crm", 1, 2, 3, "North", 2027],
        ["7", 4, 5, 6],
    ]
    document, _ = read_sheets([Grid(*pair) for pair in grids.items()], InputOptions())
    del document["projects"]
    return document


def test_sheets_as_people_type_them():
    document = read_extra_sheets(
        SETTINGS=[["Our aims"], [], ["Minimise", "cost"], ["Maximize", "Count"], ["Budget:", "$5"]],
        Limits=[
            ["Limits", "for 2027"],
            [None, "Column", "Maximum", "Where", "Where area", "Notes"],
            [],
            [None, "COST", "€1,200.50", "year = 2027", "north", "agreed in May"],
        ],
        links=[["From", "To", "cost"], ["CRM", 7, "(40)"]],
        rules=[["Project", "Rule", "Projects"], [7, "Excludes", "crm"], [7, "all_or_none", "crm"]],
        help=[["anything"]],
    )
    assert document == {
        "objectives": {"cost": "min", "count": "max"},
        "budget": 5,
        "limits": [
            {"column": "cost", "max": Decimal("1200.5"), "where": {"Area": "North", "Year": 2027}}
        ],
        "links": [{"between": ["crm", "7"], "cost": -40}],
        "rules": [{"at_most_one": ["7", "crm"]}, {"all_or_none": ["7", "crm"]}],
    }


@pytest.mark.parametrize(
    ("sheet", "rows", "message"),
    [
        ("limits", [["column", "max"], [], ["cost", "TBD"]], 'row 3, column "max": "TBD"'),
        ("limits", [["column", "max"], ["cost", "1.200"]], "decimals or thousands"),
        ("limits", [["colunm", "max"], ["cost", 1]], 'row 1, .*Did you mean "column"'),
        ("limits", [["column", "max"], ["cost"]], "row 2: there is no bound"),
        ("limits", [["max", "where area"], [1, "nroth"]], 'row 2: .*Did you mean "North"'),
        ("limits", [["cost", 5]], "no header row"),
        ("links", [["project", "with"], ["crn", 7]], 'row 2, column "project": .*"crm"'),
        ("links", [["project", "with"], ["crm", 7, 40]], "row 2, column 3: .*no heading"),
        ("rules", [["rule", "projects"], ["inclde", "crm"]], 'row 2, column "rule": .*"include"'),
        ("rules", [["rule", "projects"], ["requires", "crm"]], "row 2: .*needs one project"),
        ("settings", [["setting", "value"], ["budgte", 5]], 'row 2, .*"budget"'),
        ("settings", [["budgte", 5], ["maximize", "cost"]], 'row 1, .*"budget"'),
        ("settings", [["maximize", "cost", "year"]], "row 1, column 3: .*no heading"),
        ("limits", [["column", "max"], ["cost", 5, "north"]], "row 2, column 3: .*no heading"),
        ("settings", [["budget", 4], ["budget", 5]], "set twice"),
    ],
)
def test_sheet_error_names_location(sheet, rows, message):
    with pytest.raises(mp.InputError, match=f'sheet "{sheet}".*{message}'):
        read_extra_sheets(**{sheet: rows})


def generate_document(seed):
    rng = random.Random(seed)
    ids = rng.sample(SPECIAL_TEXTS, rng.randint(2, 10))

    def generate_number():
        digits = rng.choice([1, 3, 4, 15, 16, 17, 30])
        return Decimal(f"{rng.randint(-(10**digits), 10**digits)}e-{rng.choice([0, 0, 2, 3])}")

    def generate_rule(kind):
        subject = {"project": rng.choice(ids)} if kind.startswith("requires") else {}
        return subject | {kind: rng.sample(ids, rng.randint(0, min(3, len(ids))))}

    projects = [
        {
            "id": project_id,
            "name": rng.choice(SPECIAL_TEXTS),
            "area": rng.choice(["north", "a=b; c", "007"]),
        }
        | {column: generate_number() for column in ("cost", "=gain", "Risk 2027")}
        for project_id in ids
    ]
    return {
        "name": rng.choice(SPECIAL_TEXTS),
        "objectives": {"Risk 2027": "min", "=gain": "max", "count": "max"},
        "budget": generate_number(),
        "max_projects": 3,
        "projects": projects,
        "limits": [
            {"name": "=cap", "column": "cost", "min": generate_number(), "max": generate_number()},
            {"min": 1, "where": {"area": projects[0]["area"], "id": ids[1]}},
        ],
        "links": [
            {"between": rng.sample(ids, 2), "cost": generate_number(), "name": "007"},
            {"between": rng.sample(ids, 2)},
        ],
        "rules": [generate_rule(kind) for kind in RULE_KINDS if kind != "after"],
    }


@pytest.mark.parametrize("seed", range(24))
def test_instance_round_trips_through_workbook(tmp_path, seed):
    instance = mp.Instance.from_dict(generate_document(seed))
    mp.write(instance, tmp_path / "plan.xlsx")
    mp.write(mp.read(tmp_path / "plan.xlsx"), tmp_path / "plan.json")
    actual = json.loads((tmp_path / "plan.json").read_text(), parse_float=Decimal)
    assert actual == generate_document(seed)
    assert list(actual["objectives"]) == list(instance.objectives)
    with zipfile.ZipFile(tmp_path / "plan.xlsx") as archive:
        assert not [name for name in archive.namelist() if b"<f>" in archive.read(name)]


def test_long_rule_continues_in_next_cells(tmp_path):
    ids = [f"project number {number:030}" for number in range(900)]
    projects = [{"id": project_id, "profit": 2, "risk": 1} for project_id in ids]
    instance = mp.Instance.from_dict({"projects": projects, "rules": [{"at_most_one": ids}]})
    mp.write(instance, tmp_path / "plan.xlsx")
    assert mp.read(tmp_path / "plan.xlsx").rules == instance.rules


def test_convert_rejects_unrepresentable_instance(tmp_path):
    instance = mp.Instance.from_dict({"projects": [{"id": " a", "profit": 2, "risk": 1}]})
    with pytest.raises(mp.InputError, match='" a"'):
        mp.write(instance, tmp_path / "plan.xlsx")
    assert not list(tmp_path.iterdir())


def test_rules_of_incomplete_projects_still_bind(tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text("id,profit,risk,all_or_none\na,5,1,pair\nb,TBD,1,pair\nc,3,1,\n")
    front = mp.solve(mp.read(path, skip_incomplete=True))
    assert front.to_frame()["projects"].tolist() == [["c"], []]
    path.write_text("id,profit,risk,must\na,5,1,\nb,TBD,1,in\nc,3,1,\n")
    with pytest.raises(mp.InputError, match='includes "b"'):
        mp.read(path, skip_incomplete=True)


def test_share_refers_to_cap_of_same_column(tmp_path):
    projects = [{"id": project_id, "profit": 1, "risk": 1, "hours": 50} for project_id in "abcd"]
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"projects": projects, "limits": [{"column": "hours", "max": 100}]}))
    assert mp.read(path, limit="hours>=80%").limits[-1].min == 80
