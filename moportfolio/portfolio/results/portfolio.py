"""One portfolio of a front, in the user's terms."""

from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Protocol

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name
from moportfolio.core.text import format_truncated_list
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance, validate_has_amounts
from moportfolio.portfolio.results.distributions import Distributions
from moportfolio.portfolio.results.totals import compute_exact_totals
from moportfolio.portfolio.schema.amounts import Label
lazy from moportfolio.portfolio.results.cells import CellValue, list_cells
lazy from moportfolio.portfolio.results.funding import compute_funding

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


def compute_ratios(
    instance: Instance, numerator: str, denominator: str, bits: np.ndarray
) -> list[Decimal | None]:
    """Return the ratio of two columns' totals for each row of `bits`; None where it has none."""
    validate_has_amounts("ratios", instance)
    columns = instance.get_column(numerator), instance.get_column(denominator)
    scale = Fraction(columns[1].denominator, columns[0].denominator)
    totals = (total.tolist() for total in compute_exact_totals(instance, columns, bits))
    return [convert_fraction(scale * x / y) if y else None for x, y in zip(*totals, strict=True)]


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
        """Id to `option`, `start` and `quantity`, for each chosen project that has any."""
        return self._front.instance.get_schedule(self._front.bits[self.index])

    @cached_property
    def funding(self) -> dict[str, dict[str, Decimal | list[Decimal]]]:
        """Id to fund to amount, or to a list by period. Funds are drawn in the order listed."""
        validate_has_amounts("funding", self._front.instance)
        return compute_funding(self._front.instance, self._front.bits[self.index]).by_project

    @cached_property
    def ratios(self) -> dict[str, Decimal | None]:
        """The value of each metric that is a ratio; None where its denominator is 0."""
        instance, bits = self._front.instance, self._front.bits[self.index, None]
        metrics = instance.ratio_metrics.items()
        return {name: compute_ratios(instance, x, y, bits)[0] for name, (x, y) in metrics}

    def list_cells(self, metric: str) -> list[CellValue]:
        """Return the total and the value of each group and period of a metric with cells."""
        validate_has_amounts("list_cells", self._front.instance)
        return list_cells(self._front.instance, metric, self._front.bits[self.index])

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
