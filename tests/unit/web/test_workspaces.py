"""Stored options and saved what-ifs, when the input file changes."""

import os

import pytest

from moportfolio.core.errors import InputError
from moportfolio.web.row_options import has_outdated_rows
from moportfolio.web.service import SolveService
from moportfolio.web.storage import WorkspaceStore
from moportfolio.web.what_if import WhatIf

HEADER = "id,cost,value\n"
OPTIONS = {"maximize": ["value"], "budget": "10"}


def test_cell_override_expires_with_file_version(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    path, service = tmp_path / "plan.csv", SolveService({})
    path.write_text(HEADER + "dam,4,tbc\nroad,5,3\n")
    workspace = WorkspaceStore().add_file(path, OPTIONS | {"cell": ["2:value=7"]})
    what_if = WhatIf(options=workspace.options)
    workspace.save_what_if("Saved", what_if.model_dump())
    assert service.is_readable(workspace) and not has_outdated_rows(workspace.options, path)

    path.write_text(HEADER + "pool,2,1\ndam,4,8\nroad,5,3\n")
    os.utime(path, (0, 0))
    assert has_outdated_rows(workspace.options, path) and not service.is_readable(workspace)
    with pytest.raises(InputError, match=r"plan\.csv has changed"):
        service.export_view(path, what_if, "instance.json", None)

    workspace.save_settings(path, OPTIONS)
    assert service.is_readable(workspace)
    assert workspace.list_what_ifs()[0]["what_if"]["options"] == OPTIONS
