"""Converts what version 0.2 stored, format 1, to format 2."""

from pathlib import Path
from typing import Any

from moportfolio.formats.overwrite import compute_file_digest
from moportfolio.web.bounds import remove_entry_number
from moportfolio.web.document import WorkspaceDocument
from moportfolio.web.row_edits import ROW_OPTIONS, normalize_document

_OLD_PROJECT_CAP_KEY = "the cap on the number of projects"


def migrate_options(path: Path, options: dict[str, Any]) -> WorkspaceDocument:
    """Row numbers held only for the file with `row_digest`; for that file they become edits."""
    digest = options.pop("row_digest", None)
    if digest and not (path.is_file() and digest == compute_file_digest(path)):
        options = {name: value for name, value in options.items() if name not in ROW_OPTIONS}
    return normalize_document(path, WorkspaceDocument(options=options))


def migrate_what_if(what_if: dict[str, Any]) -> dict[str, Any]:
    """Drop the what-if's own copy of the options, and the entry numbers in its keys."""
    return {name: value for name, value in what_if.items() if name != "options"} | {
        "bounds": [bound | {"limit": _migrate_key(bound["limit"])} for bound in what_if["bounds"]],
        "removed_rules": list(map(_migrate_key, what_if["removed_rules"])),
    }


def _migrate_key(key: str) -> str:
    return "max_projects" if key == _OLD_PROJECT_CAP_KEY else remove_entry_number(key)
