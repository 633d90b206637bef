"""Selects the column or attribute that holds the edge weights."""

import re
from collections.abc import Iterable, Mapping

from moportfolio.core.errors import InputError, format_suggestion, normalize_text, quote_text
from moportfolio.core.text import format_truncated_list
from moportfolio.formats.tabular.headings import normalize_heading
from moportfolio.graphs.readers.rows import ReadOptions

WEIGHT_HEADINGS = ("weight", "w", "distance", "dist", "length", "cost", "value")
ID_HEADINGS = ("", "id", "edge", "edgeid", "key", "index", "row", "no", "nr", "unnamed0")
_QUANTITY = re.compile(
    r"(?<![a-z])(weight|dist(ance)?|length|cost|strength|capacity|duration|minutes|km|miles)(?![a-z])"
)
_NUMERIC = re.compile(r"[^\w#]{0,3}\d")


def select_weight_name(columns: Mapping[str, Iterable[object]], options: ReadOptions) -> str | None:
    """Return the key of the weights in `columns`, or None if the graph is unweighted."""
    if options.weight is not None:
        for name in columns:
            if normalize_text(name) == normalize_text(options.weight):
                return name
        raise InputError(
            f"--weight: the edges have no column or attribute {quote_text(options.weight)}."
            + (format_suggestion(options.weight, columns) or " Name one, or give --weight none.")
        )
    if not options.is_weighted:
        return None
    for headings in (WEIGHT_HEADINGS[:1], WEIGHT_HEADINGS):
        if names := [name for name in columns if normalize_heading(name) in headings]:
            break
    else:
        names = [
            name
            for name, values in columns.items()
            if normalize_heading(name) not in ID_HEADINGS
            and any(_NUMERIC.match(str(value)) for value in values)
        ]
        if not names:
            return None
    is_known = normalize_heading(names[0]) in WEIGHT_HEADINGS or _QUANTITY.search(names[0].lower())
    if len(names) == 1 and is_known:
        return names[0]
    raise InputError(
        f"the weights may be in {format_truncated_list([*map(quote_text, names)], 5, ' or ')}. "
        f"Name them, as in --weight {quote_text(names[0])}, or give --weight none for weights of 1."
    )
