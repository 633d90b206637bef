"""A portfolio's totals by the values of a column, such as its ward."""

from collections import defaultdict
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from moportfolio.analysis.portfolios import list_project_columns
from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.names import find_column, list_columns
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.results.verification import compute_exact_totals

MAX_GROUP_COUNT = 1000
MAX_COLUMN_COUNT = 6
BLANK_LABEL = "(blank)"
PROJECT_COUNT_KEY = "projects"


class Grouping(NamedTuple):
    """The groups of one column. A project with several tags is in the group of each."""

    name: str
    members: dict[str, np.ndarray]  # each group's variable indices, by its label

    def build_columns(self, instance: Instance, label: str) -> dict[str, Column]:
        """Return the group's part of each total. A link counts if both its ends are in it."""
        mask = np.zeros(instance.variable_count, bool)
        mask[self.members[label]] = True
        columns = list(list_project_columns(instance).items())[:MAX_COLUMN_COUNT]
        return {PROJECT_COUNT_KEY: instance.build_indicator_column(mask)} | {
            name: column.apply_mask(mask, instance.link_ends) for name, column in columns
        }

    def compute_totals(
        self, instance: Instance, bits: np.ndarray
    ) -> dict[str, dict[str, list[Decimal]]]:
        """Return group label to column name to the total of each packed row of `bits`."""
        totals = {}
        for label in self.members:
            columns = self.build_columns(instance, label)
            units = compute_exact_totals(instance, columns.values(), bits)
            totals[label] = {
                name: list(map(column.to_decimal, column_units.tolist()))
                for (name, column), column_units in zip(columns.items(), units, strict=True)
            }
        return totals


def find_grouping(instance: Instance, name: str) -> Grouping:
    """Return the groups of the column that `name` denotes, sorted by label."""
    variables = instance.variables
    rows = [alternative.row for alternative in variables.alternatives]
    name = find_column(name, list_columns(rows), "--group-by")
    labels = [_list_labels(row.get(name), name) for row in rows]
    members = defaultdict[str, list[int]](list)
    for variable, alternative in enumerate(variables.alternative_indices.tolist()):
        for label in labels[alternative]:
            members[label].append(variable)
    if len(members) > MAX_GROUP_COUNT:
        raise InputError(
            f"--group-by: {quote_text(name)} has {len(members):,} values, and at most "
            f"{MAX_GROUP_COUNT:,} are totalled. Name a column with fewer."
        )
    order = sorted(members, key=lambda x: (x == BLANK_LABEL, x.isdigit() and len(x), x.casefold()))
    return Grouping(name, {label: np.array(members[label]) for label in order})


def _list_labels(cell: Any, name: str) -> list[str]:
    is_tags = isinstance(cell, list) and all(isinstance(tag, str) for tag in cell)
    if isinstance(cell, list | dict) and not is_tags:
        raise InputError(
            f"--group-by: {quote_text(name)} holds amounts by period, or estimates. "
            "Name a column of single values or tags."
        )
    values = cell if is_tags else [] if cell is None else [cell]
    labels = dict.fromkeys(" ".join(format_cell(value).split()) for value in values)
    return list(filter(None, labels)) or [BLANK_LABEL]
