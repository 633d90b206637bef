"""The textbook MILP of a plan with starts, options, quantities, funds, cells or tails.

Everything is read from the JSON form of the instance, so no arithmetic is shared with the solver.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from moportfolio.baselines.portfolio.algebra import (
    CONSTANT,
    Expression,
    ModelBuilder,
    Rational,
    scale_expression,
    sum_expressions,
)
from moportfolio.baselines.portfolio.choices import (
    Choice,
    create_choices,
    filter_choices,
    group_choices,
    parse_rational,
    reject_keys,
)
from moportfolio.baselines.portfolio.scoring import UnsupportedInstanceError
from moportfolio.baselines.portfolio.totals import TotalBuilder
from moportfolio.portfolio.schema.defaults import DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import RULE_KINDS, Document

_ONE: Expression = {CONSTANT: 1}


class PlanModel:
    """A plan's `model`, and `filter_feasible`, which evaluates its solutions exactly."""

    def __init__(self, document: Document) -> None:
        reject_keys(document, "current", "escalation")
        if any(link.keys() - {"between"} for link in document.get("links", ())):
            reject_keys(document, "links")
        if document.get("metrics") or any("column" in row for row in document.get("limits", ())):
            reject_keys(document, "constants")  # Elsewhere they only shift an objective.
        self._builder = builder = ModelBuilder()
        self._periods = document.get("periods", [])
        self.choices_by_key = create_choices(builder, document)
        self._choices = list(self.choices_by_key.values())
        self._projects = group_choices(self._choices, "id")
        for key, choices in self._projects.items():
            if len(choices) > 1 or choices[0].has_minimum:
                builder.add_constraint(self._count_projects([key]), _ONE)
        self._totals = TotalBuilder(builder, document, self._choices)
        for name, sense in document.get("objectives", DEFAULT_OBJECTIVES).items():
            sign = 1 if sense == "max" else -1
            total = self._totals.build_total(name, self._choices, None, sign)
            builder.add_objective(scale_expression(sign, total))
        for key, column in (("budget", "cost"), ("max_projects", "count")):
            if key in document:
                self._add_limit({"column": column, "max": document[key]})
        for limit in document.get("limits", ()):
            self._add_limit(limit)
        for rule in document.get("rules", ()):
            for smaller, larger in self._list_rule_rows(rule):
                builder.add_constraint(smaller, larger)
        self.model = builder.build_model()
        self.filter_feasible = builder.filter_feasible

    def encode_plan(self, ids: Iterable[str], schedule: Mapping[str, Document]) -> np.ndarray:
        """Return the decisions of a portfolio's `projects` and `schedule`."""
        decisions = np.zeros(len(self._choices), np.int64)
        for key in ids:
            entry = schedule.get(key, {})
            choice = self.choices_by_key[key, entry.get("option"), entry.get("start")]
            decisions[choice.index] = parse_rational(entry.get("quantity", 1)) // choice.step
        return decisions

    def _add_limit(self, limit: Document) -> None:
        reject_keys(limit, "confidence")
        if limit.get("measure") == "average":
            raise UnsupportedInstanceError("it does not support averages in this kind of model.")
        if "coefficients" in limit:
            groups: list[list[Choice]] = [[]]
        else:
            choices, key = filter_choices(self._choices, limit.get("where")), limit.get("for_each")
            groups = list(group_choices(choices, key).values()) if key else [choices]
        column = limit.get("column") or "count"
        for choices in groups:
            for periods, sign, bound in self._list_bounds(limit):
                if "coefficients" in limit:
                    total = self._build_row(limit["coefficients"])
                else:
                    total = self._totals.build_total(column, choices, periods, sign)
                whole = _ONE
                if limit.get("measure") == "share":
                    whole = self._totals.build_total(column, self._choices, periods, -sign)
                self._builder.add_constraint(
                    scale_expression(sign * bound, whole), scale_expression(sign, total)
                )

    def _build_row(self, coefficients: Mapping[str, Any]) -> Expression:
        return {
            choice.index: parse_rational(coefficient) * choice.step
            for key, coefficient in coefficients.items()
            for choice in self._projects[key]
        }

    def _list_bounds(self, limit: Document) -> Iterator[tuple[range | None, int, Rational]]:
        """Yield the periods, 1 for a minimum or -1 for a maximum, and the bound of each row."""
        window = None
        if limit.keys() & {"from_period", "to_period"}:
            reject_keys(limit, "per_period")
            first = self._periods.index(limit.get("from_period", self._periods[0]))
            window = range(
                first, self._periods.index(limit.get("to_period", self._periods[-1])) + 1
            )
        for side, sign in (("min", 1), ("max", -1)):
            if (value := limit.get(side)) is None:
                continue
            if not limit.get("per_period"):
                yield window, sign, parse_rational(value)
                continue
            bounds = value if isinstance(value, list) else [value] * len(self._periods)
            for index in range(len(bounds)):
                first = 0 if side == "max" and limit.get("carry_over") else index
                if None not in (summed := bounds[first : index + 1]):
                    yield range(first, index + 1), sign, sum(map(parse_rational, summed))

    def _count_projects(self, ids: Iterable[str]) -> Expression:
        return _count_choices(choice for key in ids for choice in self._projects[key])

    def _list_rule_rows(self, rule: Document) -> Iterator[tuple[Expression, Expression]]:
        """Yield pairs (smaller, larger)."""
        reject_keys(rule, "if_succeeds")
        (kind,) = rule.keys() & RULE_KINDS
        ids = list(dict.fromkeys(rule[kind]))
        counts = [self._count_projects([key]) for key in ids]
        subjects = self._projects[rule["project"]] if "project" in rule else []
        if rule.get("option") is not None:
            subjects = [choice for choice in subjects if choice.option == rule["option"]]
        subject, total = _count_choices(subjects), sum_expressions(counts)
        match kind:
            case "include":
                yield from ((_ONE, count) for count in counts)
            case "exclude":
                yield total, {}
            case "requires":
                yield from ((subject, count) for count in counts)
            case "requires_any":
                yield subject, total
            case "at_most_one":
                yield total, _ONE
            case "exactly_one":
                yield from ((total, _ONE), (_ONE, total))
            case "all_or_none":
                yield from pairwise(counts + counts[:1])
            case "after":
                for key in ids:
                    yield from _list_precedence_rows(
                        subjects, self._projects[key], rule.get("lag", 0)
                    )
            case _:
                raise UnsupportedInstanceError(f'it does not support the rule "{kind}".')


def _count_choices(choices: Iterable[Choice]) -> Expression:
    return sum_expressions(choice.indicator for choice in choices)


def _list_precedence_rows(
    successors: list[Choice], predecessors: list[Choice], lag: int
) -> Iterator[tuple[Expression, Expression]]:
    """The strong time-indexed form: to have started by a period needs the other to have ended."""
    ends = [(choice, choice.compute_end_index() + lag) for choice in predecessors]
    for period in sorted({choice.start_index for choice in successors}):
        yield (
            _count_choices(choice for choice in successors if choice.start_index <= period),
            _count_choices(choice for choice, end in ends if end <= period),
        )
