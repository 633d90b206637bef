"""An instance as a QUBO whose ground states are its feasible, optimal portfolios.

Every constraint is an integer row, so a violation costs at least one penalty, and the penalty
exceeds the objective's whole range. A row with large amounts is split into digits with carries,
so that float64 energies still tell the best portfolio from the next.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import dimod
import numpy as np

from moportfolio.core.errors import InputError, quote_text
from moportfolio.portfolio.formulation.rule_rows import build_rule_rows
from moportfolio.portfolio.model.columns import Column, combine_columns
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.model.limits import SIDES
from moportfolio.portfolio.writers.json_output import encode_value
from moportfolio.portfolio.writers.variable_names import (
    NameRegistry,
    describe_variables,
    list_variable_labels,
)

MAX_INTERACTION_COUNT = 5_000_000
# Where the objective has finer steps than this share of its range, energies resolve only the share.
MIN_RELATIVE_RESOLUTION = Fraction(1, 10**7)
_MAX_RESOLVED_ENERGY = 2**51  # in units of the resolution
_ALTERNATIVE = "Export it as .lp or .mps instead."


class _Row(NamedTuple):
    """`sum(coefficient * variable) <= bound`, with variables by index."""

    terms: dict[int, int]
    bound: int


class _Penalty(NamedTuple):
    """For t = `constant + sum(coefficient * variable)`: t², or t(t - 1)/2 if `allows_one`."""

    terms: dict[int, int]
    constant: int
    allows_one: bool = False

    def get_magnitude(self) -> int:
        return (sum(map(abs, self.terms.values())) + abs(self.constant)) ** 2


def format_qubo(instance: Instance, weights: Mapping[str, Fraction]) -> str:
    """Return the JSON text of `build_qubo`, in dimod's serializable form."""
    model, penalty = build_qubo(instance, weights)
    labels = list_variable_labels(instance)
    variables = dict(zip(labels, describe_variables(instance), strict=True))
    info = {"generator": "moportfolio", "penalty": penalty, "variables": variables}
    serialized = model.to_serializable()
    del serialized["info"]
    return f'{{"info": {encode_value(info)}, {json.dumps(serialized)[1:]}\n'


def build_qubo(
    instance: Instance, weights: Mapping[str, Fraction]
) -> tuple[dimod.BinaryQuadraticModel, float]:
    """Return the model and its penalty. A feasible state's energy is minus the weighted sum."""
    used = [*weights, *(limit.column for limit in instance.limits if limit.column)]
    if tail := next((name for name in used if instance.columns[name].tail), None):
        raise InputError(
            f"{quote_text(tail)} is a tail metric, which needs continuous variables that a QUBO "
            f"lacks. {_ALTERNATIVE}"
        )
    columns = [(quote_text(name), instance.columns[name]) for name in weights]
    for label, column in [*columns, *((x.label, x.compact_amounts) for x in instance.limits)]:
        if not column.is_linear:
            raise InputError(
                f"{label} is not a sum over projects and links, and a QUBO here holds only those, "
                f"without funds, cells, tails or a confidence. {_ALTERNATIVE}"
            )
    terms = [
        (weight * (-1 if instance.objectives[name] == "max" else 1), instance.columns[name])
        for name, weight in weights.items()
    ]
    energy = combine_columns(terms)
    units = [*energy.linear_coefficients.tolist(), *energy.quadratic_coefficients.tolist()]
    energy_range = sum(map(abs, units))
    resolution = max(math.gcd(*units), energy_range * MIN_RELATIVE_RESOLUTION) or 1
    # Whole numbers keep the biases exact wherever the objective has whole amounts.
    penalty = math.floor(Fraction(energy_range + resolution, energy.denominator)) + 1
    max_magnitude = _MAX_RESOLVED_ENERGY * Fraction(resolution, energy.denominator) / penalty

    products: dict[int, int] = {}  # a link's index to the variable that equals its product
    rows = list(_list_rows(instance, products))
    first_slack = instance.variable_count + len(products)
    penalties, variable_count = _choose_encoding(rows, first_slack, max_magnitude)

    model = dimod.BinaryQuadraticModel(variable_count, "BINARY")
    model.offset = float(
        sum(weight * Fraction(term.offset, term.denominator) for weight, term in terms)
    )
    model.add_linear_from_array(energy.to_floats(energy.linear_coefficients))
    link_biases = energy.to_floats(energy.quadratic_coefficients)
    for link in np.flatnonzero(link_biases).tolist():
        first, second = instance.link_ends[link].tolist()
        model.add_quadratic(first, second, link_biases[link])
    for link, product in products.items():
        # Rosenberg's penalty: 0 if product = first * second, and otherwise at least 1.
        first, second = instance.link_ends[link].tolist()
        model.add_linear(product, 3 * penalty)
        model.add_quadratic(first, second, penalty)
        model.add_quadratic_from([(first, product, -2 * penalty), (second, product, -2 * penalty)])
    for other_penalty in penalties:
        multiplier = penalty / 2 if other_penalty.allows_one else penalty
        model.add_linear_equality_constraint(
            list(other_penalty.terms.items()), multiplier, other_penalty.constant
        )
        if other_penalty.allows_one:
            model.add_linear_from(
                (index, -multiplier * value) for index, value in other_penalty.terms.items()
            )
            model.offset -= multiplier * other_penalty.constant
    labels = list_variable_labels(instance)
    registry = NameRegistry(labels)
    labels += [registry.register_name(f"_link_{index}") for index in range(len(products))]
    labels += [
        registry.register_name(f"_slack_{index}") for index in range(variable_count - first_slack)
    ]
    model.relabel_variables(dict(enumerate(labels)))
    return model, float(penalty)


def _list_rows(instance: Instance, products: dict[int, int]) -> Iterator[_Row]:
    """Yield the rows that some selection violates. Adds to `products` the links that they need."""

    def list_terms(column: Column) -> dict[int, int]:
        terms = {
            index: value for index, value in enumerate(column.linear_coefficients.tolist()) if value
        }
        for link in np.flatnonzero(column.quadratic_coefficients).tolist():
            product = products.setdefault(link, instance.variable_count + len(products))
            terms[product] = int(column.quadratic_coefficients[link])
        return terms

    labeled: list[tuple[str, dict[int, int], int]] = []
    for limit in instance.limits:
        for side in SIDES:
            if limit.get_bound(side) is not None:
                column, bound = limit.build_row(side)
                labeled.append((limit.label, list_terms(column), bound))
    rules, origins = build_rule_rows(instance.variables, instance.rules)
    for index, origin in enumerate(origins):
        entries = rules.entries[rules.offsets[index] : rules.offsets[index + 1]]
        terms = dict.fromkeys(entries[:, 0].tolist(), 0)
        for variable, sign in entries.tolist():
            terms[variable] += sign
        labeled.append((getattr(origin, "label", ""), terms, int(rules.bounds[index])))
    for label, terms, bound in labeled:
        if bound < sum(min(value, 0) for value in terms.values()):
            raise InputError(f"no portfolio meets {label}, so a QUBO would have no feasible state.")
        if bound < sum(max(value, 0) for value in terms.values()):
            divisor = math.gcd(*terms.values())
            yield _Row(
                {index: value // divisor for index, value in terms.items()}, bound // divisor
            )


def _choose_encoding(
    rows: Sequence[_Row], first_slack: int, max_magnitude: Fraction
) -> tuple[list[_Penalty], int]:
    """Return the penalties and the variable count for the widest digits that float64 resolves."""
    for digit_bits in (64, *range(24, 0, -1)):
        encoder = _RowEncoder(first_slack, digit_bits)
        penalties = [penalty for row in rows for penalty in encoder.encode_row(row)]
        pair_count = sum(math.comb(len(penalty.terms), 2) for penalty in penalties)
        if min(pair_count, math.comb(encoder.variable_count, 2)) > MAX_INTERACTION_COUNT:
            raise InputError(
                f"the QUBO would have more than {MAX_INTERACTION_COUNT:,} interactions, since a "
                f"limit couples all of its projects. {_ALTERNATIVE}"
            )
        if sum(penalty.get_magnitude() for penalty in penalties) <= max_magnitude:
            return penalties, encoder.variable_count
    raise InputError(
        "the QUBO's penalties would hide differences between portfolios in floating point. "
        f"Round the amounts, for example to thousands. Or: {_ALTERNATIVE}"
    )


class _RowEncoder:
    """Turns rows into penalties, numbering new slack and carry variables from `variable_count`."""

    def __init__(self, variable_count: int, digit_bits: int) -> None:
        self.variable_count = variable_count
        self._base = 2**digit_bits

    def encode_row(self, row: _Row) -> Iterator[_Penalty]:
        """Yield penalties whose minimum over the new variables is 0 if `row` holds, else >= 1."""
        # With negative terms complemented, every amount is positive and sums to at most `capacity`.
        lowest = sum(min(value, 0) for value in row.terms.values())
        capacity = row.bound - lowest
        # An amount above the capacity is a violation, whatever its size.
        amounts = {index: min(abs(value), capacity + 1) for index, value in row.terms.items()}
        signs = {index: 1 if value > 0 else -1 for index, value in row.terms.items()}
        if capacity > 1:
            amounts |= self._add_integer(capacity)
        carry: dict[int, int] = {}
        base = self._base if capacity > 1 else 4
        while True:
            is_last = capacity < base and all(amount < base for amount in amounts.values())
            digits = {index: amount % base for index, amount in amounts.items() if amount % base}
            terms = {index: digit * signs.get(index, 1) for index, digit in digits.items()} | carry
            constant = -sum(min(value, 0) for value in terms.values())
            if row.bound - lowest == 1:
                yield _Penalty(terms, constant, allows_one=True)
                return
            max_carry = 0 if is_last else (sum(map(abs, terms.values())) - capacity % base) // base
            carry = self._add_integer(min(max_carry, capacity // base))
            terms |= {index: -base * value for index, value in carry.items()}
            yield _Penalty(terms, constant - capacity % base)
            if is_last:
                return
            amounts = {index: amount // base for index, amount in amounts.items() if amount >= base}
            capacity //= base

    def _add_integer(self, maximum: int) -> dict[int, int]:
        """Return new variables with coefficients whose sums are every integer up to `maximum`."""
        terms: dict[int, int] = {}
        while (remaining := maximum - sum(terms.values())) > 0:
            terms[self.variable_count] = min(2 ** len(terms), remaining)
            self.variable_count += 1
        return terms
