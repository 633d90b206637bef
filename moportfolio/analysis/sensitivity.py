"""How the front moves when every cap on one column is scaled."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, NamedTuple

lazy from matplotlib import colormaps
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import StrMethodFormatter

from moportfolio.core.errors import InputError, format_quoted_list, quote_text
from moportfolio.core.status import Status
from moportfolio.formats.tabular.names import find_column
from moportfolio.portfolio.model.columns import convert_fraction
from moportfolio.portfolio.model.instance import Instance, Limit, validate_instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.schema.defaults import COUNT
from moportfolio.portfolio.solver.pipeline import solve

DEFAULT_FACTORS = ("0.8", "0.9", "1", "1.1", "1.2")
MAX_FACTOR_COUNT = 100
MAX_FACTOR = 10**6


class SensitivityRun(NamedTuple):
    """The front for one factor."""

    factor: Decimal
    front: Front

    @property
    def best(self) -> dict[str, Decimal]:
        """Each objective's best total on the front; empty if there is no portfolio."""
        senses = self.front.instance.objectives.items() if len(self.front) else ()
        return {
            name: (max if sense == "max" else min)(self.front.totals(name))
            for name, sense in senses
        }


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The runs of `compute_sensitivity`, in the order of its factors."""

    instance: Instance
    column: str
    runs: tuple[SensitivityRun, ...]

    @property
    def status(self) -> Status:
        """The status of the run with the most portfolios."""
        return max((run.front for run in self.runs), key=len).status

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        runs = [
            {
                "factor": run.factor,
                "status": run.front.status.value,
                "best": run.best,
                "relative_gap": run.front.relative_gap,
                "portfolio_count": len(run.front),
            }
            for run in self.runs
        ]
        objectives = self.instance.objectives
        return {"format": 1, "column": self.column, "objectives": objectives, "runs": runs}

    def draw_figure(self) -> Figure:
        """Plot the first objective's best total against the factor, beside each factor's front."""

        senses = self.instance.objectives.items()
        # A "$" would start mathematical text.
        titles = [
            f"{name} ({'more' if sense == 'max' else 'less'} is better)".replace("$", r"\$")
            for name, sense in senses
        ]
        runs = sorted((run for run in self.runs if len(run.front)), key=lambda run: run.factor)
        colors = [colormaps["viridis"](0.85 * (1 - i / len(runs))) for i in range(len(runs))]
        panel_count = min(2, len(titles))
        figure = Figure(figsize=(5.5 * panel_count, 4.2), layout="constrained")
        best_axes, *front_axes = figure.subplots(1, panel_count, squeeze=False)[0]
        factors = [float(run.factor) for run in runs]
        totals = [float(next(iter(run.best.values()))) for run in runs]
        best_axes.plot(factors, totals, color="lightgrey", zorder=1)
        best_axes.scatter(factors, totals, color=colors or None, zorder=2)
        for run in self.runs:
            if not len(run.front):
                best_axes.axvline(float(run.factor), color="firebrick", linestyle=":")
                transform = best_axes.get_xaxis_transform()
                label = f" {run.front.status}"
                best_axes.text(float(run.factor), 0.95, label, transform=transform, va="top")
        caption = f"caps on {self.column}, as a share of the input's".replace("$", r"\$")
        best_axes.set(title="The best total", xlabel=caption, ylabel=titles[0])
        best_axes.locator_params(axis="x", nbins=5)
        best_axes.xaxis.set_major_formatter(lambda factor, _: f"{100 * factor:g}%")
        for axes in front_axes:
            for run, color in zip(runs, colors, strict=True):
                suffix = "" if run.front.status == Status.COMPLETE else f" ({run.front.status})"
                values = run.front.values
                axes.scatter(*values.T[1::-1], s=10, color=color, label=f"{run.factor:%}{suffix}")
            axes.set(title="The trade-offs", xlabel=titles[1], ylabel=titles[0])
            if runs:
                axes.legend(frameon=False, reverse=True, ncols=math.ceil(len(runs) / 12))
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
        return figure


def compute_sensitivity(
    instance: Instance,
    factors: Iterable[float | str | Decimal] = DEFAULT_FACTORS,
    column: str | None = None,
    **solve_options: Any,
) -> Sensitivity:
    """Solve with every cap on the total of `column` multiplied by each factor.

    Args:
        instance: The problem. Caps on a share or an average, and all minimums, stay as they are.
        factors: The multipliers, as numbers or as text such as "0.9" or "90%".
        column: By default "cost", else the budget's column, else the only column with a cap.
        solve_options: Keywords of `solve`. The time limit applies to each factor.
    """
    validate_instance("compute_sensitivity", instance)
    parsed = [_parse_factor(factor) for factor in factors]
    if not 1 <= len(parsed) <= MAX_FACTOR_COUNT:
        raise InputError(f"--factors takes 1 to {MAX_FACTOR_COUNT} numbers, got {len(parsed)}.")
    caps = [
        limit for limit in instance.limits if limit.max is not None and limit.measure == "total"
    ]
    column = _find_capped_column(caps, column)
    caps = [limit for limit in caps if (limit.column or COUNT) == column]
    fronts: dict[Decimal, Front] = {}
    previous = None
    # In ascending order, each front is a feasible warm start for the next.
    for factor in sorted(set(parsed)):
        scaled = instance.replace(bounds=[_scale_cap(limit, factor) for limit in caps])
        previous = fronts[factor] = solve(scaled, warm_start=previous, **solve_options)
        if previous.interrupted:
            break
    runs = tuple(SensitivityRun(factor, fronts[factor]) for factor in parsed if factor in fronts)
    return Sensitivity(instance, column, runs)


def _parse_factor(factor: float | str | Decimal) -> Decimal:
    typed = str(factor).strip()
    try:
        value = Decimal(typed.removesuffix("%")).scaleb(-2 if typed.endswith("%") else 0)
        if 0 <= value <= MAX_FACTOR:
            return value
    except InvalidOperation, ArithmeticError:
        pass
    raise InputError(
        f"--factors: {quote_text(typed)} is not a number from 0 to {MAX_FACTOR:,}. "
        "Write the list as 0.9,1,1.1 or as 90%,100%,110%."
    )


def _find_capped_column(caps: list[Limit], name: str | None) -> str:
    columns = list(dict.fromkeys(limit.column or COUNT for limit in caps))
    if not columns:
        raise InputError("there is no cap to scale. Add one, such as --budget 1000.")
    if name is not None:
        try:
            return find_column(name, columns, "--column")
        except InputError:
            error_message = f"--column: {quote_text(name)} does not name one column with a cap"
    else:
        budgets = [limit.column for limit in caps if limit.entry_label == "the budget"]
        for candidate in ("cost", *budgets, *(columns if len(columns) == 1 else ())):
            if candidate in columns:
                return str(candidate)
        error_message = "several columns have caps"
    raise InputError(f"{error_message}. Give --column one of {format_quoted_list(columns)}.")


def _scale_cap(limit: Limit, factor: Decimal) -> dict[str, Any]:
    value = Fraction(limit.get_stated_bound("max") or 0) * Fraction(factor)
    is_count = limit.column is None
    return limit.get_address() | {
        "value": math.floor(value) if is_count else convert_fraction(value)
    }
