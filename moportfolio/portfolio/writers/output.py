"""Checks output paths, and saves the plain formats. `moportfolio.write` adds the reports."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from moportfolio.formats.atomic import validate_output_path, write_atomically
from moportfolio.formats.overwrite import CONVERTED_WORKBOOK_COMMENT, GENERATED_WORKBOOK_COMMENT
from moportfolio.portfolio.writers.csv_output import write_front_csv
from moportfolio.portfolio.writers.json_output import write_front_json, write_json
lazy from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.portfolio.writers.workbook_output import write_instance_workbook

FRONT_SUFFIXES: tuple[str, ...] = (".json", ".csv")
INSTANCE_SUFFIXES = (".json", ".xlsx")


def write_front(front: Front, path: Path, analysis: Mapping[str, Any]) -> None:
    """Save a front as .csv, or as .json with the keys of `analysis` added."""
    validate_output_path(path, FRONT_SUFFIXES)
    with _open_atomic_text(path) as stream:
        if path.suffix.lower() == ".csv":
            write_front_csv(front, stream)
        else:
            write_front_json(front, stream, analysis)


def write_instance(instance: Instance, path: Path, is_generated: bool = False) -> None:
    """Save an instance as .json or .xlsx. `is_generated` marks it as an output of `generate`."""
    validate_output_path(path, INSTANCE_SUFFIXES)
    if path.suffix.lower() == ".xlsx":
        comment = GENERATED_WORKBOOK_COMMENT if is_generated else CONVERTED_WORKBOOK_COMMENT
        write_instance_workbook(instance, path, comment)
    else:
        with _open_atomic_text(path) as stream:
            write_json(instance.to_dict(), stream)


@contextmanager
def _open_atomic_text(path: Path) -> Iterator[TextIO]:
    with (
        write_atomically(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream
