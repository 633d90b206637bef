"""A hash of everything in an instance that determines its front."""

import hashlib
from collections.abc import Iterator

import numpy as np

from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.limits import MAX_LIMIT_AMOUNTS


def compute_model_digest(instance: Instance) -> str:
    """Return a SHA-256 that names, unused columns and the input format do not affect."""
    digest = hashlib.sha256()
    for part in _iterate_parts(instance):
        if isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(np.ascontiguousarray(part, "<i8").tobytes())
        else:
            digest.update(ascii(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return digest.hexdigest()


def _iterate_parts(instance: Instance) -> Iterator[object]:
    variables = instance.variables
    yield from (variables.offsets, variables.start_indices, instance.link_ends)
    for name, sense in instance.objectives.items():
        yield sense
        yield from _iterate_column_parts(instance.columns[name], instance.seed)
    # Stored digests cover expanded limits, which only an instance of this size could have had.
    size = instance.variable_count + len(instance.link_ends)
    is_compact = (len(instance.limits) - 2) * size > MAX_LIMIT_AMOUNTS
    for limit in instance.limits:
        yield [None if x is None else x.as_integer_ratio() for x in (limit.min, limit.max)]
        yield from limit.support[:2] if limit.support and is_compact else ()
        amounts = limit.compact_amounts if is_compact else limit.amounts
        for column in filter(None, (amounts, limit.denominator)):
            yield from _iterate_column_parts(column, instance.seed)
    yield [(str(rule.kind), rule.members, rule.project, rule.lag) for rule in instance.rules]
    if instance.periods:
        yield variables.end_indices


def _iterate_column_parts(column: Column, seed: int) -> Iterator[object]:
    yield from (
        column.linear_coefficients,
        column.quadratic_coefficients,
        (column.denominator, column.offset),
    )
    if tail := column.tail:
        yield from (tail.get_outcomes(seed), tail.weights, (tail.side, tail.tail_weight))
