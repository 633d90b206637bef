"""The zip archive of an xlsx file: size limits, checked before a library unpacks it."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

from moportfolio.core.errors import InputError
from moportfolio.formats.content import SIZE_ADVICE
from moportfolio.formats.tabular.table import MAX_CELLS

MAX_UNPACKED_BYTES = 128_000_000
MAX_TEXT_BYTES = 256_000_000

_SHARED_STRING_INDEX = re.compile(rb' t="s"[^<>]*>\s*<v>([0-9]{1,9})<')
# A cell that has only a format is a self-closing element, which calamine does not allocate.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^>/]*>(?!</)')
_ROW_ZERO_DIMENSION = re.compile(rb'<dimension ref="[^"]*[A-Z]0\b[^"]*"\s*/>')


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

    def map_sheet_parts(self) -> dict[str | None, bytes]:
        """Return the XML of each sheet by its name."""
        relationships = ElementTree.fromstring(self.get_part("xl/_rels/workbook.xml.rels"))
        paths = {
            entry.get("Id"): posixpath.join("/xl", entry.get("Target", ""))[1:]
            for entry in relationships
        }
        return {
            sheet.get("name"): self.get_part(paths.get(value, ""))
            for sheet in ElementTree.fromstring(self.get_part("xl/workbook.xml")).iterfind(
                ".//{*}sheet"
            )
            for key, value in sheet.items()
            if key.endswith("}id")
        }

    def _validate_text_size(self, sheets: list[bytes]) -> None:
        """A shared string is stored once, but calamine copies it into every cell that uses it."""
        sizes = list(map(len, self.get_part("xl/sharedStrings.xml").split(b"</si>")))
        if max(sizes) * sum(xml.count(b' t="s"') for xml in sheets) <= MAX_TEXT_BYTES:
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


def _count_spanned_cells(xml: bytes) -> int:
    """Count the cells from A1 to the farthest filled ones, all of which calamine allocates."""
    references = _FILLED_CELL.findall(xml)
    columns, rows = {column for column, _ in references}, {row for _, row in references}
    width = 0
    for letter in max(columns, key=lambda letters: (len(letters), letters), default=b""):
        width = 26 * width + letter - ord("A") + 1
    return width * max(map(int, rows), default=0)
