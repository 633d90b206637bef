"""The MPS format, free or fixed, and MOP, which is MPS with an N row for each objective.

HiGHS drops every N row after the first, reads "OBJSENSE MAXIMIZE" as minimisation, and ends a
section at a variable that is named like one. So it is given a checked copy, in which each N row is
a G row and every name is an index. It still interprets the numbers, ranges, markers and bounds.
"""

import io
import re
from collections.abc import Callable
from decimal import Context, Decimal
from itertools import batched

import numpy as np

from moportfolio.core.errors import InputError, format_quoted_list, format_suggestion, quote_text
from moportfolio.formats.values import MAX_DIGITS, Sense
from moportfolio.portfolio.readers.models.highs_reader import (
    ParsedModel,
    create_quadratic_error,
    run_reader,
)
from moportfolio.portfolio.readers.models.linear_model import LinearObjective, validate_model_size

# Comments that `export` writes for what MOP cannot say. After the first comes an N row's name: the
# objective is its negative, in the other sense. After the second come a name and a number, of which
# the row's coefficients are multiples; floats alone would break ties.
NEGATION_COMMENT, UNIT_COMMENT = "negated objective:", "objective unit:"

_QUADRATIC_SECTIONS = ("QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX")
_UNSUPPORTED_SECTIONS = ("SOS", "SETS", "CSECTION", "INDICATORS", "GENCONS", "PWLOBJ", "LAZYCONS")
_SENSES: dict[str, Sense] = {
    **dict.fromkeys(("MAX", "MAXIMIZE", "MAXIMISE"), "max"),
    **dict.fromkeys(("MIN", "MINIMIZE", "MINIMISE"), "min"),
}
# The sides that each type of bound sets.
_BOUNDS_WITH_VALUE = {"LO": "L", "LI": "L", "UP": "U", "UI": "U", "SC": "U", "SI": "U", "FX": "LU"}
_BOUNDS = _BOUNDS_WITH_VALUE | {"MI": "L", "PL": "U", "FR": "LU", "BV": "LU"}
_FIXED_FIELDS = ((1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61))
_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eEdD][+-]?[0-9]{1,3})?")
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
# PuLP marks maximisation only by this comment. Since version 4, whose exponents have no plus sign
# or leading zero, it also negates the objective.
_PULP_MAXIMIZE = "*SENSE:Maximize"
_PULP_4_NUMBER = re.compile(r"\.[0-9]{12}e(?:[0-9]|-[1-9])")
_INFINITE_BOUND = 1e20  # HiGHS takes a bound of this magnitude for an infinite one
_DUMMY_OBJECTIVE = "objective"


def parse_mps(text: str) -> ParsedModel:
    scanner = _Scanner()
    scanner.scan_lines(text)
    model, types, _ = run_reader("\n".join(scanner.lines) + "\n", ".mps", _DUMMY_OBJECTIVE)
    sense, negated, notes = scanner.sense or "min", scanner.negated_rows, scanner.notes
    free_rows = scanner.free_rows
    senses = dict.fromkeys(free_rows, sense)
    if scanner.has_pulp_comment and scanner.sense is None and free_rows:
        first = next(iter(free_rows))
        if _PULP_4_NUMBER.search(text):
            negated.add(first)
        else:
            senses[first] = "max"
        notes.append(f"{quote_text(first)} is maximised, as PuLP's comment in the file says.")
    objectives = []
    for name, index in free_rows.items():
        coefficients = model.matrix[[index]].toarray()[0]
        objective = LinearObjective(name, senses[name], coefficients, -model.row_lower[index])
        if name in negated:
            objective = objective.reverse_sense()
        objectives.append(_restore_multiples(objective, scanner.units.get(name)))
    names = list(scanner.columns)
    if defaults := [
        name
        for name, upper in zip(names, model.upper, strict=True)
        if upper == 1 and ("BOUNDS", name, "U") not in scanner.entries
    ]:
        notes.append(
            f"Integer variables without bounds are binary: {format_quoted_list(defaults)}."
        )
    kept = {name: index for name, index in scanner.rows.items() if name not in free_rows}
    indices = np.array(list(kept.values()), int)
    model = model._replace(
        variable_names=names,
        objectives=objectives,
        row_names=list(kept),
        matrix=model.matrix[indices],
        row_lower=model.row_lower[indices],
        row_upper=model.row_upper[indices],
    )
    return ParsedModel(model, types, notes)


def _restore_multiples(objective: LinearObjective, unit: Decimal | None) -> LinearObjective:
    """Return `objective` in exact multiples of `unit`, if that is what its floats stand for."""
    if unit is None:
        return objective
    counts = np.rint(objective.coefficients / float(unit))
    if not np.allclose(counts * float(unit), objective.coefficients, rtol=1e-15, atol=0):
        return objective
    context = Context(prec=MAX_DIGITS)
    exact = [context.multiply(int(count), unit) for count in counts]
    return objective._replace(coefficients=np.array(exact, object))


class _Scanner:
    """Checks each line of a file, and collects the `lines` of its copy."""

    def __init__(self) -> None:
        self.lines = ["NAME"]
        self.rows: dict[str, int] = {}
        self.free_rows: dict[str, int] = {}
        self.columns: dict[str, int] = {}
        self.entries: set[tuple[str, str, str]] = set()  # section, name, and the side of a bound
        self.sense: Sense | None = None
        self.negated_rows: set[str] = set()
        self.units: dict[str, Decimal] = {}
        self.has_pulp_comment = False
        self.notes: list[str] = []
        self._section = ""
        self._set_names: dict[str, str] = {}
        self._column = ""
        self._column_rows: set[str] = set()
        self._is_fixed = False
        self._scanners: dict[str, Callable[[list[str]], None]] = {
            "NAME": self._reject_line,
            "OBJSENSE": self._scan_sense,
            "OBJNAME": lambda fields: None,  # every N row is an objective
            "ROWS": self._scan_row,
            "COLUMNS": self._scan_column,
            "RHS": self._scan_row_values,
            "RANGES": self._scan_row_values,
            "BOUNDS": self._scan_bound,
            "ENDATA": self._reject_line,
            **dict.fromkeys(_QUADRATIC_SECTIONS, self._reject_quadratic_term),
        }

    def scan_lines(self, text: str) -> None:
        for number, line in enumerate(io.StringIO(text), 1):
            try:
                if line.startswith("*"):
                    self._scan_comment(line.rstrip())
                elif fields := line.split():
                    self._scan_line(line, fields)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
        if self._section != "ENDATA":
            raise InputError("the file ends before ENDATA. Copy or write it again.")

    def _scan_comment(self, line: str) -> None:
        self.has_pulp_comment |= line == _PULP_MAXIMIZE
        if match := re.fullmatch(rf"\* {NEGATION_COMMENT} (\S+)", line):
            self.negated_rows.add(match[1])
        if match := re.fullmatch(rf"\* {UNIT_COMMENT} (\S+) ([1-9]\.[0-9]+e[+-][0-9][0-9]?)", line):
            self.units[match[1]] = Decimal(match[2])

    def _scan_line(self, line: str, fields: list[str]) -> None:
        keyword = fields[0].upper()
        may_be_header = len(fields) == 1 or (len(fields) == 2 and not line[0].isspace())
        if may_be_header and keyword in _UNSUPPORTED_SECTIONS:
            raise InputError(f"the section {keyword} is not supported. Write it as linear rows.")
        if (may_be_header and keyword in self._scanners) or (keyword, self._section) == (
            "NAME",
            "",
        ):
            self._start_section(keyword, fields[1:])
            return
        # A space in a row's name shows that the fields have fixed positions.
        self._is_fixed |= (
            self._section == "ROWS" and len(fields) in (3, 4) and not line[12:].strip()
        )
        if self._is_fixed and self._section != "OBJSENSE" and "'MARKER'" not in fields:
            fields = [field for start, end in _FIXED_FIELDS if (field := line[start:end].strip())]
        self._scanners.get(self._section, self._reject_line)(fields or line.split())

    def _start_section(self, keyword: str, arguments: list[str]) -> None:
        if self._section == "ENDATA":
            self._reject_line([keyword])
        self._section = keyword
        if keyword == "OBJSENSE" and arguments:
            self._scan_sense(arguments)
        elif keyword in ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA"):
            self._add_entry("", keyword, "", f"the section {keyword}")
            self.lines.append(f"ROWS\n N {_DUMMY_OBJECTIVE}" if keyword == "ROWS" else keyword)

    def _reject_line(self, fields: list[str]) -> None:
        expected = {"ENDATA": "nothing after ENDATA", "": "NAME or ROWS", "NAME": "ROWS"}.get(
            self._section, f"an entry of {self._section} or another section"
        )
        raise InputError(
            f"expected {expected}, found {quote_text(' '.join(fields))}. Check that the file is "
            "in the MPS format."
        )

    def _reject_quadratic_term(self, fields: list[str]) -> None:
        raise create_quadratic_error(fields[:2])

    def _scan_sense(self, fields: list[str]) -> None:
        if self.sense or len(fields) > 1 or fields[0].upper() not in _SENSES:
            raise InputError(
                f"OBJSENSE takes MAX or MIN once, found {quote_text(' '.join(fields))}. Give each "
                "objective its own sense with --maximize and --minimize."
            )
        self.sense = _SENSES[fields[0].upper()]

    def _scan_row(self, fields: list[str]) -> None:
        kind = fields[0].upper()
        has_priority = kind == "N" and len(fields) == 6  # Gurobi's priority, weight and tolerances
        if kind not in ("N", "L", "G", "E") or not (len(fields) == 2 or has_priority):
            self._reject_line(fields)
        name = fields[1]
        if name in self.rows:
            raise InputError(f"two rows are named {quote_text(name)}. Rename one.")
        if has_priority:
            if _validate_number(fields[3]).startswith("-"):
                self.negated_rows.add(name)
            self.notes.append(f"The priority and weight of {quote_text(name)} are not used.")
        self.rows[name] = index = len(self.rows)
        if kind == "N":
            self.free_rows[name] = index
        validate_model_size(0, len(self.rows) - len(self.free_rows))
        self.lines.append(f" {'G' if kind == 'N' else kind} r{index}")

    def _scan_column(self, fields: list[str]) -> None:
        if fields[-2:] in (["'MARKER'", "'INTORG'"], ["'MARKER'", "'INTEND'"]):
            self.lines.append(f" marker 'MARKER' {fields[-1]}")
            return
        if len(fields) not in (3, 5):
            self._reject_line(fields)
        name = fields[0]
        if name != self._column:
            if name in self.columns:
                raise InputError(
                    f"the entries of the variable {quote_text(name)} are not consecutive. "
                    "Move them together."
                )
            self._column, self._column_rows = name, set()
            self._add_column(name)
        for row, value in batched(fields[1:], 2, strict=True):
            if row in self._column_rows:
                raise InputError(
                    f"{quote_text(name)} has two coefficients in {quote_text(row)}. Keep one."
                )
            self._column_rows.add(row)
            index = self._get_row_index(row)
            self.lines.append(f" x{len(self.columns) - 1} r{index} {_validate_number(value)}")

    def _scan_row_values(self, fields: list[str]) -> None:
        if not 2 <= len(fields) <= 5:
            self._reject_line(fields)
        if len(fields) % 2:
            self._validate_set_name(fields.pop(0))
        for row, value in batched(fields, 2, strict=True):
            index, is_free = self._get_row_index(row), row in self.free_rows
            if is_free and self._section == "RANGES":
                raise InputError(f"the objective {quote_text(row)} has a range. Remove it.")
            self._add_entry(self._section, row, "", f"the {self._section} of {quote_text(row)}")
            self.lines.append(f" set r{index} {_validate_number(value, not is_free)}")

    def _scan_bound(self, fields: list[str]) -> None:
        kind, *arguments = fields
        kind = kind.upper()
        # Some writers give a value to a type that needs none.
        has_value = kind in _BOUNDS_WITH_VALUE or len(arguments) == 3
        if kind not in _BOUNDS or not 1 <= len(arguments) - has_value <= 2:
            self._reject_line(fields)
        value = _validate_number(arguments.pop(), True) if has_value else ""
        name = arguments.pop()
        if arguments:
            self._validate_set_name(arguments[0])
        if name not in self.columns:  # Some writers list a variable without coefficients only here.
            self._add_column(name)
            self.notes.append(f"{quote_text(name)} has a bound, but is in no row.")
        for side in _BOUNDS[kind]:
            self._add_entry("BOUNDS", name, side, f"a bound of {quote_text(name)}")
        self.lines.append(f" {kind} set x{self.columns[name]} {value}")

    def _add_column(self, name: str) -> None:
        self.columns[name] = len(self.columns)
        validate_model_size(len(self.columns), 0)

    def _add_entry(self, section: str, name: str, side: str, description: str) -> None:
        if (section, name, side) in self.entries:
            raise InputError(f"{description} is given twice. Keep one.")
        self.entries.add((section, name, side))

    def _get_row_index(self, name: str) -> int:
        if name not in self.rows:
            raise InputError(
                f"there is no row {quote_text(name)}.{format_suggestion(name, self.rows)} "
                "List every row under ROWS."
            )
        return self.rows[name]

    def _validate_set_name(self, name: str) -> None:
        if (first := self._set_names.setdefault(self._section, name)) != name:
            raise InputError(
                f"{self._section} has two sets, {quote_text(first)} and {quote_text(name)}. "
                "Keep one."
            )


def _validate_number(text: str, may_be_infinite: bool = False) -> str:
    if _NUMBER.fullmatch(text):
        if not may_be_infinite and abs(float(text.lower().replace("d", "e"))) >= _INFINITE_BOUND:
            raise InputError(f"{quote_text(text)} is too large. Use a larger unit.")
        return text
    if may_be_infinite and _INFINITY.fullmatch(text):
        return "-1e30" if text.startswith("-") else "1e30"
    raise InputError(f"{quote_text(text)} is not a number. Write it plainly, such as 12000.5.")
