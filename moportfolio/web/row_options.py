"""Input options that address rows by number, and so hold for one version of a file only."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moportfolio.formats.overwrite import compute_file_digest

# Stored beside the options: the SHA-256 of the file for which the rows were chosen.
DIGEST_KEY = "row_digest"
_ROW_KEYS = ("cell", "keep_rows", "skip_rows", DIGEST_KEY)


def add_row_digest(options: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Return `options`, with the digest of `path` if any of them addresses a row."""
    result = {name: value for name, value in options.items() if name != DIGEST_KEY}
    if result.keys() & _ROW_KEYS:
        result[DIGEST_KEY] = compute_file_digest(path)
    return result


def has_outdated_rows(options: Mapping[str, Any], path: Path) -> bool:
    """Return whether `path` has changed since the row options in `options` were chosen."""
    return (
        DIGEST_KEY in options
        and path.is_file()
        and options[DIGEST_KEY] != compute_file_digest(path)
    )


def replace_row_options(options: Mapping[str, Any], source: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with the row options of `source` in place of its own."""
    others = {name: value for name, value in options.items() if name not in _ROW_KEYS}
    return others | {name: source[name] for name in _ROW_KEYS if name in source}
