"""One project column as arrays by alternative and period: its means and its uncertain values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from moportfolio.core.errors import InputError, find_closest_match, quote_text
from moportfolio.formats.values import Number, describe_non_number, is_number
from moportfolio.portfolio.model.integers import convert_to_units, widen_integers
from moportfolio.portfolio.model.variables import Alternative
from moportfolio.portfolio.schema.amounts import ESTIMATE_KEYS, Profile, to_list
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import create_input_error

MAX_PROFILE_CELLS = 30_000_000
_SUPPORT_DIGITS = 7  # of a triangle's width, to which bounds derived from percentiles are rounded
_MAX_SUPPORT_ITERATIONS = 5_000


@dataclass(frozen=True, eq=False)
class Profiles:
    """Axis 1 of the arrays counts periods from the start, and is padded with zeros."""

    name: str
    means: np.ndarray  # (alternative_count, length) numerators
    denominator: int
    # Explicit scenarios, of the alternatives whose `scenario_rows` entry is not -1
    scenario_rows: np.ndarray | None = None  # (alternative_count,)
    scenario_units: np.ndarray | None = None  # (row_count, length, scenario_count) numerators
    scenario_denominator: int = 1
    # Estimates; every other alternative has a degenerate triangle at its mean
    triangles: np.ndarray | None = None  # (alternative_count, length, 3) minimum, mode, maximum
    success_probabilities: np.ndarray | None = None  # (alternative_count,)

    @property
    def is_uncertain(self) -> bool:
        """Whether any alternative has scenarios or an estimate."""
        return self.scenario_rows is not None or self.triangles is not None


def read_profiles(
    document: Document, alternatives: list[Alternative], name: str, scenario_weights: np.ndarray
) -> Profiles:
    """Read column `name`; `scenario_weights` are proportional to the scenario probabilities."""
    values = [alternative.row.get(name) for alternative in alternatives]
    if all(map(is_number, values)):
        units, denominator = convert_to_units(values)  # type: ignore[arg-type]
        return Profiles(name, units[:, None], denominator)
    means: list[Sequence[Number | Fraction]] = []
    scenarios: dict[int, list[Profile]] = {}
    triangles: dict[int, list[tuple[Fraction, ...]]] = {}
    probabilities = np.ones(len(values))
    for index, value in enumerate(values):
        if isinstance(value, list) or is_number(value):
            means.append(to_list(value))
        elif not isinstance(value, dict):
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
    if length * (len(values) + len(scenarios) * len(scenario_weights)) > MAX_PROFILE_CELLS:
        raise InputError(
            f"the column {quote_text(name)} has more than {MAX_PROFILE_CELLS:,} amounts over its "
            "projects, periods and scenarios. Use fewer of them."
        )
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
        corners = (units.astype(object) / denominator).astype(float)[:, :, None].repeat(3, axis=2)
        for index, triangle_rows in triangles.items():
            corners[index, : len(triangle_rows)] = triangle_rows
    return Profiles(
        name,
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
    if name in row:
        return describe_non_number(row[name])
    complete_row = next(other.row for other in alternatives if name in other.row)
    similar = find_closest_match(name, (key for key in row if key not in complete_row))
    if similar is not None:
        return f"the number is missing. If {quote_text(similar)} stands for it, rename that."
    return "the number is missing. Every project needs one in this column; write 0 for none."
