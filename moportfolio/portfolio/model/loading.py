"""Loads an instance from a file."""

import os
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.content import FilePath, prefix_error_path
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.dispatch import read_file
from moportfolio.portfolio.readers.options import InputOptions


def read(path: FilePath, **options: Any) -> Instance:
    """Read the instance in a JSON, CSV, TSV or xlsx file, or in a mobkp text file (.in or .txt).

    `options` are the fields of `InputOptions`, such as `maximize="benefit"` or `budget=250`.
    InputError names the file, the location and the fix.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            "read takes the path of a file. For data, use Instance.from_dict or from_frame."
        )
    with prefix_error_path(path):
        return Instance.from_source(*read_file(path, InputOptions.from_keywords(options)))
