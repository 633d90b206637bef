"""An id for every project, also where a sheet has none or repeats some."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from moportfolio.core.errors import format_quoted_list, normalize_text, quote_text
from moportfolio.formats.values import Cell, format_cell

MAX_INFERRED_ID_LENGTH = 120

_ID_HEADING = re.compile(
    r"(?:^|[\s_.-])(?:id|code|ref|reference|key)\b|(?:^|project\W*)(?:id|number|no|nr|#)\W*$", re.I
)
_TITLE_HEADING = re.compile(
    r"(?:project|scheme|proposal)[ _](?:title|name)(?: ?(?:/|and|&) ?description)?", re.I
)
_SUBPROJECT_HEADING = re.compile(r"sub[ _-]?project(?:[ _]name)?", re.I)
_LABEL_HEADINGS = (
    re.compile(
        r"(?:project\s)?(?:participant|applicant|borrower|recipient|sponsor)(?:\sname)?", re.I
    ),
    re.compile(r"(?:project\s)?description", re.I),
)
_NAME_HEADINGS = ("name", "projectname", "project_name", "projecttitle", "title", "project")

Columns = Mapping[str, Sequence[Cell]]


def find_name_column(columns: Iterable[str]) -> str | None:
    """Return the column that holds the names to display."""
    keys = {normalize_text(column): column for column in columns}
    return next((keys[heading] for heading in _NAME_HEADINGS if heading in keys), None)


def infer_title_column(columns: Iterable[str]) -> str | None:
    """Return the first column headed like "Project Title / Description" or "Scheme name"."""
    return next(filter(_TITLE_HEADING.fullmatch, columns), None)


def infer_label_column(columns: Sequence[str]) -> str | None:
    """Return the column to display where none holds names: the applicant, or a description."""
    matches = (x for pattern in _LABEL_HEADINGS for x in columns if pattern.fullmatch(x))
    return next(matches, None)


def is_label_heading(heading: str) -> bool:
    """Test whether a column holds ids or names, by which other cells may refer to a project."""
    return bool(_ID_HEADING.search(heading)) or normalize_text(heading) in _NAME_HEADINGS


def append_subproject_names(names: Sequence[Cell], columns: Columns) -> list[Cell]:
    """Return "Bridge: deck" for a project that a column such as "Sub-project name" divides."""
    column = next(filter(_SUBPROJECT_HEADING.fullmatch, columns), None)
    return [
        part if name is None or part == name else name if part is None else f"{name}: {part}"
        for name, part in zip(names, names if column is None else columns[column], strict=True)
    ]


def infer_id_column(text_columns: Columns, numeric_columns: Columns) -> str | None:
    """Return a column without gaps or repeats: an id by its heading, the name, or any text."""
    columns = {**text_columns, **numeric_columns}
    candidates = [column for column in columns if _ID_HEADING.search(column)]
    for column in filter(None, [*candidates, find_name_column(text_columns), *text_columns]):
        ids = {format_cell(cell) for cell in columns[column] if cell is not None}
        if len(ids) == len(columns[column]) and max(map(len, ids)) <= MAX_INFERRED_ID_LENGTH:
            return column
    return None


def create_distinct_ids(cells: Sequence[Cell], notes: list[str], column: str) -> list[str]:
    """Convert cells to ids. Repeats become "A (1)" and "A (2)", and a gap "project 7"."""
    if missing_count := cells.count(None):
        notes.append(
            f"Projects with nothing in column {quote_text(column)} ({missing_count:,}) are named "
            'by their position in the list, as in "project 7".'
        )
    ids = [
        f"project {number}" if cell is None else format_cell(cell)
        for number, cell in enumerate(cells, 1)
    ]
    counts = Counter(ids)
    suffixes = {text: 0 for text, count in counts.items() if count > 1}
    for index, text in enumerate(ids):
        while text in suffixes and ids[index] in counts:
            suffixes[text] += 1
            ids[index] = f"{text} ({suffixes[text]})"
    if suffixes:
        notes.append(
            f"Ids that repeat are told apart by (1), (2) and so on: {format_quoted_list(suffixes)}."
        )
    return ids
