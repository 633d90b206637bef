"""Whether the agent favours projects with many links, and whether the links are the cause."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from moportfolio.analysis.correlation import (
    Correlation,
    compute_mean_correlation,
    compute_rank_correlation,
)
from moportfolio.analysis.embedding import average_by_project
from moportfolio.analysis.portfolios import count_selections
from moportfolio.core.options import MAX_WEIGHT_COUNT
from moportfolio.core.stages import validate_integer_range
from moportfolio.core.status import Status
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent.construct import PolicySource, draw_samples, load_policy
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.model.instance import Instance, validate_instance
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.portfolio.results.front import Front
from moportfolio.portfolio.solver.pipeline import solve

MAX_SAMPLE_COUNT = MAX_SHUFFLE_COUNT = 1000
_NONE_FEASIBLE = Correlation(None, "no rollout met every limit and rule")


class Shuffle(NamedTuple):
    """Correlations of the selection probabilities after a shuffle of the links."""

    original: Correlation  # with the degree that each project had before
    moved: Correlation  # with the degree that it has now


@dataclass(frozen=True, eq=False, repr=False)
class Hubs:
    """The result of `hubs`. Arrays have one entry for each project, in the instance's order."""

    instance: Instance
    front: Front
    degree: np.ndarray
    selection_probability: np.ndarray
    link_values: dict[str, np.ndarray]  # the first objective, then other columns that links change
    front_share: np.ndarray  # NaN when the front has no portfolio
    feasible_share: float  # of the rollouts
    shuffles: tuple[Shuffle, ...]
    correlation: float | None
    partial_correlation: float | None
    shuffled_correlation: float | None
    moved_correlation: float | None
    reasons: dict[str, str]  # for each correlation that is None, by its name

    def __repr__(self) -> str:
        lines = [
            f"Hubs: {len(self.degree):,} projects, {len(self.instance.project_link_ends):,} links",
            f"front: {self.front.status}, {len(self.front):,} portfolios",
            f"feasible rollouts: {self.feasible_share:.1%}",
        ]
        for kind in ("", "partial_", "shuffled_", "moved_"):
            name = f"{kind}correlation"
            lines.append(f"{name}: {Correlation(getattr(self, name), self.reasons.get(name))}")
        return "\n  ".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """One row for each project. `attrs["front_status"]` is the status of the front."""

        (_, first), *others = self.link_values.items()
        frame = pd.DataFrame(
            {
                "id": self.instance.ids,
                "name": self.instance.names,
                "degree": self.degree,
                "selection_probability": self.selection_probability,
                "link_value": first,
                **{f"link_value_{column}": values for column, values in others},
                "front_share": self.front_share,
            }
        )
        frame.attrs["front_status"] = str(self.front.status)
        return frame


def hubs(
    instance: Instance,
    weights: int = 21,
    samples: int = 16,
    shuffles: int = 8,
    seed: int = 0,
    policy: PolicySource = None,
    time_limit: float = 2,
) -> Hubs:
    """Correlate each project's degree with the probability that the agent selects it.

    Args:
        instance: The instance.
        weights: The number of weight vectors.
        samples: Sampled rollouts for each weight vector.
        shuffles: Copies of the instance with shuffled links, which serve as the control.
        seed: The seed of the rollouts, the shuffles and the solve.
        policy: A policy file. By default, the shipped policy.
        time_limit: Seconds for the solve that gives `front_share`. It does not bound the rollouts.
    """
    validate_instance("hubs", instance)
    validate_integer_range("weights", weights, 1, MAX_WEIGHT_COUNT)
    validate_integer_range("samples", samples, 1, MAX_SAMPLE_COUNT)
    validate_integer_range("shuffles", shuffles, 0, MAX_SHUFFLE_COUNT)
    loaded = load_policy(policy)
    front = solve(instance, time_limit=time_limit, seed=seed)
    if front.interrupted:
        raise KeyboardInterrupt
    vectors = generate_weight_vectors(weights, len(instance.objectives))
    degree = count_degrees(instance)
    probability, feasible_share = _sample_selections(instance, vectors, loaded, samples, seed)

    plain = compute_rank_correlation(degree, probability)
    partial = compute_rank_correlation(degree, probability, _list_own_columns(instance))
    if front.status == Status.INFEASIBLE:
        plain = partial = Correlation(None, "the instance is infeasible")
    elif not feasible_share:
        plain = partial = _NONE_FEASIBLE

    controls: tuple[Shuffle, ...] = ()
    if plain.value is None:
        shuffled = moved = plain
    elif not shuffles:
        shuffled = moved = Correlation(None, "no shuffles were asked for")
    else:
        rngs = np.random.default_rng(seed).spawn(shuffles)
        controls = tuple(
            _run_control(instance, vectors, loaded, samples, seed, rng) for rng in rngs
        )
        shuffled, moved = map(compute_mean_correlation, zip(*controls, strict=True))
    named = {
        "correlation": plain,
        "partial_correlation": partial,
        "shuffled_correlation": shuffled,
        "moved_correlation": moved,
    }
    return Hubs(
        instance,
        front,
        degree,
        probability,
        _compute_link_values(instance),
        _compute_front_shares(front),
        feasible_share,
        controls,
        **{name: value for name, (value, _) in named.items()},
        reasons={name: reason for name, (_, reason) in named.items() if reason},
    )


def count_degrees(instance: Instance) -> np.ndarray:
    """Return the number of different projects that each project is linked to."""
    return np.bincount(instance.project_link_ends.ravel(), minlength=len(instance.ids))


def shuffle_links(instance: Instance, rng: np.random.Generator) -> Instance:
    """Return the instance with the endpoints of its links randomly permuted.

    Rewiring that keeps each project's degree would keep the effect under test.
    """
    order = rng.permutation(len(instance.ids))
    new_id = {old: instance.ids[new] for old, new in zip(instance.ids, order, strict=True)}
    data = instance.to_dict()
    for link in data["links"]:
        link["between"] = [new_id[end] for end in link["between"]]
    return Instance.from_dict(data)


def _run_control(
    instance: Instance,
    weights: np.ndarray,
    policy: Policy,
    sample_count: int,
    seed: int,
    rng: np.random.Generator,
) -> Shuffle:
    shuffled = shuffle_links(instance, rng)
    # The same seed as for the real links, so that the links alone make any difference.
    probability, feasible_share = _sample_selections(shuffled, weights, policy, sample_count, seed)
    if not feasible_share:
        return Shuffle(_NONE_FEASIBLE, _NONE_FEASIBLE)
    return Shuffle(
        compute_rank_correlation(count_degrees(instance), probability),
        compute_rank_correlation(count_degrees(shuffled), probability),
    )


def _sample_selections(
    instance: Instance, weights: np.ndarray, policy: Policy, sample_count: int, seed: int
) -> tuple[np.ndarray, float]:
    """Return the share of rollouts that select each project, and the share that is feasible."""
    problem = build_problem(instance)
    counts, feasible_count = np.zeros(len(instance.ids), np.int64), 0
    rng = np.random.default_rng(seed)
    for samples in draw_samples(instance, problem, weights, policy, sample_count, rng):
        feasible_count += int((samples.violations == 0).sum())
        bits = instance.variables.to_project_bits(samples.bits.reshape(-1, samples.bits.shape[2]))
        counts += count_selections(bits, len(counts))
    rollout_count = len(weights) * sample_count
    return counts / rollout_count, feasible_count / rollout_count


def _compute_front_shares(front: Front) -> np.ndarray:
    return count_selections(front.project_bits, len(front.instance.ids)) / (len(front) or math.nan)


def _list_own_columns(instance: Instance) -> list[np.ndarray]:
    """Return each project's amounts in the objectives and limits, averaged over its variables."""
    partial_sums = [limit.amounts for limit in instance.limits if limit.where]
    columns = [column.linear_coefficients for column in (*instance.columns.values(), *partial_sums)]
    if instance.variables.is_identity:
        return columns
    return [average_by_project(instance, column.astype(float)) for column in columns]


def _compute_link_values(instance: Instance) -> dict[str, np.ndarray]:
    """Sum each project's links. In a plan, a link's amount is its mean over options and starts."""
    ends = instance.variables.project_indices[instance.link_ends]
    pair_counts = np.diff(instance.variables.offsets)[ends].prod(axis=1)
    values: dict[str, np.ndarray] = {}
    for name, column in instance.columns.items():
        if not values or column.quadratic_coefficients.any():
            amounts = (column.quadratic_coefficients.astype(object) / column.denominator).astype(
                float
            ) / pair_counts
            values[name] = np.bincount(ends.ravel(), amounts.repeat(2), len(instance.ids))
    return values
