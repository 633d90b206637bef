"""A run's files: for each study a JSON record, tidy CSV and figures, all named after the study."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.record import Record, compute_file_digest
from moportfolio.benchmarks.harness.study import Row, is_nested
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.formats.atomic import validate_writable, write_atomically
from moportfolio.formats.csv_escaping import escape_formula

DOTS_PER_INCH = 150


def prepare_directory(directory: Path, study: str) -> list[Path]:
    """Create the directory, and return the files of an earlier run, which this one replaces.

    Any other file under a name that the study may write, or one edited since, is an error.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"--out {escape_control_characters(str(directory))}: cannot create the directory "
            f"({error.strerror}). "
            "Choose another."
        ) from error
    record = directory / f"{study}.json"
    validate_writable(record)
    written: dict[str, str] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        written = dict(json.loads(record.read_bytes())["moportfolio_files"])
        written[record.name] = compute_file_digest(record)
    patterns = (record.name, f"{study}.csv", f"{study}-*.csv", f"{study}-*.png")
    previous_files = [file for pattern in patterns for file in sorted(directory.glob(pattern))]
    for file in previous_files:
        validate_writable(file)
        if not file.is_file() or written.get(file.name) != compute_file_digest(file):
            raise InputError(
                f"{escape_control_characters(str(file))}: this file is not as `bench` wrote it, "
                "and the run could "
                "replace it. Move it, or give --out another directory."
            )
    return previous_files


def write_results(directory: Path, study: str, record: Record, figures: dict[str, Figure]) -> None:
    """`record` holds this study's rows alone."""
    previous_files = prepare_directory(directory, study)
    tables = {
        directory / f"{name}.csv": rows
        for name, rows in _split_tables(study, record["rows"]).items()
    }
    images = {directory / f"{study}-{name}.png": figure for name, figure in figures.items()}
    for file, rows in tables.items():
        _write_csv(file, rows)
    for file, figure in images.items():
        with write_atomically(file) as temporary:
            figure.savefig(temporary, dpi=DOTS_PER_INCH)
    digests = {file.name: compute_file_digest(file) for file in (*tables, *images)}
    with write_atomically(record_file := directory / f"{study}.json") as temporary:
        temporary.write_text(json.dumps(record | {"moportfolio_files": digests}, indent=2) + "\n")
    # Left in place, a figure of the earlier run would be mistaken for one of this run.
    for file in set(previous_files) - {record_file, *tables, *images}:
        file.unlink()


def _split_tables(study: str, rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Rows nested in a row go to a table of their own, led by the columns that name the row."""
    tables: dict[str, list[Row]] = {}
    for row in rows:
        flat = {key: value for key, value in row.items() if not is_nested(value)}
        tables.setdefault(study, []).append(flat)
        names = {key: value for key, value in flat.items() if isinstance(value, str | int)}
        for key in row.keys() - flat.keys():
            tables.setdefault(f"{study}-{key}", []).extend(names | inner for inner in row[key])
    return tables


def _write_csv(file: Path, rows: list[Row]) -> None:

    frame = pd.json_normalize(rows, sep="_").convert_dtypes().astype(object)
    cells = frame.map(
        lambda value: (
            escape_formula(escape_control_characters(value)) if isinstance(value, str) else value
        )
    )
    with write_atomically(file) as temporary:
        cells.to_csv(temporary, index=False, encoding="utf-8-sig")
