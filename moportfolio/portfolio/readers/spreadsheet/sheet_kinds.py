"""Recognises the sheets beside the projects, with which a workbook says all that JSON can."""

import re
from collections.abc import Callable, Collection, Sequence

from moportfolio.core.errors import Resolution, normalize_text, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.labels import is_limit_label
from moportfolio.formats.tabular.numbers import read_cell
from moportfolio.formats.tabular.spans import is_year
from moportfolio.formats.tabular.table import UNCALCULATED, Grid
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.periods import find_period
from moportfolio.portfolio.readers.spreadsheet.columns_sheet import COLUMN_HEADINGS
from moportfolio.portfolio.readers.spreadsheet.records import create_ignore_resolution
from moportfolio.portfolio.readers.spreadsheet.rule_headings import find_list_kind

LINK_END_HEADINGS = (
    ("project", "with"),
    ("between", "and"),
    ("from", "to"),
    ("first", "second"),
    ("source", "target"),
    ("projecta", "projectb"),
    ("project1", "project2"),
    ("a", "b"),
)
BOUND_HEADINGS = {"min": "min", "minimum": "min", "max": "max", "maximum": "max"}
SUBJECT_HEADINGS = {"project", "projectid", "projectname", "id"}

_SEARCHED_ROWS = 10
_BUDGET_WORD = re.compile(
    r"\b(?:budget|fund|funding|envelope|cap|ceiling|available|allocation)s?\b", re.I
)
_SETTING_KEYWORDS = {"maximize", "maximise", "minimize", "minimise", "maxprojects"}
# These names alone decide the kind, so that a sheet without a header is an error.
_KINDS_BY_NAME = {
    name: kind
    for kind, names in {
        "settings": ("settings", "setting"),
        "limits": ("limits", "limit", "constraints", "constraint"),
        "links": ("links", "link", "synergies", "synergy", "interactions"),
        "rules": ("rules", "rule", "dependencies", "prerequisites"),
        "help": ("help",),
    }.items()
    for name in names
}
_NAME_WORDS = {
    "limits": re.compile(r"\b(?:limits|constraints|restrictions|caps)\b", re.IGNORECASE),
    "rules": re.compile(r"\b(?:dependencies|prerequisites|exclusions)\b", re.IGNORECASE),
}
# Older workbooks may have unrelated sheets with these names, so the header must fit too.
_KINDS_BY_NAME_AND_HEADER = ("budgets", "metrics", "correlations", "scenarios", "columns")
_FUND_SHEET_NAMES = {"fund", "funds", "funding", "fundingsources", "sourcesoffunds"}
_FUND_KEYWORDS = {"available", "amount", "total", "maxshare", "carryover"}


def _has_years(keywords: set[str]) -> bool:
    return any(re.search(r"\d", keyword) for keyword in keywords)


def is_pair_header(keywords: set[str]) -> bool:
    """Test for the header of a list of pairs, such as "Project, Depends on"."""
    subjects, others = keywords & SUBJECT_HEADINGS, keywords - SUBJECT_HEADINGS - {""}
    return len(subjects) == 1 and 0 < len(others) <= 2 and all(map(find_list_kind, others))


_HEADER_TESTS: dict[str, Callable[[set[str]], bool]] = {
    "settings": lambda keywords: (
        {"setting", "value"} <= keywords or bool(keywords & _SETTING_KEYWORDS)
    ),
    "limits": lambda keywords: (
        bool(keywords & {"column", "constraint"} and keywords & BOUND_HEADINGS.keys())
        or ({"resource"} < keywords - {""} <= {"resource", "limit", *BOUND_HEADINGS})
    ),
    "rules": lambda keywords: {"rule", "projects"} <= keywords or is_pair_header(keywords),
    "links": lambda keywords: {"project", "with"} <= keywords,
    "metrics": lambda keywords: {"name", "formula"} <= keywords,
    "correlations": lambda keywords: {"column", "coefficient"} <= keywords,
    "scenarios": lambda keywords: {"project", "column"} <= keywords,
    "columns": lambda keywords: (
        "column" in keywords and not keywords.isdisjoint(map(normalize_keyword, COLUMN_HEADINGS))
    ),
    "funds": lambda keywords: "maxshare" in keywords or {"fund", "available"} <= keywords,
    "budgets": lambda keywords: (
        "carryover" in keywords or ("column" in keywords and _has_years(keywords))
    ),
}


def has_year_cells(grid: Grid) -> bool:
    cells = (cell for row in grid.rows[:_SEARCHED_ROWS] for cell in row[:100])
    return sum(find_period(cell) is not None for cell in cells) > 1


def _list_header_kinds(grid: Grid) -> list[str]:
    rows = [set(map(normalize_keyword, row[:100])) for row in grid.rows[:_SEARCHED_ROWS]]
    return [kind for kind, is_header in _HEADER_TESTS.items() if any(map(is_header, rows))]


def classify_sheet(grid: Grid, has_periods: bool = False) -> str | None:
    """Return the kind of a sheet, or None if it may hold projects."""
    name = normalize_keyword(grid.name)
    if name in _KINDS_BY_NAME:
        kind = _KINDS_BY_NAME[name]
        # "Constraints" may hold rules.
        header_kinds = [] if name == kind else _list_header_kinds(grid)
        return kind if kind in header_kinds or not header_kinds else header_kinds[0]
    rows = [set(map(normalize_keyword, row[:100])) - {""} for row in grid.rows[:_SEARCHED_ROWS]]
    if name.startswith("groups") and any(len(keywords) > 1 for keywords in rows):
        return "groups"
    if name in _FUND_SHEET_NAMES:
        is_listed = any(len(keywords) > 1 and keywords & _FUND_KEYWORDS for keywords in rows)
        is_evident = "funds" in _list_header_kinds(grid)
        if is_evident or (name == "funds" and (is_listed or has_year_cells(grid))):
            return "funds"
    kind = name.removesuffix("s") + "s"
    if kind in _KINDS_BY_NAME_AND_HEADER:
        header_kinds = _list_header_kinds(grid)
        if kind in header_kinds or (
            kind == "budgets" and has_periods and (name == kind or has_year_cells(grid))
        ):
            return kind
        return "limits" if kind == "budgets" and "limits" in header_kinds else None
    return None


def reject_misnamed_sheets(grids: Sequence[Grid]) -> None:
    """Raise InputError for a visible, unread sheet with the header or name of limits or rules."""
    for grid in (grid for grid in grids if not grid.is_hidden):
        name = grid.name or ""
        evidence = [(kind, "headings") for kind in _list_header_kinds(grid)]
        evidence += [(kind, "name") for kind, words in _NAME_WORDS.items() if words.search(name)]
        for kind, part in evidence:
            advice = f"has the {part} of a {kind} sheet. To apply it, name it {quote_text(kind)}"
            raise _create_unread_error(name, advice)
        _reject_unread_scenarios(grid)


def reject_yearly_budgets(grid: Grid, has_periods: bool) -> None:
    """Raise InputError for an unread sheet that lists years, under a name or label of a budget."""
    name = grid.name or ""
    is_budget = normalize_keyword(name).removesuffix("s") == "budget"
    labels = [name, *(cell for row in grid.rows[:_SEARCHED_ROWS] for cell in row[:3])]
    is_budget |= has_periods and any(_BUDGET_WORD.search(format_cell(cell)) for cell in labels)
    if is_budget and has_year_cells(grid):
        raise _create_unread_error(
            name,
            'looks like yearly budgets, but no limit applies them. To apply it, name it "budgets", '
            'and give it the headings "name", "column" and one for each year',
        )


def _reject_unread_scenarios(grid: Grid) -> None:
    """Raise InputError for an unread sheet that is named "Scenarios" and lists projects."""
    rows = grid.rows[:_SEARCHED_ROWS]
    has_subjects = any(
        normalize_keyword(cell) in SUBJECT_HEADINGS for row in rows for cell in row[:3]
    )
    if "scenario" in normalize_keyword(grid.name) and has_subjects:
        raise _create_unread_error(
            grid.name or "",
            'may hold scenarios. To apply it, name it "scenarios", and give it the headings '
            '"project" and "column", which says what each row\'s amounts are',
        )


def _create_unread_error(name: str, advice: str) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"sheet {quote_text(name)} {advice}.", [create_ignore_resolution(name)]
    )


def reject_budget_rows(
    grid: Grid, title_row_count: int | None = None, skipped_rows: Collection[int] = ()
) -> None:
    """Raise InputError for a row such as "Budget, 100", which no limit applies.

    Args:
        grid: An unread sheet, or the sheet of projects.
        title_row_count: For the sheet of projects, the number of rows above its header.
        skipped_rows: The row numbers in --skip-rows.
    """
    is_title = title_row_count is not None
    for number, row in enumerate(grid.rows[: title_row_count if is_title else _SEARCHED_ROWS], 1):
        cells = [cell for cell in row if cell is not None]
        if len(cells) != 2 or number in skipped_rows or not is_limit_label(cells[0]):
            continue
        if is_year(cells[1]) or (read_cell(cells[1]) is None and cells[1] != UNCALCULATED):
            continue
        location = f"sheet {quote_text(grid.name)}, " if grid.name else ""
        key, value = ("skip_rows", str(number)) if is_title else ("ignore", grid.name or "")
        raise AmbiguousInputError(
            f"{location}row {number} ({quote_text(', '.join(map(format_cell, cells)))}) looks like "
            "a budget, but no limit is set.",
            [
                Resolution("Set the budget", {"budget": None}),
                Resolution("Pass over it", {key: [value]}),
            ],
        )


def is_ignored(grid: Grid, ignored: Collection[str]) -> bool:
    return grid.name is not None and normalize_text(grid.name) in map(normalize_text, ignored)
