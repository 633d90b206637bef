"""A known front and published figures, to check a result against."""

import csv
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

from moportfolio.core.errors import InputError, format_suggestion, quote_text
from moportfolio.formats.content import prefix_error_path
from moportfolio.formats.text import read_lines
from moportfolio.portfolio.readers.mobkp_input import is_mobkp, load_mobkp

Points = set[tuple[Decimal, ...]]


def read_reference(instance_file: Path, objectives: Sequence[str]) -> Points | None:
    """The points in X.front.csv beside the instance X, or else those that a mobkp file lists."""
    csv_file = instance_file.with_suffix(".front.csv")
    if csv_file.exists():
        with prefix_error_path(csv_file):
            return _read_csv_columns(csv_file, objectives)
    if not is_mobkp(instance_file):
        return None
    with prefix_error_path(instance_file):
        points = load_mobkp(instance_file).front
    return None if points is None else {tuple(map(Decimal, point)) for point in points}


def read_published_figures(instance_file: Path) -> tuple[float, float] | None:
    """Return the columns "best" and "seconds" of X.published.csv beside the instance X."""
    csv_file = instance_file.with_suffix(".published.csv")
    if not csv_file.exists():
        return None
    with prefix_error_path(csv_file):
        rows = _read_csv_columns(csv_file, ("best", "seconds"))
        if len(rows) != 1:
            raise InputError(f"expected one line of figures, found {len(rows)}. Keep the best.")
    best, seconds = rows.pop()
    return float(best), float(seconds)


def _read_csv_columns(path: Path, columns: Sequence[str]) -> Points:
    reader = csv.reader(read_lines(path), skipinitialspace=True)
    rows = (row for row in reader if any(cell.strip() for cell in row))
    points = set()
    try:
        headings = [heading.strip() for heading in next(rows, [])]
        for name in columns:
            if headings.count(name) != 1:
                raise InputError(
                    "expected one column "
                    f"{quote_text(name)}.{format_suggestion(name, set(headings) - {name})} "
                    "Start with a line that names the columns, separated by commas."
                )
        for row in rows:
            if len(row) != len(headings):
                raise InputError(
                    f"expected {len(headings)} cells, found {len(row)}. Give each column one."
                )
            points.add(tuple(_parse_number(row[headings.index(name)]) for name in columns))
    except (InputError, csv.Error) as error:
        raise InputError(f"line {max(reader.line_num, 1)}: {error}") from None
    return points


def _parse_number(cell: str) -> Decimal:
    try:
        if (number := Decimal(cell)).is_finite():
            return number
    except InvalidOperation:
        pass
    raise InputError(f"{quote_text(cell)} is not a number. Write it plainly, such as 12000.5.")
