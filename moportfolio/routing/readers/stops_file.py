"""Reads stops from a CSV file or a workbook, as coordinates or as node ids."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, format_suggestion, format_unknown_name, quote_text
from moportfolio.formats.content import FilePath
from moportfolio.formats.tabular.dispatch import read_grids
from moportfolio.formats.tabular.headings import normalize_heading
from moportfolio.formats.tabular.roles import DATA_ROLE, parse_declared_roles
from moportfolio.routing.readers.cells import parse_coordinate, split_coordinate_pair
from moportfolio.routing.readers.delivery_columns import (
    DELIVERY_ROLES,
    find_delivery_columns,
    read_delivery_fields,
)
from moportfolio.routing.readers.stops_header import (
    GENERIC_ID_HEADINGS,
    Layout,
    Row,
    Table,
    find_table,
)

MAX_ROWS = 100_000


class StopRecords(NamedTuple):
    fields: list[dict[str, Any]]  # of each `Stop`; they include `node` if `points` is None
    points: np.ndarray | None  # (stop_count, 2) as (x, y) or (longitude, latitude)
    are_degrees: bool


def read_stop_records(
    path: FilePath, nodes: Collection[str], encoding: str | None, role: Sequence[str] = ()
) -> StopRecords:
    """Read the first visible sheet that has content. `nodes` are the network's node ids."""
    table = find_table(_read_rows(path, encoding), nodes)
    declared_roles = parse_declared_roles(role, table.header)
    for heading, text in declared_roles.items():
        if text.split()[0].lower() not in (*DELIVERY_ROLES, DATA_ROLE, "name"):
            raise InputError(
                f"--role: {format_unknown_name('role', text, [*DELIVERY_ROLES, DATA_ROLE, 'name'])}"
            )
        if text.lower() == "name":
            table = table._replace(
                layout=table.layout._replace(name_column=table.header.index(heading))
            )
    table = table._replace(declared_roles=declared_roles)
    delivery_columns = find_delivery_columns(table)
    if table.layout.kind == "node" and table.header:
        table = table._replace(layout=_select_node_column(table, delivery_columns.values(), nodes))
    layout, header, rows, _ = table
    used = {*layout.columns, layout.name_column, *delivery_columns.values()}
    note_columns = [index for index, heading in enumerate(header) if heading and index not in used]
    fields = read_delivery_fields(table, delivery_columns)
    for row, row_fields in zip(rows, fields, strict=True):
        notes = [
            f"{header[index]}: {text}" for index in note_columns if (text := row.get_text(index))
        ]
        row_fields.update(
            row=row.number, name=row.get_text(layout.name_column), notes="; ".join(notes)
        )
        if layout.kind == "node":
            row_fields["node"] = _read_node(row, layout, nodes)
    points = None if layout.kind == "node" else np.array([_read_point(row, layout) for row in rows])
    return StopRecords(fields, points, layout.kind == "degrees")


def _read_rows(path: FilePath, encoding: str | None) -> list[Row]:
    for grid in read_grids(path, encoding):
        rows = [
            Row(number, cells)
            for number, cells in enumerate(grid.rows, 1)
            if any(cell is not None for cell in cells)
        ]
        if len(rows) > MAX_ROWS:
            raise InputError(f"there are more than {MAX_ROWS:,} rows. Give fewer stops.")
        if rows and not grid.is_hidden:
            for row_index, _ in sorted(grid.struck_cells)[:1]:
                raise InputError(
                    f"row {row_index + 1} is struck through, so it may no longer be a stop. Delete "
                    "it, or remove the line through it."
                )
            return rows
    raise InputError("there are no stops. Add a row for each, with its latitude and longitude.")


def _select_node_column(
    table: Table, delivery_columns: Collection[int], nodes: Collection[str]
) -> Layout:
    """Return the layout, after checking that a heading such as "id" is over node ids."""
    layout, header, rows, _ = table
    if normalize_heading(header[layout.columns[0]]) not in GENERIC_ID_HEADINGS:
        return layout
    values = {
        column: [row.get_text(column) for row in rows]
        for column in range(len(header))
        if column not in delivery_columns
    }
    values = {column: texts for column, texts in values.items() if any(texts)}
    if len(values) <= 1:
        return layout
    candidates = [column for column in values if all(text in nodes for text in values[column])]
    if not candidates:
        return layout
    unnumbered = [column for column in candidates if not _is_row_numbering(values[column])]
    if len({tuple(values[column]) for column in unnumbered}) == 1:
        for column in unnumbered:
            if normalize_heading(header[column]) in GENERIC_ID_HEADINGS:
                name_column = None if layout.name_column == column else layout.name_column
                return Layout("node", (column,), name_column)
    listed = " or ".join(quote_text(header[column]) for column in candidates)
    raise InputError(
        f"the column {listed} could hold node ids, or only number the rows. Head the column of "
        'node ids "node", or add the columns "latitude" and "longitude".'
    )


def _is_row_numbering(texts: list[str]) -> bool:
    """Return whether `texts` are consecutive integers, or 1, 2, ... with some rows deleted."""
    if not all(text.isdecimal() and len(text) < 10 for text in texts):
        return False
    numbers = sorted(map(int, texts))
    is_consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return (is_consecutive and len(numbers) > 2) or numbers[-1] <= 2 * len(numbers)


def _read_node(row: Row, layout: Layout, nodes: Collection[str]) -> str:
    node = row.get_text(layout.columns[0])
    if node not in nodes:
        fix = format_suggestion(node, nodes) if node else ""
        fix = fix or ' Give a node\'s id, or columns headed "latitude" and "longitude".'
        raise InputError(f"row {row.number}: {quote_text(node)} is not a node of the network.{fix}")
    return node


def _read_point(row: Row, layout: Layout) -> list[float]:
    """Return the row's coordinates as (x, y)."""
    texts = [row.get_text(column) for column in layout.columns]
    if len(texts) == 1:
        texts = split_coordinate_pair(texts[0])
    axes = ("latitude", "longitude") if layout.kind == "degrees" else ("y", "x")
    point = []
    for axis, text in zip(axes, texts, strict=True):
        if (value := parse_coordinate(text)) is None:
            reason = f"{quote_text(text)} is not a number" if text else "is missing"
            raise InputError(
                f"row {row.number}: the {axis} {reason}. Write one such as 48.1374, or remove "
                "the row."
            )
        point.append(value)
    return point[::-1]
