"""Splits a metric's sum into its cells."""

import math
from fractions import Fraction

import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.model.cells import Cells, get_threshold_key
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.integers import (
    convert_to_units,
    expand_ranges,
    multiply_integers,
    narrow_integers,
    widen_integers,
)
from moportfolio.portfolio.model.matching import Groups, Members, sort_members
from moportfolio.portfolio.model.quantities import MAX_LISTED_STEP_COUNT
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.document import Document

MAX_CELL_COUNT = 1_000_000
MAX_CELL_ENTRY_COUNT = 20_000_000


def select_cell_groups(
    groups: Groups, entry: Document, variables: Variables, is_counted: np.ndarray
) -> Groups:
    """Return the groups of the variables `is_counted`, numbered consecutively.

    A project without a value is in no group, or with `once` in its own, whose value is None.
    """
    if not entry.get("for_each"):
        return groups
    members = groups.variables.select_entries(is_counted)
    values = list(groups.values)
    is_unvalued = np.array([value is None for value in values], bool)[members.codes]
    codes = members.codes.copy()
    if entry.get("once"):
        projects = variables.project_indices[members.indices[is_unvalued]]
        codes[is_unvalued], is_unvalued = len(values) + projects, np.zeros_like(is_unvalued)
        values += [None] * (len(variables.offsets) - 1)
    used, codes = np.unique(codes[~is_unvalued], return_inverse=True)
    new_codes = np.full(len(values), -1)
    new_codes[used] = np.arange(len(used))
    project_codes = new_codes[groups.projects.codes]
    return Groups(
        [values[code] for code in used.tolist()],
        sort_members(codes, members.indices[~is_unvalued]),
        Members(project_codes[project_codes >= 0], groups.projects.indices[project_codes >= 0]),
    )


def build_cells(
    entry: Document,
    groups: Groups,
    sums: dict[int | None, tuple[Column, Column | None]],
    variables: Variables,
    link_ends: np.ndarray,
) -> Cells:
    """Return the cells of the metric `entry`.

    Args:
        entry: The metric.
        groups: Its groups, from `select_cell_groups`.
        sums: By period index, or None for all periods: the amounts of the chosen projects, and
            any baseline amounts, which each choice of a project removes.
        variables: Of the instance.
        link_ends: Of the instance.
    """
    is_once, period_count = bool(entry.get("once")), len(sums)
    cell_count = len(groups.values) * period_count
    _validate_size(entry, cell_count, len(groups.variables.codes) * period_count)
    key = get_threshold_key(entry)
    thresholds, threshold_denominator = convert_to_units(
        _list_thresholds(entry, key, groups.values, list(sums))
    )
    columns = [column for pair in sums.values() for column in pair if column is not None]
    denominator = math.lcm(threshold_denominator, *(column.denominator for column in columns))
    links = groups.list_links(link_ends[:0] if is_once else link_ends)
    constants = np.zeros(cell_count, object)
    blocks = []
    for position, (chosen, baseline) in enumerate(sums.values()):
        sources = [
            (groups.variables, 0, chosen.linear_coefficients, chosen),
            (links, len(variables), chosen.quadratic_coefficients, chosen),
        ]
        if baseline is not None:
            (codes, projects), firsts = groups.projects, variables.offsets[groups.projects.indices]
            counts = np.diff(variables.offsets)[projects]
            choices = Members(codes.repeat(counts), expand_ranges(firsts, counts))
            sources.append((choices, 0, -baseline.linear_coefficients, baseline))
            amounts = baseline.linear_coefficients[firsts].astype(object)
            factor = denominator // baseline.denominator
            np.add.at(constants, codes * period_count + position, amounts * factor)
        for members, first_item, coefficients, column in sources:
            codes, indices = members.select_entries(coefficients != 0)
            amounts = multiply_integers(coefficients[indices], denominator // column.denominator)
            blocks.append((codes * period_count + position, first_item + indices, amounts))
    cells, items, amounts = map(np.concatenate, zip(*blocks, strict=True))
    if is_once:
        _validate_once(variables, items, amounts, bool(constants.any()))
    order = np.lexsort((items, -np.unique(amounts, return_inverse=True)[1] * is_once, cells))
    stated_weights = entry.get("weights", {})
    weights, weight_denominator = convert_to_units(
        [
            stated_weights.get(format_cell(value), 1) if stated_weights and value is not None else 1
            for value in groups.values
        ]
    )
    return Cells(
        groups.values,
        list(sums),
        np.append(0, np.bincount(cells, minlength=cell_count).cumsum()),
        items[order],
        widen_integers(narrow_integers(amounts[order]), len(amounts)),
        narrow_integers(constants),
        multiply_integers(thresholds, denominator // threshold_denominator),
        denominator,
        weights.repeat(period_count),
        weight_denominator,
        is_once,
        key,
        entry.get("aggregate", "sum"),
    )


def convert_cells_to_column(cells: Cells, variable_count: int, link_count: int) -> Column:
    """Return the aggregate of `cells`, with plain coefficients if it is linear."""
    if not cells.is_linear:
        return Column.from_part(cells, variable_count, link_count)
    sums = np.zeros(variable_count + link_count, object)
    values = cells.compute_values(cells.amounts, cells.list_entry_cells())
    np.add.at(sums, cells.items, values.astype(object))
    offset = sum(cells.compute_values(cells.constants).tolist())
    column = Column(sums[:variable_count], sums[variable_count:], 0, cells.denominator, offset)
    return combine_columns([(Fraction(1), column)])


def _list_thresholds(
    entry: Document, key: str | None, groups: list[Cell], period_indices: list[int | None]
) -> list[Number]:
    """Return the threshold under `key` for each cell."""

    def list_by_period(stated: Number | list[Number]) -> list[Number]:
        return [
            stated[index or 0] if isinstance(stated, list) else stated for index in period_indices
        ]

    if not isinstance(stated := entry[key] if key else 0, dict):
        return list_by_period(stated) * len(groups)
    for group in groups:
        if group is None or format_cell(group) not in stated:
            subject = (
                "a project without a group" if group is None else quote_text(format_cell(group))
            )
            raise InputError(f'"{key}" has no entry for {subject}. Give one for each group.')
    return [value for group in groups for value in list_by_period(stated[format_cell(group)])]


def _validate_size(entry: Document, cell_count: int, entry_count: int) -> None:
    if not cell_count and entry.get("aggregate", "sum") != "sum":
        raise InputError(
            f"no matching project has a value of {quote_text(entry['for_each'])}, so there is no "
            f'cell to take the {entry["aggregate"]}imum of. Correct "where" or "for_each".'
        )
    if cell_count > MAX_CELL_COUNT or entry_count > MAX_CELL_ENTRY_COUNT:
        raise InputError(
            f"it has {cell_count:,} cells with {entry_count:,} amounts, and a metric has at most "
            f"{MAX_CELL_COUNT:,} with {MAX_CELL_ENTRY_COUNT:,}. Use fewer groups or periods."
        )


def _validate_once(
    variables: Variables, items: np.ndarray, amounts: np.ndarray, has_baseline: bool
) -> None:
    if has_baseline:
        raise InputError(
            '"once" counts chosen projects, and an "until_start" amount counts for others too. '
            "Sum a column of what each project avoids."
        )
    for is_invalid, problem in (
        (amounts < 0, "a negative amount. Use a column without negative amounts."),
        (
            items >= variables.choice_count,
            f"an amount for each unit of a long range of quantities. List the column in "
            f'"fixed_columns", or use fewer steps, at most {MAX_LISTED_STEP_COUNT}.',
        ),
    ):
        if is_invalid.any():
            project_id = quote_text(variables.get_row(items[is_invalid][0])["id"])
            raise InputError(f'"once" takes the largest amount, and {project_id} has {problem}')
