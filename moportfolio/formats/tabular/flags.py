"""Booleans and blanks, as people type them into a cell."""

import re

from moportfolio.core.errors import normalize_text
from moportfolio.formats.values import Cell, format_cell, is_number

_TRUE = {"1", "yes", "y", "true", "in", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "si", "sí"}
_FALSE = {"0", "no", "n", "false", "out", "nein", "falsch", "non", "faux"}
_BLANK = {"", "-", "–", "—"}
_PLACEHOLDERS = {"none", "no", "n/a", "null", *_BLANK}


def is_blank(cell: Cell) -> bool:
    """Test whether a cell is empty, or holds only a dash."""
    return cell is None or (isinstance(cell, str) and cell.strip() in _BLANK)


def is_placeholder(cell: Cell) -> bool:
    """Test whether a cell is blank, or holds a word for that, such as "none" or "n/a"."""
    return cell is None or (isinstance(cell, str) and normalize_text(cell) in _PLACEHOLDERS)


def parse_boolean(cell: Cell) -> bool | None:
    """Return True for yes, in, x or 1; False for no, out or 0; None for anything else."""
    if is_number(cell):
        return bool(cell) if cell in (0, 1) else None
    word = normalize_text(str(cell))
    return True if word in _TRUE else False if word in _FALSE else None


def normalize_keyword(cell: Cell) -> str:
    """Return a heading or keyword without its case, spacing and punctuation."""
    return "" if cell is None else re.sub(r"[_\-:?*.]", "", normalize_text(format_cell(cell)))
