"""Uncertain outcomes as plain sentences, for the terminal and the reports."""

from collections.abc import Mapping

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.results.distributions import compute_distributions
from moportfolio.report import text
from moportfolio.report.labels import format_constraint_label

MAX_OVERRUN_SENTENCE_COUNT = 5
ADVISED_CONFIDENCE_PERCENT = 90


def find_risky_limits(
    instance: Instance, probabilities: Mapping[str, np.ndarray]
) -> dict[str, Limit]:
    """Map the labels of the entries that are most likely violated to one limit of each."""
    # An entry that expands to several limits has the chance of violating any of them.
    limits = {x.entry_label or x.label: x for x in instance.limits if x.label in probabilities}
    labels = sorted(limits, key=lambda label: -probabilities[label].max())
    return {label: limits[label] for label in labels[:MAX_OVERRUN_SENTENCE_COUNT]}


def format_chance_name(limit: Limit) -> str:
    """Return "chance of breaking the budget"."""
    event = (
        "an outcome beyond" if limit.compact_amounts.tail and not limit.confidence else "breaking"
    )
    return f"chance of {event} {format_constraint_label(limit.entry_label or limit.label)}"


def format_chances(instance: Instance, bits: np.ndarray) -> str:
    """Return the chances of one packed row as sentences; empty without an uncertain limit."""
    probabilities = compute_distributions(instance, bits[None].copy()).violation_probabilities
    return " ".join(
        f"The {format_chance_name(limit)} is {text.format_share(probabilities[label][0])}."
        for label, limit in find_risky_limits(instance, probabilities).items()
    )


def list_risk_sentences(decision: Decision, *, names_options: bool = False) -> list[str]:
    """Return the chance of breaking the riskiest limits, and how to lower it.

    With `names_options`, the advice is worded as a command-line option.
    """
    probabilities, sentences = decision.distributions.violation_probabilities, []
    limits = find_risky_limits(decision.front.instance, probabilities)
    for label, limit in limits.items():
        name = format_constraint_label(label)
        chances = ", ".join(
            f"{entry.letter} {text.format_share(probability)}"
            for entry, probability in zip(decision.shortlist, probabilities[label], strict=True)
        )
        scope = " in some period" * (limit.period_index is not None) + " for some group" * bool(
            limit.group
        )
        if _bounds_mean(limit):
            sentences.append(
                f"{text.capitalize_first(name)} holds only on average. "
                f"The chance of breaking it{scope}: {chances}."
            )
        else:
            sentences.append(f"The {format_chance_name(limit)}{scope}: {chances}.")
    for label, limit in limits.items():
        max_percent = 100 * probabilities[label].max()
        if _bounds_mean(limit) and max_percent > 100 - ADVISED_CONFIDENCE_PERCENT:
            return [
                *sentences,
                _format_advice(format_constraint_label(label), limit, names_options),
            ]
    return sentences


def format_outcome_name(instance: Instance, name: str) -> str:
    """Return the name of the distribution of the column `name`, which may be a tail of it."""
    return f"the outcomes behind {name}" if instance.columns[name].tail else name


def _bounds_mean(limit: Limit) -> bool:
    return limit.compact_amounts.is_linear and limit.confidence is None


def _format_advice(name: str, limit: Limit, names_options: bool) -> str:
    if limit.measure != "total":
        return f"To lower the chance of breaking {name}, tighten it."
    opening = f"To keep the chance of breaking {name} within {100 - ADVISED_CONFIDENCE_PERCENT}%,"
    confidence = f"{ADVISED_CONFIDENCE_PERCENT}% confidence"
    if limit.where or limit.period_index is not None:
        return f"{opening} require it with {confidence}."
    comparison = f"<={limit.max:f}" if limit.max is not None else f">={limit.min:f}"
    if names_options:
        return f'{opening} add --limit "{limit.column}{comparison} with {confidence}".'
    bound = f"at most {limit.max:f}" if limit.max is not None else f"at least {limit.min:f}"
    return f'{opening} add the limit "{limit.column} {bound} with {confidence}".'
