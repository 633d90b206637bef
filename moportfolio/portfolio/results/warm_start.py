"""Carries the portfolios of one solve over to an edited instance."""

from functools import cache

import numpy as np

from moportfolio.core.bitsets import count_words, pack_bits, unpack_bits
from moportfolio.formats.values import Number
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front

_MAX_BATCH_CELLS = 2**24


def encode_portfolios(front: Front, instance: Instance) -> np.ndarray:
    """Return the portfolios of `front` as bitsets of the variables of `instance`.

    Projects are matched by id, and dropped if `instance` lacks them. A choice that is no longer
    offered becomes the nearest one. The rows may be infeasible, and may repeat.
    """
    source = front.instance
    targets = _map_variables(source, instance)
    if source.variables.has_increments or instance.variables.has_increments:
        return _encode_quantities(front, instance, targets)
    if len(targets) == instance.variable_count and (targets == np.arange(len(targets))).all():
        return front.bits.copy()
    bits = np.zeros((len(front), count_words(instance.variable_count)), np.int64)
    batch_size = max(1, _MAX_BATCH_CELLS // max(len(targets), instance.variable_count))
    for first in range(0, len(front), batch_size):
        selected = unpack_bits(front.bits[first : first + batch_size], len(targets))
        rows, sources = (selected & (targets >= 0)).nonzero()
        encoded = np.zeros((len(selected), instance.variable_count), bool)
        encoded[rows, targets[sources]] = True
        bits[first : first + batch_size] = pack_bits(encoded)
    return bits


def _encode_quantities(front: Front, instance: Instance, targets: np.ndarray) -> np.ndarray:
    """The two instances may split a range differently, so each quantity is encoded anew."""
    old, new = front.instance.variables, instance.variables

    @cache
    def encode_choice(target: int, quantity: Number | None) -> list[int]:
        choice = new.get_choice(target)._replace(quantity=quantity)
        return new.encode_choice(new.project_indices[target], choice) or [target]

    bits = np.zeros((len(front), count_words(len(new))), np.int64)
    for row, source_bits in zip(bits, front.bits, strict=True):
        indices, selected = (
            np.flatnonzero(unpack_bits(source_bits, len(old))),
            np.zeros(len(new), bool),
        )
        choices = old.decode_choices(indices.tolist()).values()
        for target, choice in zip(targets[indices].tolist(), choices, strict=False):
            selected[encode_choice(target, choice.quantity) if target >= 0 else []] = True
        row[:] = pack_bits(selected[None])[0]
    return bits


def _has_same_variables(source: Instance, target: Instance) -> bool:
    old, new = source.variables, target.variables
    return (
        (source.ids, old.periods) == (target.ids, new.periods)
        and old.quantities is new.quantities
        and np.array_equal(old.alternative_indices, new.alternative_indices)
        and np.array_equal(old.start_indices, new.start_indices)
        and [x[:3] for x in old.alternatives] == [x[:3] for x in new.alternatives]
    )


def _map_variables(source: Instance, target: Instance) -> np.ndarray:
    """Return the index in `target` of each variable of `source`, or -1."""
    if _has_same_variables(source, target):
        return np.arange(target.variable_count)
    project_indices = {project_id: index for index, project_id in enumerate(target.ids)}
    old, new = source.variables, target.variables
    projects = np.array([project_indices.get(project_id, -1) for project_id in source.ids])[
        old.project_indices
    ]
    targets = np.where(projects >= 0, new.offsets[projects], -1)
    period_indices = {label: index for index, label in enumerate(target.periods)}
    choice_count = 0 if new.is_identity else new.choice_count
    choices, starts = list(map(new.get_choice, range(choice_count))), new.start_indices.tolist()
    owners = new.project_indices[:choice_count].tolist()
    exact_matches = {key: index for index, key in enumerate(zip(owners, choices, strict=True))}
    for index in np.flatnonzero((projects >= 0) & (np.diff(new.offsets)[projects] > 1)).tolist():
        option, start, quantity = choice = old.get_choice(index)
        if (match := exact_matches.get((int(projects[index]), choice))) is not None:
            targets[index] = match
            continue
        start_index = 0 if start is None else period_indices.get(start, 0)
        *_, targets[index] = min(
            (
                choices[other].option != option,
                abs(starts[other] - start_index),
                abs((choices[other].quantity or 1) - (quantity or 1)),
                other,
            )
            for other in new.get_range(projects[index])
        )
    return targets
