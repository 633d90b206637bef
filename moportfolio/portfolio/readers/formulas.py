"""Parses a formula into metrics of the JSON format. Nothing is evaluated as code."""

import re
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from moportfolio.core.errors import (
    InputError,
    format_unknown_name,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.values import MAX_DIGITS, Number
from moportfolio.portfolio.readers.expressions import (
    FUNCTION_CALL,
    parse_conditions,
    parse_profile,
    parse_rate,
    parse_tail,
    validate_length,
)
from moportfolio.portfolio.readers.formula_scanner import FormulaScanner
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.schema.document import THRESHOLD_KEYS, Document

MAX_NESTING_DEPTH = 20
COEFFICIENT_DIGITS = 12  # of a quotient that is not a finite decimal

_NUMBER = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})\s*(%?)\s*(?=[-+*/)]|$)")
_TAIL = re.compile(r"((?:the )?(?:worst|lowest|highest|best) [\d.,]+ ?%) of\b", re.I)
_DRAWN_FROM = re.compile(r"drawn from\b", re.I)
_LARGEST = re.compile(r"(?:the )?largest\b", re.I)
_ONCE = re.compile(r"(?:counted )?once\b", re.I)
_CLAUSE = re.compile(
    r"(?:, ?)?\b(?:(?P<per_period>(?:per|for each|for every|in each|each|and) (?:year|period))"
    r"|(?P<for_each>for each|for every|in each|per)|(?P<where>where)"
    r"|(?P<weights>(?:weighted|divided) by)|discounted (?:at|by) (?P<discount_rate>-?[\d.,]*\d "
    r"?%?))"
    r"(?!\w)",
    re.I,
)
# The order in which a metric applies its keys. The others come first.
_STAGES = {
    **dict.fromkeys((*THRESHOLD_KEYS, "tail"), 1),
    **{"weights": 2, "aggregate": 3, "drawn_from": 4, "ratio": 4},
}

LinearForm = dict[str | None, Fraction]  # name to coefficient; None is the constant term


class Vocabulary(NamedTuple):
    """The names that a formula may use."""

    names: Sequence[str]  # columns and metrics
    fund_ids: Sequence[str] = ()
    group_columns: Sequence[str] = ()  # of the groups sheet
    cost_column: str | None = None  # what "cost" means if no column has that name


class GroupValues(NamedTuple):
    """A column that gives each group its weight or threshold. It is read with the projects."""

    column: str
    is_inverse: bool = False
    is_largest: bool = False  # whether the projects of a group may differ, and the largest counts


class Formula(NamedTuple):
    """Metrics whose `where` is a list of conditions as typed, and that may hold `GroupValues`."""

    metric: Document
    parts: dict[str, Document]  # the metrics that it names, each called by its own text


def parse_formula(text: str, vocabulary: Vocabulary, location: str) -> Formula:
    """Parse a formula such as "benefit - 1.2 * cost" or "min(benefit for each ward)".

    `location` says where it was typed, for errors.
    """
    validate_length(text, location)
    return _FormulaParser(FormulaScanner(text, location), vocabulary).parse_formula()


def extend_metric(metric: Document, keys: Document) -> Document:
    """Return `metric` with `keys`, which must apply after all that it has."""
    for key in keys:
        # `where` selects the projects of all steps, so it may be typed after them.
        stage = _STAGES["drawn_from"] if key == "where" else _STAGES.get(key, 1)
        if key in metric or any(_STAGES.get(other, 0) >= stage for other in metric):
            raise InputError(
                f"{quote_text(key.replace('_', ' '))} cannot apply to this part. Write it once, "
                'inside the brackets, as in "min(cap(benefit for each ward, 100))"'
            )
    return metric | keys


def convert_fraction(value: Fraction, digits: int = COEFFICIENT_DIGITS) -> Number:
    """Return `value` exactly if it is a finite decimal, and else with `digits` digits."""
    if value.denominator == 1:
        return value.numerator
    is_finite = 10**MAX_DIGITS % value.denominator == 0
    context = Context(prec=3 * MAX_DIGITS if is_finite else digits)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


def list_operands(metric: Document) -> list[str]:
    return list(metric.get("sum") or metric.get("ratio") or ())


class _FormulaParser:
    """A recursive-descent parser. "once" binds to one factor, and other clauses to a whole sum."""

    def __init__(self, scanner: FormulaScanner, vocabulary: Vocabulary) -> None:
        self._scanner, self._vocabulary = scanner, vocabulary
        self._group_columns = [x for x in vocabulary.group_columns if x not in vocabulary.names]
        self._names = [*vocabulary.names, *self._group_columns]
        self._parts: dict[str, Document] = {}
        self._has_threshold = False  # whether a comma ends the current argument

    def parse_formula(self) -> Formula:
        form = self._parse_expression(depth=0)
        if self._scanner.peek_character():
            self._scanner.raise_error("expected + or -")
        metrics, parts = [self._build_metric(form)], {}
        for metric in metrics:
            self._validate_metric(metric)
            for name in list_operands(metric):
                if name in self._parts and name not in parts:
                    parts[name] = self._parts[name]
                    metrics.append(parts[name])
        return Formula(metrics[0], dict(reversed(parts.items())))

    def _validate_metric(self, metric: Document) -> None:
        for name in list_operands(metric):
            if name in self._group_columns:
                self._scanner.raise_error(
                    f"{quote_text(name)} is a column of the groups. Write it after "
                    '"weighted by" or "divided by", or as the second part of "cap(…, …)"'
                )
            if "ratio" in self._parts.get(name, ()):
                self._scanner.raise_error(
                    "a column can only be multiplied or divided by a number. A ratio such as "
                    '"benefit / cost" must stand alone'
                )
        if metric.keys() & {"for_each", "per_period"} and not metric.keys() & {"once", *_STAGES}:
            self._scanner.raise_error(
                "it gives a total for each group or year. Say how they combine, as in "
                '"min(benefit for each ward)" or "max(cost per year)"'
            )

    def _build_metric(self, form: LinearForm) -> Document:
        terms = {name: convert_fraction(value) for name, value in form.items() if name is not None}
        if form.get(None) or not terms:
            self._scanner.raise_error(
                "every term needs a column; use count for an amount for each project"
            )
        name, *others = terms
        is_part = not others and terms[name] == 1 and name in self._parts
        return self._parts[name] if is_part else {"sum": terms}

    def _store_part(self, metric: Document, start: int) -> LinearForm:
        name = " ".join(self._scanner.text[start : self._scanner.offset].split())
        while name in self._names:
            name = f"({name})"
        self._parts[name] = metric
        return {name: Fraction(1)}

    def _extend_form(self, form: LinearForm, keys: Document, start: int) -> LinearForm:
        metric = self._build_metric(form)
        if "for_each" in keys and "ratio" in metric:
            numerator, denominator = metric["ratio"]
            metric = self._build_metric({numerator: Fraction(1)})
            keys = keys | {"weights": GroupValues(denominator, is_inverse=True)}
        operands = list_operands(metric)
        if "once" in keys and len(operands) == 1 and operands[0] in self._group_columns:
            return self._store_coverage(GroupValues(operands[0]), keys, start)
        try:
            return self._store_part(extend_metric(metric, keys), start)
        except InputError as error:
            self._scanner.raise_error(str(error))

    def _store_coverage(self, weights: GroupValues, keys: Document, start: int) -> LinearForm:
        """Count each group that a chosen project serves with its value of `weights`."""
        if "weights" in keys:
            self._scanner.raise_error(f"{quote_text(weights.column)} already weights each group")
        keys = {key: value for key, value in keys.items() if key != "once"}
        return self._store_part({"sum": {COUNT: 1}, **keys, "cap": 1, "weights": weights}, start)

    def _parse_group_values(self) -> GroupValues:
        scanner = self._scanner
        if (column := scanner.accept_name(self._names)) is not None:
            return GroupValues(column)
        is_largest = scanner.accept_pattern(_LARGEST) is not None
        return GroupValues(scanner.expect_name(self._names), is_largest=is_largest)

    def _parse_largest(self, start: int) -> LinearForm:
        scanner = self._scanner
        weights = GroupValues(scanner.expect_name(self._names), is_largest=True)
        keys = self._parse_clauses(allows_discount=False) if scanner.accept_pattern(_ONCE) else {}
        if "for_each" not in keys:
            scanner.raise_error(
                '"largest" needs a group, as in "largest population once for each system"'
            )
        return self._store_coverage(weights, keys, start)

    def _parse_expression(self, depth: int) -> LinearForm:
        scanner = self._scanner
        start, form = scanner.offset, self._parse_product(depth)
        while operator := scanner.accept_operator("+-"):
            for name, value in self._parse_product(depth).items():
                form[name] = form.get(name, Fraction()) + (value if operator == "+" else -value)
        if keys := self._parse_clauses():
            form = self._extend_form(form, keys, start)
            if scanner.peek_character() in ("+", "-", "*", "/"):
                scanner.raise_error("put brackets around the part to which the clause applies")
        return form

    def _parse_clauses(self, allows_discount: bool = True) -> Document:
        scanner, keys = self._scanner, Document()
        while match := scanner.accept_pattern(_CLAUSE):
            key = str(match.lastgroup)
            if key in keys:
                scanner.raise_error(f"{quote_text(match[0])} appears twice")
            if key == "discount_rate" and not allows_discount:
                scanner.offset = match.start()
                break
            match key:
                case "per_period":
                    keys[key] = True
                case "for_each":
                    keys[key] = scanner.expect_name(self._vocabulary.names)
                case "weights":
                    is_inverse = match[0].lower().endswith("divided by")
                    keys[key] = self._parse_group_values()._replace(is_inverse=is_inverse)
                case "where":
                    text = scanner.peek_argument()
                    text = text.rpartition(",")[0] or text if self._has_threshold else text
                    text = text[: end.start()] if (end := _CLAUSE.search(text)) else text
                    keys[key] = parse_conditions(text, scanner.location)
                    scanner.offset += len(text)
                case _:
                    with prefix_error_location(scanner.location):
                        keys[key] = parse_rate(match[key], "discount rate")
        return keys

    def _parse_product(self, depth: int) -> LinearForm:
        scanner = self._scanner
        start, form = scanner.offset, self._parse_factor(depth)
        while operator := scanner.accept_operator("*/"):
            end, factor = scanner.offset - 1, self._parse_factor(depth)
            if operator == "*" and form.keys() == {None}:
                form, factor = factor, form
            if operator == "/" and None not in form and None not in factor:
                numerator = self._name_form(form, scanner.text[start:end])
                denominator = self._name_form(factor, scanner.text[end + 1 : scanner.offset])
                form = self._store_part({"ratio": [numerator, denominator]}, start)
                continue
            if factor.keys() != {None}:
                scanner.raise_error("a column can only be multiplied or divided by a number")
            if operator == "/" and not factor[None]:
                scanner.raise_error("it divides by 0")
            scale = factor[None] if operator == "*" else 1 / factor[None]
            form = {name: value * scale for name, value in form.items()}
        return form

    def _name_form(self, form: LinearForm, text: str) -> str:
        """Return the name of the column or metric that equals `form`, which `text` spells."""
        if list(form.values()) == [1]:
            return str(next(iter(form)))
        name = " ".join(text.split())
        self._parts[name] = self._build_metric(form)
        return name

    def _parse_factor(self, depth: int) -> LinearForm:
        scanner = self._scanner
        if depth > MAX_NESTING_DEPTH:
            scanner.raise_error(f"it is nested more than {MAX_NESTING_DEPTH} levels deep")
        if sign := scanner.accept_operator("+-"):
            form = self._parse_factor(depth + 1)
            return {name: value if sign == "+" else -value for name, value in form.items()}
        start, form = scanner.offset, self._parse_primary(depth)
        if scanner.accept_pattern(_ONCE):
            keys = {"once": True, **self._parse_clauses(allows_discount=False)}
            if len(keys) == 1 and not self._has_threshold and scanner.peek_character():
                scanner.raise_error('"once" needs a group, as in "once for each system"')
            form = self._extend_form(form, keys, start)
        return form

    def _parse_primary(self, depth: int) -> LinearForm:
        scanner, start = self._scanner, self._scanner.offset
        if scanner.accept_operator("("):
            form = self._parse_argument(depth, has_threshold=False)
            scanner.expect_operator(")")
            return form
        if match := scanner.accept_pattern(_NUMBER):
            return {None: Fraction(match[1]) / (100 if match[2] else 1)}
        if (name := scanner.accept_name(self._names)) is not None:
            return {name: Fraction(1)}
        if match := scanner.accept_pattern(FUNCTION_CALL):
            return self._parse_function(match[1].lower(), depth, start)
        if scanner.accept_pattern(_LARGEST):
            return self._parse_largest(start)
        if scanner.accept_pattern(_DRAWN_FROM):
            return self._store_part({"drawn_from": self._parse_fund()}, start)
        if match := scanner.accept_pattern(_TAIL):
            tail = parse_tail(match[1], scanner.location)._asdict()
            form = self._extend_form(self._parse_factor(depth + 1), {"tail": tail}, start)
            if scanner.peek_character() in ("+", "-"):
                scanner.raise_error("put brackets around the tail, or around all that it is of")
            return form
        if self._vocabulary.cost_column and scanner.peek_name().lower() == "cost":
            scanner.offset += len("cost")
            return {self._vocabulary.cost_column: Fraction(1)}
        return {scanner.expect_name(self._names): Fraction(1)}

    def _parse_argument(self, depth: int, has_threshold: bool) -> LinearForm:
        outer, self._has_threshold = self._has_threshold, has_threshold
        form = self._parse_expression(depth + 1)
        self._has_threshold = outer
        return form

    def _parse_function(self, function: str, depth: int, start: int) -> LinearForm:
        scanner = self._scanner
        if function == "drawn":
            metric = {"drawn_from": self._parse_fund()}
            scanner.expect_operator(")")
            return self._store_part(metric, start)
        form = self._parse_argument(depth, has_threshold=function in THRESHOLD_KEYS)
        keys: Document = {"normalize": True}
        if function in THRESHOLD_KEYS:
            scanner.expect_operator(",")
            keys = {function: self._parse_threshold()}
        elif function in ("min", "max", "sum"):
            keys = {"aggregate": function}
            if not self._build_metric(form).keys() & {"for_each", "per_period"}:
                scanner.raise_error(f'{function} needs "for each COLUMN" or "per year"')
        scanner.expect_operator(")")
        return self._extend_form(form, keys, start)

    def _parse_threshold(self) -> Number | list[Number] | GroupValues:
        scanner = self._scanner
        text = scanner.peek_argument()
        if re.search(r"[^\W\d]", text):
            return self._parse_group_values()
        scanner.offset += len(text)
        with prefix_error_location(scanner.location):
            return parse_profile(text)

    def _parse_fund(self) -> str:
        scanner, fund_ids = self._scanner, self._vocabulary.fund_ids
        if not fund_ids:
            scanner.raise_error('there are no funds. List them on a sheet "funds"')
        if (fund_id := scanner.accept_name(fund_ids)) is None:
            scanner.raise_error(
                format_unknown_name("fund", scanner.peek_name(), fund_ids).rstrip(".?")
            )
        return fund_id
