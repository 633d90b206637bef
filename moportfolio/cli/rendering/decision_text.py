"""The shortlist, the core index and today's plan, on the terminal."""

from moportfolio.analysis.core import REQUIRED, RULED_OUT
from moportfolio.cli.rendering.plot import LETTER_STYLE
from moportfolio.cli.rendering.terminal import Screen
from moportfolio.core.status import Status
from moportfolio.core.text import format_count
from moportfolio.report import change_text, highlights, project_tables, project_text, text
lazy from moportfolio.analysis.decision import Decision

_MAX_CHANGE_TEXT_LENGTH = 160
_ROLE_LABELS = {
    REQUIRED: "required",
    "every": "in every",
    "some": "in some",
    "none": "in none",
    RULED_OUT: "ruled out",
}


def print_shortlist(decision: Decision, screen: Screen) -> None:
    """Print each entry with its change from the previous one."""
    instance, previous_letter = decision.front.instance, ""
    for entry in decision.shortlist:
        label, portfolio = text.format_label(entry.label), entry.portfolio
        if entry.change is None:
            names = text.list_project_names(instance, portfolio.projects, portfolio.schedule)
            description = f"{label}: {text.format_short_list(names)}."
        else:
            effect = change_text.format_effect(instance, entry.change)
            edits = change_text.format_changed_projects(instance, entry.change)
            description = f"{label}. Against {previous_letter}: {effect}. It {edits}."
        paragraph = " ".join([description, *text.list_shortlist_notes(entry)])
        screen.print_paragraph(paragraph, f"{entry.letter}  ", prefix_style=LETTER_STYLE)
        previous_letter = entry.letter


def print_core(decision: Decision, screen: Screen) -> None:
    """Print the projects by role, with their starts in a multi-year plan."""
    core, front, instance = decision.core, decision.front, decision.front.instance
    if core.proven:
        scope = "Of the best portfolios, tied ones included"
    elif front.status == Status.COMPLETE:
        scope = "Of the best portfolios (ties that were not examined may change this)"
    else:
        scope = "Of the portfolios found (not proven)"
    screen.print()
    screen.print_paragraph(text.adapt_terms(instance, f"{scope}:"))
    names, members = text.get_display_names(instance), {role: list[str]() for role in _ROLE_LABELS}
    for index in project_tables.get_project_order(decision):
        project = instance.ids[index]
        starts = project_text.format_start_range(decision, project)
        members[core.roles[index]].append(
            f"{names[project]} ({starts})" if starts else names[project]
        )
    for role, items in members.items():
        if items or role not in (REQUIRED, RULED_OUT):
            listed = f": {text.format_short_list(items)}" if items else ""
            screen.print_paragraph(
                format_count(len(items), text.get_item_noun(instance)) + listed,
                f"  {_ROLE_LABELS[role]:<10}",
            )
    if instance.periods and not instance.variables.is_identity:
        screen.print_paragraph(
            "`moportfolio explain FILE PROJECT` gives the cost of each other start."
        )


def print_current_plan(decision: Decision, screen: Screen) -> None:
    """Print today's plan, its alternatives and what each further change recovers."""
    if decision.current is None:
        return
    instance, plan = decision.front.instance, decision.current.standing.portfolio
    size = format_count(len(plan.projects), "project")
    screen.print()
    screen.print_paragraph(
        f"Today's plan: {size}; {text.format_totals(instance, plan.totals)}", style="bold"
    )
    for sentence in change_text.list_current_plan_sentences(decision):
        screen.print_item(sentence)
    if (
        len((recovery := highlights.build_recovery_table(decision, _MAX_CHANGE_TEXT_LENGTH)).rows)
        > 1
    ):
        screen.print()
        screen.print_paragraph("What each further change recovers:")
        screen.print_table(recovery)
