"""Rows that share an id and differ in `option`, as the alternatives of one project."""

from collections.abc import Collection, Sequence

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import ParseContext, list_options
from moportfolio.portfolio.schema.document import Document

_OPTION_WORDS = {"option", "alternative", "variant", "variante"}
_FILLER_WORDS = {"project", "name", "id", "no", "design", "scope", "funding", "delivery"}


def is_option_heading(heading: str) -> bool:
    words = {word.removesuffix("s") for word in split_heading(heading)} - _FILLER_WORDS
    return len(words) == 1 and words <= _OPTION_WORDS


def has_alternatives(id_cells: Sequence[Cell], option_cells: Sequence[Cell]) -> bool:
    """Test whether a row with an option repeats an id or has none."""
    keys = [key for key, option in zip(id_cells, option_cells, strict=True) if option is not None]
    return None in keys or len(set(keys)) < len(keys)


def fill_ids(
    id_cells: Sequence[Cell], qualifiers: Sequence[Cell], row_numbers: Sequence[int]
) -> list[str]:
    """Return each row's id. A row with only a qualifier continues the project above."""
    ids: list[str] = []
    for cell, qualifier, row_number in zip(id_cells, qualifiers, row_numbers, strict=True):
        if cell is None and (qualifier is None or not ids):
            raise InputError(f"row {row_number}: the project has no id. Write one.")
        ids.append(ids[-1] if cell is None else format_cell(cell))
    return ids


def validate_options(
    ids: Sequence[str], option_cells: Sequence[Cell], row_numbers: Sequence[int]
) -> None:
    """Raise InputError unless the rows of each project have distinct options."""
    rows_by_option: dict[str, dict[str | None, int]] = {}
    first_ids: dict[str, str] = {}  # by spelling, of the projects with options
    for project_id, option, row_number in zip(ids, option_cells, row_numbers, strict=True):
        earlier = rows_by_option.setdefault(project_id, {})
        key = None if option is None else format_cell(option)
        if earlier and (key is None or key in earlier or None in earlier):
            raise InputError(
                f"rows {earlier.get(key) or min(earlier.values())} and {row_number} both have the "
                f'id {quote_text(project_id)}. Give each its own "option", or its own id.'
            )
        if key is not None and not earlier:
            # Read as two projects, the alternatives could both be chosen.
            first_id = first_ids.setdefault(normalize_text(project_id).rstrip("."), project_id)
            if first_id != project_id and key not in rows_by_option[first_id]:
                raise InputError(
                    f"row {row_number}: the id {quote_text(project_id)} is almost that of "
                    f"{quote_text(first_id)}, in row {min(rows_by_option[first_id].values())}. "
                    "Spell them alike if they are options of one project, or else rename one."
                )
        earlier[key] = row_number


def inherit_project_values(rows: Sequence[Document], ids: Sequence[str]) -> list[Document]:
    """Return the rows with each blank filled by the first value in the project's other rows."""
    defaults: dict[str, Document] = {}
    for project_id, row in zip(ids, rows, strict=True):
        defaults[project_id] = row | defaults.get(project_id, {})
    return [defaults[project_id] | row for project_id, row in zip(ids, rows, strict=True)]


def copy_to_blank_options(rows: Sequence[Document], headings: Sequence[str]) -> None:
    """Give each row with nothing under `headings` the cells of its project's first such row."""
    sources = {row["id"]: row for row in reversed(rows) if not row.keys().isdisjoint(headings)}
    for row in rows:
        if row.keys().isdisjoint(headings) and (source := sources.get(row["id"])):
            row |= {heading: source[heading] for heading in headings if heading in source}


def resolve_rule_options(context: ParseContext) -> None:
    """Spell each rule's `option` as its project does, and drop those of rows that were skipped."""
    rules = context.document.get("rules", [])
    projects = {project["id"]: project for project in context.projects}
    for rule in [x for x in rules if "option" in x and x.get("project") in projects]:
        option_ids = [option["id"] for option in list_options(projects[rule["project"]])]
        matches = [x for x in option_ids if normalize_text(x) == normalize_text(rule["option"])]
        if matches and rule["option"] not in matches:
            rule["option"] = matches[0]
        elif not matches and rule["project"] in context.partly_omitted_ids:
            rules.remove(rule)


def _is_category(column: str, value: object) -> bool:
    return column not in ("id", "starts") and not isinstance(value, dict)


def _build_baseline(project_id: str, column: str, values: Sequence[Document]) -> Document:
    """Return the amount of a project that is out, on which its options must agree."""
    amounts = [value["until_start"] for value in values]
    if amounts.count(amounts[0]) < len(amounts):
        raise InputError(
            f"the options of {quote_text(project_id)} differ in {quote_text(column)}, which is the "
            "cost of doing nothing. Write it once, or the same in each."
        )
    return {"until_start": amounts[0]}


def group_options(context: ParseContext, column: str, row_columns: Collection[str]) -> None:
    """Replace the rows in `context` by projects with `options`.

    A value that is typed in one row and blank in the others holds for the whole project, except
    in `row_columns`.
    """
    groups: dict[str, list[Document]] = {}
    for row in context.projects:
        groups.setdefault(row["id"], []).append(row)
    projects = []
    for project_id, rows in groups.items():
        if column not in rows[0]:
            projects.append(rows[0])
            continue
        options = [{"id": format_cell(row.pop(column))} for row in rows]
        project: Document = {"id": project_id}
        for key in dict.fromkeys(key for row in rows for key in row if key != "id"):
            values = [row[key] for row in rows if key in row]
            if key == "name" or (key not in row_columns and values.count(values[0]) == len(values)):
                project[key] = values[0]
                continue
            if baselines := [x for x in values if isinstance(x, dict) and "until_start" in x]:
                project[key] = _build_baseline(project_id, key, baselines)
            for option, row in zip(options, rows, strict=True):
                option |= {key: row[key]} if key in row else {}
        if any(isinstance(value, dict) and "until_start" in value for value in project.values()):
            # A project that is out has only its own columns, which select its groups.
            shared = (x for x in options[0].items() if all(x in y.items() for y in options))
            project |= {key: value for key, value in shared if _is_category(key, value)}
        projects.append(project | {"options": options})
    context.document["projects"] = projects
