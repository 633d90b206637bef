"""Changes between portfolios, and how today's plan stands, as plain sentences."""

from collections.abc import Iterator, Sequence, Sized

from moportfolio.analysis.current import Alternative, PlanEvaluation
from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import Change, get_column_label, get_counted_noun
from moportfolio.core.status import Status
from moportfolio.core.text import (
    format_count,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.front import Front
from moportfolio.report.text import (
    format_constraint_labels,
    format_short_list,
    format_total,
    format_totals,
    get_display_names,
    join_words,
    list_project_names,
)


def format_differences(instance: Instance, change: Change, names: Sequence[str]) -> str:
    """Return how the totals of `names` move: "20 less risk and 5 fewer projects"."""
    phrases = []
    for name in names:
        difference, noun = change.totals[name], get_counted_noun(instance, name)
        direction = "more" if difference > 0 else "fewer" if noun else "less"
        if instance.columns[name].tail:
            direction = "better" if name in change.gains else "worse"
        plural = "s" * (abs(difference) != 1)
        subject = get_column_label(instance, name) if noun is None else noun + plural
        phrases.append(
            f"{format_total(instance, name, difference.copy_abs())} {direction} {subject}"
        )
    return join_words(phrases)


def format_trade_off(instance: Instance, change: Change) -> tuple[str, str]:
    """Return what a change gains, and what it gives up."""
    gains, losses = (format_differences(instance, change, s) for s in (change.gains, change.losses))
    return gains or "nothing", losses or "nothing"


def format_effect(instance: Instance, change: Change) -> str:
    """Return "40 less risk, for 300 less value"."""
    sides = (format_differences(instance, change, side) for side in (change.gains, change.losses))
    return ", for ".join(filter(None, sides)) or "the same totals"


def list_change_groups(instance: Instance, change: Change) -> list[tuple[str, list[str]]]:
    """Return the non-empty ones of "Adds", "Drops", "Moves" and "Resizes", with their projects."""
    names = get_display_names(instance)
    # A project with both another option and another start is one change, so it is listed once.
    moves, resized = {move.project: move for move in change.moved}, []
    for project, before, after in change.resized:
        if move := moves.pop(project, None):
            before, after = f"{before} in {move.before}", f"{after} in {move.after}"
        resized.append(f"{names[project]} from {before} to {after}")
    moved = [f"{names[key]} from {move.before} to {move.after}" for key, move in moves.items()]
    groups = [
        ("Adds", list_project_names(instance, change.added, change.schedule)),
        ("Drops", list_project_names(instance, change.dropped, {})),
        ("Moves", moved),
        ("Resizes", resized),
    ]
    return [(verb, items) for verb, items in groups if items]


def format_changed_projects(instance: Instance, change: Change) -> str:
    """Return "adds A, B; drops C", with the first few projects of each kind."""
    if instance.is_model:
        return _format_changed_values(instance, change)
    groups = list_change_groups(instance, change)
    phrases = (f"{verb.lower()} {format_short_list(items)}" for verb, items in groups)
    return "; ".join(phrases) or "changes no project"


def _format_changed_values(instance: Instance, change: Change) -> str:
    """Return "sets x = 3, y = 0"."""
    names = get_display_names(instance)
    values = {name: change.schedule.get(name, {}).get("quantity", 1) for name in change.added}
    values |= {name: after for name, _, after in change.resized} | dict.fromkeys(change.dropped, 0)
    assignments = [f"{names[name]} = {value}" for name, value in values.items()]
    return f"sets {format_short_list(assignments)}" if values else "changes no variable"


def format_change_counts(instance: Instance, change: Change) -> str:
    """Return "adds 2 projects and drops 1"."""
    if instance.is_model:
        return f"changes {format_count(change.count_changes(), 'variable')}"
    groups: dict[str, Sized] = {
        "adds": change.added,
        "drops": change.dropped,
        "moves": {x.project for x in change.moved} - {x.project for x in change.resized},
        "resizes": change.resized,
    }
    phrases: list[str] = []
    for verb, items in groups.items():
        if items:
            count = f"{len(items):,}" if phrases else format_count(len(items), "project")
            phrases.append(f"{verb} {count}")
    return join_words(phrases) or "changes no project"


def list_current_plan_sentences(decision: Decision) -> list[str]:
    """Return how today's plan stands, and its alternatives. Recovery has its own table."""
    plan, front = decision.current, decision.front
    if plan is None:
        return []
    instance = front.instance
    sentences = [f"Today's plan {_format_evaluation(plan.standing, front, plan.fewest_changes)}"]
    if instance.source.incomplete:
        sentences.append("Any project that was left out as incomplete is left out of the plan too.")
    sentences += _describe_alternatives(decision)
    if ranking := plan.ranking:
        sentences.append(
            f"Ranking projects by {ranking.value} for {ranking.cost} would give "
            f"{format_totals(instance, ranking.standing.portfolio.totals)}. That portfolio "
            f"{_format_evaluation(ranking.standing, front, None)}"
        )
    return sentences


def _describe_alternatives(decision: Decision) -> Iterator[str]:
    plan, instance = decision.current, decision.front.instance
    assert plan is not None
    fewest, nearest = plan.fewest_changes, plan.nearest_efficient
    subjects = [
        ("The fewest changes{} that make it fit", plan.recovery[0] if plan.recovery else None),
        ("The fewest changes{} that beat it", fewest),
    ]
    if not (fewest and nearest and fewest.portfolio == nearest.portfolio):
        subjects.append(("The nearest best trade-off{}", nearest))
    for subject, alternative in subjects:
        if alternative:
            # The sentence already gives the number of changes.
            losses = (
                n for n in alternative.change.losses if get_counted_noun(instance, n) != "change"
            )
            change = alternative.change._replace(losses=tuple(losses))
            yield (
                f"{subject.format('' if alternative.proven else ' found')}: "
                f"{format_count(change.count_changes(), 'change')}, giving "
                f"{format_effect(instance, change)}. "
                f"It {format_changed_projects(instance, change)}."
            )


def _format_evaluation(
    evaluation: PlanEvaluation, front: Front, improvement: Alternative | None
) -> str:
    dominated = (
        f"beaten by {format_count(len(evaluation.beaten_by), 'portfolio')} here "
        "(no worse in any objective, better in one)"
    )
    if evaluation.broken:
        labels = format_constraint_labels(evaluation.broken, front.instance)
        violations = f"does not fit, as it breaks: {labels}."
        return f"{violations} It is also {dominated}." if evaluation.beaten_by else violations
    if evaluation.beaten_by or improvement:
        return (
            f"meets every limit and rule, but is {dominated if evaluation.beaten_by else 'beaten'}."
        )
    if front.status == Status.COMPLETE:
        return "meets every limit and rule, and nothing beats it: it is a best trade-off."
    return "meets every limit and rule, and no portfolio that was found beats it."
