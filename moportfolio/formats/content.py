"""Reads a file within a size limit, and puts its name into errors."""

import os
from contextlib import AbstractContextManager

from moportfolio.core.errors import InputError, escape_control_characters, prefix_error_location

FilePath = str | os.PathLike[str]

MAX_BYTES = 64_000_000
SIZE_ADVICE = "Remove unused columns, or use fewer projects and links."


def prefix_error_path(path: FilePath) -> AbstractContextManager[None]:
    """Put the file's name in front of any InputError."""
    return prefix_error_location(escape_control_characters(os.fspath(path)))


def read_bytes(path: FilePath, limit: int | None = None, advice: str = SIZE_ADVICE) -> bytes:
    """`advice` says what to do about a file of more than `limit` bytes."""
    limit = limit or MAX_BYTES
    try:
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the file ({reason}). Check the path.") from None
    if len(content) > limit:
        raise InputError(f"the file is larger than {limit // 10**6} MB. {advice}")
    return content
