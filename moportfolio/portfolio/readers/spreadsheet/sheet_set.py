"""Sorts the sheets of a workbook by kind, and applies the settings sheet to the options."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.tabular.header import choose_project_sheet, find_named_sheet
from moportfolio.formats.tabular.names import match_columns, remove_unit
from moportfolio.formats.tabular.table import Grid, count_filled
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.expressions import (
    is_formula,
    list_formula_words,
    parse_limit,
    split_tail,
)
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar, parse_periods
from moportfolio.portfolio.readers.spreadsheet.budgets_sheet import BudgetsSheet
from moportfolio.portfolio.readers.spreadsheet.columns_sheet import merge_column_traits
from moportfolio.portfolio.readers.spreadsheet.funds_sheet import FundsSheet
from moportfolio.portfolio.readers.spreadsheet.roles import list_converted_roles
from moportfolio.portfolio.readers.spreadsheet.rule_headings import GATE_WORDS
from moportfolio.portfolio.readers.spreadsheet.settings_sheet import read_settings
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import (
    classify_sheet,
    has_year_cells,
    is_ignored,
    reject_misnamed_sheets,
)
from moportfolio.portfolio.schema.defaults import DEFAULT_OBJECTIVES

_NAMING_HEADINGS = {"column", "limit", "formula", "weight", "foreach"}


class SheetSet:
    """The sheet of projects, the others by kind, and the options that hold for all."""

    def __init__(self, grids: Sequence[Grid], options: InputOptions) -> None:
        named = None if options.sheet is None else find_named_sheet(grids, options.sheet)
        filled = [grid for grid in grids if any(map(count_filled, grid.rows))]
        if not filled or (named and not any(grid is named for grid in filled)):
            raise InputError(
                "there is nothing in it. Write a header row, then one project to a row."
            )
        others = [
            grid for grid in filled if grid is not named and not is_ignored(grid, options.ignore)
        ]
        kinds = [classify_sheet(grid) for grid in others]
        if named is None and all(kinds):  # the projects are on a sheet with one of those names
            named = choose_project_sheet(others or filled, _list_expected_names(options, []))
        pairs = [
            (kind, grid) for kind, grid in zip(kinds, others, strict=True) if grid is not named
        ]
        self.settings = read_settings(grid for kind, grid in pairs if kind == "settings")
        options = self.settings.merge_options(options)
        self._grids: dict[str | None, list[Grid]] = {}
        for kind, grid in pairs:
            # Beside year columns, the sheet's documented name is enough to make a plan.
            is_plan = (
                normalize_keyword(grid.name) == "budgets" and sum(map(has_year_cells, filled)) > 1
            )
            kind = kind or classify_sheet(
                grid, bool(options.periods) or (is_plan and has_year_cells(grid))
            )
            self._grids.setdefault(kind, []).append(grid)
        self.budgets = list(map(BudgetsSheet, self.get_grids("budgets")))
        self.funds = list(map(FundsSheet, self.get_grids("funds")))
        for sheet in (*self.budgets, *self.funds):
            if options.periods is None and (sheet in self.budgets or sheet.list_periods()):
                options = replace(options, periods=sheet.list_periods())
        options = merge_column_traits(self.get_grids("columns"), options)
        periods = options.periods if isinstance(options.periods, str) else None
        self.calendar = Calendar([] if periods is None else parse_periods(periods, "--periods"))
        setting_names = [objective.column for objective in self.settings.objectives]
        self.expected_names = _list_expected_names(options, setting_names)
        unclassified = self._grids.pop(None, [])
        self.project_grid = named or choose_project_sheet(unclassified, self.expected_names)
        self.unread = [grid for grid in unclassified if grid is not self.project_grid]
        reject_misnamed_sheets(self.unread)
        if self.project_grid.is_converted:
            headings = [format_cell(cell) for cell in self.project_grid.rows[0] if cell is not None]
            roles = [*list_converted_roles(headings, self.calendar), *options.role]
            options = replace(options, role=roles, outflows=options.outflows or "positive")
        self.options = options
        self.has_only_projects = not self._grids
        self._mentions = "\n".join(self._list_mentions()).casefold()
        self.is_mentioned = cache(self._is_mentioned)

    def get_grids(self, kind: str) -> list[Grid]:
        return self._grids.get(kind, [])

    def has_gate_rules(self) -> bool:
        """Test whether a rules sheet speaks of success, before its rows are read."""
        cells = (cell for grid in self.get_grids("rules") for row in grid.rows for cell in row)
        return any(normalize_keyword(cell) in {*GATE_WORDS, "stagegate"} for cell in cells)

    def _list_mentions(self) -> list[str]:
        """Return the typed limits and formulas, which are parsed once the columns are known."""
        options = self.options
        objectives = [name for name, _ in options.list_objectives()]
        objectives += [objective.column for objective in self.settings.objectives]
        texts = [*options.limit, *options.metric, *options.uncertain, *options.tags]
        texts += [*filter(is_formula, objectives), *(x.rpartition("=")[0] for x in options.timing)]
        for grid in (
            grid for kind in ("limits", "budgets", "metrics") for grid in self.get_grids(kind)
        ):
            indices: set[int] = set()
            for row in grid.rows:
                texts += [format_cell(row[index]) for index in indices if index < len(row)]
                indices |= {
                    i for i, x in enumerate(row) if normalize_keyword(x) in _NAMING_HEADINGS
                }
        # "per year" names no column.
        return [re.sub(r"(?i)\b(?:per|each|every|a) (?:year|period)\b", "", text) for text in texts]

    def _is_mentioned(self, heading: str) -> bool:
        """Return whether an option, an objective, a limit or a formula may name a column."""
        names = [*self.expected_names, *filter(None, [self.options.current])]
        name = remove_unit(heading).casefold()
        is_typed = name in self._mentions and re.search(
            rf"(?<!\w){re.escape(name)}(?!\w)", self._mentions
        )
        return bool(is_typed) or any(match_columns(other, [heading]) for other in names)


def _list_expected_names(options: InputOptions, setting_names: list[str]) -> list[str]:
    """Return the column names by which a header can be told from a title."""
    objectives = [name for name, _ in options.list_objectives()] or setting_names
    names = [(split_tail(name) or (name, name))[1] for name in objectives or DEFAULT_OBJECTIVES]
    names += [word for name in names if is_formula(name) for word in list_formula_words(name)]
    for text in options.limit:
        with suppress(InputError):  # reported once the columns are known
            names.append(parse_limit(text, "--limit", []).column or "")
    if options.cost is not None or options.budget is not None or not options.list_objectives():
        names.append(options.cost or "cost")
    return [*names, *(test.column for test in options.parse_conditions()), options.id or "id"]
