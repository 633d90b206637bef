"""Why a project is in or out, as plain sentences for the terminal and the reports."""

from collections.abc import Iterator

from moportfolio.analysis.core import REQUIRED, RULED_OUT
from moportfolio.analysis.decision import Decision
from moportfolio.analysis.explanation import Effect, Explanation, Forced, StartPeriod
from moportfolio.analysis.forcing import ForcingAction, ForcingCost
from moportfolio.analysis.portfolios import Change, format_best_total, get_column_label
from moportfolio.analysis.screening import Screening, screen_excluded_projects
from moportfolio.core.status import Status
from moportfolio.core.text import format_count
from moportfolio.portfolio.model.instance import Instance
from moportfolio.report import change_text, text
from moportfolio.report.labels import format_constraint_label

_ROLE_PHRASES = {
    REQUIRED: "is required by a rule",
    RULED_OUT: "is ruled out by a rule",
    "every": "is in every best portfolio{}",
    "some": "is in some best portfolios{}",
    "none": "is in no best portfolio{}",
}


def format_core_index_meaning(decision: Decision) -> str:
    """Return how to read the core index."""
    meaning = (
        "The core index is the share of the best trade-offs that include a project. Unless a "
        "rule requires it or rules it out, a project at 100% belongs whatever your priorities, "
        "one at 0% is always outdone by others, and the rest are the ones to debate. A trade-off "
        "that can be had with or without the project counts as half."
    )
    if not decision.core.proven:
        meaning += " These figures are not proven: they count only the portfolios found."
    return text.adapt_terms(decision.front.instance, meaning)


def format_starts(decision: Decision, project: str) -> str:
    """Return when the front's portfolios start `project`: "2027" or "2027 (80%), 2028 (20%)"."""
    counts = decision.core.starts.get(project, {})
    total = sum(counts.values())
    return ", ".join(
        f"{start} ({text.format_share(count / total)})" if len(counts) > 1 else str(start)
        for start, count in counts.items()
    )


def format_start_range(decision: Decision, project: str) -> str:
    """Return "starts 2027" or "starts 2027 to 2029"; an empty string if it has no start."""
    starts = list(decision.core.starts.get(project, ()))
    if len(starts) > 1:
        return f"starts {starts[0]} to {starts[-1]}"
    return f"starts {starts[0]}" if starts else ""


def format_role(decision: Decision, role: str) -> str:
    """Return the sentence for one of `Core.roles`; `format_forcing_costs` may follow it."""
    phrase = _ROLE_PHRASES[role].format("" if decision.core.proven else " found")
    return f"It {text.adapt_terms(decision.front.instance, phrase)}."


def format_forcing_costs(decision: Decision) -> dict[str, str]:
    """Map ids to their forcing costs; one that is out has a reason even if time ran out."""
    instance, solved = decision.front.instance, decision.forcing_costs
    return {
        project: _format_screening(instance, screening)
        for project, screening in screen_excluded_projects(decision.core, solved).items()
    } | {
        project: " ".join(format_forcing_cost(instance, project, cost) for cost in costs)
        for project, costs in solved.items()
    }


def _format_screening(instance: Instance, screening: Screening) -> str:
    name, sentences = get_column_label(instance, screening.objective), []
    best = _format_reference(instance, screening.objective)
    if screening.blocked_by:
        labels = text.format_constraint_labels(screening.blocked_by, instance)
        sentences.append(f"Adding it to {best} would break: {labels}.")
    if not screening.improves_value:
        sentences.append(f"On its own it does not improve {name}.")
    elif screening.relative_yield is not None:
        sentences.append(
            f"For its cost, it gives {screening.relative_yield:.0%} as much {name} as the "
            f"average of {'that portfolio' if sentences else best}."
        )
    return " ".join([*sentences, "What including it would cost was not worked out in time."])


def _format_reference(instance: Instance, objective: str) -> str:
    noun = text.adapt_terms(instance, "portfolio")
    return f"the {noun} with the {format_best_total(instance, objective)}"


def format_forcing_cost(instance: Instance, project: str, cost: ForcingCost) -> str:
    """Return what one forced choice does to the most valuable portfolio."""
    action = {
        ForcingAction.INCLUDE: "Making it non-zero" if instance.is_model else "Including it",
        ForcingAction.EXCLUDE: "Setting it to 0" if instance.is_model else "Leaving it out",
        ForcingAction.START: f"Starting it in {cost.start}",
    }[cost.action]
    noun = text.adapt_terms(instance, "portfolio")
    if cost.status == Status.INFEASIBLE:
        return f"{action} is impossible: no such {noun} meets every limit and rule."
    if cost.change is None:
        return f"{action}: no such {noun} was found in time."
    best = _format_reference(instance, cost.objective)
    if cost.objective in cost.change.losses:
        amount = change_text.format_differences(instance, cost.change, [cost.objective])
        bound = "" if cost.status == Status.COMPLETE else "at most "
        sentences = [f"{action} gives {bound}{amount} than {best}."]
    else:
        sentences = [
            f"{action} costs no {get_column_label(instance, cost.objective)} against {best}."
        ]
    if others := _format_other_changes(instance, project, cost.change):
        sentences.append(others)
    if cost.blocked_by:
        labels = text.format_constraint_labels(cost.blocked_by, instance)
        sentences.append(f"With no other change, it would break: {labels}.")
    return " ".join(sentences)


def format_explanation_title(instance: Instance, explanation: Explanation) -> str:
    """Return the project's standing in one sentence."""
    project, name = explanation.project, explanation.name
    title = name if name == project else f"{name} ({project})"
    if explanation.status == Status.INFEASIBLE:
        standing = ": no portfolio is feasible, with it or without it."
    elif explanation.status == Status.UNKNOWN:
        standing = ": no feasible portfolio was found in time."
    else:
        qualifier = "" if explanation.status == Status.COMPLETE else " found"
        standing = f" {_ROLE_PHRASES[explanation.role].format(qualifier)}."
    return title + text.adapt_terms(instance, standing)


def list_explanation_sections(
    instance: Instance, explanation: Explanation
) -> list[tuple[str, list[str]]]:
    """Return (heading, sentences); the first heading is `format_explanation_title`."""
    index, summary = explanation.core_index, []
    if explanation.status not in (Status.INFEASIBLE, Status.UNKNOWN):
        points = format_count(explanation.points, "best trade-off")
        summary.append(f"Its core index is {text.format_share(index)}, over {points}.")
    if explanation.proven:
        summary.append("Proven: the problem was solved completely with it in, and with it out.")
    else:
        summary.append(
            "Not proven: this rests on the portfolios found. A longer time limit, or a lower "
            "tolerance, may change it."
        )
    sections = [
        (format_explanation_title(instance, explanation), summary),
        ("Forced in", list(_describe_forced(instance, explanation, explanation.forced_in))),
        ("Forced out", list(_describe_forced(instance, explanation, explanation.forced_out))),
    ]
    if starts := [_describe_start(instance, explanation, start) for start in explanation.starts]:
        sections.append(("When it starts", starts))
    return sections


def _describe_forced(instance: Instance, explanation: Explanation, forced: Forced) -> Iterator[str]:
    if forced.status == Status.INFEASIBLE:
        labels = "; ".join(map(format_constraint_label, forced.conflict))
        yield f"Impossible. It is blocked by: {labels}." if labels else "Impossible."
        for heading, items in text.list_diagnosis_sections(forced.diagnosis)[bool(labels) :]:
            yield f"{heading}: {'; or '.join(items)}."
        return
    if forced.status == Status.UNKNOWN:
        yield text.adapt_terms(instance, "No feasible portfolio was found in time.")
        return
    if forced.points_kept == explanation.points > 0:
        yield "It costs nothing: every best trade-off stays within reach."
        return
    yield f"Best trade-offs still within reach: {forced.points_kept:,} of {explanation.points:,}."
    losses = []
    for name, loss in forced.best_lost.items():
        verb = "falls" if instance.objectives[name] == "max" else "rises"
        effect = f"{verb} by {text.format_total(instance, name, loss)}" if loss else "is unchanged"
        losses.append(f"the {format_best_total(instance, name)} {effect}")
    yield f"Of what can be reached, {'; '.join(losses)}."
    for other_effect in forced.effects:
        yield _describe_effect(instance, explanation.project, other_effect)


def _describe_effect(instance: Instance, project: str, effect: Effect) -> str:
    change = effect.change
    sentences = [
        f"The nearest replacement for {effect.letter} ({text.format_label(effect.label)}) has "
        f"{change_text.format_effect(instance, change)}.",
        _format_other_changes(instance, project, change),
    ]
    if effect.blocked_by:
        verb = "adding" if project in change.added else "dropping"
        labels = text.format_constraint_labels(effect.blocked_by, instance)
        sentences.append(f"Just {verb} it would break: {labels}.")
    return " ".join(filter(None, sentences))


def _describe_start(instance: Instance, explanation: Explanation, start: StartPeriod) -> str:
    count = format_count(start.portfolios, "best portfolio") if start.portfolios else "none"
    cost = format_forcing_cost(instance, explanation.project, start.cost)
    return f"{start.start}: in {count}. {cost}"


def _format_other_changes(instance: Instance, project: str, change: Change) -> str:
    """Return what `change` does to the projects other than `project`, or an empty string."""
    others = change._replace(
        added=tuple(project_id for project_id in change.added if project_id != project),
        dropped=tuple(project_id for project_id in change.dropped if project_id != project),
        moved=tuple(move for move in change.moved if move.project != project),
        resized=tuple(move for move in change.resized if move.project != project),
    )
    if not others.count_changes():
        return ""
    return f"That plan also {change_text.format_changed_projects(instance, others)}."
