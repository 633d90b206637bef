"""Stored documents: their migration, and their edits when the file changes."""

import hashlib
import json

import pytest

import moportfolio as mp
from moportfolio.core.deadline import CancellationToken
from moportfolio.web.document import BoundEdit, ProjectEdit, RowEdit, WhatIf
from moportfolio.web.service import SolveService
from moportfolio.web.storage import WorkspaceStore
from moportfolio.web.what_if import AppliedWhatIf
from tests.support.plan_oracle import PlanOracle

HEADER = "id,cost,value\n"
OPTIONS = {"maximize": ["value"], "budget": "10"}
# A workspace as version 0.2 (ebd830e) stored it.
OLD_ID = "b48f9bfd7d78976c02f4"
OLD_FILE = (
    b"id,cost,benefit,jobs,requires\ndam,40,tbc,4,\nroad,50,30,3,dam\npool,20,10,6,\n"
    b"hall,30,25,1,\nold,5,99,1,\n"
)
OLD_OPTIONS = {
    "objectives": [["benefit", "max"], ["cost", "min"]],
    "budget": "100",
    "max_projects": "2",
    "limit": ["jobs <= 8"],
    "cell": ["2:benefit=7"],
    "skip_rows": ["6"],
    "row_digest": hashlib.sha256(OLD_FILE).hexdigest(),
}
OLD_WHAT_IF = {
    "options": OLD_OPTIONS,
    "objectives": None,
    "limits": ["cost >= 10"],
    "bounds": [
        {"limit": "the cap on the number of projects", "side": "max", "value": "3"},
        {"limit": "limit 1 (jobs <= 8)", "side": "max", "value": "10"},
        {"limit": "limit 2 (cost >= 10)", "side": "min", "value": "30"},
    ],
    "projects": [{"id": "pool", "decision": "include", "start": None, "option": None}],
    "removed_rules": ['rule 1 ("road" requires "dam")'],
}


@pytest.fixture
def store(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return WorkspaceStore()


def write_old_workspace(root, content):
    directory = root / "moportfolio/workspaces" / OLD_ID
    (directory / "input").mkdir(parents=True)
    (directory / "input/plan.csv").write_bytes(content)
    settings = {"format": 1, "path": "input/plan.csv", "options": OLD_OPTIONS}
    (directory / "workspace.json").write_text(json.dumps(settings))
    entry = {"format": 1, "name": "More jobs", "saved_at": 1799520911.1, "what_if": OLD_WHAT_IF}
    (directory / "what-if-bbcc1dd6b2c3b5e8ae84.json").write_text(json.dumps(entry))


def read_amounts(workspace, column):
    projects = workspace.load_input()[0].read_instance().projects
    return {project["id"]: project[column] for project in projects}


def edit_rows(workspace, edits):
    source, revision = workspace.load_input()
    keys = source.load_table().table.keys
    rows = {keys[index]: edit for index, edit in edits.items()}
    assert workspace.save_document(source.document.replace_fields(rows=rows), revision)


def test_migration_keeps_options_cells_and_what_ifs(store, tmp_path):
    write_old_workspace(tmp_path, OLD_FILE)
    workspace = store.get_workspace(OLD_ID)
    (entry,) = workspace.list_what_ifs()
    applied = AppliedWhatIf(workspace.load_input()[0], WhatIf(**entry["what_if"]))
    rows = [("dam", 40, 7, 4), ("road", 50, 30, 3), ("pool", 20, 10, 6), ("hall", 30, 25, 1)]
    expected = {
        "projects": [
            dict(zip(("id", "cost", "benefit", "jobs"), row, strict=True)) for row in rows
        ],
        "objectives": {"benefit": "max", "cost": "min"},
        "budget": 100,
        "max_projects": 3,
        "limits": [{"column": "jobs", "max": 10}, {"column": "cost", "min": 30}],
        "rules": [{"include": ["pool"]}],
    }
    assert applied.warnings == []
    actual_front = PlanOracle(applied.instance.to_dict()).compute_front()
    assert sorted(actual_front) == sorted(PlanOracle(expected).compute_front())

    header, _, body = OLD_FILE.partition(b"\n")
    workspace.store_upload("plan.csv", header + b"\nzoo,1,2,3,\n" + body)
    assert read_amounts(workspace, "benefit") == {
        "zoo": 2,
        "dam": 7,
        "road": 30,
        "pool": 10,
        "hall": 25,
    }
    workspace.delete_what_if("More jobs")
    assert workspace.list_what_ifs() == []


def test_migration_drops_row_numbers_of_another_file_version(store, tmp_path):
    write_old_workspace(tmp_path, OLD_FILE.replace(b"tbc", b"8"))
    amounts = read_amounts(store.get_workspace(OLD_ID), "benefit")
    assert (amounts["dam"], amounts["old"]) == (8, 99)


def test_cell_option_follows_its_row_when_file_changes(store, tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text(HEADER + "dam,4,tbc\nroad,5,3\n")
    workspace = store.add_file(path, OPTIONS | {"cell": ["2:value=7"]})
    path.write_text(HEADER + "pool,2,1\nroad,5,3\ndam,4,8\n")
    assert read_amounts(workspace, "value") == {"pool": 1, "road": 3, "dam": 7}
    path.write_text(HEADER + "pool,2,1\nroad,5,3\n")
    assert read_amounts(workspace, "value") == {"pool": 1, "road": 3}
    assert "left out" in workspace.load_input()[0].read_instance().source.notes[-1]


def test_removed_project_leaves_rules_of_others_readable(store):
    workspace = store.add_upload("plan.csv", b"id,profit,risk,requires\na,5,1,\nb,9,1,a\nc,2,1,\n")
    edit_rows(workspace, {0: RowEdit(state="removed")})
    front = mp.solve(workspace.load_input()[0].read_instance())
    assert front.values.tolist() == [[2, 1], [0, 0]]


def test_edit_of_repeated_id_is_never_applied_to_another_row(store):
    workspace = store.add_upload("plan.csv", b"id,profit,risk\na,5,1\na,9,2\n")
    edit_rows(workspace, {1: RowEdit(cells={"profit": "7"})})
    assert list(read_amounts(workspace, "profit").values()) == [5, 7]
    workspace.store_upload("plan.csv", b"id,profit,risk\na,1,3\na,5,1\na,9,2\n")
    assert list(read_amounts(workspace, "profit").values()) == [1, 5, 9]


def test_save_document_rejects_outdated_revision(store):
    workspace = store.add_upload("plan.csv", b"id,profit,risk\na,5,1\n")
    source, revision = workspace.load_input()
    edit_rows(workspace, {0: RowEdit(cells={"profit": "7"})})
    assert not workspace.save_document(source.document.replace_fields(options=OPTIONS), revision)
    assert read_amounts(workspace, "profit") == {"a": 7}


def test_moved_bound_follows_limit_whose_value_changed(store):
    document = {"projects": [{"id": "a", "profit": 1, "risk": 2}]}
    content = json.dumps(document | {"limits": [{"max": 3}, {"column": "risk", "max": 6}]})
    source = store.add_upload("plan.json", content.encode()).load_input()[0]
    what_if = WhatIf(bounds=[BoundEdit(limit="(risk <= 5)", side="max", value="1")])
    assert [limit.max for limit in AppliedWhatIf(source, what_if).instance.limits] == [3, 1]


def test_pin_leaves_current_plan_in_its_own_year(store):
    document = {
        "periods": [2027, 2028],
        "projects": [{"id": "a", "benefit": 110, "starts": [2027, 2028]}],
        "metrics": {"npv": {"sum": {"benefit": 1}, "discount_rate": 0.1}},
        "objectives": {"npv": "max"},
        "current": {"a": {"start": 2027}},
    }
    source = store.add_upload("plan.json", json.dumps(document).encode()).load_input()[0]
    what_if = WhatIf(projects=[ProjectEdit(id="a", decision="include", start="2028")])
    decision = mp.decide(mp.solve(AppliedWhatIf(source, what_if).instance))
    assert decision.current.standing.portfolio.totals["npv"] == 110
    assert decision.front.totals("npv") == [100]


def test_stopped_longer_search_keeps_every_earlier_trade_off(store, tmp_path):
    # Every subset is a best trade-off, so the front is larger than a warm start's sample.
    projects = [{"id": str(index), "profit": 2**index, "risk": 2**index} for index in range(12)]
    content = json.dumps({"projects": projects}).encode()
    source, service = store.add_upload("plan.json", content).load_input()[0], SolveService({})
    cancellation, events = CancellationToken(), []
    service.solve_what_if(source, WhatIf(), "main", 120, cancellation, events.append)
    cancellation.cancel()
    service.solve_what_if(source, WhatIf(), "main", 120, cancellation, events.append)
    assert [event["view"]["front_size"] for event in events if event.get("is_final")] == [4096] * 2
