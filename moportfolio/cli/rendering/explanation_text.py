"""Why a project is in or out, on the terminal."""

from moportfolio.cli.rendering.input_text import print_skipped_count
from moportfolio.cli.rendering.terminal import Screen
from moportfolio.report.project_text import list_explanation_sections
lazy from moportfolio.analysis.explanation import Explanation
lazy from moportfolio.portfolio.model.instance import Instance


def print_explanation(instance: Instance, explanation: Explanation) -> None:
    """Print the project's standing, and then a section for each way of forcing it."""
    screen = Screen()
    (title, summary), *sections = list_explanation_sections(instance, explanation)
    screen.print_paragraph(title, style="bold")
    for sentence in summary:
        screen.print_paragraph(sentence)
    for heading, sentences in sections:
        screen.print()
        screen.print_paragraph(heading, style="bold")
        for sentence in sentences:
            screen.print_item(sentence)
    print_skipped_count(instance, screen)
