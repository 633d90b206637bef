"""Saves a priority list as JSON or CSV."""

import csv
from pathlib import Path

from moportfolio.analysis.priority_list import PriorityList
from moportfolio.formats.csv_escaping import BYTE_ORDER_MARK, escape_formula
from moportfolio.formats.overwrite import OutputKind, write_output
from moportfolio.portfolio.writers.json_output import build_provenance, write_json
from moportfolio.report.priority_view import build_order_table


def write_priority_list(ranking: PriorityList, path: Path) -> None:
    """Save `ranking` to `path`, a .json or .csv file."""
    with (
        write_output(path, OutputKind.PORTFOLIO_RESULT) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        if path.suffix.lower() == ".json":
            write_json(ranking.to_dict() | build_provenance(ranking.instance), stream)
            return
        header, rows = build_order_table(ranking)
        stream.write(BYTE_ORDER_MARK)
        csv.writer(stream).writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in (header, *rows)
        )
