"""Resolves the typed conditions of a limit against the projects' values."""

import re
from functools import cached_property

from moportfolio.core.errors import (
    InputError,
    format_quoted_list,
    format_suggestion,
    normalize_text,
    quote_text,
)
from moportfolio.formats.tabular.flags import parse_boolean
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.context import ParseContext, iterate_choices, list_options
from moportfolio.portfolio.readers.expressions import LimitRequest
from moportfolio.portfolio.readers.options import Condition
from moportfolio.portfolio.readers.selection import ColumnValues
from moportfolio.portfolio.readers.tags import has_tags, split_tags
from moportfolio.portfolio.schema.document import Document

EMPTY = "(empty)"  # matches the projects that have no value

_NEGATION = re.compile(r"(?:not\s+|!=|<>|≠)\s*(.+)", re.IGNORECASE | re.DOTALL)
# In order of precedence, since a value may itself contain a comma.
_LIST_SEPARATORS = (r"[;|\n]", r"[;|\n,]", r"[;|\n,]|\s(?:or|OR)\s")
_GENERIC_NOUNS = {"areas", "zones", "wards", "districts", "regions", "communities", "projects"}


class ConditionResolver:
    def __init__(self, context: ParseContext) -> None:
        self._context = context
        self._values: dict[str, ColumnValues] = {}

    @cached_property
    def _choices(self) -> list[Document]:
        return list(iterate_choices(self._context.projects))

    def _get_values(self, column: str) -> ColumnValues:
        if column not in self._values:
            self._values[column] = ColumnValues(self._choices, column, self._context.number_format)
        return self._values[column]

    def resolve_where(self, request: LimitRequest) -> Document:
        """Return the `where` of a limit, with each value as the projects have it."""
        scope = [self._resolve_scope(request.scope, request.location)] if request.scope else []
        return self.resolve_conditions(
            [*request.conditions, *scope], request.location, request.is_table_row
        )

    def prepare_groups(self, column: str) -> None:
        """Make the cells of `column` fit for `for_each`. Call it before resolving conditions."""
        context = self._context
        is_plain = column not in (*context.literal_columns, "id", "name") and not any(
            isinstance(choice.get(column), list | dict) for choice in self._choices
        )
        if is_plain and has_tags(column, self._get_values(column).values):
            split_tags(context.projects, column)
            context.notes.append(
                f"Column {quote_text(column)} lists tags, so a project counts in the group of "
                f"each; --role {quote_text(f'{column}=data')} reads each cell as one name."
            )
        else:
            self._unify_spellings(column)
        self._values.clear()
        vars(self).pop("_choices", None)

    def _unify_spellings(self, column: str) -> None:
        """Rewrite "South." as "south", so that it does not form a group of its own."""
        spellings: dict[str, str] = {}
        replacements = {
            value: spellings.setdefault(normalize_text(value).rstrip("."), value)
            for value in self._get_values(column).values
            if isinstance(value, str) and column != "id"
        }
        for project in self._context.projects:
            for entry in (project, *list_options(project)):
                if isinstance(entry.get(column), str):
                    entry[column] = replacements.get(entry[column], entry[column])

    def resolve_conditions(
        self, conditions: list[Condition], location: str, allows_unknown: bool
    ) -> Document:
        """`allows_unknown` accepts a value that no project has, unless it looks misspelt."""
        tests: dict[str, tuple[bool, list[Cell]]] = {}
        for name, is_equal, typed in conditions:
            column = find_column(name, self._context.columns, location)
            negation = _NEGATION.fullmatch(typed) if isinstance(typed, str) else None
            if negation and not self._match_value(column, typed):
                is_equal, typed = not is_equal, negation[1]
            values = self._resolve_values(column, typed, location, allows_unknown)
            if column in tests and (is_equal or tests[column][0]):
                raise InputError(
                    f"{location}: {quote_text(column)} has two conditions. For either value, "
                    'write a list, as in "area = north, south".'
                )
            tests[column] = is_equal, [*tests.get(column, (False, []))[1], *values]
        where = {}
        for column, (is_equal, values) in tests.items():
            test = values[0] if len(values) == 1 else values
            where[column] = test if is_equal else {"not": test}
        return where

    def _match_value(self, column: str, typed: Cell) -> list[Cell]:
        values = self._get_values(column)
        if typed == EMPTY and EMPTY not in values.values:
            return [None]
        matches = values.find_matches(typed)
        return (
            [typed]
            if column == "id" and typed in matches
            else matches + self._find_lists(column, typed)
        )

    def _find_lists(self, column: str, typed: Cell) -> list[Cell]:
        is_literal = column in self._context.literal_columns
        return [] if is_literal else self._get_values(column).find_lists(typed)

    def _resolve_values(
        self, column: str, typed: Cell, location: str, allows_unknown: bool
    ) -> list[Cell]:
        parts: list[Cell] = [typed]
        if matches := self._match_value(column, typed):
            return matches
        for separator in _LIST_SEPARATORS if isinstance(typed, str) else ():
            text = re.sub(r"^[(\[](.*)[)\]]$", r"\1", str(typed))
            pieces = [piece.strip().strip("\"'") for piece in re.split(separator, text)]
            is_known = [bool(self._match_value(column, piece)) for piece in pieces if piece]
            if any(is_known):
                parts = [piece for piece in pieces if piece]
                if all(is_known):
                    break
        values: list[Cell] = []
        for part in parts:
            if not (matches := self._match_value(column, part)):
                self._validate_unknown_value(column, part, location, allows_unknown)
            values += matches or [part]
        return values

    def _validate_unknown_value(
        self, column: str, typed: Cell, location: str, allows_unknown: bool
    ) -> None:
        values, text = self._get_values(column), format_cell(typed)
        if not allows_unknown:
            raise InputError(f"{location}, {values.format_unknown_value(typed)}")
        # A category may be empty, but a misspelt one would void its limit.
        if not self._context.omitted_ids and not any(map(str.isdigit, text)):
            texts = (value for value in values.values if isinstance(value, str))
            if advice := format_suggestion(text, texts):
                raise InputError(
                    f"{location}: no project has {quote_text(text)} in column "
                    f"{quote_text(column)}.{advice}"
                )

    def _resolve_scope(self, scope: str, location: str) -> Condition:
        """Resolve "equity areas": a column of yes and no, or a value with or without its column."""
        words = re.sub(r"^the ", "", scope, flags=re.IGNORECASE).split()
        candidates = self._list_scope_conditions(words)
        if not candidates and words[1:] and words[-1].lower() in _GENERIC_NOUNS:
            candidates = self._list_scope_conditions(words[:-1])
        if len(candidates) != 1:
            columns = [candidate.column for candidate in candidates]
            error_message = (
                f"fits the columns {format_quoted_list(columns)}" if columns else "is unknown"
            )
            raise InputError(
                f'{location}: {quote_text(scope)} {error_message}. Write "where COL=VALUE" instead.'
            )
        return candidates[0]

    def _list_scope_conditions(self, words: list[str]) -> list[Condition]:
        candidates: list[Condition] = []

        def is_named(column: str, phrase: list[str]) -> bool:
            key = normalize_text(column).replace("_", "").removesuffix("s")
            return key == normalize_text("".join(phrase)).removesuffix("s")

        for column in self._context.columns:
            phrases = [words] + [
                value
                for index in range(1, len(words))
                for value, name in ((words[:index], words[index:]), (words[index:], words[:index]))
                if is_named(column, name)
            ]
            values = ColumnValues(self._choices, column, self._context.number_format)
            if is_named(column, words):
                flags = [value for value in values.values if parse_boolean(value)]
                candidates += [Condition(column, True, "|".join(map(format_cell, flags)))] * bool(
                    flags
                )
            elif column not in ("id", "name"):
                texts = (" ".join(phrase) for phrase in phrases)
                candidates += [
                    Condition(column, True, text) for text in texts if values.find_matches(text)
                ]
        return candidates
