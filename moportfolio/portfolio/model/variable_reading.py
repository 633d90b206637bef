"""Expands projects by option, start and quantity into the decision variables."""

from fractions import Fraction

import numpy as np

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    quote_text,
)
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.integers import convert_to_units
from moportfolio.portfolio.model.quantities import Quantities, QuantityRange, split_ranges
from moportfolio.portfolio.model.variables import Alternative, Variables, find_label
from moportfolio.portfolio.schema.amounts import Label, is_quantity, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import create_input_error

MAX_VARIABLE_COUNT = 500_000


def read_variables(document: Document) -> Variables:
    """Expand the projects of a validated document."""
    periods, projects = tuple(document.get("periods", ())), document["projects"]
    alternatives = []
    for index, project in enumerate(projects):
        if isinstance(options := project.get("options"), list):
            shared = {key: value for key, value in project.items() if key != "options"}
            alternatives += [
                Alternative(index, number, option["id"], shared | option | {"id": project["id"]})
                for number, option in enumerate(options)
            ]
        else:
            alternatives.append(Alternative(index, None, None, project))
    if periods:
        period_indices = {label: index for index, label in enumerate(periods)}
        starts = [
            _read_starts(document, alternative, period_indices) for alternative in alternatives
        ]
    else:
        starts = [[0]] * len(alternatives)
    start_counts = list(map(len, starts))
    _validate_variable_count(sum(start_counts))
    alternative_indices = np.arange(len(alternatives)).repeat(start_counts)
    project_indices = np.array([alternative.project_index for alternative in alternatives])[
        alternative_indices
    ]
    variables = Variables(
        periods,
        alternatives,
        alternative_indices,
        project_indices,
        np.array([index for indices in starts for index in indices]),
        project_indices.searchsorted(np.arange(len(projects) + 1)),
    )
    ranges = {
        index: QuantityRange.from_entry(quantity)
        for index, alternative in enumerate(alternatives)
        if is_quantity(quantity := alternative.row.get("quantity"))
    }
    return _expand_quantities(document, variables, ranges) if ranges else variables


def validate_start_count(data: object) -> None:
    """Refuse too many starts in a document that is not yet validated, which would take long."""

    def get_list(entry: object, key: str) -> list[object]:
        value = entry.get(key) if isinstance(entry, dict) else None
        return value if isinstance(value, list) else []

    _validate_variable_count(
        sum(
            len(get_list(option, "starts") or get_list(project, "starts"))
            for project in (get_list(data, "projects") if get_list(data, "periods") else ())
            for option in get_list(project, "options") or [project]
        )
    )


def _validate_variable_count(count: int) -> None:
    if count > MAX_VARIABLE_COUNT:
        raise InputError(
            f"the projects have {count:,} combinations of option, start and quantity, and an "
            f"instance has at most {MAX_VARIABLE_COUNT:,}. Allow fewer starts, options or steps."
        )


def _expand_quantities(
    document: Document, variables: Variables, ranges: dict[int, QuantityRange]
) -> Variables:
    """Split each variable whose alternative is in `ranges` into segments and increments."""
    start_counts = np.bincount(variables.alternative_indices).tolist()
    ids = {index: variables.alternatives[index].row["id"] for index in ranges}
    # A range of n steps takes at least log2(n) variables.
    _validate_variable_count(
        sum((x.step_count.bit_length() - 1) * start_counts[index] for index, x in ranges.items())
    )
    segments = split_ranges(document, ranges, ids, start_counts)
    for index in (index for index in ranges if not segments[index]):
        location = variables.alternatives[index].get_location("quantity")
        error_message = 'the only quantity is 0. Raise "max", or lower "step".'
        raise create_input_error(document, location, error_message)
    _validate_variable_count(sum(len(segments[index]) * start_counts[index] for index in ranges))
    choices: list[tuple[int, Fraction | int, int, int]] = []
    increments: list[tuple[int, Fraction, int]] = []
    for source, alternative_index in enumerate(variables.alternative_indices.tolist()):
        if alternative_index not in ranges:
            choices.append((source, 1, 0, 0))
            continue
        digit_counts = [count for _, count in segments[alternative_index]]
        parent = len(choices) + digit_counts.index(max(digit_counts))
        choices += [(source, *segment, len(increments)) for segment in segments[alternative_index]]
        step = ranges[alternative_index].step
        increments += [(source, step * 2**digit, parent) for digit in range(max(digit_counts))]
    _validate_variable_count(len(choices) + len(increments))
    sources = np.array([entry[0] for entry in (*choices, *increments)])
    quantities = Quantities(
        *convert_to_units([entry[1] for entry in (*choices, *increments)]),
        np.array([choice[2] for choice in choices]),
        np.array([choice[3] for choice in choices]) + len(choices),
        np.array([*range(len(choices)), *(increment[2] for increment in increments)]),
    )
    project_indices = variables.project_indices[sources]
    return Variables(
        variables.periods,
        variables.alternatives,
        variables.alternative_indices[sources],
        project_indices,
        variables.start_indices[sources],
        project_indices[: len(choices)].searchsorted(np.arange(len(variables.offsets))),
        quantities,
    )


def _read_starts(
    document: Document, alternative: Alternative, period_indices: dict[Label, int]
) -> list[int]:
    starts = alternative.row.get("starts")
    if starts is None:
        return [0]
    indices = set()
    for start in to_list(starts):
        if start not in period_indices or isinstance(start, bool):
            try:
                start = find_label("period", start, period_indices)
            except InputError:
                periods = format_quoted_list(list(map(format_cell, period_indices)))
                error_message = (
                    f"the start {quote_text(format_cell(start))} is outside the periods "
                    f'({periods}). Correct it, or add it to "periods".'
                )
                location = alternative.get_location("starts")
                raise create_input_error(document, location, error_message) from None
        indices.add(period_indices[start])
    return sorted(indices)
