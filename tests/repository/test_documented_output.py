"""The results and messages that the manual shows are those that the product gives."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.repository.manual import DOCS, list_blocks, parse_commands, parse_tables, read_section

GETTING_STARTED, FORMATS, JSON, RESULTS = (
    DOCS / f"{name}.md" for name in ("getting-started", "formats", "json", "results")
)


def collapse_whitespace(text):
    return " ".join(text.split())


def read_block(page, heading, language):
    return list_blocks(read_section(page, heading), language)[0]


@pytest.fixture
def run_section(run_cli):
    """Return a function that runs a section's commands without their reports, for their output."""

    def run_commands(page, heading):
        outputs = []
        for block in list_blocks(read_section(page, heading), "sh"):
            for _, command, *arguments in parse_commands(block):
                if command == "solve" and "--out" in arguments:
                    arguments = arguments[: arguments.index("--out")]
                if command in ("solve", "explain"):
                    arguments += ["--time-limit", 600]  # A slow machine must finish each proof.
                result = run_cli(command, *arguments)
                assert result.code == 0, result.err
                outputs.append(collapse_whitespace(result.out))
        return " ".join(outputs)

    return run_commands


def assert_claims(heading, output, claims):
    """Check that each pattern matches the section, and that its groups fill a part of `output`."""
    text = collapse_whitespace(read_section(GETTING_STARTED, heading))
    for pattern, template in claims.items():
        match = re.search(pattern, text)
        assert match, f"{heading!r} no longer says {pattern!r}"
        assert match.expand(template) in output


def test_tutorial_matches_shortlist_core_index_and_explanation(run_section):
    summary = run_section(GETTING_STARTED, "Solve")
    [[_, *rows]] = parse_tables(read_section(GETTING_STARTED, "The shortlist"))
    letters, labels, benefits, risks, changes = zip(*rows, strict=True)
    assert f"benefit {' '.join(benefits)} risk {' '.join(risks)} " in summary
    assert f"{letters[0]} {labels[0]}:" in summary
    for index in range(1, len(rows)):
        entry = f"{letters[index]} {labels[index]}. Against {letters[index - 1]}: {changes[index]}."
        assert entry in summary

    assert_claims("The shortlist", summary, {r"finds (\d+) best": r"complete: \1 portfolios"})
    core_claims = {
        r"\| ([^|]+) \(required\), ([^|]+) \|": r"required 1 project: \1 in every 1 project: \2",
        r"\| (\d+) projects": r"in some \1 projects",
        r"none. \| ([^|]+), ([^|,]+) \(ruled out\)": r"projects: \1 ruled out 1 project: \2",
    }
    assert_claims("The core index", summary, core_claims)
    plan_claims = {
        r"five portfolios beat it": "beaten by 5 portfolios",
        r"Two changes .*? give (\d+ more benefit and \d+ less risk)": r"2 changes, giving \1",
        r"four others beat": "beaten by 4 portfolios",
    }
    assert_claims("Today's plan", summary, plan_claims)

    heading = "Why is a project in or out?"
    explanation_claims = {
        r"in (\d+) of the (\d+) trade-offs": r"within reach: \1 of \2",
        r"best benefit by (\d+)": r"the most benefit falls by \1",
        r"break (the \d+ budget), and so displaces the water main": (
            r"drops Water main renewal. Just adding it would break: \1"
        ),
    }
    assert_claims(heading, run_section(GETTING_STARTED, heading), explanation_claims)


def test_tutorial_matches_multi_year_results(run_section):
    claims = {
        r"spend of (\d+) projects": r": \1 projects",
        r"proves (\d+) best": r"complete: \1 portfolios",
        r"gives ([\d.]+) more `npv`": r"2 changes, giving \1 more npv",
        r"for ([\d.]+) less `npv`: the dam moves to (\d+)": (
            r"2 changes, giving \1 less npv. It moves Dam safety works from 2027 to \2"
        ),
    }
    assert_claims("Plan across years", run_section(GETTING_STARTED, "Plan across years"), claims)


def test_documented_json_and_csv_match_smallest_instance(run_cli):
    Path("plan.json").write_text(read_block(JSON, "JSON", "json"))
    result = json.loads(run_cli("solve", "plan.json", "--json", "--out", "front.csv").out)
    expected = json.loads(read_block(RESULTS, "JSON", "json"))

    portfolios = expected.pop("portfolios")
    assert portfolios == [result["portfolios"][0], result["portfolios"][-1]]
    [stage] = expected.pop("stages")
    assert stage | {"seconds": 0} == result["stages"][-1] | {"seconds": 0}
    assert expected == {key: result[key] for key in expected}

    # The page shows the first and the last portfolio, under consecutive numbers.
    header, first, *_, last = csv.reader(Path("front.csv").read_text("utf-8-sig").splitlines())
    expected_rows = list(csv.reader(read_block(RESULTS, "CSV", "csv").splitlines()))
    assert expected_rows == [header, first, [expected_rows[-1][0], *last[1:]]]


def test_documented_error_matches_for_unknown_id(run_cli):
    document = json.loads(read_block(JSON, "JSON", "json"))
    document["links"][0]["between"][1] = "SSO"
    Path("plan.json").write_text(json.dumps(document))
    assert run_cli("solve", "plan.json").err == f"Error: {read_block(FORMATS, 'Formats', 'text')}"


def test_documented_error_matches_for_possible_total(run_cli):
    Path("plan.csv").write_text(
        "name,profit,risk\nDam,240,61\nPool,130,47\nPark,150,38\nRoad,110,23\nPlan 2027,630,169\n"
    )
    expected = f"Error: {read_block(FORMATS, 'Spreadsheets', 'text')}"
    assert collapse_whitespace(run_cli("solve", "plan.csv").err) == collapse_whitespace(expected)


def test_documented_error_matches_for_missing_numbers(run_cli):
    lines = [
        f"p{row},{'TBD' if row in (5, 9) else row},{row % 7},{'' if row == 12 else row % 5}"
        for row in range(2, 42)
    ]
    Path("plan.csv").write_text("\n".join(["id,cost,profit,risk", *lines]))
    result = run_cli("solve", "plan.csv", "--minimize", "cost", "--minimize", "risk")
    assert result.err == f"Error: {read_block(FORMATS, 'Numbers', 'text')}"


def test_documented_run_sheet_matches_output(run_section):
    page, heading = DOCS / "routing.md", "From a street map to run sheets"
    run_section(page, heading)
    _, [header, *expected_rows] = parse_tables(read_section(page, heading))
    sheets = [
        [[row[column] for column in header] for row in csv.DictReader(text.splitlines())]
        for text in (path.read_text("utf-8-sig") for path in Path().glob("runs-vehicle-*.csv"))
    ]
    assert len(sheets) == 3
    assert expected_rows in sheets
