"""A hash of everything in an instance that determines its front."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from moportfolio.portfolio.model.cells import Cells
from moportfolio.portfolio.model.columns import Part
from moportfolio.portfolio.model.instance import Column, Instance
from moportfolio.portfolio.model.limits import MAX_LIMIT_AMOUNTS
from moportfolio.portfolio.model.outcomes import Tail


def compute_model_digest(instance: Instance) -> str:
    """Return a SHA-256 that names, unused columns and the input format do not affect."""
    return _hash_parts(_iterate_parts(instance))


def compute_column_digest(column: Column, seed: int) -> str:
    """Return a SHA-256 of all that determines the totals of `column`."""
    return _hash_parts(_iterate_column_parts(column, seed))


def _hash_parts(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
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
    # What follows is empty for an instance of version 0.2, whose digest must not change.
    yield from (
        (x, rule.choice_indices) for x, rule in enumerate(instance.rules) if rule.choice_indices
    )
    yield from variables.quantities or ()


def _iterate_column_parts(column: Column, seed: int) -> Iterator[object]:
    yield from (
        column.linear_coefficients,
        column.quadratic_coefficients,
        (column.denominator, column.offset),
    )
    if column.tail:
        yield from _iterate_part_fields(column.tail, seed)
    for multiplier, part in column.parts:
        yield from (multiplier, *_iterate_part_fields(part, seed))


def _iterate_part_fields(part: Part, seed: int) -> Iterator[object]:
    if isinstance(part, Tail):
        yield from (part.get_outcomes(seed), part.weights, (part.side, part.tail_weight))
        yield from filter(None, [part.rank_weight])
    elif isinstance(part, Cells):
        yield from (part.offsets, part.items, part.amounts, part.constants, part.thresholds)
        yield from (part.weights, (part.is_once, part.threshold_key, part.aggregate))
    else:
        yield from (part.shares[part.class_indices], part.share_denominator, part.costs)
        yield from (part.supplies, part.is_unlimited, part.is_carried)
