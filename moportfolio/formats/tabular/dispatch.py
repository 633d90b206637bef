"""Selects the table reader for a file."""

import re
from pathlib import Path

from moportfolio.core.errors import InputError
from moportfolio.formats.content import FilePath, read_bytes
from moportfolio.formats.tabular.delimited import read_delimited
from moportfolio.formats.tabular.table import WORKBOOK_SUFFIXES, Grid
lazy from moportfolio.formats.tabular.excel import read_workbook

_FOREIGN_FORMATS = {
    "a PDF": re.compile(rb"\s*%PDF-"),
    "an image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    "a Word document": re.compile(
        rb"\{\\rtf|PK\x03\x04.{0,4000}word/(?:document|_rels)", re.DOTALL
    ),
    "a slide deck": re.compile(rb"PK\x03\x04.{0,4000}ppt/(?:presentation|slides|_rels)", re.DOTALL),
}


def reject_foreign_format(content: bytes) -> None:
    """Raise InputError for a document or an image, whatever the file's suffix."""
    for description, signature in _FOREIGN_FORMATS.items():
        if signature.match(content):
            raise InputError(
                f"this is {description}, and no spreadsheet. Copy its table into a spreadsheet "
                "program, and save it as .xlsx or .csv."
            )


def read_grids(
    path: FilePath, encoding: str | None = None, content: bytes | None = None
) -> list[Grid]:
    """Read each sheet of a workbook, or the one grid of a text file. `content` is the file."""
    content = read_bytes(path) if content is None else content
    reject_foreign_format(content)
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook(content)
    return [read_delimited(content, encoding)]
