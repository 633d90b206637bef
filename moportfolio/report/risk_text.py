"""Uncertain outcomes as plain sentences, for the terminal and the reports."""

from moportfolio.analysis.decision import Decision
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.report import text

MAX_OVERRUN_SENTENCE_COUNT = 5
ADVISED_TAIL_PERCENT = 10


def list_risk_sentences(decision: Decision) -> list[str]:
    """Return the chance of breaking the riskiest limits, and the option that lowers it."""
    probabilities = decision.distributions.violation_probabilities
    # An entry that expands to several limits has the chance of violating any of them.
    limits = {
        limit.entry_label or limit.label: limit
        for limit in decision.front.instance.limits
        if limit.label in probabilities
    }
    labels = sorted(limits, key=lambda label: -probabilities[label].max())
    sentences = []
    for label in labels[:MAX_OVERRUN_SENTENCE_COUNT]:
        limit = limits[label]
        chances = ", ".join(
            f"{entry.letter} {text.format_share(probability)}"
            for entry, probability in zip(decision.shortlist, probabilities[label], strict=True)
        )
        scope = " in some period" * (limit.period_index is not None) + " for some group" * bool(
            limit.group
        )
        if limit.compact_amounts.tail:
            sentences.append(f"The chance of an outcome beyond {label}{scope}: {chances}.")
        else:
            sentences.append(
                f"{text.capitalize_first(label)} holds only on average. "
                f"The chance of breaking it{scope}: {chances}."
            )
    for label in labels:
        if (
            not limits[label].compact_amounts.tail
            and probabilities[label].max() > ADVISED_TAIL_PERCENT / 100
        ):
            return [*sentences, _format_advice(label, limits[label])]
    return sentences


def format_outcome_name(instance: Instance, name: str) -> str:
    """Return the name of the distribution of the column `name`, which may be a tail of it."""
    return f"the outcomes behind {name}" if instance.columns[name].tail else name


def _format_advice(label: str, limit: Limit) -> str:
    """A bound on the mean of the worst 10% keeps the chance of a violation at or below 10%."""
    opening = f"To keep the chance of breaking {label} within {ADVISED_TAIL_PERCENT}%,"
    tail = f"worst {ADVISED_TAIL_PERCENT}% of {limit.column}"
    if limit.measure != "total":
        return f"To lower the chance of breaking {label}, tighten it."
    if limit.where or limit.period_index is not None:
        return f'{opening} put it on a tail metric, the "{tail}".'
    comparison = f"<={limit.max:f}" if limit.max is not None else f">={limit.min:f}"
    return f'{opening} add --limit "{tail}{comparison}".'
