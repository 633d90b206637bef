"""Overwrite protection: a command replaces only an earlier output of the same kind."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.formats.content import FilePath

_HEAD_BYTES = 256_000
# Spreadsheet programs drop the zip comment, so it is present only until the user saves the file.
CONVERTED_WORKBOOK_COMMENT = b"moportfolio instance"
GENERATED_WORKBOOK_COMMENT = b"moportfolio instance, generated"


class OutputKind(NamedTuple):
    """How to recognise the files that one command writes.

    `signatures` maps a suffix to a regular expression that matches at the start of such a file.
    For .xlsx it is matched against the zip comment followed by `xl/workbook.xml`.
    """

    description: str
    signatures: Mapping[str, bytes]


_VERSIONED_JSON = rb'\{\s*"format": \d+,\s*'
_FIGURES = {".png": rb".{0,300}Matplotlib", ".svg": rb".{0,2000}Matplotlib"}
# The layout of `write_json`: one line for each key, and for each entry of a list.
_INSTANCE_LINES = rb'(?: +["{\[\]0-9-][^\n]*\n)*?  "projects": \[\n    \{"'
_GENERATED_NAME = rb'  "name": "[\w-]+-seed-\d+",\n'

PORTFOLIO_RESULT = OutputKind(
    "result or report",
    {
        ".json": _VERSIONED_JSON + rb'"status": "\w+",.*?"objectives": \{',
        ".csv": rb'(?:\xef\xbb\xbf)?portfolio_*,[^\r]*projects_*[^\r]*\r\n(?:1,[^\r]*"\[|\Z)',
        ".html": rb"\s*<!doctype html>.{0,400}(?:content=\"moportfolio|\"default-src 'none'; )",
        ".xlsx": rb'.*<sheets><sheet name="Summary".*<sheet name="Record"',
    },
)
INSTANCE = OutputKind(
    "converted or generated instance",
    {".json": rb"\{\n" + _INSTANCE_LINES, ".xlsx": CONVERTED_WORKBOOK_COMMENT},
)
GENERATED_INSTANCE = OutputKind(
    "generated instance",
    {".json": rb"\{\n" + _GENERATED_NAME + _INSTANCE_LINES, ".xlsx": GENERATED_WORKBOOK_COMMENT},
)
ROUTE_RESULT = OutputKind(
    "route",
    {
        ".json": _VERSIONED_JSON + rb'"status": "\w+",\s*"length": ',
        ".geojson": rb'\{"type": "FeatureCollection", "features": \[(?:\]|.*?"length": )'
        rb'|.{0,100}"properties": \{"unserved": ',
        ".csv": rb"\xef\xbb\xbfvehicle,order,name,arrival,service start,",
        ".gpx": rb'.{0,100}<gpx version="1.1" creator="moportfolio"',
        **_FIGURES,
    },
)
GRAPH_RESULT = OutputKind(
    "graph result", {".json": _VERSIONED_JSON + rb'"problem": "\w+",\s*"(?:status|value)": '}
)
GRAPH_TRACE = OutputKind(
    "trace",
    {
        ".json": _VERSIONED_JSON + rb'"problem": "\w+",\s*"greedy_rule": ',
        ".csv": rb"\xef\xbb\xbfstep,policy_",
        **_FIGURES,
    },
)
FIGURE = OutputKind("figure", _FIGURES)
TRAINING_CURVE = OutputKind("training curve", {".csv": rb"steps,total_steps,seconds,"})
POLICY = OutputKind("policy", {"": rb'.{8}\{.*\\"kind\\": '})


def validate_overwrite(path: FilePath, kind: OutputKind | None, force: bool = False) -> None:
    """Raise InputError if writing `path` would replace a file that is not an output of `kind`.

    Args:
        path: The file to write. It may be absent or empty.
        kind: What the caller writes; its signature for "" applies to any suffix. None stands
            for a file that users edit, which is never replaced.
        force: The value of --force, which allows replacing any file.
    """
    path = Path(path)
    if force or not path.is_file() or not path.stat().st_size:
        return
    problem = "the file exists"
    if kind is not None:
        if is_output(path, kind):
            return
        problem += f", and is not an earlier {kind.description}"
    raise InputError(
        f"{escape_control_characters(str(path))}: {problem}. Choose another name, or replace it "
        "with --force."
    )


def is_output(path: FilePath, kind: OutputKind) -> bool:
    signature = kind.signatures.get(Path(path).suffix.lower(), kind.signatures.get(""))
    return signature is not None and bool(re.match(signature, _read_head(Path(path)), re.DOTALL))


def _read_head(path: Path) -> bytes:
    try:
        if path.suffix.lower() == ".xlsx":
            with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as part:
                return archive.comment + part.read(_HEAD_BYTES)
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).replace(b"\r\n  ", b"\n  ")
    except Exception:  # An unreadable or damaged file is not a recognised output.
        return b""
