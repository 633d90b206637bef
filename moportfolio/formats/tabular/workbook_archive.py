"""The parts of an xlsx file that calamine does not report: sizes, formulas and cell styles."""

import io
import posixpath
import re
import zipfile
from functools import cached_property
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from moportfolio.core.errors import InputError
from moportfolio.formats.content import SIZE_ADVICE
from moportfolio.formats.tabular.numbers import find_format_unit
from moportfolio.formats.tabular.table import MAX_CELLS, CellPosition

MAX_UNPACKED_BYTES = 128_000_000
MAX_TEXT_BYTES = 256_000_000

_TRUE_VALUES = ("1", "true")
_BUILT_IN_UNITS = dict.fromkeys(("5", "6", "7", "8", "42", "44"), "$") | {"9": "%", "10": "%"}
# The size checks run on every sheet, where parsing the XML would triple the reading time.
_SHARED_STRING_INDEX = re.compile(rb""" t=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,9})<""")
# A cell that has only a format is a self-closing element, which calamine does not allocate.
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,3})([0-9]{1,9})["'][^>/]*>(?!</)""")
_ROW_ZERO_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[^"]*[A-Z]0\b[^"]*"\s*/>')
_FORMULA_TAG = re.compile(rb"[<:]f[\s>/]")


class CellStyle(NamedTuple):
    unit: str  # "%", a currency or ""
    is_struck: bool


class SheetDetails(NamedTuple):
    """What the XML of a sheet says beyond the values of its cells."""

    hidden_rows: set[int]
    uncalculated_cells: list[CellPosition]
    struck_cells: set[CellPosition]
    units: dict[CellPosition, str]


class WorkbookArchive:
    """The unpacked parts of a workbook that is within the size limits."""

    def __init__(self, content: bytes) -> None:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the workbook unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. {SIZE_ADVICE}"
            )
        self._parts = {name: archive.read(name) for name in archive.namelist()}
        sheets = [xml for xml in self._parts.values() if b"sheetData" in xml]
        if sum(map(_count_spanned_cells, sheets)) > MAX_CELLS:
            raise InputError(
                f"the sheets span more than {MAX_CELLS:,} cells. Delete stray cells far from the "
                "table (Ctrl+End finds them), and unused sheets."
            )
        self._validate_text_size(sheets)
        # Some exporters declare a dimension that starts in row 0, which calamine rejects.
        has_row_zero = any(_ROW_ZERO_DIMENSION.search(xml, 0, 4096) for xml in sheets)
        self.content = self._remove_row_zero_dimensions() if has_row_zero else content

    def get_part(self, name: str) -> bytes:
        return self._parts.get(name, b"")

    def _parse_part(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.get_part(name) or b"<absent/>")

    @cached_property
    def _workbook(self) -> ElementTree.Element:
        return self._parse_part("xl/workbook.xml")

    @cached_property
    def _sheet_parts(self) -> dict[str | None, bytes]:
        paths = {
            entry.get("Id"): posixpath.join("/xl", entry.get("Target", ""))[1:]
            for entry in self._parse_part("xl/_rels/workbook.xml.rels")
        }
        return {
            sheet.get("name"): self.get_part(paths.get(value, ""))
            for sheet in self._workbook.iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }

    @cached_property
    def styles(self) -> dict[str, CellStyle]:
        """The styles that have a unit or are struck through, by a cell's attribute `s`."""
        root = self._parse_part("xl/styles.xml")
        units = _BUILT_IN_UNITS | {
            entry.get("numFmtId", ""): find_format_unit(entry.get("formatCode", ""))
            for entry in root.iterfind("{*}numFmts/{*}numFmt")
        }
        struck_fonts = {
            str(index)
            for index, font in enumerate(root.iterfind("{*}fonts/{*}font"))
            for strike in font.iterfind("{*}strike")
            if strike.get("val", "1") in _TRUE_VALUES
        }
        styles = (
            CellStyle(units.get(entry.get("numFmtId", ""), ""), entry.get("fontId") in struck_fonts)
            for entry in root.iterfind("{*}cellXfs/{*}xf")
        )
        return {str(index): style for index, style in enumerate(styles) if any(style)}

    def may_affect_values(self, sheet_name: str | None) -> bool:
        """Return whether the sheet may have formulas, hidden rows or struck-through cells."""
        xml = self._sheet_parts.get(sheet_name, b"")
        has_struck_style = any(style.is_struck for style in self.styles.values())
        return has_struck_style or b" hidden=" in xml or bool(_FORMULA_TAG.search(xml))

    def read_details(self, sheet_name: str | None) -> SheetDetails:
        # Libraries that write formulas without evaluating them set one of these, and store 0.
        is_zero_a_placeholder = any(
            entry.get("fullCalcOnLoad") in _TRUE_VALUES
            or entry.get("calcOnSave", "1") not in _TRUE_VALUES
            for entry in self._workbook.iterfind("{*}calcPr")
        )
        scanner = _SheetScanner(self.styles, is_zero_a_placeholder)
        return scanner.scan_sheet(self._sheet_parts.get(sheet_name, b"<absent/>"))

    def _validate_text_size(self, sheets: list[bytes]) -> None:
        """A shared string is stored once, but calamine copies it into every cell that uses it."""
        sizes = list(map(len, re.split(rb"</(?:\w+:)?si>", self.get_part("xl/sharedStrings.xml"))))
        if max(sizes) * sum(xml.count(b" t=") for xml in sheets) <= MAX_TEXT_BYTES:
            return
        indices = (int(index) for xml in sheets for index in _SHARED_STRING_INDEX.findall(xml))
        if sum(sizes[index] for index in indices if index < len(sizes)) > MAX_TEXT_BYTES:
            raise InputError(
                f"the cells hold more than {MAX_TEXT_BYTES // 10**6} MB of text. {SIZE_ADVICE}"
            )

    def _remove_row_zero_dimensions(self) -> bytes:
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, xml in self._parts.items():
                archive.writestr(name, _ROW_ZERO_DIMENSION.sub(b"", xml, count=1))
        return stream.getvalue()


class _SheetScanner:
    """Streams a sheet's XML. Elements are matched by local name, whatever their prefix."""

    def __init__(self, styles: dict[str, CellStyle], is_zero_a_placeholder: bool) -> None:
        self._styles, self._is_zero_a_placeholder = styles, is_zero_a_placeholder
        self._details = SheetDetails(set(), [], set(), {})
        self._row_index = self._column_index = -1
        self._cell_type = ""
        self._result_texts: list[str] | None = None  # of the formula in the current cell
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start_element

    def scan_sheet(self, xml: bytes) -> SheetDetails:
        self._parser.Parse(xml, True)
        return self._details

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            self._column_index = _parse_column(letters) - 1 if letters else self._column_index + 1
            self._cell_type = attributes.get("t", "n")
            if style := self._styles.get(attributes.get("s", "0")):
                position = self._row_index, self._column_index
                if style.is_struck:
                    self._details.struck_cells.add(position)
                if style.unit and self._cell_type == "n":
                    self._details.units[position] = style.unit
        elif name == "row":
            self._row_index = int(attributes.get("r", self._row_index + 2)) - 1
            self._column_index = -1
            if attributes.get("hidden") in _TRUE_VALUES:
                self._details.hidden_rows.add(self._row_index)
        elif name == "f":
            self._parser.EndElementHandler = self._end_formula_element
        elif name == "v" and self._parser.EndElementHandler:
            self._result_texts = []
            self._parser.CharacterDataHandler = self._result_texts.append

    def _end_formula_element(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name in ("f", "v"):
            return
        result = None if self._result_texts is None else "".join(self._result_texts).strip()
        self._result_texts = self._parser.EndElementHandler = None
        self._parser.CharacterDataHandler = None
        # A formula may evaluate to empty text. Outside a cell, it belongs to a validation rule.
        is_missing = result is None or (not result and self._cell_type != "str")
        if name == "c" and (is_missing or (self._is_zero_a_placeholder and result in ("", "0"))):
            self._details.uncalculated_cells.append((self._row_index, self._column_index))


def _parse_column(letters: str) -> int:
    """Return the number of a column: 1 for A, 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _count_spanned_cells(xml: bytes) -> int:
    """Count the cells from A1 to the farthest filled ones, all of which calamine allocates."""
    references = _FILLED_CELL.findall(xml)
    columns, rows = {column for column, _ in references}, {row for _, row in references}
    width = max((_parse_column(letters.decode()) for letters in columns), default=0)
    return width * max(map(int, rows), default=0)
