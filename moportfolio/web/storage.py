"""What survives a restart: each file's document, saved what-ifs and unsaved draft.

A workspace is one directory. Each saved what-if is a file of its own in it, and the document has
a revision, so that concurrent tabs and servers cannot lose one another's work.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import platformdirs
from filelock import FileLock

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.atomic import write_atomically
from moportfolio.formats.content import read_bytes
lazy from moportfolio.web.document import Draft, WhatIf, WorkspaceDocument
lazy from moportfolio.web.migration import migrate_options, migrate_what_if
lazy from moportfolio.web.reading import Input
lazy from moportfolio.web.row_edits import normalize_document

FORMAT = 2
MAX_FILE_NAME_LENGTH = 60
_ID_LENGTH = 20
_SETTINGS_FILE, _DRAFT_FILE = "workspace.json", "draft.json"
_INPUT_DIRECTORY, _REVIEWED_DIRECTORY = "input", "reviewed"


@dataclass(frozen=True)
class Workspace:
    """One input file with its document and what-ifs."""

    directory: Path

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def path(self) -> Path:
        """The input: the user's own file, or the copy of an upload."""
        return self.directory / str(self._load_json(_SETTINGS_FILE)["path"])

    def load_input(self) -> tuple[Input, int]:
        """Return the file with the document, and the document's revision."""
        with self._lock:
            settings = self._load_json(_SETTINGS_FILE)
            path = self.directory / settings["path"]
            if settings["format"] > FORMAT:
                raise InputError(f"{path.name} was stored by a newer version. Upgrade moportfolio.")
            if settings["format"] < FORMAT:
                self._save_settings(path, migrate_options(path, settings["options"]), 0)
                return self.load_input()
        document = WorkspaceDocument.model_validate(settings["document"])
        return Input(path, document), settings["revision"]

    def save_document(self, document: WorkspaceDocument, revision: int) -> bool:
        """Store `document` and return True, unless the stored one is no longer at `revision`."""
        with self._lock:
            source, stored_revision = self.load_input()
            if revision == stored_revision and document != source.document:
                document = normalize_document(source.path, document)
                self._save_settings(source.path, document, revision + 1)
            return revision == stored_revision

    def set_file(self, path: Path, options: Mapping[str, Any] | None = None) -> None:
        """Use `path` as the input. `options` replace the stored ones; all else is kept."""
        with self._lock:
            document, revision = WorkspaceDocument(), 0
            if (self.directory / _SETTINGS_FILE).exists():
                (_, document), revision = self.load_input()
            if options:
                document = document.replace_fields(options=json.loads(json.dumps(options)))
            self._save_settings(path, normalize_document(path, document), revision + 1)

    def store_upload(self, name: str, content: bytes) -> None:
        """Use a copy of `content` as the input."""
        # PureWindowsPath splits at both kinds of separator.
        name = re.sub(r"[^\w .,()+-]", "_", PureWindowsPath(name).name).strip(" .")
        with self._lock:
            if (self.directory / _SETTINGS_FILE).exists():
                self.load_input()  # A migration needs the previous file.
                self.get_reviewed_path()
            name = name[-MAX_FILE_NAME_LENGTH:] or "upload"
            self.set_file(self._store_only_file(_INPUT_DIRECTORY, name, content))

    def get_reviewed_path(self) -> Path:
        """Return a copy of the last version of the input whose changes the user has seen."""
        with self._lock:
            return (
                next(self.directory.glob(f"{_REVIEWED_DIRECTORY}/*"), None) or self.mark_reviewed()
            )

    def mark_reviewed(self) -> Path:
        with self._lock, suppress(InputError):  # The setup screen reports a missing file.
            return self._store_only_file(_REVIEWED_DIRECTORY, self.path.name, read_bytes(self.path))
        return self.path

    def load_draft(self) -> Draft:
        with suppress(FileNotFoundError):
            return Draft.model_validate(self._load_json(_DRAFT_FILE))
        return Draft()

    def save_draft(self, draft: Draft) -> None:
        self._save_json(_DRAFT_FILE, draft.model_dump())

    def list_what_ifs(self) -> list[dict[str, Any]]:
        """Return each saved `name` and `what_if`, oldest first."""
        with self._lock:
            entries = [self._load_json(path.name) for path in self._list_what_if_paths()]
        entries.sort(key=lambda entry: entry["saved_at"])
        for entry in entries:
            if entry["format"] < FORMAT:
                entry["what_if"] = migrate_what_if(entry["what_if"])
        return [
            {"name": entry["name"], "what_if": WhatIf(**entry["what_if"]).model_dump()}
            for entry in entries
        ]

    def count_what_ifs(self) -> int:
        return len(self._list_what_if_paths())

    def save_what_if(self, name: str, what_if: WhatIf) -> None:
        """Store a what-if under a new name. An existing one is never replaced."""
        path = self._get_what_if_path(name)
        entry = {"format": FORMAT, "name": name, "saved_at": time.time()}
        with self._lock:
            if path.exists():
                raise InputError(
                    f"A what-if named {quote_text(name)} exists. Choose another name, or delete it."
                )
            self._save_json(path.name, entry | {"what_if": what_if.model_dump()})

    def delete_what_if(self, name: str) -> None:
        with self._lock:
            self._get_what_if_path(name).unlink(missing_ok=True)

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.directory / "lock")

    def _list_what_if_paths(self) -> list[Path]:
        return list(self.directory.glob("what-if-*.json"))

    def _get_what_if_path(self, name: str) -> Path:
        return self.directory / f"what-if-{_compute_id(ascii(name).encode())}.json"

    def _save_settings(self, path: Path, document: WorkspaceDocument, revision: int) -> None:
        if path.is_relative_to(self.directory):
            path = path.relative_to(self.directory)
        settings = {"format": FORMAT, "path": str(path), "revision": revision}
        self._save_json(_SETTINGS_FILE, settings | {"document": document.model_dump()})

    def _store_only_file(self, directory_name: str, name: str, content: bytes) -> Path:
        path = self.directory / directory_name / name
        path.parent.mkdir(exist_ok=True)
        _write_bytes(path, content)
        for other in path.parent.iterdir():
            if not other.samefile(path):
                other.unlink()
        return path

    def _load_json(self, name: str) -> Any:
        # On Windows, a file cannot be replaced while it is open for reading.
        with self._lock:
            return json.loads((self.directory / name).read_bytes())

    def _save_json(self, name: str, value: object) -> None:
        with self._lock:
            _write_bytes(self.directory / name, json.dumps(value).encode())


class WorkspaceStore:
    """All workspaces, in a directory that only the user can read."""

    def __init__(self) -> None:
        self._root = platformdirs.user_data_path("moportfolio", appauthor=False) / "workspaces"
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add_file(self, path: Path, options: Mapping[str, Any]) -> Workspace:
        """Register a file by its path, so that its document outlasts edits to its content."""
        path = path.absolute()
        workspace = self._create_workspace(b"path:" + os.fsencode(path.resolve()))
        workspace.set_file(path, options)
        return workspace

    def add_upload(self, name: str, content: bytes, key: bytes | None = None) -> Workspace:
        """Store a copy of a file in a new workspace, or return the existing one of `key`."""
        workspace = self._create_workspace(key or secrets.token_bytes())
        if not (workspace.directory / _SETTINGS_FILE).exists():
            workspace.store_upload(name, content)
        return workspace

    def get_workspace(self, workspace_id: str) -> Workspace:
        is_valid = re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", workspace_id)
        if not is_valid or not (self._root / workspace_id / _SETTINGS_FILE).exists():
            raise InputError("This file is no longer in the application. Open it again.")
        return Workspace(self._root / workspace_id)

    def list_workspaces(self) -> list[Workspace]:
        """Return the workspaces, most recently changed first."""
        paths = sorted(self._root.glob(f"*/{_SETTINGS_FILE}"), key=os.path.getmtime, reverse=True)
        return [Workspace(path.parent) for path in paths]

    def delete_workspace(self, workspace_id: str) -> None:
        shutil.rmtree(self.get_workspace(workspace_id).directory)

    def _create_workspace(self, key: bytes) -> Workspace:
        directory = self._root / _compute_id(key)
        directory.mkdir(exist_ok=True)
        return Workspace(directory)


def _compute_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:_ID_LENGTH]


def _write_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)
