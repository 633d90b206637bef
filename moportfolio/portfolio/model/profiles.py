"""One project column as arrays by alternative and period: its means and its uncertain values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, find_closest_match, quote_text
from moportfolio.formats.values import Number, describe_non_number, is_number
from moportfolio.portfolio.model.calendar import follows_calendar, has_baseline, resolve_amount
from moportfolio.portfolio.model.gates import Gate
from moportfolio.portfolio.model.integers import (
    convert_to_units,
    multiply_arrays,
    multiply_integers,
    widen_integers,
)
from moportfolio.portfolio.model.variables import Alternative, Variables
from moportfolio.portfolio.schema.amounts import (
    ESTIMATE_KEYS,
    Profile,
    is_quantity,
    is_tag_list,
    to_list,
)
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error, locate_errors

MAX_PROFILE_CELLS = 30_000_000
_SUPPORT_DIGITS = 7  # of a triangle's width, to which bounds derived from percentiles are rounded
_MAX_SUPPORT_ITERATIONS = 5_000


class Placement(NamedTuple):
    """How the variables use the rows of `Profiles`. Each array is (variable_count,)."""

    row_indices: np.ndarray
    start_indices: np.ndarray  # the period of a row's first entry
    scales: np.ndarray | None = None  # numerators of the factor on a row; None for all ones
    scale_denominator: int = 1


@dataclass(frozen=True, eq=False)
class Profiles:
    """A row is an alternative, or with calendar amounts an alternative and a start.

    Axis 1 of the arrays counts periods, and is padded with zeros.
    """

    name: str
    placement: Placement
    means: np.ndarray  # (row_count, length) numerators
    denominator: int
    # Explicit scenarios, of the alternatives whose `scenario_rows` entry is not -1
    scenario_rows: np.ndarray | None = None  # (row_count,)
    scenario_units: np.ndarray | None = None  # (row_count, length, scenario_count) numerators
    scenario_denominator: int = 1
    # Estimates; every other alternative has a degenerate triangle at its mean
    triangles: np.ndarray | None = None  # (row_count, length, 3) minimum, mode, maximum
    success_probabilities: np.ndarray | None = None  # (row_count,)
    project_indices: np.ndarray | None = None  # (row_count,); needed only to draw amounts
    gates: dict[int, Gate] | None = None  # by row
    baseline: Profiles | None = None  # a row for each project: its amounts if it is out

    @property
    def is_uncertain(self) -> bool:
        """Whether any alternative has scenarios or an estimate."""
        return self.scenario_rows is not None or self.triangles is not None


def build_count_profiles(variables: Variables) -> Profiles:
    """Return the amount 1 for each project, whatever its quantity."""
    scales = variables.is_choice.astype(np.int64) if variables.has_increments else None
    placement = Placement(variables.alternative_indices, variables.start_indices, scales)
    return Profiles("id", placement, np.ones((len(variables.alternatives), 1), np.int64), 1)


def read_profiles(
    document: Document,
    variables: Variables,
    name: str,
    scenario_weights: np.ndarray,
    gates: dict[int, Gate],
) -> Profiles:
    """Read column `name`; `scenario_weights` are proportional to the scenario probabilities."""
    alternatives, period_count = variables.alternatives, len(variables.periods) or 1
    values = [alternative.row.get(name) for alternative in alternatives]
    scales = _compute_scales(variables, name)
    placement = Placement(variables.alternative_indices, variables.start_indices, *scales)
    sources = np.arange(len(values))  # the alternative of each row

    def resolve_value(value: Any, start_index: int, location: Location) -> Any:
        with locate_errors(document, location):
            return resolve_amount(value, start_index, period_count)

    if dict in set(map(type, values)) and any(map(follows_calendar, values)):
        keys = variables.alternative_indices * period_count + variables.start_indices
        keys, inverse = np.unique(keys, return_inverse=True)
        _validate_amount_count(name, len(keys) * period_count)
        sources, starts = np.divmod(keys, period_count)
        placement = Placement(inverse, np.zeros_like(inverse), *scales)
        values = [
            resolve_value(values[index], start, alternatives[index].get_location(name))
            for index, start in zip(sources.tolist(), starts.tolist(), strict=True)
        ]
    rows = [alternatives[index] for index in sources.tolist()]
    profiles = _convert_values(document, rows, values, name, placement, scenario_weights)
    if gates:
        row_gates = {row: gates[x] for row, x in enumerate(sources.tolist()) if x in gates}
        profiles = _apply_gates(profiles, row_gates)
    if profiles.is_uncertain:
        profiles = replace(profiles, project_indices=np.array([row.project_index for row in rows]))
    if not any(has_baseline(project.get(name)) for project in document["projects"]):
        return profiles
    baselines = [
        resolve_value(value, period_count, ("projects", index, name))
        if has_baseline(value := project.get(name))
        else 0
        for index, project in enumerate(document["projects"])
    ]
    starts, is_choice = np.zeros(len(variables), np.int64), variables.is_choice.astype(np.int64)
    placement = Placement(variables.project_indices, starts, is_choice)
    baseline = Profiles("id", placement, *_convert_padded(baselines, period_count))
    return replace(profiles, baseline=baseline)


def _validate_amount_count(name: str, count: int) -> None:
    if count > MAX_PROFILE_CELLS:
        raise InputError(
            f"the column {quote_text(name)} has more than {MAX_PROFILE_CELLS:,} amounts over its "
            "projects, periods and scenarios. Use fewer of them."
        )


def _compute_scales(variables: Variables, name: str) -> tuple[np.ndarray | None, int]:
    """Return the factor of each variable on column `name`: its quantity, unless that is fixed."""
    if variables.quantities is None:
        return None, 1
    is_fixed = np.array(
        [
            not is_quantity(quantity := row.get("quantity"))
            or name in (COUNT, *quantity.get("fixed_columns", ()))
            or has_baseline(row.get(name))
            for *_, row in variables.alternatives
        ]
    )[variables.alternative_indices]
    units, denominator = variables.quantities[:2]
    fixed_units = multiply_integers(variables.is_choice.astype(np.int64), denominator)
    return np.where(is_fixed, fixed_units, units), denominator


def _apply_gates(profiles: Profiles, gates: dict[int, Gate]) -> Profiles:
    """Multiply the means by the probability that all of a row's gate succeeds."""
    rows = range(len(profiles.means))
    factors, denominator = convert_to_units([math.prod(gates.get(x, {}).values()) for x in rows])
    triangles = profiles.triangles
    if triangles is None:
        triangles = _build_point_triangles(profiles.means, profiles.denominator)
    return replace(
        profiles,
        means=multiply_arrays(profiles.means, factors[:, None]),
        denominator=profiles.denominator * denominator,
        triangles=triangles,
        gates=gates,
    )


def _build_point_triangles(units: np.ndarray, denominator: int) -> np.ndarray:
    return (units.astype(object) / denominator).astype(float)[:, :, None].repeat(3, axis=2)


def _convert_values(
    document: Document,
    alternatives: list[Alternative],
    values: list[Any],
    name: str,
    placement: Placement,
    scenario_weights: np.ndarray,
) -> Profiles:
    if all(map(is_number, values)):
        units, denominator = convert_to_units(values)
        return Profiles(name, placement, units[:, None], denominator)
    means: list[Sequence[Number | Fraction]] = []
    scenarios: dict[int, list[Profile]] = {}
    triangles: dict[int, list[tuple[Fraction, ...]]] = {}
    probabilities = np.ones(len(values))
    for index, value in enumerate(values):
        if (isinstance(value, list) and not is_tag_list(value)) or is_number(value):
            means.append(to_list(value))
        elif not isinstance(value, dict) or is_quantity(value):
            problem = _describe_invalid_amount(alternatives, index, name)
            raise create_input_error(document, alternatives[index].get_location(name), problem)
        elif "scenarios" in value:
            scenarios[index] = value["scenarios"]
            lengths = [len(outcome) for outcome in scenarios[index] if type(outcome) is list]
            means.append([0] * max(lengths, default=1))
        else:
            probability = Fraction(value.get("probability", 1))
            triangles[index], probabilities[index] = _read_triangles(value), probability
            means.append([sum(triangle) * probability / 3 for triangle in triangles[index]])
    length = max(map(len, means))
    _validate_amount_count(name, length * (len(values) + len(scenarios) * len(scenario_weights)))
    scenario_rows, scenario_units, scenario_denominator = None, None, 1
    if scenarios:
        scenario_rows = np.full(len(values), -1)
        scenario_rows[list(scenarios)] = np.arange(len(scenarios))
        profiles = [profile for scenario in scenarios.values() for profile in scenario]
        flat, scenario_denominator = _convert_padded(profiles, length)
        scenario_units = flat.reshape(len(scenarios), -1, length).transpose(0, 2, 1)
        total_weight = int(scenario_weights.sum())
        sums = widen_integers(scenario_units, total_weight) @ scenario_weights
        for index, row in zip(scenarios, sums.tolist(), strict=True):
            means[index] = [Fraction(cell, total_weight * scenario_denominator) for cell in row]
    units, denominator = _convert_padded(means, length)
    corners = None
    if triangles:
        corners = _build_point_triangles(units, denominator)
        for index, triangle_rows in triangles.items():
            corners[index, : len(triangle_rows)] = triangle_rows
    return Profiles(
        name,
        placement,
        units,
        denominator,
        scenario_rows,
        scenario_units,
        scenario_denominator,
        corners,
        probabilities if (probabilities < 1).any() else None,
    )


def _convert_padded(rows: list[Any], length: int) -> tuple[np.ndarray, int]:
    """Return the numerators (len(rows), length) of numbers or lists, and their denominator."""
    if list not in set(map(type, rows)):
        numbers, lengths = rows, np.ones(len(rows), np.int64)
    else:
        rows = list(map(to_list, rows))
        numbers, lengths = list(chain.from_iterable(rows)), np.array(list(map(len, rows)))
    flat, denominator = convert_to_units(numbers)
    units = np.zeros((len(rows), length), flat.dtype)
    units[np.arange(length) < lengths[:, None]] = flat
    return units, denominator


def _read_triangles(estimate: Document) -> list[tuple[Fraction, ...]]:
    """Return the minimum, mode and maximum for each period of an estimate."""
    profiles = [to_list(estimate.get(key, estimate["likely"])) for key in ESTIMATE_KEYS]
    triangles = [tuple(map(Fraction, points)) for points in zip(*profiles, strict=True)]
    if "percentiles" not in estimate:
        return triangles
    lower, upper = (float(percentile) / 100 for percentile in estimate["percentiles"])
    return [_fit_triangle(points, lower, 1 - upper) for points in triangles]


def _fit_triangle(
    points: tuple[Fraction, ...], lower_mass: float, upper_mass: float
) -> tuple[Fraction, ...]:
    """Extend (low, mode, high) until these probabilities lie below low and above high."""
    low, mode, high = points
    if low == high:
        return points

    def compute_extension(distance: float, mass: float, width: float) -> float:
        # Solves extension**2 = mass * width * (distance + extension).
        half = mass * width / 2
        return half + math.sqrt(half * half + 2 * half * distance)

    span = width = float(high - low)
    for _ in range(_MAX_SUPPORT_ITERATIONS):
        below = compute_extension(float(mode - low), lower_mass, width)
        above = compute_extension(float(high - mode), upper_mass, width)
        previous, width = width, span + below + above
        if width - previous <= 1e-12 * width:
            break
    digits = _SUPPORT_DIGITS - 1 - Decimal(width).adjusted()
    return low - round(Fraction(below), digits), mode, high + round(Fraction(above), digits)


def _describe_invalid_amount(alternatives: list[Alternative], index: int, name: str) -> str:
    row = alternatives[index].row
    if is_quantity(row.get(name)):
        return 'a range of quantities has no total. Add a column such as "units": 1, and sum that.'
    if name in row:
        return describe_non_number(row[name])
    complete_row = next(other.row for other in alternatives if name in other.row)
    similar = find_closest_match(name, (key for key in row if key not in complete_row))
    if similar is not None:
        return f"the number is missing. If {quote_text(similar)} stands for it, rename that."
    return "the number is missing. Every project needs one in this column; write 0 for none."
