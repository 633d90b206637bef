"""Checks output paths, and saves the plain formats. `moportfolio.write` adds the reports."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from moportfolio.formats.atomic import validate_output_path
from moportfolio.formats.overwrite import OutputKind, write_output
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
    with _open_output_text(path, OutputKind.PORTFOLIO_RESULT) as stream:
        if path.suffix.lower() == ".csv":
            write_front_csv(front, stream)
        else:
            write_front_json(front, stream, analysis)


def write_instance(instance: Instance, path: Path, kind: OutputKind = OutputKind.INSTANCE) -> None:
    """Save an instance as .json or .xlsx."""
    validate_output_path(path, INSTANCE_SUFFIXES)
    if path.suffix.lower() == ".xlsx":
        write_instance_workbook(instance, path, kind)
    else:
        with _open_output_text(path, kind) as stream:
            write_json(instance.to_dict(), stream)


@contextmanager
def _open_output_text(path: Path, kind: OutputKind) -> Iterator[TextIO]:
    with (
        write_output(path, kind) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream
