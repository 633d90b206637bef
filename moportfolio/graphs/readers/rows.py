"""Splits text into numbered rows of cells, and parses cells as numbers."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import MAX_MAGNITUDE
from moportfolio.formats.tabular.delimited import detect_delimiter
from moportfolio.formats.tabular.flags import parse_boolean
from moportfolio.formats.tabular.numbers import find_decimal_mark, parse_number
from moportfolio.graphs.graph import validate_size

type Row = tuple[int, list[str]]  # line number and cells
COMMENT_PREFIXES = ("#", "%", "//")
SAMPLE_SIZE = 50  # rows that determine a file's layout
_MAX_CELLS = 20_000  # per row; bounds the memory that a malformed file takes
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_AMBIGUOUS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_ROW_NUMBER_HEADER = re.compile(r"#[,;]\s*[^\W\d_]")  # "#,from,to"
_HASH_CELL = re.compile(r"#[^\s#,;]+[,;\t][^\s,;]")  # #12, #ops or a spreadsheet's error value
# The attribute dictionary that networkx.write_edgelist appends to an edge.
_ATTRIBUTES = re.compile(r"\{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*")


class ReadOptions(NamedTuple):
    problem: str
    is_weighted: bool  # False for a cover, and for `--weight none`
    weight: str | None  # the name of a column or attribute
    decimal_mark: str  # "" if the user gave none
    is_format_given: bool


class TextTable:
    """`delimiter` is None for any whitespace. `sample` is the first rows below any title."""

    def __init__(self, lines: list[str], options: ReadOptions) -> None:
        self.lines, self.options, self.delimiter = lines, options, _find_delimiter(lines)
        self.sample = list(islice(self, SAMPLE_SIZE))

    def __iter__(self) -> Iterator[Row]:
        rows = self.iterate_rows(range(1, len(self.lines) + 1), has_content=False)
        return dropwhile(lambda row: len(row[1]) == 1 and not is_number(row[1][0]), rows)

    def iterate_rows(self, line_numbers: range, has_content: bool = True) -> Iterator[Row]:
        """Yield the rows among these lines. `has_content` tells whether any row precedes them."""
        lines = self._iterate_lines(line_numbers, has_content)
        return (row for row in map(self._split_line, lines) if row[1])

    def split_plain_lines(self, line_numbers: range, width: int) -> list[str] | None:
        """Return all cells at once if each line has `width`, and no quote, comment or padding."""
        text = "\n".join(self.lines[line_numbers.start - 1 : line_numbers.stop - 1]) + "\n"
        delimiter = re.escape(self.delimiter or "")
        cell, separator = rf'[^\s"#%/{{}},;{delimiter}]++', delimiter or r"[ \t]++"
        if not re.fullmatch(rf"(?:{separator.join([cell] * width)}\n)*+", text):
            return None
        return text.replace(self.delimiter or " ", " ").split()

    def _iterate_lines(self, line_numbers: range, has_content: bool) -> Iterator[tuple[int, str]]:
        for line_number in line_numbers:
            text = self.lines[line_number - 1]
            if not _is_comment_or_blank(text):
                has_content = True
                yield line_number, text.partition(" #")[0] if " # " in text else text
            elif (
                self.delimiter
                and _HASH_CELL.match(text)
                and (has_content or not _is_commented_header(text))
            ):
                raise InputError(
                    f"line {line_number}: {quote_text(text)} may be a comment or data. Put a "
                    "space after the # of a comment, and a label in double quotes."
                )

    def _split_line(self, line: tuple[int, str]) -> Row:
        line_number, text = line
        if text[-1] == "}":
            if self.options.is_weighted and "'weight':" not in text and re.search(r"': -?\d", text):
                raise InputError(
                    f"line {line_number}: the edge has a numeric attribute, but no weight. "
                    "Rename it to 'weight', or give --weight none."
                )
            text = _ATTRIBUTES.sub(r"\1", text, count=1)
        if '"' in text:
            validate_size(len(text), "characters", csv.field_size_limit(), f"line {line_number}: ")
            cells = next(csv.reader([text], delimiter=self.delimiter or " ", skipinitialspace=True))
        else:
            cells = text.split(self.delimiter, _MAX_CELLS)
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        return line_number, cells

    def parse_cells(self, cells: list[str], line_numbers: Sequence[int]) -> np.ndarray:
        # Numbers that all have three decimals are fixed-point output, unless the delimiter is one
        # that spreadsheets use together with a decimal comma.
        is_fixed_point = self.delimiter in (None, ",") and all("." in cell for cell in cells)
        return parse_numbers(cells, line_numbers, self.options.decimal_mark, is_fixed_point)


def _is_comment_or_blank(text: str) -> bool:
    if not (stripped := text.strip(" \t,;")):
        return True
    return stripped.startswith(COMMENT_PREFIXES) and not _ROW_NUMBER_HEADER.match(stripped)


def _is_commented_header(text: str) -> bool:
    """Test the first line for "#source,target", as NumPy and SNAP write a header."""
    return bool(re.match(r"#(?:source|src|from|node|u\W|x\W|id\W|name\W)", text, re.IGNORECASE))


def _find_delimiter(lines: list[str]) -> str | None:
    content = (text for text in lines if not _is_comment_or_blank(text))
    sample = [text[:2000].strip(" ").partition("{")[0] for text in islice(content, SAMPLE_SIZE)]
    delimiter = detect_delimiter("\n".join(sample))
    delimited = [text for text in sample if delimiter and delimiter in text]
    if 2 * len(delimited) < len(sample) or all(map(_is_space_delimited, delimited)):
        return None
    return delimiter


def _is_space_delimited(text: str) -> bool:
    """Return whether a comma can only be a decimal mark, and a bar only part of a label."""
    words = text.split()
    if len(words) > 1 and all(map(is_number, words)):
        return True
    labels = text.rstrip().removesuffix(words[2]) if words[2:] and is_number(words[2]) else text
    has_two_labels = len(labels.split()) == 2 and not set(",;\t") & set(labels)
    return has_two_labels and (len(words) == 3 or all("|" in word for word in words))


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell))


def is_integer(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 100


def parse_numbers(
    cells: list[str], line_numbers: Sequence[int], decimal_mark: str = "", has_point: bool = True
) -> np.ndarray:
    """Return `cells` as floats. `has_point` means that 1.234 is not an integer with a separator."""
    values = None
    with suppress(ValueError):
        values = np.array(cells, float)
    if decimal_mark == "," or not (decimal_mark or has_point or _is_point_unambiguous(cells)):
        values = None
    if values is None:
        parsed = dict.fromkeys(cells, np.nan)
        decimal_mark = decimal_mark or find_decimal_mark(parsed)
        for cell in parsed:
            try:
                number = parse_number(cell, decimal_mark) if re.search(r"\d", cell) else None
            except InputError:
                raise InputError(
                    f"line {line_numbers[cells.index(cell)]}: the separator in {quote_text(cell)} "
                    'may mark thousands or decimals. Give --decimal "." or --decimal ",".'
                ) from None
            parsed[cell] = np.nan if number is None else float(number)
        values = np.array([parsed[cell] for cell in cells])
    for index in np.flatnonzero(~(abs(values) <= MAX_MAGNITUDE))[:1]:
        raise InputError(
            f"line {line_numbers[index]}: {quote_text(cells[index])} is not a number up to 1e15. "
            "Write one such as 12.5."
        )
    return values


def _is_point_unambiguous(cells: list[str]) -> bool:
    fractions = [cell for cell in cells if "." in cell]
    return not (fractions and all(map(_AMBIGUOUS_POINT.fullmatch, fractions)))


def parse_count(cell: str, line_number: int, noun: str, limit: int) -> int:
    if not is_integer(cell):
        raise InputError(
            f"line {line_number}: {quote_text(cell)} is not a number of {noun}. Write an integer."
        )
    validate_size(int(cell), noun, limit, f"line {line_number}: ")
    return int(cell)


def reject_oneway_edges(values: Iterable[object], options: ReadOptions) -> None:
    """Raise InputError if a tour would travel against a `oneway` value."""
    if options.problem == "tour" and any(
        parse_boolean(text.removeprefix("-")) for text in set(map(str, values))
    ):
        raise InputError(
            "some edges are marked oneway, but a tour uses each in both directions. Use route for "
            "one-way streets, or remove the marks."
        )


def is_consecutive(cells: Sequence[str]) -> bool:
    """Return whether `cells` could be row numbers."""
    is_numeric = all(map(is_integer, cells))
    return is_numeric and all(int(cell) == int(cells[0]) + i for i, cell in enumerate(cells))


def create_numeric_labels(count: int, first: int = 1) -> tuple[str, ...]:
    return tuple(map(str, range(first, first + count)))
