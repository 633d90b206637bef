"""How the front moves when every cap on one column is scaled."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

lazy from matplotlib import colormaps
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import StrMethodFormatter

from moportfolio.analysis.caps import Factor, find_capped_columns, parse_factors, scale_caps
from moportfolio.core.status import Status
from moportfolio.portfolio.model.instance import Instance, validate_instance
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.pipeline import solve

DEFAULT_FACTORS = ("0.8", "0.9", "1", "1.1", "1.2")
MAX_FACTOR_COUNT = 100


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
    factors: Iterable[Factor] = DEFAULT_FACTORS,
    column: str | None = None,
    **solve_options: Any,
) -> Sensitivity:
    """Solve with every cap on the total of `column` multiplied by each factor.

    Args:
        instance: The problem. Caps on a share or an average, and all minimums, stay as they are.
        factors: The multipliers, as numbers or as text such as "0.9" or "90%".
        column: By default "cost", else the budget's column, else the only column with a cap,
            else every capped column with "cost" in its name.
        solve_options: Keywords of `solve`. The time limit applies to each factor.
    """
    validate_instance("compute_sensitivity", instance)
    parsed = parse_factors(factors, MAX_FACTOR_COUNT)
    columns = find_capped_columns(instance, column)
    fronts: dict[Decimal, Front] = {}
    previous = None
    # In ascending order, each front is a feasible warm start for the next.
    for factor in sorted(set(parsed)):
        scaled = scale_caps(instance, columns, factor)
        previous = fronts[factor] = solve(scaled, warm_start=previous, **solve_options)
        if previous.interrupted:
            break
    runs = tuple(SensitivityRun(factor, fronts[factor]) for factor in parsed if factor in fronts)
    return Sensitivity(instance, ", ".join(columns), runs)
