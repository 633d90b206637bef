"""Cells that list several categories, such as "sport, education"."""

import re
from collections.abc import Collection, Sequence

from moportfolio.core.errors import normalize_text
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.roles import create_role_question
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import list_options
from moportfolio.portfolio.schema.document import Document

TAGS_ROLE = "tags"
NO_TAGS = "(no tags)"  # an empty list, which is in no group; blank cells form a group of their own
TAG_SEPARATOR = re.compile(r"[,;|\n]| [/+] ")

_STRONG_SEPARATOR = re.compile(r"[;|\n]")  # one that is not part of a name


def split_tags(projects: Sequence[Document], column: str) -> None:
    """Replace each cell of `column` by its list of tags, each spelt as it first appears."""
    entries = [x for project in projects for x in (project, *list_options(project)) if column in x]
    texts = [format_cell(entry[column]) for entry in entries]
    separator = _STRONG_SEPARATOR if any(map(_STRONG_SEPARATOR.search, texts)) else TAG_SEPARATOR
    spellings: dict[str, str] = {}
    for entry, text in zip(entries, texts, strict=True):
        is_empty = is_placeholder(text) or text == NO_TAGS
        parts = [] if is_empty else filter(None, map(str.strip, separator.split(text)))
        tags = (spellings.setdefault(normalize_text(part).rstrip("."), part) for part in parts)
        entry[column] = list(dict.fromkeys(tags))
        if not entry[column] and text != NO_TAGS:
            del entry[column]


def has_tags(column: str, values: Collection[Cell]) -> bool:
    """Test the distinct `values` of a column for lists. Raise InputError if that is unclear."""
    texts = [value for value in values if isinstance(value, str)]
    lists = [parts for text in texts if len(parts := TAG_SEPARATOR.split(text)) > 1]
    keys = {normalize_text(format_cell(value)) for value in values if value is not None}
    if any(normalize_text(part) in keys for parts in lists for part in parts):
        return True
    if 2 * len(lists) <= len(keys):
        return False  # A few names have a comma, as "Newark, City of" does.
    if any(";" in text or "|" in text for text in texts):
        return True
    raise create_role_question(column, "may list several groups in a cell", [TAGS_ROLE])
