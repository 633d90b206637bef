"""Parsers for the limits, conditions, tails and periods that users type."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.numbers import NumberFormat, parse_typed_number
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.readers.options import Condition

MAX_EXPRESSION_LENGTH = 2_000

_FLAGS = re.IGNORECASE | re.DOTALL
FUNCTION_CALL = re.compile(r"\b(min|max|sum|cap|excess|shortfall|normali[sz]ed?|drawn) ?\(", _FLAGS)
_FORMULA_KEYWORD = re.compile(
    rf"{FUNCTION_CALL.pattern}|\sonce (?:for|per|in)\b|\bdrawn from\b", _FLAGS
)
_FORMULA_SEPARATOR = re.compile(
    rf"{_FORMULA_KEYWORD.pattern}|\s[-+*/]\s|\s(?:where|for each|per year|discounted)\b", _FLAGS
)
_SIDES = {
    **dict.fromkeys(("<=", "≤", "at most", "no more than"), "max"),
    **dict.fromkeys((">=", "≥", "at least", "no less than"), "min"),
}
_SYMBOL_OPERATOR = re.compile(r"<=|>=|≤|≥")
_WORD_OPERATOR = re.compile(r"\b(?:is )?(at most|at least|no more than|no less than)\b", _FLAGS)
_PERIOD_CLAUSE = re.compile(r",? (?:per|a|each|in each|for each|every) (?:year|period)\b", _FLAGS)
_CARRY_OVER_CLAUSE = re.compile(r",? (?:with )?carry[- _]?over\b", _FLAGS)
_FOR_EACH_CLAUSE = re.compile(r",? (?:for each|in each|for every|per) (.+)", _FLAGS)
_CONFIDENCE_CLAUSE = re.compile(
    r",? (?:with|at) (?:an? )?(?:([\d.]+ ?%?) (?:confidence|probability|certainty)"
    r"|(?:confidence|probability) (?:of )?([\d.]+ ?%?))",
    _FLAGS,
)
_PERIOD = r"(?:[a-z]{1,4} ?)?\d[\w/–-]*(?: \d{4}\b)?"
_RANGE_CLAUSE = re.compile(
    rf",? (?:from (?P<first>{_PERIOD})(?: (?:to|through|until) (?P<last>{_PERIOD})| "
    r"on(?:wards?)?\b)?"
    rf"|(?:until|through) (?P<until>{_PERIOD})"
    r"|(?:in|over|for|during) the first (?P<count>\w+) (?:year|period)s?\b)",
    _FLAGS,
)
_SPAN_CLAUSE = re.compile(rf",? (?:in|over|during) ({_PERIOD})$", _FLAGS)
_COUNT_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MEASURE_PREFIX = re.compile(r"(?:the )?(share|average|avg|mean)(?: of)?(?: (.+)|\((.+)\))", _FLAGS)
_LEADING_AMOUNT = re.compile(r"(.*?[0-9%])(?: (of )?(?:the |all )?([^0-9].*))?", _FLAGS)
_CONDITION_SEPARATOR = re.compile(r"(?: and |;)(?=(?:(?! and )[^=;])*(?:=|≠| not | in ))", _FLAGS)
_SYMBOL_CONDITION = re.compile(r"([^=<>≠]+?) ?(!=|≠|<>|==?)(.*)", _FLAGS)
_WORD_CONDITION = re.compile(r"(.+?) (not in|is not|not|in|is) (.+)", _FLAGS)
_TAIL = re.compile(
    r"(?:the )?(worst|low(?:est)?|high(?:est)?|best)? ?([0-9]{0,3}[.,]?[0-9]{1,9}) ?(%?)", _FLAGS
)
_TAIL_OF_COLUMN = re.compile(r"((?:the )?(?:worst|lowest|highest|best) \S+ ?%) of (.+)", _FLAGS)

_LIMIT_FORMS = (
    'Write "COL<=N", "COL>=N where COL=VALUE", "average COL<=N", "share of COL>=30% where '
    'COL=VALUE" or "COL<=N per year".'
)


@dataclass
class LimitRequest:
    """A limit as typed. Its names and numbers are resolved once the projects are read."""

    location: str
    column: str | None = None
    bounds: dict[str, Cell | list[Cell]] = field(default_factory=dict)  # by "min" or "max"
    conditions: list[Condition] = field(default_factory=list)
    name: str | None = None
    measure: str | None = None
    weight: str | None = None
    for_each: str | None = None
    per_period: bool = False
    carry_over: bool = False
    scope: str | None = None  # "equity areas" in "... of cost in equity areas"
    period_index: int | None = None  # if the limit names the column of one period
    is_table_row: bool = False  # from the columns of a sheet, and not an expression
    bound_locations: dict[str, str] = field(default_factory=dict)
    from_period: Cell = None
    to_period: Cell = None
    period_count: int | None = None  # 5 in "over the first five years"
    confidence: Cell = None
    base_column: str | None = None  # "km" in "10% of all km"
    coefficients: str | None = None  # "a: 2; b: 3", in place of `column`


class Tail(NamedTuple):
    side: str | None  # "low" or "high"; None for the unfavourable side
    share: Decimal


def parse_limit(text: str, location: str, columns: list[str]) -> LimitRequest:
    """Parse a limit such as "cost<=90 per year for each ward" or "average risk at most 2.8".

    A name among `columns` is taken whole, even if it contains a keyword such as "average".
    """
    validate_length(text, location)
    expression, request = " ".join(text.split()), LimitRequest(location)
    operator = _SYMBOL_OPERATOR.search(expression) or _WORD_OPERATOR.search(expression)
    if operator is None or not expression[operator.end() :].strip():
        raise InputError(f"{location}: cannot read {quote_text(text)}. {_LIMIT_FORMS}")
    subject, predicate = expression[: operator.start()].strip(), expression[operator.end() :]
    predicate, *conditions = re.split(r" where ", predicate, maxsplit=1, flags=_FLAGS)
    for condition_text in conditions:
        # The clauses may also follow the conditions.
        request.conditions = parse_conditions(extract_clauses(condition_text, request), location)
    amount = extract_clauses(predicate, request).strip()
    if subject and (match := _SPAN_CLAUSE.search(amount)):
        amount, request.from_period, request.to_period = amount[: match.start()], match[1], match[1]
    if subject and (match := re.fullmatch(r"(.*%) of all (?:the )?(.+)", amount, _FLAGS)):
        amount, request.base_column = match.groups()
    elif not subject and (match := _LEADING_AMOUNT.fullmatch(amount)):
        amount, subject = match[1], match[3] or "count"
        request.measure = "share" if "%" in amount else None
    elif match := re.fullmatch(r"(.*%) of (?:the )?(?:total|spend|spending)", amount, _FLAGS):
        amount, request.measure = match[1], "share"
    _parse_subject(subject, request, {normalize_text(column) for column in columns})
    if not request.column or not amount:
        raise InputError(f"{location}: cannot read {quote_text(text)}. {_LIMIT_FORMS}")
    request.bounds[_SIDES[(operator[1] if operator.groups() else operator[0]).lower()]] = amount
    return request


def extract_clauses(text: str, request: LimitRequest) -> str:
    """Record clauses such as "per year" and "for each COL", and return the remaining text."""
    if match := _CONFIDENCE_CLAUSE.search(text):
        request.confidence, text = match[1] or match[2], text.replace(match[0], "", 1)
    if match := _RANGE_CLAUSE.search(text):
        request.from_period, request.to_period = match["first"], match["last"] or match["until"]
        if word := (match["count"] or "").lower():
            numbers = {name: number for number, name in enumerate(_COUNT_WORDS, 1)}
            request.period_count = int(word[:9]) if word.isdecimal() else numbers.get(word, 0)
        text = text.replace(match[0], "", 1)
    text, count = _CARRY_OVER_CLAUSE.subn("", text)
    request.carry_over |= count > 0
    text, count = _PERIOD_CLAUSE.subn("", text)
    request.per_period |= count > 0 or request.carry_over
    if match := _FOR_EACH_CLAUSE.search(text):
        request.for_each, text = match[1].strip(), text[: match.start()]
    return text


def _parse_subject(subject: str, request: LimitRequest, column_keys: set[str]) -> None:
    def is_column(name: str) -> bool:
        return any(key.startswith(normalize_text(name).rstrip("*")) for key in column_keys)

    if not is_column(subject) and _FORMULA_KEYWORD.search(subject):
        request.column = subject
        request.per_period |= bool(re.search(rf"{_PERIOD_CLAUSE.pattern}$", subject, _FLAGS))
        return
    if not is_column(subject):
        subject = extract_clauses(subject, request)
    if not is_column(subject) and (match := _MEASURE_PREFIX.fullmatch(subject)):
        request.measure = "share" if match[1].lower() == "share" else "average"
        subject = match[2] or match[3]
    if not is_column(subject) and (match := re.fullmatch("(.+) where (.+)", subject, _FLAGS)):
        subject = match[1]
        request.conditions += parse_conditions(match[2], request.location)
    if not is_column(subject) and (match := re.fullmatch("(.+) weighted by (.+)", subject, _FLAGS)):
        subject, request.weight = match.groups()
    if not is_column(subject) and (match := re.fullmatch("(.+?) (?:in|on) (.+)", subject, _FLAGS)):
        subject, request.scope = match.groups()
    request.column = subject.strip()


def parse_conditions(text: str, location: str) -> list[Condition]:
    """Parse "area = north, south and kind != study". Values are split once they are known."""
    validate_length(text, location)
    conditions = []
    for part in _CONDITION_SEPARATOR.split(" ".join(text.split()).strip("; ")):
        match = _SYMBOL_CONDITION.fullmatch(part.strip()) or _WORD_CONDITION.fullmatch(part.strip())
        if match is None:
            raise InputError(
                f'{location}: cannot read the condition {quote_text(part)}. Write "area = north", '
                '"area = north, south" or "area != north".'
            )
        is_equal = match[2].lower() in ("=", "==", "in", "is")
        conditions.append(Condition(match[1].strip(), is_equal, match[3].strip()))
    return conditions


def parse_tail(text: str, location: str) -> Tail:
    """Parse "worst 10%", "low 10%", "high 5%" or a share by itself."""
    match = _TAIL.fullmatch(" ".join(text.split()))
    share = Decimal(match[2].replace(",", ".")).scaleb(-2 if match[3] else 0) if match else None
    if match is None or share is None or not 0 < share <= 1:
        raise InputError(
            f"{location}: cannot read the tail {quote_text(text)}. Write a share above 0% and up "
            'to 100%, as in "worst 10%", "low 10%" or "high 5%".'
        )
    word = (match[1] or "worst").lower()
    if word == "best":
        raise InputError(
            f"{location}: only the unfavourable tail can be optimised or limited. Write "
            f"{quote_text(re.sub('best', 'worst', text, flags=_FLAGS))}."
        )
    return Tail(None if word == "worst" else word.removesuffix("est"), share.normalize())


def split_tail(text: str) -> tuple[str, str] | None:
    """Split "worst 10% of profit" into the tail and the column, or return None."""
    match = _TAIL_OF_COLUMN.fullmatch(" ".join(text.split()))
    return (match[1], match[2]) if match else None


def is_formula(text: str) -> bool:
    """Test for an operator between spaces, or a keyword of formulas."""
    return bool(_FORMULA_SEPARATOR.search(text))


def list_formula_words(text: str) -> list[str]:
    """Return the pieces of a formula that may be columns, before the columns are known."""
    pieces = re.split(r"[(),\"]", _FORMULA_SEPARATOR.sub(",", text))
    return [piece.strip() for piece in pieces if re.search(r"[^\W\d_]", piece)]


def parse_rate(cell: Cell, noun: str) -> Number:
    """Parse "5%" or 0.05. `noun` says what it is, for errors."""
    rate = parse_typed_number(cell, NumberFormat("."))
    if rate.value >= 1 and rate.unit != "%":
        raise InputError(
            f"the {noun} {format_cell(rate.value)} means {format_cell(rate.value * 100)}%. Write "
            "it with a % sign."
        )
    return rate.value


def parse_share(cell: Cell, noun: str) -> Number:
    """Parse "50%" or 0.5, from 0 to 1. `noun` says what it is, for errors."""
    share = parse_typed_number(cell, NumberFormat(".")).value
    if not 0 <= share <= 1:
        raise InputError(
            f"{noun} lies between 0% and 100%, got {quote_text(format_cell(cell))}. Write it as "
            "50% or 0.5."
        )
    return share


def parse_profile(cell: Cell) -> Number | list[Number]:
    """Parse a number, or "40; 45" or "40/45" for a list by period."""
    parts = re.split(r"[;/]", cell) if isinstance(cell, str) else []
    if len(parts) < 2:
        return parse_typed_number(cell, NumberFormat(".")).value
    return [parse_typed_number(x.strip(), NumberFormat(".")).value for x in parts if x.strip()]


def validate_length(text: str, location: str) -> None:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"{location}: the text has more than {MAX_EXPRESSION_LENGTH:,} characters. Shorten it."
        )
