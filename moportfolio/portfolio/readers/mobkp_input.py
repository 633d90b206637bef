"""The text format of the mobkp knapsack instances: whole numbers separated by spaces.

n m            the number of projects and of objectives
W              the budget
w p1 ... pm    n lines: a project's cost, then its profits
k              optional: the number of points on the front
z1 ... zm      k lines: a point
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.content import FilePath
from moportfolio.formats.text import read_lines
from moportfolio.formats.values import MAX_DIGITS
from moportfolio.portfolio.schema.document import MAX_ENTRIES, MAX_OBJECTIVES, Document

SUFFIXES = (".in", ".txt")
_WHOLE_NUMBER = re.compile(rf"[+-]?[0-9]{{1,{MAX_DIGITS}}}")
_COUNT_ADVICE = "Check the line, and that the counts match the lines that follow them."


class Knapsack(NamedTuple):
    document: Document  # the instance, as its JSON would have it
    front: list[list[int]] | None


def is_mobkp(path: FilePath) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def load_mobkp(path: FilePath, encoding: str | None = None) -> Knapsack:
    lines = _LineReader(read_lines(path, encoding))
    project_count, objective_count = lines.read_integers(
        2,
        "the number of projects and of objectives",
        "A .in file, or a .txt file that is no table, is read in the mobkp format; "
        "end the name of other files with .json, .csv or .tsv.",
    )
    lines.validate_range("projects", project_count, 1, MAX_ENTRIES["projects"])
    lines.validate_range("objectives", objective_count, 1, MAX_OBJECTIVES)
    profits = [f"v{number + 1}" for number in range(objective_count)]
    (budget,) = lines.read_integers(
        1, "the budget", "Put it on a line of its own, before the projects."
    )
    projects = []
    for number in range(1, project_count + 1):
        amounts = lines.read_integers(
            1 + objective_count, f"the cost and profits of project {number} of {project_count}"
        )
        projects.append({"id": str(number), **dict(zip(["cost", *profits], amounts, strict=True))})
    document = {
        "name": Path(path).stem,
        "objectives": dict.fromkeys(profits, "max"),
        "budget": budget,
        "projects": projects,
    }
    return Knapsack(
        document, _read_front(lines, project_count, objective_count) if lines.next_line else None
    )


def _read_front(
    lines: _LineReader, project_count: int, objective_count: int
) -> list[list[int]] | None:
    (size,) = lines.read_integers(
        1, f"the number of points on the front, after {project_count} projects"
    )
    front = [
        lines.read_integers(objective_count, f"point {number + 1} of {size}")
        for number in range(size)
    ]
    if lines.next_line:
        raise InputError(
            f"line {lines.next_line[0]}: the file goes on after the {size} points of its front. "
            "Remove the rest, or correct the number of points."
        )
    return front or None


class _LineReader:
    """Reads the lines that are not blank, with one line of lookahead."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._remaining_lines = (
            (number, line) for number, line in enumerate(lines, 1) if line.strip()
        )
        self.next_line = next(self._remaining_lines, None)
        self.line_number = 0  # of the line last read

    def read_integers(self, count: int, description: str, fix: str = _COUNT_ADVICE) -> list[int]:
        if self.next_line is None:
            raise InputError(
                f"line {self.line_number + 1}: the file ends before {description}. "
                "Add what is missing, or copy the file again."
            )
        (self.line_number, line), self.next_line = self.next_line, next(self._remaining_lines, None)
        words = line.split(maxsplit=count)
        if len(words) != count or not all(map(_WHOLE_NUMBER.fullmatch, words)):
            form = f"{count} whole numbers separated by spaces" if count > 1 else "1 whole number"
            raise InputError(
                f"line {self.line_number}: expected {description} ({form}), found "
                f"{quote_text(line.strip())}. "
                f"{fix}"
            )
        return list(map(int, words))

    def validate_range(self, noun: str, count: int, minimum: int, maximum: int) -> None:
        if not minimum <= count <= maximum:
            raise InputError(
                f"line {self.line_number}: an instance has {minimum} to {maximum:,} {noun}, not "
                f"{count:,}. "
                "Write the number of projects, then the number of objectives."
            )
