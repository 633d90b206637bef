"""Metrics: named linear expressions of columns, with discounting and an optional tail."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.columns import Column
from moportfolio.portfolio.model.integers import multiply_integers, narrow_integers
from moportfolio.portfolio.model.outcomes import Tail, UncertainSum, round_to_units
from moportfolio.portfolio.model.scenarios import MAX_TOTAL_WEIGHT, Sample, simplify_fraction
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import create_input_error

MAX_METRIC_DEPTH = 20
_MAX_RATE_DENOMINATOR = 10**20
_DRAW_DIGITS = 6  # significant digits kept of a draw of median size
_MAX_TAIL_MAGNITUDE = 2**50

# (column, discount factor) to coefficient
Coefficients = dict[tuple[str, Fraction], Fraction]


class Metric(NamedTuple):
    """A metric with the metrics that it names substituted."""

    coefficients: Coefficients
    tail: Document | None = None


def read_metrics(document: Document, list_columns: Callable[[], list[str]]) -> dict[str, Metric]:
    """Validate the document's metrics against the column names that `list_columns` returns."""
    entries = document.get("metrics", {})
    columns = dict.fromkeys(list_columns()) if entries else {}
    metrics: dict[str, Metric] = {}

    def resolve_metric(name: str, path: tuple[str, ...]) -> Metric:
        if name in metrics:
            return metrics[name]
        entry, location = entries[name], ("metrics", name)
        if error_message := _find_metric_problem(entry, name, path):
            raise create_input_error(document, location, error_message)
        factor = 1 / (1 + Fraction(entry.get("discount_rate", 0)))
        coefficients: Coefficients = {}
        for operand, coefficient in entry["sum"].items():
            if operand in columns:
                inner = Metric({(operand, Fraction(1)): Fraction(1)})
            elif operand in entries:
                inner = resolve_metric(operand, (*path, name))
            else:
                error_message = format_unknown_name("column", operand, [*columns, *entries])
                raise create_input_error(document, (*location, "sum"), error_message)
            if inner.tail:
                error_message = (
                    f"{quote_text(operand)} is a tail, which cannot be summed. Sum columns."
                )
                raise create_input_error(document, (*location, "sum"), error_message)
            for (column, inner_factor), inner_coefficient in inner.coefficients.items():
                key = (column, factor * inner_factor)
                product = Fraction(coefficient) * inner_coefficient
                coefficients[key] = coefficients.get(key, 0) + product
        if len(coefficients) > MAX_METRIC_DEPTH * len(columns):
            error_message = "its metrics combine too many discount rates. Sum columns directly."
            raise create_input_error(document, location, error_message)
        metrics[name] = Metric(coefficients, entry.get("tail"))
        return metrics[name]

    return {name: resolve_metric(name, ()) for name in entries}


def _find_metric_problem(entry: Document, name: str, path: tuple[str, ...]) -> str | None:
    rate = entry.get("discount_rate", 0)
    if name in path:
        cycle = " -> ".join(map(quote_text, (*path[path.index(name) :], name)))
        return f"the metric is defined by itself ({cycle}). Sum columns instead."
    if len(path) > MAX_METRIC_DEPTH:
        return f"metrics are nested more than {MAX_METRIC_DEPTH} deep. Sum columns instead."
    if not entry["sum"]:
        return '"sum" is empty. Write it as {"benefit": 1, "cost": -1}.'
    if not -1 < rate <= 1:
        return (
            f'"discount_rate" must be above -1 and at most 1, found {format_cell(rate)}. '
            "Write 5% as 0.05."
        )
    if Fraction(rate).denominator > _MAX_RATE_DENOMINATOR:
        return '"discount_rate" has more than 20 decimal places. Round it.'
    if "tail" in entry and entry["tail"]["share"] == 0:
        return 'the "share" of the tail is 0. Write the worst 10% as 0.1.'
    return None


def build_tail_column(mean: Column, entry: Document) -> Column:
    """Return the mean of the tail `entry` of the outcomes whose expected values are `mean`."""
    uncertain_sum, share = mean.uncertain_sum, simplify_fraction(Fraction(entry["share"]))
    if uncertain_sum is None or share == 1:
        return mean
    weights = uncertain_sum.get_weights(Sample(0))
    tail_weight, factor = (share * int(weights.sum())).as_integer_ratio()
    if factor * int(weights.sum()) > MAX_TOTAL_WEIGHT**2 or tail_weight > 100 * MAX_TOTAL_WEIGHT:
        raise InputError(
            f"the tail share {format_cell(entry['share'])} has too many digits. Round it."
        )
    outcomes, exponent = None, 0
    if uncertain_sum.is_sampled:
        exponent = _select_exponent(mean, uncertain_sum, tail_weight)
        denominator = 10 ** max(-exponent, 0)
        linear, quadratic = (
            round_to_units(mean.to_floats(x), exponent)
            for x in (mean.linear_coefficients, mean.quadratic_coefficients)
        )
    else:
        outcomes, outcome_denominator = uncertain_sum.compute_units()
        links = Column.from_fraction(
            mean.linear_coefficients[:0], mean.quadratic_coefficients, mean.denominator
        )
        denominator = math.lcm(outcome_denominator, links.denominator)
        outcomes = multiply_integers(outcomes, denominator // outcome_denominator)
        linear = narrow_integers(
            mean.linear_coefficients.astype(object) * denominator // mean.denominator
        )
        quadratic = multiply_integers(
            links.quadratic_coefficients, denominator // links.denominator
        )
    tail = Tail(
        entry["side"], share, weights * factor, tail_weight, uncertain_sum, outcomes, exponent
    )
    return Column.from_tail(tail, linear, quadratic, denominator)


def _select_exponent(mean: Column, uncertain_sum: UncertainSum, tail_weight: int) -> int:
    """Return the power of ten to which draws are rounded. It does not depend on the seed."""
    variables = uncertain_sum.model.variables
    magnitudes, decimals = np.zeros(len(variables)), 0
    for term in uncertain_sum.terms:
        profiles = term.profiles
        amounts = np.abs(profiles.means.astype(object) / profiles.denominator).astype(float)
        if profiles.triangles is not None:
            amounts = np.abs(profiles.triangles).max(axis=2)
            # A certain amount, such as 1234567.89, keeps its cents.
            is_integer = (np.round(profiles.triangles[:, :, 1], k) for k in range(3))
            decimals = max(
                decimals, sum((x != profiles.triangles[:, :, 1]).any() for x in is_integer)
            )
        if profiles.scenario_rows is not None and profiles.scenario_units is not None:
            extremes = np.abs(profiles.scenario_units).max(axis=2).astype(float)
            amounts[profiles.scenario_rows >= 0] = extremes / profiles.scenario_denominator
        factors, denominator = term.compute_factors(variables, uncertain_sum.window)
        max_factor = int(np.abs(factors).max()) / denominator
        magnitudes += max_factor * amounts.sum(axis=1)[variables.alternative_indices]
    total = magnitudes.sum() + np.abs(mean.to_floats(mean.quadratic_coefficients)).sum()
    if not magnitudes.any():
        magnitudes = np.array([total or 1.0])
    median_exponent = math.floor(math.log10(np.median(magnitudes[magnitudes > 0])))
    min_exponent = math.ceil(math.log10((total or 1.0) * tail_weight / _MAX_TAIL_MAGNITUDE))
    return max(min(median_exponent + 1 - _DRAW_DIGITS, -int(decimals)), min_exponent)
