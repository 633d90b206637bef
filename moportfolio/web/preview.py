"""What the setup screen shows of a file under a choice of input options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import moportfolio as mp
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.core.text import format_count
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.preview import preview_file
from moportfolio.report import text
from moportfolio.web.what_if import InputKeywords, WhatIf, format_bound

MAX_LISTED_SKIPPED_COUNT = 1000
MAX_EDITABLE_CELL_COUNT = 20


@contextmanager
def shorten_error_path(path: Path) -> Iterator[None]:
    """Name the file in an InputError without its directory, which for an upload is internal."""
    try:
        yield
    except InputError as error:
        directory = escape_control_characters(str(path)).removesuffix(
            escape_control_characters(path.name)
        )
        error.args = (str(error).removeprefix(directory),)
        raise


def build_preview(path: Path, options: InputKeywords) -> dict[str, Any]:
    """Return the table as read, with the instance's `summary` or the `error` that prevents it."""
    view: dict[str, Any] = {"notes": [], "skipped": [], "resolutions": [], "cells": []}
    try:
        keywords = WhatIf(options=options).build_read_keywords()
        with shorten_error_path(path):
            preview = preview_file(path, **keywords)
            view |= {
                "table": {
                    "sheets": preview.sheet_names,
                    "sheet": preview.sheet,
                    "columns": preview.columns,
                    "numeric_columns": preview.numeric_columns,
                    "row_count": preview.project_count,
                    "rows": [
                        [str(number), *map(_format_optional, cells)]
                        for number, cells in preview.rows
                    ],
                },
                "roles": preview.roles,
                "suggestions": preview.suggested_options,
                "notes": preview.notes,
                "skipped": preview.skipped[:MAX_LISTED_SKIPPED_COUNT],
            }
            instance = mp.read(path, **keywords)
    except InputError as error:
        # The `cell` option applies to spreadsheets only.
        cells = () if path.suffix.lower() == ".json" else getattr(error, "cells", ())
        return view | {
            "error": str(error),
            "resolutions": getattr(error, "resolutions", ()),
            "cells": cells[:MAX_EDITABLE_CELL_COUNT],
            "is_objective_missing": "there are no objectives" in str(error),
        }
    budgets = [limit for limit in instance.limits if limit.label == "the budget"]
    counts = [
        format_count(len(instance.limits), "limit"),
        format_count(len(instance.rules), "rule"),
    ]
    return view | {
        "summary": f"{text.format_aim(instance)} It has {text.join_words(counts)}.",
        "objectives": list(instance.objectives.items()),
        "budget": format_bound(budgets[0], budgets[0].max) if budgets else None,
        "roles": instance.source.roles or view["roles"],
        "unused_columns": instance.source.unused_columns,
        "notes": instance.source.notes,
        "skipped": instance.source.skipped[:MAX_LISTED_SKIPPED_COUNT],
    }


def _format_optional(cell: Any) -> str:
    return "" if cell is None else format_cell(cell)
