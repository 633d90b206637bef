"""The conflict of an infeasible instance and its remedies, as data."""

from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from moportfolio.core.errors import quote_text
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.funds import Fund
from moportfolio.portfolio.model.instance import Limit, Rule
from moportfolio.portfolio.model.limits import Side
from moportfolio.portfolio.schema.amounts import Label

INCOMPLETE_NOTE = (
    "the analysis was cut short: the conflict may list more than is needed, "
    "and remedies may be missing or larger than needed"
)
_NOUN_PREFIXES = ("rule ", "the ", "--")


class BoundChange(NamedTuple):
    """A new `value` for the bound that the document states for one side of `limit`."""

    limit: Limit
    side: Side
    value: Decimal

    def __str__(self) -> str:
        return self.format_change()

    def format_change(self, periods: str = "", states_value: bool = True) -> str:
        """Describe the change; `periods` replaces the limit's own period."""
        limit, stated = self.limit, self.limit.get_stated_bound(self.side)
        distance = convert_fraction(abs(Fraction(self.value) - Fraction(stated or 0)))
        subject = f"{limit.entry_label} {periods}" if periods else limit.bound_label or limit.label
        if limit.min is not None and limit.max is not None:
            subject = f"the {self.side}imum of {subject}"
        verb = "raise" if self.side == "max" else "lower"
        return f"{verb} {subject} by {distance:f}" + f", to {self.value:f}" * states_value


class FundChange(NamedTuple):
    """A new `value` for what a fund has available, in one period or over the whole plan."""

    fund: Fund
    period_index: int | None
    period: Label | None
    distance: Decimal
    value: Decimal

    def __str__(self) -> str:
        period = "" if self.period is None else f" in {format_cell(self.period)}"
        subject = f"the fund {quote_text(self.fund.name)}{period}"
        return f"raise {subject} by {self.distance:f}, to {self.value:f}"


class Remedy(NamedTuple):
    """Changes that together make the instance feasible. Each remedy is sufficient alone."""

    bound_changes: tuple[BoundChange, ...] = ()
    removed_rules: tuple[Rule, ...] = ()
    fund_changes: tuple[FundChange, ...] = ()
    is_uniform: bool = False  # whether `bound_changes` move every period of a limit equally

    def to_edits(self) -> dict[str, Any]:
        """Return the keywords of `Instance.replace` that apply this remedy."""
        return {
            "bounds": [
                change.limit.get_address() | {"side": change.side, "value": change.value}
                for change in self.bound_changes
            ]
            + [
                {"fund": change.fund.id, "period": change.period_index, "value": change.value}
                for change in self.fund_changes
            ],
            "remove_rules": [rule.index for rule in self.removed_rules if rule.index is not None],
        }

    def __str__(self) -> str:
        removals = (f"drop {_format_rule(rule.label)}" for rule in self.removed_rules)
        if self.is_uniform:
            return self.bound_changes[0].format_change(
                "in every period", len({change.value for change in self.bound_changes}) == 1
            )
        return "; and ".join([*removals, *map(str, (*self.bound_changes, *self.fund_changes))])


def _format_rule(label: str) -> str:
    """A user's own name for a rule, such as "a needs b", does not read as a noun."""
    return label if label.startswith(_NOUN_PREFIXES) else f"the rule ({label})"


class Diagnosis(NamedTuple):
    """Limits and rules that cannot hold together, and the remedies."""

    conflict: tuple[Limit | Rule, ...]
    remedies: tuple[Remedy, ...]
    is_complete: bool = True  # false if the conflict may not be minimal or remedies are missing

    def format_conflict(self) -> tuple[str, ...]:
        """Return the labels of the conflict."""
        return tuple(condition.label for condition in self.conflict)

    def format_remedies(self) -> tuple[str, ...]:
        """Return the remedies as text, followed by a note if the analysis is incomplete."""
        return (*map(str, self.remedies), *([] if self.is_complete else [INCOMPLETE_NOTE]))
