"""A front as CSV: one portfolio to a row."""

import csv
from json.encoder import encode_basestring
from typing import TextIO

from moportfolio.formats.csv_escaping import BYTE_ORDER_MARK, escape_formula
from moportfolio.portfolio.writers.json_output import iterate_portfolio_texts
lazy from moportfolio.portfolio.results.front import Front


def write_front_csv(front: Front, stream: TextIO) -> None:
    """Write rows of a serial number, the totals, any statistics, the ids and any schedule.

    The ids form a JSON list in one cell, so that any id can be told from its neighbours and no
    spreadsheet takes it for a formula, a date or a number.
    """
    statistics, probabilities = front.distributions
    arrays = [
        array for column_statistics in statistics.values() for array in column_statistics.values()
    ]
    arrays += probabilities.values()
    columns = list(map(escape_formula, front.instance.columns))
    added = [
        *(
            f"{name} {key}"
            for name, column_statistics in statistics.items()
            for key in column_statistics
        ),
        *(f"chance of violating {label}" for label in probabilities),
        "projects",
        *["schedule"] * front.instance.variables.has_choices,
    ]
    first, *last = (_make_unique(escape_formula(name), columns) for name in ("portfolio", *added))
    stream.write(BYTE_ORDER_MARK)
    csv.writer(stream).writerow([first, *columns, *last])
    # Quoting each id once is many times faster than having csv.writer scan every row.
    for index, text in enumerate(iterate_portfolio_texts(front, _encode_cell_text, '""')):
        numbers = ",".join([*text.totals, *(f"{array[index]:.12g}" for array in arrays)])
        stream.write(f'{index + 1},{numbers},"[')
        stream.write(text.projects)
        stream.write(']"\r\n' if text.schedule is None else f']","{{{text.schedule}}}"\r\n')


def _make_unique(heading: str, headings: list[str]) -> str:
    while heading in headings:
        heading += "_"
    return heading


def _encode_cell_text(text: str) -> str:
    # Spreadsheets in many locales start a new cell, and so perhaps a formula, at a semicolon.
    return encode_basestring(text).replace(";", r"\u003b").replace('"', '""')
