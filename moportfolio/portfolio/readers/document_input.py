"""Applies the input options to a JSON or mobkp document."""

from itertools import chain, compress
from typing import Any

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.tabular.names import find_column, list_columns
from moportfolio.formats.tabular.numbers import NumberFormat
from moportfolio.formats.tabular.table import Skipped
from moportfolio.formats.values import is_number
from moportfolio.portfolio.readers.amounts import build_score_tables, remove_incomplete_projects
from moportfolio.portfolio.readers.context import (
    ParseContext,
    iterate_choices,
    list_options,
    merge_options,
)
from moportfolio.portfolio.readers.objectives import ObjectiveResolver, Requests
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import parse_periods
from moportfolio.portfolio.readers.planning import apply_options
from moportfolio.portfolio.readers.selection import FILTERED, filter_projects
from moportfolio.portfolio.readers.spreadsheet.ids import create_distinct_ids
from moportfolio.portfolio.schema.amounts import is_quantity, is_tag_list
from moportfolio.portfolio.schema.document import Document, validate_document
from moportfolio.portfolio.schema.source import Source

_SPREADSHEET_OPTIONS = (
    "keep_rows",
    "skip_rows",
    "ignore",
    "cell",
    "uncertain",
    "role",
    "outflows",
    "timing",
    "tags",
)


def read_document(data: object, options: InputOptions) -> tuple[Any, Source]:
    if options.sheet is not None:
        raise InputError("--sheet: only a workbook has sheets. Leave the option out.")
    for name in _SPREADSHEET_OPTIONS:
        if getattr(options, name):
            raise InputError(
                f"--{name.replace('_', '-')} applies only to spreadsheets. Leave it out."
            )
    if not options.format_arguments():
        return data, Source()
    document = validate_document(data)
    if isinstance(options.periods, str):
        document["periods"] = parse_periods(options.periods, "--periods")
    context = ParseContext(
        document,
        list_columns(iterate_choices(document["projects"])),
        row_noun="project",
        number_format=NumberFormat(options.decimal or "", is_declared=bool(options.decimal)),
    )
    context.literal_columns = context.columns
    id_column = "id" if options.id is None else find_column(options.id, context.columns, "--id")
    _select_projects(context, options, id_column)
    resolver = ObjectiveResolver(
        context, options, Requests(), lambda: list_amount_columns(document)
    )
    score_tables = build_score_tables(list(iterate_choices(context.projects)), context, options)
    for column, table in score_tables.items():
        for project in context.projects:
            for entry in (project, *list_options(project)):
                if column in entry and not isinstance(entry[column], list | dict):
                    # A number that is not a listed rating counts as missing, like any other.
                    unlisted = None if is_number(entry[column]) else entry[column]
                    entry[column] = table.get(entry[column], unlisted)
    missing = {
        column: [
            index
            for index, project in enumerate(context.projects)
            if not all(_is_amount(choice.get(column)) for choice in merge_options(project))
        ]
        for column in resolver.list_summed_columns()
    }
    remove_incomplete_projects(context, missing, score_tables, options)
    apply_options(context, resolver, options)
    if id_column != "id":
        cells = [project[id_column] for project in context.projects]
        _replace_ids(document, create_distinct_ids(cells, context.notes, id_column))
    return document, context.build_source(options, Source())


def _is_amount(value: object) -> bool:
    is_compound = isinstance(value, list | dict) and not (is_tag_list(value) or is_quantity(value))
    return is_number(value) or is_compound


def list_amount_columns(document: Document) -> list[str]:
    return list_columns(
        [
            key
            for key, value in choice.items()
            if _is_amount(value) and key not in ("starts", "options")
        ]
        for choice in iterate_choices(document["projects"])
    )


def _select_projects(context: ParseContext, options: InputOptions, id_column: str) -> None:
    projects = context.projects
    mask = filter_projects(options.parse_conditions(), projects, context)
    for index, project in enumerate(projects):
        cell = project.get(id_column)
        if not mask[index] or cell in (None, "") or isinstance(cell, list | dict):
            context.skipped.append(
                Skipped(index + 1, "no id" if mask[index] else FILTERED, project["id"])
            )
            context.omitted_ids.add(project["id"])
            mask[index] = False
    context.document["projects"] = list(compress(projects, mask))
    context.row_numbers = list(compress(range(1, len(projects) + 1), mask))
    if not context.projects:
        raise InputError(
            f"--id: no project has a value in {quote_text(id_column)}. Name another column."
        )


def _replace_ids(document: Document, ids: list[str]) -> None:
    """Give the projects new ids, also wherever the document refers to them."""
    new_ids = {project["id"]: text for project, text in zip(document["projects"], ids, strict=True)}

    def replace_references(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: replace_references(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(replace_references, value))
        return new_ids.get(value, value)

    for project in document["projects"]:
        project["id"] = new_ids[project["id"]]
    for entry in (*document.get("links", ()), *document.get("rules", ())):
        for key, value in entry.items():
            if key == "project" or isinstance(value, list):
                entry[key] = replace_references(value)
    sections = (document.get(key, ()) for key in ("limits", "correlations", "funds"))
    for entry in chain(*sections, document.get("metrics", {}).values()):
        if "coefficients" in entry:
            entry["coefficients"] = {
                new_ids.get(key, key): value for key, value in entry["coefficients"].items()
            }
        if "id" in (entry.get("where") or {}):
            entry["where"]["id"] = replace_references(entry["where"]["id"])
    if "current" in document:
        document["current"] = {
            new_ids.get(key, key): value for key, value in document["current"].items()
        }
