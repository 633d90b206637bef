"""PPO for the bipartite policy.

A minibatch is the disjoint union of many instances' graphs, so the network runs once on the
device for all of them. Rollouts run in the compiled decoder, on all CPU cores.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import comb
from torch_geometric.utils import scatter

from moportfolio.core.workers import get_core_count
from moportfolio.portfolio.agent.design import BipartiteDesign
from moportfolio.portfolio.agent.graph import Edges, Graph, ProblemEncoder, merge_graphs
from moportfolio.portfolio.agent.network import NUMPY_BACKEND, Backend, Output, evaluate_network
from moportfolio.portfolio.agent.sampling import compute_values, draw_uniforms, sample_solutions
from moportfolio.training.ppo import Parameters, Update, compute_clipped_objective

type EncoderSource = Callable[[np.random.Generator], ProblemEncoder]

_INFEASIBILITY_PENALTY = 3.0  # in mean variable sizes, plus as much for each unit of violation


@dataclass(frozen=True)
class Settings:
    """The trainer's settings. A step is one variable under one weight vector."""

    steps: int
    seed: int = 0
    batch: int = 6000  # steps in a minibatch
    minibatches: int = 2
    epochs: int = 1
    weight_count: int = 4  # weight vectors for each instance
    sample_count: int = 48  # rollouts for each weight vector
    best_of: int = 16  # the objective is the expected best return of this many rollouts
    rate: float = 6e-3
    final_rate: float = 1e-4
    adam_eps: float = 1e-8
    clip: float = 0.2


class Minibatch(NamedTuple):
    """Rollouts on a union graph. Candidates are the unmasked variables of recorded decisions."""

    graph: Graph
    candidate_nodes: torch.Tensor  # flat (variable, weight vector) indices
    candidate_features: torch.Tensor  # (state features, candidates)
    candidate_decisions: torch.Tensor
    is_chosen: torch.Tensor  # for each candidate; a decision for "none" has no chosen candidate
    advantages: torch.Tensor  # for each decision


class _KernelProduct(torch.autograd.Function):
    """The solver's sparse product, which on a CPU is several times faster than a scatter."""

    @staticmethod
    def forward(context: Any, nodes: torch.Tensor, edges: Edges, target_count: int) -> torch.Tensor:
        context.transposed = Edges(edges.sources, edges.targets, edges.coefficients), nodes.shape[1]
        arrays = Edges._make(tensor.numpy() for tensor in edges)
        sources = nodes.detach().contiguous().numpy()
        return torch.from_numpy(NUMPY_BACKEND.propagate(arrays, sources, target_count, False))

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        edges, source_count = context.transposed
        return propagate_messages(edges, gradient, source_count, False), None, None


def propagate_messages(
    edges: Edges, nodes: torch.Tensor, target_count: int, is_maximum: bool
) -> Any:
    """Implement `Backend.propagate` for tensors on any device."""
    if nodes.is_cpu and not is_maximum:
        return _KernelProduct.apply(nodes, edges, target_count)  # type: ignore[no-untyped-call]
    return scatter_messages(edges, nodes, target_count, is_maximum)


def scatter_messages(edges: Edges, nodes: torch.Tensor, target_count: int, is_maximum: bool) -> Any:
    """Implement `Backend.propagate` in torch operations alone."""
    # Subclasses of torch-geometric's MessagePassing raise TypeError on Python 3.15.
    # Gathering is several times faster along the first axis.
    rows = nodes.transpose(0, 1).contiguous().index_select(0, edges.sources)
    messages = edges.coefficients[:, None] * rows
    if is_maximum:  # only shifts a softmax, so it needs no gradient
        result = scatter(messages.detach().relu(), edges.targets, 0, target_count, "max")
    else:
        result = scatter(messages, edges.targets, 0, target_count)
    return result.transpose(0, 1)


TORCH_BACKEND = Backend(
    torch.exp,
    torch.log,
    torch.tanh,
    torch.relu,
    lambda parts: torch.cat(list(parts)),
    lambda nodes, indices: nodes.flatten(0, 1).index_select(0, indices)[None],
    propagate_messages,
    torch.no_grad,
)


def move_to_device(value: Any, device: torch.device) -> Any:
    """Convert the arrays in a graph, or in any nested named tuple, to tensors."""
    if isinstance(value, np.ndarray):
        return torch.tensor(value, device=device)
    if isinstance(value, tuple):
        return type(value)(*(move_to_device(part, device) for part in value))
    return value


def compute_best_of_advantages(returns: np.ndarray, best_of: int) -> np.ndarray:
    """Return what each sample adds, on average, to the maximum of `best_of` - 1 other samples.

    `returns` is (weight vectors, samples). This is the policy-gradient weight for the expected
    maximum of `best_of` samples, so diversity needs no entropy bonus.
    """
    count, order = returns.shape[1], returns.argsort(axis=1)
    ascending = np.take_along_axis(returns, order, axis=1)
    # The probability that the sample of each rank is the maximum of the others.
    chances = comb(np.arange(count), best_of - 2) / comb(count - 1, best_of - 1)
    gains = ascending * chances.cumsum() - (ascending * chances).cumsum(axis=1)
    return np.take_along_axis(gains, order.argsort(axis=1), axis=1)


def _collect_minibatch(
    parameters: Parameters,
    design: BipartiteDesign,
    sample_encoder: EncoderSource,
    settings: Settings,
    rng: np.random.Generator,
    executor: Executor,
) -> tuple[Minibatch, torch.Tensor, float]:
    """Return the rollouts of `settings.batch` steps, their log-probabilities, and a score."""
    device, weight_count = next(iter(parameters.values())).device, settings.weight_count
    encoders: list[ProblemEncoder] = []
    offsets = [0]
    while offsets[-1] * weight_count < settings.batch:
        encoder = sample_encoder(rng)
        # All graphs of a union take the same number of steps.
        if not encoders or encoder.extra_step_count == encoders[0].extra_step_count:
            encoders.append(encoder)
            offsets.append(offsets[-1] + encoder.variable_count)
    weights = [
        rng.dirichlet([1] * encoder.problem.objective_count, weight_count) for encoder in encoders
    ]
    built = [encoder.build_graph(rows) for encoder, rows in zip(encoders, weights, strict=True)]
    graphs, scaled_weights = zip(*built, strict=True)
    row_offsets = np.cumsum([0, *(graph.multipliers.shape[1] for graph in graphs)])
    union = move_to_device(merge_graphs(graphs), device)
    with torch.no_grad():
        tensors = evaluate_network(parameters, design, union, TORCH_BACKEND)
    output = Output._make(tensor.cpu().numpy() for tensor in tensors)

    def run_rollouts(index: int, rng: np.random.Generator) -> tuple[Any, ...]:
        encoder, scaled = encoders[index], scaled_weights[index]
        part = Output._make(array[:, offsets[index] : offsets[index + 1]] for array in output)
        part = part._replace(multipliers=output.multipliers[:, row_offsets[index] :])
        uniforms = draw_uniforms(rng, encoder, weight_count, settings.sample_count)
        samples, decisions = sample_solutions(encoder, graphs[index], scaled, part, uniforms, True)
        penalties = _INFEASIBILITY_PENALTY * ((samples.violations > 0) + samples.violations)
        returns = compute_values(samples, scaled) - penalties
        advantages = compute_best_of_advantages(returns, settings.best_of)
        advantages -= advantages.mean(axis=1, keepdims=True)
        advantages /= advantages.std(axis=1, keepdims=True) + 0.01
        rows, sample_indices, positions, variables, is_chosen = decisions.indices.T
        keys = (rows * settings.sample_count + sample_indices) * encoder.group_count + positions
        is_first = np.diff(keys, prepend=-1) != 0
        return (
            (offsets[index] + variables) * weight_count + rows,
            decisions.features,
            is_first,
            is_chosen.astype(np.float32),
            advantages[rows[is_first], sample_indices[is_first]].astype(np.float32),
            [returns.max(axis=1).mean() / encoder.group_count],
        )

    results = executor.map(run_rollouts, range(len(encoders)), rng.spawn(len(encoders)))
    nodes, features, is_first, is_chosen, advantages, scores = map(
        np.concatenate, zip(*results, strict=True)
    )
    arrays = (nodes, features.T.copy(), is_first.cumsum() - 1, is_chosen, advantages)
    minibatch = Minibatch(union, *(move_to_device(array, device) for array in arrays))
    return minibatch, compute_log_probabilities(tensors, minibatch), float(scores.mean())


def compute_log_probabilities(output: Output, minibatch: Minibatch) -> torch.Tensor:
    """Return the log-probability of each recorded decision."""
    coefficients = torch.cat([output.logits, output.state_weights]).flatten(1)
    coefficients = coefficients.index_select(1, minibatch.candidate_nodes)
    logits = coefficients[0] + (coefficients[1:] * minibatch.candidate_features).sum(dim=0)
    decisions, count = minibatch.candidate_decisions, len(minibatch.advantages)
    maxima = scatter(logits.detach().relu(), decisions, 0, count, "max")
    totals = scatter((logits - maxima[decisions]).exp(), decisions, 0, count) + (-maxima).exp()
    chosen_logits: torch.Tensor = scatter(logits * minibatch.is_chosen, decisions, 0, count)
    return torch.sub(chosen_logits - maxima, totals.log())


def optimise_policy(
    parameters: Parameters,
    optimiser: torch.optim.Optimizer,
    last: Update,
    design: BipartiteDesign,
    sample_encoder: EncoderSource,
    settings: Settings,
) -> Iterator[Update]:
    """Continue training after the update `last`, and yield after each update."""
    steps, start_time = last.steps, time.perf_counter() - last.seconds
    with ThreadPoolExecutor(get_core_count()) as executor:
        while steps < settings.steps:
            # A seed for each update makes a resumed run equal to an uninterrupted one.
            rng = np.random.default_rng([settings.seed, steps])
            collected = [
                _collect_minibatch(parameters, design, sample_encoder, settings, rng, executor)
                for _ in range(settings.minibatches)
            ]
            minibatches, sampled, scores = zip(*collected, strict=True)
            rate = np.interp(steps, [0, settings.steps], [settings.rate, settings.final_rate])
            optimiser.param_groups[0]["lr"] = float(rate)
            for minibatch, old in settings.epochs * list(zip(minibatches, sampled, strict=True)):
                output = evaluate_network(parameters, design, minibatch.graph, TORCH_BACKEND)
                ratios = (compute_log_probabilities(output, minibatch) - old).exp()
                objective = compute_clipped_objective(ratios, minibatch.advantages, settings.clip)
                optimiser.zero_grad()
                (-objective / settings.batch).backward()
                torch.nn.utils.clip_grad_norm_(parameters.values(), 0.5)
                optimiser.step()
            steps += sum(minibatch.graph.values.numel() for minibatch in minibatches)
            # The mean negative log-probability estimates the entropy of a recorded decision.
            entropy = -float(torch.cat(sampled).mean().nan_to_num())
            seconds = time.perf_counter() - start_time
            yield Update(steps, settings.steps, seconds, float(np.mean(scores)), entropy)
