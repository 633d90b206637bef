"""Two published claims: selection probability rises with degree, and embeddings cluster.

A silhouette runs from -1 to 1. Near 0 the groups overlap; from about 0.5 they form clusters.
"""

from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import silhouette_score

from moportfolio.analysis import embeddings, hubs, plot_hubs, tsne
from moportfolio.analysis.hub_effect import count_degrees
from moportfolio.benchmarks.harness.statistics import compute_interval, compute_paired_p_value
from moportfolio.benchmarks.harness.study import (
    WEIGHT_COUNT,
    Row,
    Settings,
    Study,
    generate_instances,
)
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.formats.policy_file import Policy, create_initial_parameters
from moportfolio.portfolio.agent.construct import (
    compute_rollouts,
    get_parameter_shapes,
    load_policy,
)
from moportfolio.portfolio.agent.design import BipartiteDesign, parse_design
from moportfolio.portfolio.agent.network import create_parameters
from moportfolio.portfolio.model.instance import Instance

PROJECT_COUNT, QUICK_PROJECT_COUNT, INSTANCE_COUNT = 50, 20, 20
SAMPLE_COUNT, SHUFFLE_COUNT = 4, 2  # few for each instance, since the intervals are over instances
HUB_SHARE = 0.2  # the best-linked fifth, and any that tie with it
EQUAL_WEIGHTS = np.array([[0.5, 0.5]])
CORRELATIONS = {
    "correlation": "real links",
    "partial_correlation": "own columns held fixed",
    "shuffled_correlation": "control: shuffled links",
    "moved_correlation": "shuffled, moved degree",
}
GROUPS = {"chosen": "chosen against unchosen", "hub": "hubs against others"}
NETWORKS = ("trained", "untrained")


class Layout(NamedTuple):
    """One instance's projects as the two networks embed them."""

    groups: dict[str, np.ndarray]  # masks; the trained policy's choice serves both networks
    embedded: dict[str, np.ndarray]
    projected: dict[str, np.ndarray]


def run_study(settings: Settings) -> Iterator[Row]:
    projects, seeds = (
        QUICK_PROJECT_COUNT if settings.quick else PROJECT_COUNT,
        settings.get_seeds(INSTANCE_COUNT),
    )
    measured = []
    for label, synergy in product((str(settings.policy or "shipped"), "published"), (False, True)):
        setting = {"policy": label, "synergy": synergy, "projects": projects, "seeds": seeds}
        # Where there are several training seeds, they take turns over the instances.
        cases = zip(
            generate_instances(projects, "ba", synergy, seeds), cycle(_load_policies(label)), seeds
        )
        measured.append((setting, [_measure_instance(*case) for case in cases]))

    for setting, results in measured:
        yield {
            **setting,
            **_compute_means(results, list(CORRELATIONS)),
            "p_against_shuffled": _compute_p_value(results, "correlation", "shuffled_correlation"),
        }
    for group, (setting, results) in product(GROUPS, measured):
        shown = [f"{group}_silhouette_{network}" for network in NETWORKS]
        yield {
            **setting,
            **_compute_means(results, shown),
            "p_against_untrained": _compute_p_value(results, *shown),
            **_compute_means(results, [f"{name}_before_tsne" for name in shown]),
        }


def reset_parameters(policy: Policy, seed: int) -> Policy:
    """Return `policy` with the parameters that its training starts from."""
    design = parse_design(policy.settings)
    if isinstance(design, BipartiteDesign):
        return policy._replace(parameters=create_parameters(design, seed))
    shapes = get_parameter_shapes(policy.settings)
    return policy._replace(parameters=create_initial_parameters(shapes, seed))


def _load_policies(label: str) -> list[Policy]:
    if label == "published":
        return [load_policy(file) for file in find_study_policies(label).values()]
    return [load_policy(None if label == "shipped" else Path(label))]


def _compute_layout(instance: Instance, policy: Policy, seed: int) -> Layout:
    degree = count_degrees(instance)
    groups = {
        "chosen": compute_rollouts(instance, EQUAL_WEIGHTS, policy)[0],
        "hub": degree >= np.quantile(degree, 1 - HUB_SHARE, method="higher"),
    }
    networks = zip(NETWORKS, (policy, reset_parameters(policy, seed)), strict=True)
    embedded = {name: embeddings(instance, EQUAL_WEIGHTS[0], network) for name, network in networks}
    return Layout(groups, embedded, {name: tsne(rows, seed) for name, rows in embedded.items()})


def _measure_instance(instance: Instance, policy: Policy, seed: int) -> Row:
    result = hubs(instance, WEIGHT_COUNT, SAMPLE_COUNT, SHUFFLE_COUNT, seed, policy)
    layout = _compute_layout(instance, policy, seed)
    measures = {name: getattr(result, name) for name in CORRELATIONS}
    for (group, membership), network in product(layout.groups.items(), NETWORKS):
        for suffix, points in (("", layout.projected), ("_before_tsne", layout.embedded)):
            has_both_classes = membership.any() and not membership.all()
            score = (
                float(silhouette_score(points[network], membership)) if has_both_classes else None
            )
            measures[f"{group}_silhouette_{network}{suffix}"] = score
    return measures


def _compute_means(results: list[Row], names: list[str]) -> Row:
    """Return each measure's mean and 95% interval over the instances on which it is defined."""
    row: Row = {}
    for name in names:
        values = [result[name] for result in results if result[name] is not None]
        row[name] = float(np.mean(values)) if values else None
        row[f"{name}_low"], row[f"{name}_high"] = compute_interval(values)
    return row


def _compute_p_value(results: list[Row], first: str, second: str) -> float | None:
    pairs = [(result[first], result[second]) for result in results]
    defined = [pair for pair in pairs if None not in pair]
    return compute_paired_p_value(*zip(*defined, strict=True)) if defined else None


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    """Draw the means, and each setting's first instance, which is recomputed from its seed."""
    settings = [row for row in rows if "correlation" in row]
    summary = Figure(figsize=(13, 4.6), layout="constrained")
    left, *others = summary.subplots(1, 3, sharey=True)
    _plot_means(left, settings, CORRELATIONS)
    left.set(title="Degree and selection probability", xlabel="rank correlation, 95% interval")
    left.invert_yaxis()
    for ax, (group, title) in zip(others, GROUPS.items(), strict=True):
        names = {f"{group}_silhouette_{network}": f"{network} network" for network in NETWORKS}
        _plot_means(ax, [row for row in rows if names.keys() <= row.keys()], names)
        ax.set(title=f"t-SNE: {title}", xlabel="silhouette, 95% interval")
    others[0].sharex(others[1])

    scatter = Figure(figsize=(11, 8), layout="constrained")
    maps = Figure(figsize=(13, 7), layout="constrained")
    panels = zip(settings, scatter.subplots(2, 2).flat, maps.subplots(2, 4).T, strict=True)
    for row, ax, pair in panels:
        seed, policy = row["seeds"][0], _load_policies(row["policy"])[0]
        instance = generate_instances(row["projects"], "ba", row["synergy"], [seed])[0]
        plot_hubs(hubs(instance, WEIGHT_COUNT, SAMPLE_COUNT, 0, seed, policy), ax)
        ax.set_title(f"{_format_label(row)}\n{ax.get_title()}", fontsize="medium", parse_math=False)
        layout = _compute_layout(instance, policy, seed)
        for network, panel in zip(NETWORKS, pair, strict=True):
            _plot_map(panel, layout, network)
            panel.set_title(f"{_format_label(row)}\n{network}", fontsize="medium", parse_math=False)
    maps.legend(*maps.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return {"summary": summary, "degree": scatter, "tsne": maps}


def _format_label(row: Row) -> str:
    return f"{Path(row['policy']).stem}, {'synergies' if row['synergy'] else 'plain edges'}"


def _plot_means(ax: Axes, rows: list[Row], names: dict[str, str]) -> None:
    for index, (name, label) in enumerate(names.items()):
        y_values = np.arange(len(rows)) + 0.16 * (index - (len(names) - 1) / 2)
        mean, low, high = (
            np.array([row[name + end] for row in rows], float) for end in ("", "_low", "_high")
        )
        ax.plot(mean, y_values, "o", color=f"C{index}", label=label)
        ax.hlines(y_values, low, high, color=f"C{index}")
    ax.axvline(0, color="lightgrey", zorder=0)
    ax.set_yticks(range(len(rows)), [_format_label(row) for row in rows], parse_math=False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)


def _plot_map(ax: Axes, layout: Layout, network: str) -> None:
    points, chosen, hub = layout.projected[network], layout.groups["chosen"], layout.groups["hub"]
    ax.scatter(*points[~chosen].T, color="silver", label="unchosen")
    ax.scatter(*points[chosen].T, color="C1", label="chosen by the trained policy at equal weights")
    hub_x, hub_y = points[hub].T
    ax.scatter(hub_x, hub_y, s=130, facecolors="none", edgecolors="black", label="hub")
    ax.set(xticks=[], yticks=[])


STUDY = Study(run_study, draw_figures=draw_figures)
