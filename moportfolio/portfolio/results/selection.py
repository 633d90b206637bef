"""Selects one portfolio by objective weights and thresholds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name, prefix_error_location
from moportfolio.formats.values import describe_value, validate_number


def parse_weights(weights: Any, objectives: Collection[str]) -> np.ndarray:
    """Return one weight for each objective, from a mapping, a sequence, or None for equal ones."""
    if weights is None:
        return np.ones(len(objectives))
    with prefix_error_location("weights"):
        if isinstance(weights, Mapping):
            for name in weights:
                if name not in objectives:
                    raise InputError(format_unknown_name("objective", str(name), objectives))
            weights = [weights.get(name, 0) for name in objectives]
        numbers = list(map(validate_number, weights)) if isinstance(weights, Iterable) else []
        if len(numbers) != len(objectives) or min(numbers) < 0 or not any(numbers):
            raise InputError(
                f"give one weight for each of the {len(objectives)} objectives, as a list or by "
                "name: none negative, and not all 0."
            )
    return np.array(numbers, float)


def find_eligible_rows(
    row_count: int, get_totals: Callable[[str], list[Decimal]], at_least: Any, at_most: Any
) -> np.ndarray:
    """Return the indices of the portfolios whose totals are within the thresholds."""
    is_eligible = np.ones(row_count, bool)
    for parameter, thresholds in (("at_least", at_least), ("at_most", at_most)):
        with prefix_error_location(parameter):
            if not isinstance(thresholds, Mapping | None):
                raise InputError(f'found {describe_value(thresholds)}. Write it as {{"risk": 40}}.')
            for name, value in (thresholds or {}).items():
                totals, threshold = np.array(get_totals(name), object), validate_number(value)
                is_eligible &= (
                    totals >= threshold if parameter == "at_least" else totals <= threshold
                )
    return np.flatnonzero(is_eligible)


def compute_scores(gains: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the integer `gains`, each scaled to its range on the front."""
    distances = (gains - gains.min(axis=0)).astype(object)
    return np.asarray((distances / np.maximum(distances.max(axis=0), 1)).astype(float) @ weights)
