"""The unfunded cost of a fund network as a linear program in its flows, for export."""

from typing import NamedTuple

import numpy as np

from moportfolio.portfolio.formulation.sparse_rows import SparseRows
from moportfolio.portfolio.model.funds import FundNetwork


class FlowTerm(NamedTuple):
    """Stands in for a `ConvexTerm` in `build_milp`. No kernel takes it."""

    column_index: int
    coefficients: np.ndarray  # int64 (variable_count, class_count * period_count): the demands
    constants: np.ndarray  # int64 (fund_count * period_count,): the supplies
    network: FundNetwork
    total_weight: int = 1

    @property
    def column_count(self) -> int:
        payment_count = np.count_nonzero(self.network.shares) * self.network.costs.shape[1]
        return int(2 * self.coefficients.shape[1] + payment_count)

    def compute_upper_bound(self) -> int:
        return int(self.coefficients.sum())

    def build_epigraph(self, first_column: int) -> tuple[np.ndarray, SparseRows]:
        """Return the costs and rows of an LP whose minimum is the unfunded cost.

        Its columns, from `first_column` on, are each demand, its unfunded part, and the payments.
        """
        network, count = self.network, self.coefficients.shape[1]
        period_count, demands = network.costs.shape[1], np.arange(count)
        classes, funds, periods = (
            (network.shares != 0)[:, :, None].repeat(period_count, 2).nonzero()
        )
        payments = first_column + 2 * count + np.arange(len(funds))
        paid_demands, share_rows = (
            classes * period_count + periods,
            3 * count + np.arange(len(funds)),
        )
        variables, owners = self.coefficients.nonzero()
        amounts, first_fund_row = self.coefficients[variables, owners], 3 * count + len(funds)
        # A payment counts against its own period's supply, and with carry-over each later one's.
        lags = np.arange(period_count) - periods[:, None]
        is_counted = np.where(network.is_carried[funds, None], lags >= 0, lags == 0)
        counted, counted_periods = (is_counted & ~network.is_unlimited[funds]).nonzero()
        supplies = self.constants.reshape(-1, period_count)
        supplies = np.where(network.is_carried[:, None], supplies.cumsum(axis=1), supplies)
        triplets = [
            (owners, variables, amounts),
            (demands, first_column + demands, -1),
            (count + owners, variables, -amounts),
            (count + demands, first_column + demands, 1),
            (2 * count + demands, first_column + demands, 1),
            (2 * count + demands, first_column + count + demands, -1),
            (2 * count + paid_demands, payments, -1),
            (share_rows, payments, network.share_denominator),
            (share_rows, first_column + paid_demands, -network.shares[classes, funds].astype(int)),
            (
                first_fund_row + funds[counted] * period_count + counted_periods,
                payments[counted],
                1,
            ),
        ]
        bounds = np.append(np.zeros(first_fund_row, np.int64), supplies)
        rows = SparseRows.from_triplets(triplets, bounds)
        costs = np.zeros(self.column_count, np.int64)
        costs[count : 2 * count] = 1
        return costs, rows.select_rows(np.diff(rows.offsets) > 0)
