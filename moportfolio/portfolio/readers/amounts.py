"""Scores for ratings, and the projects that lack a needed number."""

from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, Resolution, prefix_error_location, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError, CellLocation
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.tabular.table import UNCALCULATED, Skipped
from moportfolio.formats.values import Cell, Number, describe_value, format_cell
from moportfolio.portfolio.readers.context import ParseContext
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.selection import RECALCULATE_ADVICE, ColumnValues
from moportfolio.portfolio.schema.defaults import get_display_name
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.source import NO_NUMBER

MAX_LISTED_CELLS = 2_000

MissingCells = dict[str, list[int]]  # column to the indices of the projects without a number


def build_score_tables(
    rows: Sequence[Document], context: ParseContext, options: InputOptions
) -> dict[str, dict[Cell, Number]]:
    """Return the number for each value of each column in `--score`."""
    tables: dict[str, dict[Cell, Number]] = {}
    for name, ratings in options.parse_scores():
        column = find_column(name, context.columns, "--score")
        if column == "id":
            raise InputError('--score: "id" holds the ids, which are text. Score another column.')
        values, table = ColumnValues(rows, column, context.number_format), dict[Cell, Number]()
        for rating, typed in ratings.items():
            with prefix_error_location("--score"):
                score = parse_typed_number(typed.strip(), NumberFormat(".")).value
            table |= dict.fromkeys(values.find_matches(rating), score)
        tables[column] = table
    return tables


def remove_incomplete_projects(
    context: ParseContext, missing: MissingCells, scored: Collection[str], options: InputOptions
) -> None:
    """Omit the projects in `missing` under `--skip-incomplete`, and raise InputError otherwise."""
    projects = context.projects
    first_missing = {
        index: column for column, indices in reversed(missing.items()) for index in indices
    }
    if not first_missing:
        return
    if not options.skip_incomplete or len(first_missing) == len(projects):
        raise _create_missing_error(context, missing, scored, len(first_missing))
    for index, column in sorted(first_missing.items()):
        project_id, name = projects[index]["id"], get_display_name(projects[index])
        text = name if name == project_id else f"{name} ({project_id})"
        reason = f"{NO_NUMBER} {quote_text(column)}"
        context.incomplete_ids.append(project_id)
        context.partly_omitted_ids.add(project_id)
        context.skipped.append(Skipped(context.row_numbers[index], reason, text))
    indices = [index for index in range(len(projects)) if index not in first_missing]
    context.row_numbers = [context.row_numbers[index] for index in indices]
    context.document["projects"] = [projects[index] for index in indices]
    # A project with options remains while one of its rows does.
    context.omitted_ids |= set(context.incomplete_ids) - {
        project["id"] for project in context.projects
    }


def _create_missing_error(
    context: ParseContext, missing: MissingCells, scored: Collection[str], project_count: int
) -> AmbiguousInputError:
    total_count = len(context.projects)
    lines = [f"{project_count:,} of {total_count:,} projects lack a number that is needed:"]
    cells: list[CellLocation] = []
    for column, indices in missing.items():
        listed_indices = indices[: MAX_LISTED_CELLS - len(cells)]
        locations_by_text: dict[str, list[str]] = {}
        for index in listed_indices:
            cell, row_number = context.projects[index].get(column), context.row_numbers[index]
            is_container = isinstance(cell, list | dict)
            text = (
                describe_value(cell) if is_container else "" if cell is None else format_cell(cell)
            )
            cells.append(CellLocation(row_number, column, text))
            locations_by_text.setdefault(text, []).append(f"{context.row_noun} {row_number}")
        lines += [
            f"  {', '.join(locations)}, column {quote_text(column)}: "
            + (quote_text(text) if text else "empty")
            for text, locations in locations_by_text.items()
        ]
        if unlisted_count := len(indices) - len(listed_indices):
            lines.append(f"  {unlisted_count:,} more in column {quote_text(column)}")
    if any(cell.text == UNCALCULATED for cell in cells):
        lines.append(RECALCULATE_ADVICE)
    fix = "Write numbers there (0 for none)"
    fix += " without quotes" if context.row_noun == "project" else ""
    if any(missing.get(column) for column in scored):
        fix += ", add the ratings to the scores"
    lines.append(f"{fix}.")
    resolutions = [Resolution("Leave these projects out", {"skip_incomplete": True})]
    if project_count == total_count:
        resolutions = [Resolution("Give numbers for ratings", {"score": None})]
    return AmbiguousInputError("\n".join(lines), resolutions, cells)
