"""The words by which a row says that it is a total, a statistic or a limit."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from moportfolio.formats.values import Cell

MAX_LABEL_LENGTH = 80

_TOTAL = (
    r"(?:(?:sub|grand)[- ]?)?total[se]?|sous-total|totaal|(?:zwischen|gesamt)?summe|^sum|^suma"
    r"|(?:ins)?gesamt|合計|合计|итого"
)
_LETTERS = re.compile(r"[^\W\d]{2}")  # much faster than _MENTION on amounts
_MENTION = re.compile(rf"\b(?:{_TOTAL})\b", re.IGNORECASE)
_WORD_ONLY = re.compile(rf"\W*(?:{_TOTAL})\W*", re.IGNORECASE)
_SUFFIX = re.compile(rf".*\b(?:{_TOTAL})(?:\W*|\s*\(.*\))|(?:sub-?)?totals? (?:for|of) .*", re.I)
_QUALIFIED = re.compile(
    r"\W*(?:(?:sub|grand|overall|project|program(?:me)?|portfolio|section|group)[- ]?totals?"
    r"|totals? (?:of |for )?(?:all|all projects|projects|général|general))\W*",
    re.IGNORECASE,
)
_ALL = re.compile(r"(?:all|overall|everything)(?![\w-]).*", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:overall |weighted )?(?:average|avg|mean|median|mode|max(?:imum)?|min(?:imum)?|count|range"
    r"|centroid"
    r"|st(?:an)?d(?:ard)?\W*(?:dev|deviation)?|stdev|variance|mittelwert|durchschnitt|moyenne"
    r"|highest|lowest|largest|smallest|(?:number|no\W*|#) of (?:projects|items|rows))\b\W*",
    re.IGNORECASE,
)
_LIMIT_WORDS = (
    r"available|availability|budgets?|capacity|limits?|caps?|ceiling|balance|remaining|remainder"
    r"|target|allowance|envelope|surplus|shortfall|difference|constraints?|rhs|unallocated"
)
_LIMIT_QUALIFIERS = (
    r"funds?|funding|capital|resources?|annual|yearly|total|max|maximum|amount|spend|spending|cash"
    r"|per|year|[0-9]{4}|hours|days|staff|fte|labou?r|people|cost"
)
_LIMIT = re.compile(
    rf"(?:(?:{_LIMIT_QUALIFIERS})\W+){{0,2}}(?:{_LIMIT_WORDS})"
    rf"(?:\W+(?:{_LIMIT_WORDS}|{_LIMIT_QUALIFIERS})){{0,3}}\W*"
    r"|available(?:\W+\w+){1,2}\W*|(?:\w+\W+){1,2}(?:available|remaining)\W*",
    re.IGNORECASE,
)


class TotalLabel(Enum):
    """How a cell names a total, from the strongest evidence to the weakest."""

    QUALIFIED = auto()  # Subtotal, Grand total
    WORD_ONLY = auto()  # Total, which is also a company and an adjective
    SUFFIX = auto()  # North total, Total for North
    MENTION = auto()  # Total station survey, All regions


def find_total_labels(
    row: Sequence[Cell], label_indices: Sequence[int] = ()
) -> dict[int, TotalLabel]:
    """Return the short cells that have a word for a total, by column index."""
    labels = {}
    for index, cell in enumerate(row):
        if not isinstance(cell, str) or len(cell) > MAX_LABEL_LENGTH or not _LETTERS.search(cell):
            continue
        if not _MENTION.search(cell):
            if index in label_indices and _ALL.fullmatch(cell):
                labels[index] = TotalLabel.MENTION
        elif _QUALIFIED.fullmatch(cell):
            labels[index] = TotalLabel.QUALIFIED
        elif _WORD_ONLY.fullmatch(cell):
            labels[index] = TotalLabel.WORD_ONLY
        else:
            labels[index] = TotalLabel.SUFFIX if _SUFFIX.fullmatch(cell) else TotalLabel.MENTION
    return labels


def is_statistic_label(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_STATISTIC.fullmatch(cell, 0, MAX_LABEL_LENGTH))


def starts_with_statistic(cell: Cell) -> bool:
    """Test for a label such as "Average per project", which may also name a project."""
    return isinstance(cell, str) and bool(_STATISTIC.match(cell, 0, MAX_LABEL_LENGTH))


def is_limit_label(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_LIMIT.fullmatch(cell, 0, MAX_LABEL_LENGTH))


def is_total_label(cell: Cell) -> bool:
    """Test for a label that is only a word for a total, such as "Grand total"."""
    return find_total_labels([cell]).get(0) in (TotalLabel.QUALIFIED, TotalLabel.WORD_ONLY)


def is_aggregate_label(cell: Cell) -> bool:
    """Test for a label that is only a word for a total or a statistic, such as "Average"."""
    return is_statistic_label(cell) or is_total_label(cell)
