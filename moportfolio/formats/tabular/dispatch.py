"""Selects the table reader for a file."""

from pathlib import Path

from moportfolio.formats.content import FilePath, read_bytes
from moportfolio.formats.tabular.delimited import read_delimited
from moportfolio.formats.tabular.table import WORKBOOK_SUFFIXES, Grid
lazy from moportfolio.formats.tabular.excel import read_workbook


def read_grids(
    path: FilePath, encoding: str | None = None, content: bytes | None = None
) -> list[Grid]:
    """Read each sheet of a workbook, or the one grid of a text file. `content` is the file."""
    content = read_bytes(path) if content is None else content
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook(content)
    return [read_delimited(content, encoding)]
