"""One portfolio of a front, in the user's terms."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Protocol

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name
from moportfolio.core.text import format_truncated_list
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.distributions import Distributions
from moportfolio.portfolio.schema.amounts import Label

_MAX_DISPLAYED_PROJECT_COUNT = 8
_STATISTIC_FORMAT = ".12g"  # removes the noise of floating-point sums


class UnknownColumnError(InputError, KeyError):
    """Also a KeyError, as callers of a dictionary expect."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message.


class _ColumnDict[T](dict[str, T]):
    def __missing__(self, name: str) -> T:
        error_message = (
            format_unknown_name("column", str(name), self) if self else "no column is listed."
        )
        raise UnknownColumnError(
            f"{error_message} front.totals(column) sums any column of the instance."
        )


class _PortfolioSource(Protocol):
    """What a portfolio reads from its front."""

    @property
    def instance(self) -> Instance: ...
    @property
    def bits(self) -> np.ndarray: ...
    @property
    def units(self) -> dict[str, np.ndarray]: ...
    @property
    def distributions(self) -> Distributions: ...
    def members(self, portfolio: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Portfolio:
    """Row `index` of a front. Its attributes are those of a portfolio in a JSON result."""

    _front: _PortfolioSource = field(repr=False)
    index: int

    @cached_property
    def projects(self) -> list[str]:
        """The ids of the chosen projects, in input order."""
        ids = self._front.instance.ids
        return [ids[index] for index in self._front.members(self.index).tolist()]

    @cached_property
    def totals(self) -> dict[str, Decimal]:
        """The total of each objective and each column that a limit sums."""
        columns, units = self._front.instance.columns, self._front.units
        return _ColumnDict(
            {name: columns[name].to_decimal(units[name][self.index]) for name in units}
        )

    @cached_property
    def schedule(self) -> dict[str, dict[str, Label]]:
        """Id to `option` and `start`, for each chosen project that has either."""
        return self._front.instance.get_schedule(self._front.bits[self.index])

    @cached_property
    def distribution(self) -> dict[str, dict[str, float]]:
        """The `mean`, `p10`, `p50` and `p90` of each uncertain column in use."""
        statistics = self._front.distributions.statistics
        return _ColumnDict({name: self._select_row(arrays) for name, arrays in statistics.items()})

    @cached_property
    def violation_probabilities(self) -> dict[str, float]:
        """The chance of violating each limit on an uncertain column, by its label."""
        return self._select_row(self._front.distributions.violation_probabilities)

    def _select_row(self, arrays: dict[str, np.ndarray]) -> dict[str, float]:
        return {
            key: float(format(array[self.index], _STATISTIC_FORMAT))
            for key, array in arrays.items()
        }

    def __repr__(self) -> str:
        totals = ", ".join(f"{name} {total:f}" for name, total in self.totals.items())
        projects = format_truncated_list(self.projects, _MAX_DISPLAYED_PROJECT_COUNT)
        return f"<Portfolio {self.index}: {totals}; {projects or 'no project'}>"
