"""Recognises the headings of rule columns."""

import difflib
import re
from collections.abc import Mapping, Sequence

from moportfolio.core.errors import quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.flags import (
    is_placeholder,
    normalize_keyword,
    parse_boolean,
)
from moportfolio.formats.tabular.table import UNCALCULATED
from moportfolio.formats.values import Cell, format_cell
from moportfolio.portfolio.readers.spreadsheet.ids import is_label_heading
from moportfolio.portfolio.readers.spreadsheet.records import create_ignore_resolution

_LIST_KINDS = ("requires", "requires_any", "excludes", "after")
GROUP_KINDS = ("at_most_one", "exactly_one", "all_or_none")
RULE_HEADINGS = {normalize_keyword(kind): kind for kind in (*_LIST_KINDS[:3], *GROUP_KINDS, "must")}
GATE_ROLE = "if succeeds"
GATE_WORDS = {
    *("ifsucceeds", "onlyifsucceeds", "ifsuccessful", "onlyifsuccessful", "gatedby"),
    *("requiressuccessof", "aftersuccessof", "dependsonsuccessof", "onsuccessof"),
}
_PREDECESSORS = ("predecessor", "precededby", "follows", "startsafter", "startafter")
# Keys are normalised, and have no plural s and no "id" or "project" at the end.
_SYNONYMS = {
    kind: {word.removesuffix("s") for word in words}
    for kind, words in {
        "must": (
            *("must", "mandatory", "compulsory", "obligatory", "required", "mustdo", "musthave"),
            *("mustfund", "mustinclude", "mustbeincluded", "ismandatory", "forcedin", "forcein"),
        ),
        "requires": (
            *("requires", "dependson", "dependsupon", "depends", "dependenton", "dependency"),
            *("dependencies", "prerequisite", "prereq", "blockedby", "requiresall", *_PREDECESSORS),
        ),
        "requires_any": ("requiresany", "requiresanyof", "requiresoneof", "dependsonany"),
        "excludes": (
            *("excludes", "conflictswith", "incompatiblewith", "mutuallyexclusivewith"),
            *("exclusivewith", "notwith", "cannotbecombinedwith"),
        ),
        "at_most_one": (
            *("atmostone", "atmostoneof", "mutuallyexclusive", "mutuallyexclusivegroup"),
            *("exclusivegroup", "alternativegroup"),
        ),
        "exactly_one": ("exactlyone", "exactlyoneof"),
        "all_or_none": ("allornone", "allornothing"),
    }.items()
}
_KINDS_BY_SYNONYM = {word: kind for kind, words in _SYNONYMS.items() for word in words}
_INCLUDED = {"include", "included", "must", "mandatory", "required"}
_EXCLUDED = {"out", "exclude", "excluded", "never"}
# The next three match a normalised heading, and only cause a question.
_MUST_STEM = re.compile(
    r"mandat|^must|oblig|compuls|^locked|^forced?(?:in|$)|^always|nonnegotiable|pflicht"
    r"|(?:legally|isa?)required|^excluded?$|^donot(?:fund|include|select)"
)
_RELATION = re.compile(
    r"need|required(?:by)?|(?:relie|rely|conditional|contingent|build)s?(?:up)?on|enable(?:dby)?"
    r"|only(?:if|with|after)|must(?:follow|comeafter)|(?:together|clash(?:es)?)with|insteadof"
    r"|successor|block|conflict|incompatible|exclusion|alternativeto"
)
_GROUP = re.compile(
    r"(?:choose|pick|select|only|max)?one(?:of|only|from)?(?:group)?|either/?or(?:group)?"
    r"|(?:mutual)?exclusi(?:on|ve|vity)(?:group|set)?|alternative(?:set)?"
)
_RULE_STEM = re.compile(
    r"mandat|must|need|requi|depend|pre[cd]e[cd]|exclu|conflict|incompat|block|alternat"
)
_MISSPELLING_CUTOFF = 0.85


def infer_rule_kind(
    heading: str, columns: Mapping[str, Sequence[Cell]], has_periods: bool, allows_synonym: bool
) -> str | None:
    """Return the kind of rule in a column, or None. Raise InputError if that is unclear."""
    key, stem, cells = normalize_keyword(heading), _get_stem(heading), columns[heading]
    if key in RULE_HEADINGS or (has_periods and key == "after"):
        return RULE_HEADINGS.get(key, key)
    if key in GATE_WORDS:
        return GATE_ROLE
    if not allows_synonym:
        return None
    if key in ("gate", "stagegate") and _has_named_references(heading, cells, columns):
        return GATE_ROLE
    if has_periods and (stem == "after" or stem in map(_remove_plural, _PREDECESSORS)):
        return "after"
    if kind := _KINDS_BY_SYNONYM.get(stem):
        # "Required" may also hold amounts or dates, and then has no yes at all.
        if kind != "must" or any(map(parse_must, cells)) or UNCALCULATED in cells:
            return kind
    elif not stem[-1:].isdigit() and any(cell is not None for cell in cells):
        _reject_misspelling(heading, stem)
    _reject_unclear_rule(heading, cells, columns)
    return None


def _collect_labels(heading: str, columns: Mapping[str, Sequence[Cell]]) -> set[str]:
    keys = (key for key in columns if key != heading and is_label_heading(key))
    return {normalize_keyword(cell) for key in keys for cell in columns[key]}


def _has_named_references(
    heading: str, cells: Sequence[Cell], columns: Mapping[str, Sequence[Cell]]
) -> bool:
    """Test for a cell that names a project. A number may be that of a stage instead."""
    keys = {normalize_keyword(cell) for cell in cells if not is_placeholder(cell)}
    return any(not key.isdigit() for key in keys & _collect_labels(heading, columns))


def find_list_kind(heading: str) -> str | None:
    """Return the kind of rule if a column with this heading lists other projects."""
    kind = _KINDS_BY_SYNONYM.get(stem := _get_stem(heading))
    # A predecessor is a prerequisite or an order in time, depending on the periods.
    return kind if kind in _LIST_KINDS and stem not in map(_remove_plural, _PREDECESSORS) else None


def _get_stem(heading: str) -> str:
    """Normalise a heading as the keys of `_KINDS_BY_SYNONYM` are."""
    stem = normalize_keyword(re.sub(r"[(\[].*[)\]]", "", heading[:100]))
    return _remove_plural(re.sub(r"(?:(?:projects?)?(?:ids?)?|y/n|yes/no|flag)$", "", stem))


def _remove_plural(word: str) -> str:
    return word.removesuffix("s")


def _reject_misspelling(heading: str, stem: str) -> None:
    words = [
        word for word in _KINDS_BY_SYNONYM if len(word) > 6 and abs(len(word) - len(stem)) <= 1
    ]
    for word in difflib.get_close_matches(stem, words, 1, _MISSPELLING_CUTOFF):
        if stem not in ("excluded", "dependent"):
            raise _create_heading_error(heading, "may be misspelt", _KINDS_BY_SYNONYM[word])


def _reject_unclear_rule(
    heading: str, cells: Sequence[Cell], columns: Mapping[str, Sequence[Cell]]
) -> None:
    """Ask about a heading such as "Required by" whose cells are flags, labels or other rows."""
    stem, values = _get_stem(heading), [cell for cell in cells if not is_placeholder(cell)]
    if _MUST_STEM.search(stem):
        flags = set(map(parse_boolean, values))
        if True in flags and None not in flags:
            raise _create_heading_error(heading, "may hold rules", "must")
    is_relation = bool(_RELATION.fullmatch(stem))
    if is_relation or _RULE_STEM.search(stem):
        labels = _collect_labels(heading, columns)
        references = [normalize_keyword(re.split(r"[,;]", format_cell(cell))[0]) for cell in values]
        # Under "Staff needed", a number that equals an id is an amount.
        are_all_ids = is_relation and references and labels.issuperset(references)
        if are_all_ids or any(text in labels and not text.isdigit() for text in references):
            raise _create_heading_error(heading, "may hold rules", 'requires" or "excludes')
    if _GROUP.fullmatch(stem) and len(set(values)) < len(values):
        raise _create_heading_error(heading, "may hold rules", 'at_most_one" or "exactly_one')


def _create_heading_error(heading: str, reason: str, replacement: str) -> AmbiguousInputError:
    return AmbiguousInputError(
        f'column {quote_text(heading)} {reason}. Rename it to "{replacement}" if so.',
        [create_ignore_resolution(heading)],
    )


def parse_must(cell: Cell) -> str | None:
    """Return "include" or "exclude". "no" means that a project is optional, not forbidden."""
    word = normalize_keyword(cell)
    if word in _EXCLUDED:
        return "exclude"
    return "include" if word in _INCLUDED or parse_boolean(cell) else None
