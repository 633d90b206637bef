"""From a file with its input options to a document and its source."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.content import FilePath, read_bytes
from moportfolio.formats.json_loading import load_json
from moportfolio.formats.tabular.dispatch import read_grids, reject_foreign_format
from moportfolio.formats.tabular.table import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Grid
from moportfolio.portfolio.readers.document_input import read_document
from moportfolio.portfolio.readers.mobkp_input import is_mobkp, load_mobkp
from moportfolio.portfolio.readers.model_input import is_model_file, read_model
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.schema.messages import RepeatedKey
from moportfolio.portfolio.schema.source import Source
lazy from moportfolio.portfolio.readers.spreadsheet.workbook import read_sheets

_UNSUPPORTED_SUFFIXES = (".ods", ".xlsb", ".numbers")
_PABULIB_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*META[;,\s]*key[;,]value", re.IGNORECASE)
# The start of a front as CSV, or of an HTML report.
_RESULT_SIGNATURE = re.compile(
    rb'(?:\xef\xbb\xbf)?portfolio_*,[^\r]*projects_*[^\r]*\r\n(?:1,[^\r]*"\[|\Z)'
    rb"|\s*<!doctype html>.{0,400}(?:content=\"moportfolio|\"default-src 'none'; )",
    re.DOTALL,
)
_SAVED_RESULT = (
    "this is a saved result or report, not a list of projects. Give the file that was solved; in "
    "Python, read_result loads a JSON result."
)


def read_file(path: FilePath, options: InputOptions) -> tuple[Any, Source]:
    content = read_bytes(path)
    if is_model_file(path):
        document, source = read_model(path, content, options)
    else:
        grids, data = load_content(path, content, options)
        document, source = (
            read_document(data, options) if grids is None else read_sheets(grids, options)
        )
    digest = hashlib.sha256(content).hexdigest()
    return document, replace(source, file=Path(path).name, sha256=digest)


def load_content(
    path: FilePath, content: bytes, options: InputOptions
) -> tuple[list[Grid] | None, object]:
    """Return a spreadsheet's grids and None, or None and the data of any other file."""
    reject_foreign_format(content)
    if is_model_file(path):
        return None, read_model(path, content, options)[0]
    suffix = Path(path).suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"cannot read {suffix} files. Save the sheet as .xlsx or .csv.")
    if _PABULIB_HEADER.match(content):
        raise InputError(
            "this is a Pabulib file, which holds several tables. Save the rows of its PROJECTS "
            "section as a .csv file, and set the budget from its META section."
        )
    if _RESULT_SIGNATURE.match(content):
        raise InputError(_SAVED_RESULT)
    if suffix in TEXT_SUFFIXES + WORKBOOK_SUFFIXES or (suffix == ".txt" and _is_table(content)):
        grids = read_grids(path, options.encoding, content)
        names = [grid.name for grid in grids]
        if options.sheet is None and "Summary" in names[:2] and "Record" in names:
            raise InputError(_SAVED_RESULT)
        return grids, None
    if is_mobkp(path):
        return None, load_mobkp(path, options.encoding).document
    data = load_json(content, options.encoding, exact=True, on_repeated_key=RepeatedKey)
    if (
        isinstance(data, dict)
        and "projects" not in data
        and {"status", "portfolios"} <= data.keys()
    ):
        raise InputError(_SAVED_RESULT)
    return None, data


def _is_table(content: bytes) -> bool:
    """Excel saves tab-separated text as .txt. A mobkp file has no words and needs no delimiter."""
    head = content[:4096]
    return bool(re.search(rb"[A-Za-z]", head) and re.search(rb"[\t,;|]", head))
