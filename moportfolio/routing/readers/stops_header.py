"""Finds the header of a stops file, and the columns that locate the stops."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.header import select_header
from moportfolio.formats.tabular.headings import (
    LATITUDE_WORDS,
    LONGITUDE_WORDS,
    find_heading,
    match_headings,
    normalize_heading,
)
from moportfolio.formats.tabular.labels import is_total_label
from moportfolio.formats.values import Cell
from moportfolio.routing.readers.cells import parse_coordinate

_KEYWORDS = {
    "latitude": LATITUDE_WORDS,
    "longitude": LONGITUDE_WORDS,
    "x": {"x", "easting"},
    "y": {"y", "northing"},
    "pair": {"coordinates", "coords", "gps", "latlon", "latlng", "latlong"},
}
NODE_HEADINGS = ("node", "nodeid", "nodes", "nodeids", "osmid")
# These head row numbers or order numbers as often as node ids.
GENERIC_ID_HEADINGS = ("stopid", "id", "ids", "stop", "stops")
_NAME_HEADINGS = "name label customer address stop id stopid"
_TITLE_RANK = 99


class Row(NamedTuple):
    number: int
    cells: list[Cell]

    def get_cell(self, column: int | None) -> Cell:
        return self.cells[column] if column is not None and column < len(self.cells) else None

    def get_text(self, column: int | None) -> str:
        cell = self.get_cell(column)
        return "" if cell is None else str(cell)

    def get_texts(self) -> list[str]:
        return [self.get_text(column) for column in range(len(self.cells))]


class Layout(NamedTuple):
    """The columns that locate and name a stop. One column may hold both coordinates."""

    kind: str  # "degrees", "xy" or "node"
    columns: tuple[int, ...]  # (latitude, longitude), (y, x) or (node,)
    name_column: int | None = None


class Table(NamedTuple):
    layout: Layout
    header: list[str]  # empty if the file has none
    rows: list[Row]
    declared_roles: dict[str, str] = {}  # by heading


def find_table(rows: list[Row], nodes: Collection[str]) -> Table:
    """Find the header among the first non-empty `rows`, and return the rows under it."""

    def list_layouts(index: int, row: Row) -> Iterator[tuple[tuple[int, ...], Layout]]:
        for rank, layout in _list_layouts(row.get_texts()):
            if not _is_stop(row, layout, nodes):
                yield (rank, -index), layout  # of equal rows, the earlier is a title

    selected = select_header(rows, list_layouts, partial(_is_stop, nodes=nodes))
    if not selected:
        return _read_without_header(rows, nodes)
    index, layout = selected
    header = rows[index]
    first = next(index for index, row in enumerate(rows) if row.cells == header.cells)
    body = [row for row in rows[first:] if row.cells != header.cells]
    body = [row for row in body if not _is_total(row, layout, nodes)]
    if not body:
        raise InputError("there are no stops under the header. Add a row for each.")
    for row in body:
        if any(row.get_texts()[len(header.cells) :]):
            raise InputError(
                f"row {row.number} has more cells than the header. Put double quotes round any "
                "name or number that has a comma."
            )
    return Table(layout, header.get_texts(), body)


def _is_stop(row: Row, layout: Layout, nodes: Collection[str]) -> bool:
    text = row.get_text(layout.columns[0])
    return text in nodes if layout.kind == "node" else parse_coordinate(text) is not None


def _is_total(row: Row, layout: Layout, nodes: Collection[str]) -> bool:
    """Return whether the row is labelled as a total and its location is empty or impossible."""
    label = next(filter(None, row.get_texts()), "")
    if not is_total_label(label) or label in nodes:
        return False
    texts = [row.get_text(column) for column in layout.columns]
    is_latitude_sum = layout.kind == "degrees" and abs(parse_coordinate(texts[0]) or 0) > 90
    return is_latitude_sum or all(text in ("", label) for text in texts)


def _list_layouts(header: list[str]) -> Iterator[tuple[int, Layout]]:
    """Yield each way to read this row as the header, with its rank; lower is more specific."""
    headings, name_column = (
        list(map(normalize_heading, header)),
        find_heading(header, _NAME_HEADINGS),
    )

    def find_columns(kind: str) -> set[int]:
        return match_headings(header, _KEYWORDS[kind])

    pairs = ("degrees", "latitude", "longitude"), ("xy", "y", "x")
    for rank, (kind, north, east) in enumerate(pairs):
        north_columns = find_columns(north) - find_columns(east)
        east_columns = find_columns(east) - find_columns(north)
        if north_columns and east_columns:
            columns = (*north_columns, *east_columns)
            if len(columns) > 2:
                listed = ", ".join(quote_text(header[index]) for index in sorted(columns))
                raise InputError(
                    f"the columns {listed} could all be coordinates. "
                    f'Name one "{north}", one "{east}", and no other so.'
                )
            yield rank, Layout(kind, columns, name_column)
    for index in (find_columns("latitude") & find_columns("longitude")) or find_columns("pair"):
        is_alone = not any(header[:index] + header[index + 1 :])
        yield _TITLE_RANK if is_alone else 2, Layout("degrees", (index,), name_column)
    # Beside a single coordinate, the other one is misspelt, and "id" is not a node.
    if (_KEYWORDS["latitude"] | _KEYWORDS["longitude"]).isdisjoint(headings):
        for rank, word in enumerate(NODE_HEADINGS + GENERIC_ID_HEADINGS, 3):
            if word in headings:
                index = headings.index(word)
                yield rank, Layout("node", (index,), None if name_column == index else name_column)


def _read_without_header(rows: list[Row], nodes: Collection[str]) -> Table:
    cells = [Row(row.number, [text]) for row in rows for text in row.get_texts() if text]
    if len(rows) in (1, len(cells)) and cells[0].get_text(0) in nodes:
        return Table(Layout("node", (0,)), [], cells)
    texts = rows[0].get_texts()
    numeric = tuple(index for index, text in enumerate(texts) if parse_coordinate(text) is not None)
    if len(numeric) == 2:
        return Table(Layout("degrees", numeric), [], rows)
    raise InputError(
        'no row names the columns. Head them "latitude" and "longitude", or "x" and "y", or '
        'head a column of node ids "node".'
    )
