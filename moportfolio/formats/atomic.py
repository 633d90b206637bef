"""Writing files so that a reader sees the old content or the new, never a part."""

import errno
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from moportfolio.core.errors import InputError, escape_control_characters

StrPath = str | os.PathLike[str]


def validate_writable(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise InputError now if writing `path` later would fail or replace one of `inputs`."""
    try:
        problem = _find_write_problem(path, inputs)
    except OSError as error:
        raise _create_write_error(path, error) from error
    if problem:
        raise InputError(f"{escape_control_characters(os.fspath(path))}: {problem}")


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block ends normally."""
    validate_writable(path)
    target = _resolve_target(path)
    temporary = _create_temporary_path(path)
    try:
        if target.exists():
            # The temporary file must not be more readable than the file that it replaces.
            temporary.touch(mode=0o600)
        yield temporary
        # Otherwise a power cut soon after could leave an empty file under the old name.
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise _create_write_error(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _resolve_target(path: StrPath) -> Path:
    """Follow symbolic links, so that the link itself is not replaced."""
    return Path(os.path.realpath(path))


def _create_temporary_path(path: StrPath) -> Path:
    # The suffix stays, since some writers choose their format by it.
    return _resolve_target(path).with_name(f".partial-{os.urandom(6).hex()}{Path(path).suffix}")


def _find_write_problem(path: StrPath, inputs: Iterable[StrPath]) -> str | None:
    target = _resolve_target(path)
    directory = escape_control_characters(str(target.parent))
    if target.is_dir():
        return "this is a directory. Give the name of a file to write."
    if not target.parent.is_dir():
        return f"the directory {directory} does not exist. Create it, or choose another."
    if target.exists():
        if not target.is_file():
            return "this is not an ordinary file. Give the name of a file to write."
        if any(os.path.exists(source) and target.samefile(source) for source in inputs):
            return "this is an input file, and writing would replace it. Choose another name."
        if not os.access(target, os.W_OK):
            return "the file is read-only. Choose another name."
    if not os.access(target.parent, os.W_OK | os.X_OK):
        return f"the directory {directory} is not writable. Choose another."
    # os.access is unreliable on Windows and on network drives.
    probe = _create_temporary_path(path)
    probe.touch()
    probe.unlink()
    return None


def _create_write_error(path: StrPath, error: OSError) -> InputError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = "Free some space" if is_full else "Close any program that has it open"
    return InputError(
        f"{escape_control_characters(os.fspath(path))}: cannot write the file "
        f"({error.strerror or error}). "
        f"{fix}, or choose another location."
    )


def validate_output_path(
    path: Path, suffixes: Collection[str], inputs: Sequence[Path] = ()
) -> None:
    """Like `validate_writable`, and require one of `suffixes`; called before a solve."""
    validate_writable(path, inputs)
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"{escape_control_characters(str(path))}: cannot write this kind of file. "
            f"End its name with {' or '.join(suffixes)}."
        )
