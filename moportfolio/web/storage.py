"""What survives a restart: the files that were opened, how to read them, and saved what-ifs.

A workspace is one directory. Each saved what-if is a file of its own in it, written atomically,
so that concurrent tabs and servers cannot lose one another's work.
"""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import platformdirs
from filelock import FileLock

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.atomic import write_atomically
from moportfolio.web.row_options import DIGEST_KEY, add_row_digest, replace_row_options

MAX_FILE_NAME_LENGTH = 60
_ID_LENGTH = 20
_SETTINGS_FILE = "workspace.json"


@dataclass(frozen=True)
class Workspace:
    """One input file with its input options and saved what-ifs."""

    directory: Path

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def path(self) -> Path:
        """The input: the user's own file, or the copy of an upload."""
        return self.directory / str(self._load_settings()["path"])

    @property
    def options(self) -> dict[str, Any]:
        return dict(self._load_settings()["options"])

    def save_settings(self, path: Path, options: Mapping[str, Any] | None) -> None:
        """Store the input's path and `options`. None keeps the stored options."""
        options = None if options is None else add_row_digest(options, path)
        if path.is_relative_to(self.directory):
            path = path.relative_to(self.directory)
        settings_path = self.directory / _SETTINGS_FILE
        with self._create_lock():
            if options is None and settings_path.exists():
                options = json.loads(settings_path.read_bytes())["options"]
            settings = {"format": 1, "path": str(path), "options": options or {}}
            _write_bytes(settings_path, json.dumps(settings).encode())

    def list_what_ifs(self) -> list[dict[str, Any]]:
        """Return each saved `name` and `what_if`, oldest first."""
        with self._create_lock():
            entries = [json.loads(path.read_bytes()) for path in self._list_what_if_paths()]
        entries.sort(key=lambda entry: entry["saved_at"])
        # The current row options replace those that were chosen for another version of the file.
        options = self.options
        for what_if in (entry["what_if"] for entry in entries):
            if what_if["options"].get(DIGEST_KEY) not in (None, options.get(DIGEST_KEY)):
                what_if["options"] = replace_row_options(what_if["options"], options)
        return [{"name": entry["name"], "what_if": entry["what_if"]} for entry in entries]

    def count_what_ifs(self) -> int:
        return len(self._list_what_if_paths())

    def save_what_if(self, name: str, what_if: Mapping[str, Any]) -> None:
        """Store a what-if under a new name. An existing one is never replaced."""
        path = self._get_what_if_path(name)
        entry = {"format": 1, "name": name, "saved_at": time.time(), "what_if": what_if}
        with self._create_lock():
            if path.exists():
                raise InputError(
                    f"A what-if named {quote_text(name)} exists. Choose another name, or delete it."
                )
            _write_bytes(path, json.dumps(entry).encode())

    def delete_what_if(self, name: str) -> None:
        with self._create_lock():
            self._get_what_if_path(name).unlink(missing_ok=True)

    def _create_lock(self) -> FileLock:
        return FileLock(self.directory / "lock")

    def _list_what_if_paths(self) -> list[Path]:
        return list(self.directory.glob("what-if-*.json"))

    def _get_what_if_path(self, name: str) -> Path:
        return self.directory / f"what-if-{_compute_id(ascii(name).encode())}.json"

    def _load_settings(self) -> Any:
        # On Windows, a file cannot be replaced while it is open for reading.
        with self._create_lock():
            return json.loads((self.directory / _SETTINGS_FILE).read_bytes())


class WorkspaceStore:
    """All workspaces, in a directory that only the user can read."""

    def __init__(self) -> None:
        self._root = platformdirs.user_data_path("moportfolio", appauthor=False) / "workspaces"
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add_file(self, path: Path, options: Mapping[str, Any]) -> Workspace:
        """Register a file by its path, so that its what-ifs outlast edits to its content."""
        path = path.absolute()
        workspace = self._create_workspace(b"path:" + os.fsencode(path.resolve()))
        workspace.save_settings(path, options or None)
        return workspace

    def add_upload(self, name: str, content: bytes, key: bytes | None = None) -> Workspace:
        """Store a copy of a file. Equal names and contents, or equal keys, share a workspace."""
        # PureWindowsPath splits at both kinds of separator.
        name = re.sub(r"[^\w .,()+-]", "_", PureWindowsPath(name).name).strip(" .")
        name = name[-MAX_FILE_NAME_LENGTH:] or "upload"
        workspace = self._create_workspace(key or b"upload:" + name.encode() + b"\0" + content)
        path = workspace.directory / "input" / name
        path.parent.mkdir(exist_ok=True)
        _write_bytes(path, content)
        workspace.save_settings(path, None)
        return workspace

    def get_workspace(self, workspace_id: str) -> Workspace:
        is_valid = re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", workspace_id)
        if not is_valid or not (self._root / workspace_id / _SETTINGS_FILE).exists():
            raise InputError("This file is no longer in the application. Open it again.")
        return Workspace(self._root / workspace_id)

    def list_workspaces(self) -> list[Workspace]:
        """Return the workspaces, most recently opened first."""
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
