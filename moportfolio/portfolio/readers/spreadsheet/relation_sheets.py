"""The sheets that refer to projects: links and rules."""

import math
from collections.abc import Mapping, Sequence

from moportfolio.core.errors import InputError, format_unknown_name, quote_text
from moportfolio.formats.tabular.flags import is_blank, normalize_keyword
from moportfolio.formats.tabular.headings import split_heading
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.tabular.table import Grid
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.spreadsheet.records import REMARK_HEADINGS, Record, RecordSheet
from moportfolio.portfolio.readers.spreadsheet.rule_headings import GATE_WORDS, find_list_kind
from moportfolio.portfolio.readers.spreadsheet.schedule_headings import (
    find_time_unit,
    infer_schedule_role,
)
from moportfolio.portfolio.readers.spreadsheet.schedules import count_periods
from moportfolio.portfolio.readers.spreadsheet.sheet_kinds import (
    LINK_END_HEADINGS,
    SUBJECT_HEADINGS,
    is_pair_header,
)
from moportfolio.portfolio.schema.document import RULE_KINDS, Document

_RULE_WORDS = {normalize_keyword(kind): str(kind) for kind in (*RULE_KINDS, "excludes")}
_CHOICE_KEYS = ("option", "start", "quantity")
_KINDS_WITH_SUBJECT = ("requires", "requires_any", "excludes", "after")


def _resolve_ids(record: Record, index: int, references: ProjectReferenceResolver) -> list[str]:
    with record.prefix_errors(index):
        return references.resolve_list(record.get_cell(index))


def read_links_sheet(
    grid: Grid,
    columns: Sequence[str],
    period_headings: Mapping[str, tuple[str, int]],
    references: ProjectReferenceResolver,
    calendar: Calendar,
) -> list[Document]:
    """An amount under one of `period_headings` is added to that heading's column."""

    def is_header(words: set[str]) -> bool:
        return "between" in words or any(map(words.issuperset, LINK_END_HEADINGS))

    sheet = RecordSheet(grid, is_header, '"project", "with" and the columns that a link changes')
    pair = next((ends for ends in LINK_END_HEADINGS if {*ends} <= {*sheet.keywords}), ("between",))
    end_indices = [sheet.keywords.index(word) for word in pair if word in sheet.keywords]
    amount_columns: dict[int, str] = {}
    name_index = within_index = None
    for index, heading, location in sheet.iterate_headings():
        if sheet.keywords[index] == "name" and name_index is None:
            name_index = index
        elif split_heading(heading)[:1] == ["within"] and within_index is None:
            within_index = index
        elif index not in end_indices and (heading in columns or not sheet.is_remark(index)):
            column = find_column(heading, [*columns, *period_headings], location)
            if column in amount_columns.values():
                raise InputError(f"{location}: {quote_text(column)} appears twice. Keep one.")
            amount_columns[index] = column
    links = []
    for record in sheet:
        record.reject_unheaded_cells()
        ends = [
            project_id
            for index in end_indices
            for project_id in _resolve_ids(record, index, references)
        ]
        if len(ends) != 2 or ends[0] == ends[1]:
            raise InputError(f"{record.format_location()}: a link needs two different projects.")
        link: Document = {"between": ends, **record.get_name(name_index)}
        if within_index is not None and not is_blank(cell := record.get_cell(within_index)):
            with record.prefix_errors(within_index):
                unit_months = find_time_unit(format_cell(sheet.get_heading(within_index)))
                link["within"] = math.floor(count_periods(cell, unit_months, calendar))
        for index, heading in amount_columns.items():
            if not is_blank(record.get_cell(index)):
                column, amount = (
                    period_headings.get(heading, [heading])[0],
                    record.parse_number(index),
                )
                link[column] = link[column] + amount if column in link else amount
        links.append(link)
    return links


def read_rules_sheet(
    grid: Grid, references: ProjectReferenceResolver, calendar: Calendar
) -> list[Document]:
    def is_header(words: set[str]) -> bool:
        return "rule" in words or is_pair_header(words - REMARK_HEADINGS)

    sheet = RecordSheet(grid, is_header, '"project", "rule" and "projects"')
    if "rule" not in sheet.keywords:
        return _read_rule_pairs(sheet, references)
    keys = {key: key for key in ("name", "rule", "project", "projects", "lag", *_CHOICE_KEYS)}
    keys |= {"if succeeds": "gate", "stage gate": "gate"}
    lag_headings = [x for _, x, _ in sheet.iterate_headings() if infer_schedule_role(x) == "lag"]
    indices = sheet.map_headings(keys | dict.fromkeys(lag_headings, "lag"))
    rules: list[Document] = []
    for record in sheet:
        word = record.get_cell(indices["rule"])
        is_gate = record.parse_flag(indices.get("gate"))
        if normalize_keyword(word) in GATE_WORDS:
            word, is_gate = "after" if calendar else "requires", True
        if normalize_keyword(word) not in _RULE_WORDS:
            problem = format_unknown_name("rule", format_cell(word or ""), _RULE_WORDS.values())
            raise InputError(f"{record.format_location(indices['rule'])}: {problem}")
        kind = _RULE_WORDS[normalize_keyword(word)]
        rule: Document = record.get_name(indices.get("name"))
        subject = (
            _resolve_ids(record, indices["project"], references) if "project" in indices else []
        )
        # A long list may continue in the cells to the right of the table.
        member_indices = [indices["projects"]] if "projects" in indices else []
        members = [
            project_id
            for index in member_indices + record.list_unheaded_indices()
            for project_id in _resolve_ids(record, index, references)
        ]
        if not is_blank(lag := record.get_cell(indices.get("lag"))):
            with record.prefix_errors(indices["lag"]):
                rule["lag"] = math.ceil(
                    count_periods(lag, find_time_unit(lag_headings[0]), calendar)
                )
        rule |= {"if_succeeds": True} if is_gate else {}
        rule |= _read_choice(record, indices, kind, calendar)
        if kind not in _KINDS_WITH_SUBJECT:
            rules.append(rule | {kind: subject + members})
        elif len(subject) != 1:
            raise InputError(
                f"{record.format_location()}: {quote_text(kind)} needs one project under "
                '"project", '
                'and the others under "projects".'
            )
        else:
            rules += [rule | other_rule for other_rule in _build_rules(kind, subject[0], members)]
    return rules


def _read_choice(
    record: Record, indices: Mapping[str, int], kind: str, calendar: Calendar
) -> Document:
    """Return the keys that pin an included project, or restrict a rule to one option."""
    choice: Document = {key: x for key in _CHOICE_KEYS if (x := record.get_text(indices.get(key)))}
    if kind != "include":
        if choice.keys() - ({"option"} if kind in ("requires", "requires_any", "after") else set()):
            raise InputError(
                f'{record.format_location()}: "include" takes an option, a start and a quantity; '
                '"requires", "requires any" and "after" take an option. Clear the other cells.'
            )
        return choice
    if "quantity" in choice:
        choice["quantity"] = record.parse_number(indices["quantity"])
    if "start" in choice and (index := calendar.find_plan_index(choice["start"])) is not None:
        choice["start"] = calendar.labels[index]
    return {"choice": choice} if choice else {}


def _build_rules(kind: str, project_id: str, members: list[str]) -> list[Document]:
    if kind == "excludes":
        return [{"at_most_one": [project_id, other]} for other in members]
    return [{"project": project_id, kind: members}]


def _read_rule_pairs(sheet: RecordSheet, references: ProjectReferenceResolver) -> list[Document]:
    """Read a sheet in which a heading such as "Depends on" names the rule."""
    subject_index = next(i for i, word in enumerate(sheet.keywords) if word in SUBJECT_HEADINGS)
    kinds = {i: kind for i, word in enumerate(sheet.keywords) if (kind := find_list_kind(word))}
    rules = []
    for record in sheet:
        record.reject_unheaded_cells()
        subjects = _resolve_ids(record, subject_index, references)
        for index, kind in kinds.items():
            if not (members := _resolve_ids(record, index, references)):
                continue
            if len(subjects) != 1:
                raise InputError(f"{record.format_location(subject_index)}: name one project.")
            rules += _build_rules(kind, subjects[0], members)
    return rules
