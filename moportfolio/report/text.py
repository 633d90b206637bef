"""Amounts, names and statuses as plain text, shared by the terminal and the reports."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from moportfolio.analysis.portfolios import (
    format_best_total,
    get_column_label,
    get_counted_noun,
    get_size,
)
from moportfolio.analysis.representatives import LOW_BUDGET_SHARE, ShortlistEntry
from moportfolio.core.status import Status
from moportfolio.core.text import (
    format_amount,
    format_count,
    format_percentage_bound,
    format_truncated_list,
)
from moportfolio.portfolio.model.instance import Column, Instance, Limit
from moportfolio.portfolio.results.diagnosis import INCOMPLETE_NOTE, Diagnosis, Remedy
from moportfolio.portfolio.results.front import Front, Progress
from moportfolio.report.labels import format_constraint_label, format_percentage
from moportfolio.report.units import get_unit

MAX_LISTED_COUNT = 5
MAX_NAME_LENGTH = 64
MAX_TYPED_DECIMALS = 5  # more come from escalation or from a spreadsheet's arithmetic
SIGNIFICANT_DIGIT_COUNT = 4  # of a typical project's discounted or mean amount
_MODEL_TERMS = {"project": "variable", "portfolio": "solution"}
_SHORTLIST_LABELS = {
    "knee": "best compromise",
    "balanced": "best compromise",
    "chosen": "your choice",
}
_STATUS_LABELS = {
    Status.COMPLETE: "Proven",
    Status.APPROXIMATE: "Not proven",
    Status.PARTIAL: "Not proven",
    Status.INFEASIBLE: "Nothing fits",
    Status.UNKNOWN: "No answer",
}
_display_names = WeakKeyDictionary[Instance, dict[str, str]]()


def capitalize_first(text: str) -> str:
    """Return `text` with its first letter in upper case and the rest unchanged."""
    return text[:1].upper() + text[1:]


def join_words(words: Sequence[str]) -> str:
    """Return "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def format_share(share: float) -> str:
    """Return a whole percentage; only 0 reads 0%, and only 1 reads 100%."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.01 else "over 99%"
    return f"{share:.0%}"


def get_display_decimals(column: Column) -> int:
    """Return the decimals to show: all of a typed amount, few of a discounted one or a mean."""
    is_exact = column.divisor == 1 and not column.is_uncertain
    if is_exact and column.decimals <= MAX_TYPED_DECIMALS:
        return column.decimals
    magnitudes = np.sort(np.abs(column.linear_coefficients[column.linear_coefficients != 0]))
    median = int(magnitudes[len(magnitudes) // 2]) / column.denominator if len(magnitudes) else 10
    if is_exact and median < 1:
        return column.decimals
    decimals = max(0, SIGNIFICANT_DIGIT_COUNT - 1 - math.floor(math.log10(median)))
    return min(decimals, column.decimals) if column.divisor == 1 else decimals


def round_amount(amount: Decimal | float, decimals: int) -> Decimal:
    """Return `amount` with exactly `decimals` decimals, so that a column of them aligns."""
    return Decimal(f"{amount:z.{decimals}f}")


def format_total(instance: Instance, name: str, amount: Decimal | float) -> str:
    """Return an amount of the column `name`, with its unit and without trailing zeros."""
    decimals = get_display_decimals(instance.get_column(name))
    if amount and not round_amount(amount, decimals):
        decimals = 1 - math.floor(math.log10(abs(float(amount))))
    text = format_amount(round_amount(amount, decimals))
    return get_unit(instance, name).format_number(
        text.rstrip("0").rstrip(".") if decimals else text
    )


def format_totals(instance: Instance, totals: Mapping[str, Decimal]) -> str:
    """Return "profit 455, risk 80"."""
    return ", ".join(
        f"{get_column_label(instance, name)} {format_total(instance, name, total)}"
        for name, total in totals.items()
    )


def get_item_noun(instance: Instance) -> str:
    """Return what the user calls one candidate."""
    return adapt_terms(instance, "project")


def adapt_terms(instance: Instance, phrase: str) -> str:
    """Return the literal `phrase` in the terms of a model file, if `instance` is one.

    `phrase` must hold none of the user's text.
    """
    for term, model_term in _MODEL_TERMS.items() if instance.is_model else ():
        phrase = phrase.replace(term, model_term).replace(term.title(), model_term.title())
    return phrase


def get_display_names(instance: Instance) -> dict[str, str]:
    """Map each id to the project's name, followed by the id where names are equal."""
    if instance not in _display_names:
        names = [" ".join(name.split()) for name in instance.names]
        counts = Counter(map(str.casefold, names))
        _display_names[instance] = {
            project: name
            if counts[name.casefold()] == 1 or name == project
            else f"{name} ({project})"
            for project, name in zip(instance.ids, names, strict=True)
        }
    return _display_names[instance]


def shorten_name(name: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Cut the middle out of a long name; its end often tells it from similar ones."""
    length = (max_length - 3) // 2
    return name if len(name) <= max_length else f"{name[:length]}...{name[-length:]}"


def format_short_list(items: Sequence[str]) -> str:
    """Return the first few of `items`, and the number of others."""
    shown = map(shorten_name, items[:MAX_LISTED_COUNT])
    return format_truncated_list([*shown, *items[MAX_LISTED_COUNT:]], MAX_LISTED_COUNT)


def format_choice(instance: Instance, choice: Mapping[str, Any]) -> str:
    """Return an entry of a schedule as "full, 2028, × 3", or a model's value as "= 3"."""
    sign = "= " if instance.is_model else "× "
    return ", ".join(f"{sign * (key == 'quantity')}{value}" for key, value in choice.items())


def list_project_names(
    instance: Instance, ids: Iterable[str], schedule: Mapping[str, Mapping[str, Any]]
) -> list[str]:
    """Return display names, each with its option and start in `schedule`: "Dam (full, 2028)"."""
    names = get_display_names(instance)
    return [
        names[project]
        if project not in schedule
        else f"{names[project]} = {get_size(schedule[project])}"
        if instance.is_model
        else f"{names[project]} ({format_choice(instance, schedule[project])})"
        for project in ids
    ]


def format_title(instance: Instance) -> str:
    """Return the title of a report."""
    return (
        instance.name
        or instance.source.file
        or ("Model" if instance.is_model else "Project portfolio")
    )


def format_aim(instance: Instance) -> str:
    """Return the objectives as a sentence."""
    aims = [f"the {format_best_total(instance, name)}" for name in instance.objectives]
    noun = get_item_noun(instance)
    verb = "Choosing among" if noun == "project" else "Setting"
    return f"{verb} {format_count(len(instance.ids), noun)} for {join_words(aims)}."


def format_axis_title(instance: Instance, objective: str) -> str:
    """Return "profit (more is better)"."""
    noun = get_counted_noun(instance, objective)
    direction = "more" if instance.objectives[objective] == "max" else "fewer" if noun else "less"
    if instance.columns[objective].tail:
        direction = "higher" if direction == "more" else "lower"
    subject = f"{noun}s" if noun else get_column_label(instance, objective)
    return f"{subject} ({direction} is better)"


def format_constraint_labels(labels: Sequence[str], instance: Instance | None = None) -> str:
    """Return the first few labels of limits and rules in words; with `instance`, ids as names."""
    names = get_display_names(instance) if instance else None
    shown = [format_constraint_label(label, names) for label in labels[:MAX_LISTED_COUNT]]
    return format_truncated_list([*shown, *labels[MAX_LISTED_COUNT:]], MAX_LISTED_COUNT, "; ")


def format_limit_name(limit: Limit) -> str:
    """Return the name of a limit, with its period and group."""
    return format_constraint_label(limit.label)


def format_sampling_note(container: str, shown_count: int, front: Front) -> str:
    """Say that `container`, such as "This page", holds only a sample of the front."""
    return adapt_terms(
        front.instance,
        f"{container} holds {shown_count:,} of the {len(front):,} portfolios: the shortlist, and "
        "an even sample of the rest under their own numbers. The shortlist, the core index and "
        "every count come from all of them. To get them all, save the result as .json or .csv.",
    )


def format_gap(relative_gap: float, portfolio_count: int) -> str:
    """Return the guarantee of `relative_gap`, for a result or a running solve."""
    found = "this one" if portfolio_count == 1 else f"one of these {portfolio_count:,} portfolios"
    return f"No plan is more than {format_percentage_bound(relative_gap)} better than {found}."


def format_progress(progress: Progress) -> str:
    """Return the state of a running solve."""
    if progress.relative_gap is None:
        return f"{format_count(progress.points, 'portfolio')} found."
    return format_gap(progress.relative_gap, progress.points)


def format_status_label(front: Front) -> str:
    """Return the status in a word or two, as a heading for `format_status`."""
    if front.status in (Status.PARTIAL, Status.APPROXIMATE) and front.relative_gap is not None:
        return f"Within {format_percentage_bound(front.relative_gap)}"
    return _STATUS_LABELS[front.status]


def format_status(front: Front) -> str:
    """Return what the status guarantees."""
    return adapt_terms(front.instance, _format_guarantee(front))


def _format_guarantee(front: Front) -> str:
    found = format_count(len(front), "portfolio")
    match front.status:
        case Status.INFEASIBLE:
            return "No portfolio meets every limit and rule."
        case Status.UNKNOWN:
            return (
                "Stopped with no portfolio that meets every limit and rule, and no proof that "
                "there is none. Check the limits and rules, or raise the time limit."
            )
        case Status.COMPLETE:
            return f"{found}, with proof that no best trade-off is missing."
    if front.relative_gap is None:
        return f"{found} found, with no proof that none is missing."
    control = "tolerance" if front.status == Status.APPROXIMATE else "time limit"
    advice = f"A {'lower' if control == 'tolerance' else 'longer'} {control} narrows that."
    return f"{format_gap(front.relative_gap, len(front))} {advice}"


def list_caveats(front: Front) -> list[str]:
    """Return what qualifies the status."""
    instance, caveats = front.instance, []
    if front.interrupted:
        caveats.append("The solve was stopped early.")
    if front.omitted_count:
        caveats.append(
            f"These are evenly spaced among the {len(front) + front.omitted_count:,} portfolios "
            "found, which are too many to list."
        )
    if instance.is_sampled and front.status not in (Status.INFEASIBLE, Status.UNKNOWN):
        caveats.append(
            f"This holds for the {instance.scenario_count:,} scenarios drawn from the estimates "
            f"(seed {instance.seed}); other draws can give slightly different portfolios. "
            "Percentiles and chances come from fresh draws."
        )
    if incomplete := instance.source.incomplete:
        caveats.append(f"Left out for missing figures: {format_count(len(incomplete), 'project')}.")
    for name, step in front.rounded.items():
        size = format_amount(Context(prec=SIGNIFICANT_DIGIT_COUNT).normalize(step))
        caveats.append(f'"{name}" is compared in steps of {size}; its totals are exact.')
    if len(front) and not front.bits.any():
        caveats.append(
            "The only best solution has every variable at 0."
            if instance.is_model
            else "The only best portfolio is the one with no projects."
        )
    return caveats


def format_remedy(remedy: Remedy) -> str:
    """Return the edits of one remedy."""
    changes, share_edits = [], []
    for change in remedy.bound_changes:
        label = format_constraint_label(change.limit.bound_label or change.limit.label)
        if change.limit.measure == "share" and not remedy.is_uniform:
            verb = "raise" if change.side == "max" else "lower"
            share_edits.append(f"{verb} {label} to {format_percentage(change.value)}")
        else:
            entry_label = format_constraint_label(change.limit.entry_label)
            limit = replace(change.limit, bound_label=label, entry_label=entry_label)
            changes.append(change._replace(limit=limit))
    rules = (replace(x, label=format_constraint_label(x.label)) for x in remedy.removed_rules)
    edits = str(remedy._replace(bound_changes=tuple(changes), removed_rules=tuple(rules)))
    return "; and ".join(filter(None, [edits, *share_edits]))


def list_diagnosis_sections(diagnosis: Diagnosis | None) -> list[tuple[str, list[str]]]:
    """Return the conflict and the remedies as (heading, items)."""
    if diagnosis is None:
        return []
    conflict = [format_constraint_label(condition.label) for condition in diagnosis.conflict]
    remedies = list(map(format_remedy, diagnosis.remedies))
    sections = [
        ("These cannot hold together", conflict),
        ("Any one of these is enough" if len(remedies) > 1 else "What would help", remedies),
        ("Note", [] if diagnosis.is_complete else [INCOMPLETE_NOTE]),
    ]
    return [(heading, items) for heading, items in sections if items]


def list_obstacles(front: Front) -> list[tuple[str, list[str]]]:
    """Return why nothing is feasible, as (heading, items)."""
    return list_diagnosis_sections(front.diagnosis)


def format_label(label: str) -> str:
    """Return a shortlist label in plain words."""
    return _SHORTLIST_LABELS.get(label, label)


def format_shortlist_label(entry: ShortlistEntry) -> str:
    """Return why a portfolio is on the shortlist, as a heading."""
    return capitalize_first(format_label(entry.label))


def list_shortlist_notes(entry: ShortlistEntry) -> list[str]:
    """Return the cautions that go with a shortlisted portfolio."""
    if entry.budget_share is None or entry.budget_share.share >= LOW_BUDGET_SHARE:
        return []
    budget, share = entry.budget_share
    amount = format_share(share) if share > 0 else "none"
    return [
        f"It uses {'only ' if share >= 0.01 else ''}{amount} of {format_constraint_label(budget)}."
    ]
