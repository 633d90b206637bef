"""Checks rules on projects and their start periods, independently of the solver's rows."""

from typing import assert_never

import numpy as np

from moportfolio.portfolio.model.instance import Instance, Rule
from moportfolio.portfolio.schema.rule_kinds import RuleKind

_MAX_BATCH_CELLS = 2**24


def find_violated_rules(instance: Instance, bits: np.ndarray) -> list[Rule]:
    """Return the rules that any row of `bits` violates; raise if a row has a project twice."""
    rules, variables = instance.rules, instance.variables
    if not len(bits) or (not rules and variables.is_identity):
        return []
    sizes = np.array([len(rule.members) for rule in rules], np.int64)
    members = np.array([member for rule in rules for member in rule.members], np.int64)
    dependents = np.array(
        [-1 if rule.project is None else rule.project for rule in rules], np.int64
    )
    kinds = np.array([rule.kind for rule in rules])
    rule_indices = np.arange(len(rules)).repeat(sizes)
    restricted = [(index, rule) for index, rule in enumerate(rules) if rule.choice_indices]
    is_violated = np.zeros(len(rules), bool)
    width = max(len(variables), len(members), len(rules))
    batch_size = 64 * max(1, _MAX_BATCH_CELLS // width // 8)
    for first in range(0, len(bits), batch_size):
        # Bit-sliced: one bit for each portfolio, so a word checks a rule on 64 of them.
        batch = bits[first : first + batch_size]
        selected = _transpose_bits(batch, len(variables))
        if variables.has_increments:
            _verify_increments(instance, selected)
        choices = selected[: variables.choice_count]
        chosen, repeated = _count_to_two(choices, np.diff(variables.offsets))
        if repeated.any():
            project_id = instance.ids[repeated.any(axis=1).argmax()]
            raise RuntimeError(f"Verification failed: project {project_id!r} is selected twice.")
        some, several = _count_to_two(chosen[members], sizes)
        missing, _ = _count_to_two(~chosen[members], sizes)
        is_active = chosen[dependents]
        for index, rule in restricted:
            is_active[index] = np.bitwise_or.reduce(selected[list(rule.choice_indices or ())])
            missing[index] = ~is_active[index] if rule.project is None else missing[index]
        for kind in map(RuleKind, set(kinds.tolist())):
            rows = np.flatnonzero(kinds == kind)
            active = is_active[rows]
            violations = _find_violations(kind, some[rows], several[rows], missing[rows], active)
            is_violated[rows] |= violations.any(axis=1)
        for entry in np.flatnonzero((kinds == RuleKind.AFTER)[rule_indices]):
            index = rule_indices[entry]
            is_violated[index] |= _starts_too_early(
                instance, rules[index], members[entry], selected
            )
    return [rules[index] for index in np.flatnonzero(is_violated)]


def _verify_increments(instance: Instance, selected: np.ndarray) -> None:
    variables = instance.variables
    is_admitted = np.zeros_like(selected)
    for index in np.flatnonzero(selected[: variables.choice_count].any(axis=1)).tolist():
        increments = variables.get_increments(index)
        is_admitted[increments.start : increments.stop] |= selected[index]
    if (selected & ~is_admitted)[variables.choice_count :].any():
        raise RuntimeError("Verification failed: a quantity is outside its project's range.")


def _find_violations(
    kind: RuleKind, some: np.ndarray, several: np.ndarray, missing: np.ndarray, active: np.ndarray
) -> np.ndarray:
    """Each argument is (rule_count, word_count): whether that holds for the rule's members."""
    match kind:
        case RuleKind.INCLUDE:
            return missing
        case RuleKind.EXCLUDE:
            return some
        case RuleKind.REQUIRES | RuleKind.AFTER:
            return np.asarray(active & missing)
        case RuleKind.REQUIRES_ANY:
            return np.asarray(active & ~some)
        case RuleKind.AT_MOST_ONE:
            return several
        case RuleKind.EXACTLY_ONE:
            return np.asarray(several | ~some)
        case RuleKind.ALL_OR_NONE:
            return np.asarray(some & missing)
        case _:
            assert_never(kind)


def _starts_too_early(instance: Instance, rule: Rule, member: int, selected: np.ndarray) -> bool:
    assert rule.project is not None
    variables = instance.variables
    successors = np.array(rule.choice_indices or variables.get_range(rule.project))
    predecessors = variables.get_range(member)
    starts = variables.start_indices[successors]
    is_early = starts[:, None] < variables.end_indices[predecessors] + rule.lag
    rows, columns = is_early.nonzero()
    return bool((selected[successors[rows]] & selected[predecessors.start + columns]).any())


def _transpose_bits(bits: np.ndarray, variable_count: int) -> np.ndarray:
    """Return (variable_count, word_count); the last portfolio is repeated to fill a word."""
    rows = np.minimum(np.arange(-(-len(bits) // 64) * 64), len(bits) - 1)
    blocks = bits.view(np.uint8)[rows].reshape(len(rows) // 8, 8, -1).transpose(2, 0, 1)
    words = np.ascontiguousarray(blocks).view(np.uint64)  # each is an 8 x 8 bit matrix
    for shift, mask in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        swapped = (words ^ (words >> shift)) & mask
        words ^= swapped ^ (swapped << shift)
    octets = words.view(np.uint8).transpose(0, 2, 1).reshape(-1, len(rows) // 8)
    return np.ascontiguousarray(octets[:variable_count]).view(np.uint64)


def _count_to_two(words: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For consecutive runs of `sizes` rows, return the bits set in at least one and in two."""
    once, twice = np.zeros((2, len(sizes), words.shape[1]), np.uint64)
    if len(words):
        is_used, starts = sizes > 0, (sizes.cumsum() - sizes)[sizes > 0]
        once[is_used] = np.bitwise_or.reduceat(words, starts)
        # At the second row that sets a bit, the parity of the run's earlier rows is odd.
        parity = np.bitwise_xor.accumulate(words) ^ words
        parity ^= parity[starts].repeat(sizes[is_used], axis=0)
        twice[is_used] = np.bitwise_or.reduceat(words & parity, starts)
    return once, twice
