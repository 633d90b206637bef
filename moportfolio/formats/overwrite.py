"""Overwrite protection: a command replaces only its own earlier output, and only if unchanged.

CSV files and images have no room for a checksum, so the digest of every output is recorded in the
user's state directory. A digest that is not recorded there belongs to a file of the user's.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path

import platformdirs

from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.formats.atomic import write_atomically
from moportfolio.formats.content import FilePath

FIGURE_SUFFIXES = (".png", ".svg")


class OutputKind(StrEnum):
    """What a command writes. The value is for messages, and the name for the record."""

    PORTFOLIO_RESULT = "result or report"
    INSTANCE = "converted or generated instance"
    GENERATED_INSTANCE = "generated instance"
    EXAMPLE = "example"
    MODEL = "exported model"
    ROUTE = "route"
    GRAPH_RESULT = "graph result"
    GRAPH_TRACE = "trace"
    FIGURE = "figure"
    POLICY = "policy"
    TRAINING_CURVE = "training curve"


def validate_overwrite(path: FilePath, kind: OutputKind | None, force: bool = False) -> None:
    """Raise InputError if writing `path` would replace anything but an unchanged output of `kind`.

    Args:
        path: The file to write. It may be absent or empty.
        kind: What the caller writes. None stands for a file that is never replaced.
        force: The value of --force, which allows replacing any file.
    """
    path = Path(path)
    if force or not path.is_file() or not path.stat().st_size:
        return
    error_message = "the file exists"
    if kind is not None:
        if is_unchanged_output(path, kind):
            return
        error_message += f", and is not an earlier {kind}, or has been edited since"
    raise InputError(
        f"{escape_control_characters(str(path))}: {error_message}. Choose another name, or "
        "replace it with --force."
    )


def is_unchanged_output(path: FilePath, kind: OutputKind) -> bool:
    """Return whether `write_output` has written this content as `kind`, under any name."""
    kinds = [kind, OutputKind.GENERATED_INSTANCE] if kind is OutputKind.INSTANCE else [kind]
    try:
        record_path = _get_record_path(path)
        return any(record_path.with_suffix(f".{other.name}").exists() for other in kinds)
    except OSError:
        return False


@contextmanager
def write_output(path: FilePath, kind: OutputKind) -> Iterator[Path]:
    """Like `write_atomically`, and record the content so that a later run may replace it."""
    with write_atomically(path) as temporary:
        yield temporary
        with suppress(OSError):  # Without the record, replacing the file needs --force.
            record_path = _get_record_path(temporary)
            record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            record_path.with_suffix(f".{kind.name}").touch()


def compute_file_digest(path: FilePath) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_path(path: FilePath) -> Path:
    state_directory = platformdirs.user_state_path("moportfolio", appauthor=False)
    return state_directory / "outputs" / compute_file_digest(path)
