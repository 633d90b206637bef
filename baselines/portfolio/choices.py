"""The decision variables of a plan: one for each project, option and start."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any

from moportfolio.baselines.portfolio.algebra import Expression, ModelBuilder, Rational
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.portfolio.schema.document import Document


def parse_rational(number: Any) -> Rational:
    """A float stands for the decimal that it prints as."""
    return number if type(number) is int else Fraction(str(number))


def wrap_in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_given(entry: Document, key: str) -> bool:
    return entry.get(key) not in (None, [], {}) and entry[key] is not False


def reject_keys(entry: Document, *keys: str) -> None:
    for key in keys:
        if is_given(entry, key):
            raise UnsupportedInstanceError(f'it does not support "{key}" in this kind of model.')


class Choice:
    """A project with one option and start. Its variable is 0 or 1, or its quantity in steps."""

    def __init__(
        self, builder: ModelBuilder, columns: Document, option: Any, start_index: int
    ) -> None:
        self._builder, self.columns = builder, columns
        self.option, self.start_index = option, start_index
        quantity = columns.get("quantity")
        self._quantity: Document = quantity if isinstance(quantity, dict) else {"max": 1}
        self.step = parse_rational(self._quantity.get("step", 1))
        lowest, remainder = divmod(parse_rational(self._quantity.get("min", self.step)), self.step)
        if remainder:
            raise UnsupportedInstanceError(
                'it needs a quantity\'s "min" to be a multiple of "step".'
            )
        self._range = (
            int(lowest) or 1,
            int(parse_rational(self._quantity["max"]) // self.step) or -1,
        )
        self.index = builder.add_decision(min(self._range[0], 0), max(self._range[1], 0))

    @property
    def has_minimum(self) -> bool:
        """Whether the variable skips values next to 0, which only its `indicator` enforces."""
        return self._range[0] > 1 or self._range[1] < -1

    @cached_property
    def indicator(self) -> Expression:
        """1 if the choice is made, and otherwise 0."""
        lowest, highest = self._range
        if lowest == highest == 1:
            return {self.index: 1}
        if lowest < 0 < highest:
            raise UnsupportedInstanceError("it cannot count a quantity that has both signs.")
        index = self._builder.add_auxiliary(0, 1, lambda values: values[self.index] != 0, True)
        self._builder.add_constraint({index: lowest}, {self.index: 1})
        self._builder.add_constraint({self.index: 1}, {index: highest})
        return {index: 1}

    def get_multiplier(self, column: str) -> Expression:
        """Return what the amounts of `column` are multiplied by."""
        is_fixed = column == "count" or column in self._quantity.get("fixed_columns", ())
        return self.indicator if is_fixed else {self.index: self.step}

    def list_amounts(self, column: str, scenario_index: int) -> list[Any]:
        """Return the amount in each period from the start on."""
        value = self.columns.get(column, int(column == "count"))
        if isinstance(value, dict):
            if value.keys() != {"scenarios"}:
                raise UnsupportedInstanceError(
                    f'it needs numbers or explicit scenarios in the column "{column}".'
                )
            value = value["scenarios"][scenario_index]
        return wrap_in_list(value)

    def compute_end_index(self) -> int:
        duration = self.columns.get("duration")
        return self.start_index + int(
            len(self.list_amounts("cost", 0)) if duration is None else duration
        )


def create_choices(builder: ModelBuilder, document: Document) -> dict[tuple[Any, ...], Choice]:
    """Return the choices by id, option and start; the last two are None where there are none."""
    periods, choices = document.get("periods") or [None], {}
    for project in document["projects"]:
        for option in project["options"] if isinstance(project.get("options"), list) else [{}]:
            columns = project | option | {"id": project["id"]}
            for start in columns.get("starts", periods[:1]) if document.get("periods") else periods:
                key = project["id"], option.get("id"), start
                choices[key] = Choice(builder, columns, key[1], periods.index(start))
    return choices


def filter_choices(choices: list[Choice], where: Mapping[str, Any] | None) -> list[Choice]:
    for column, condition in (where or {}).items():
        choices = [item for item in choices if _matches(item.columns.get(column), condition)]
    return choices


def group_choices(choices: Iterable[Choice], column: str) -> dict[Any, list[Choice]]:
    """Return the choices with each value or tag of `column`; None has those without one."""
    groups = defaultdict(list)
    for choice in choices:
        for tag in dict.fromkeys(wrap_in_list(choice.columns.get(column)) or [None]):
            groups[tag].append(choice)
    return groups


def _matches(value: Any, condition: Any) -> bool:
    if isinstance(condition, dict):
        return not _matches(value, condition["not"])
    return any(tag in wrap_in_list(condition) for tag in wrap_in_list(value))
