"""PN-AC: a pointer network that orders the nodes, after Bello and others (2016). Needs torch.

A tour is the order itself. A cover is the nodes selected until no edge is left, and a cut is
the order's best prefix.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from moportfolio.formats.policy_file import read_policy

WIDTH, RANK, FEATURE_COUNT = 48, 8, 10
_LOGIT_RANGE = 10
_MAX_DENSE_NODES = 200  # up to here a full eigendecomposition is faster


class PointerNetwork(nn.Module):
    """An LSTM encoder, an LSTM decoder that attends to it, and a critic of the instance."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURE_COUNT, WIDTH)
        self.encoder = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.decoder = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.key, self.query = nn.Linear(2 * WIDTH, WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.critic = nn.Sequential(nn.Linear(FEATURE_COUNT, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(
        self, features: Tensor, uncovered: Tensor | None, noise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Orders, their log-probabilities, and the critic's value of each instance.

        `features` is (instances, nodes, FEATURE_COUNT). `uncovered` is a cover's adjacency; its
        order ends in -1s. `noise` is (instances, samples, steps, nodes): Gumbel, or 0 for greedy.
        """
        count, samples = noise.shape[:2]
        embedded = self.embed(features)
        encoded, state = self.encoder(embedded)
        keys = self.key(torch.cat([embedded, encoded], -1)).transpose(1, 2) / WIDTH
        start = tuple(part.repeat_interleave(samples, 1) for part in state)
        inputs = nn.functional.pad(embedded, (0, 0, 0, 1))  # the row of node -1 opens the order
        instance = torch.arange(count)[:, None, None]

        def compute_logits(
            previous: Tensor, state: tuple[Tensor, ...]
        ) -> tuple[Tensor, tuple[Tensor, ...]]:
            read = inputs[instance, previous].flatten(0, 1)
            decoded, state = self.decoder(read, state)
            query = self.query(torch.cat([read, decoded], -1)).view(count, -1, WIDTH)
            return _LOGIT_RANGE * (query @ keys).tanh().view(*previous.shape, -1), state

        selected, masks = [torch.full((count, samples, 1), -1)], []
        is_free, state = torch.ones(count, samples, features.shape[1]), start
        with torch.no_grad():
            for step in range(features.shape[1]):
                mask = (is_free if uncovered is None else is_free * (is_free @ uncovered)) > 0
                if not mask.any():
                    break
                logits, state = compute_logits(selected[-1], state)
                scores = (logits[:, :, 0] + noise[:, :, step]).masked_fill(~mask, -1e9)
                is_free.scatter_(-1, node := scores.argmax(-1, keepdim=True), 0)
                selected.append(torch.where(mask.any(-1, keepdim=True), node, -1))
                masks.append(mask)
        path = torch.cat(selected, -1)
        orders, likelihood = path[..., 1:], torch.zeros(count, samples)
        if torch.is_grad_enabled():  # one pass over whole orders is cheaper to differentiate
            logits = compute_logits(path[..., :-1], start)[0].masked_fill(
                ~torch.stack(masks, 2), -1e9
            )
            log_probabilities = logits.log_softmax(-1).gather(-1, orders.clamp(min=0)[..., None])[
                ..., 0
            ]
            likelihood = (log_probabilities * (orders >= 0)).sum(-1)
        return orders, likelihood, self.critic(features).mean(1)


def get_parameter_shapes() -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in PointerNetwork().named_parameters()}


def get_policy_kind(problem: str) -> str:
    return f"{problem} pointer network"


def load_network(problem: str, file: Path) -> PointerNetwork:
    arrays, _ = read_policy(file, get_policy_kind(problem), lambda _: get_parameter_shapes())
    network = PointerNetwork()
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network


def compute_node_features(problem: str, instance: np.ndarray) -> np.ndarray:
    """Encode points, or an adjacency matrix by its leading eigenvectors, at a fixed width."""
    node_count = len(instance)
    features = np.zeros((node_count, FEATURE_COUNT), np.float32)
    if problem == "tour":
        points = 4 * (instance - instance.mean(axis=0))
        features[:, :2], features[:, 2] = points, (points**2).sum(axis=1) / 2
    else:
        if node_count <= _MAX_DENSE_NODES:
            values, vectors = np.linalg.eigh(instance)
        else:
            values, vectors = eigsh(csr_array(instance), RANK, v0=np.ones(node_count))
        vectors = vectors[:, (-abs(values)).argsort()[:RANK]]
        features[:, : vectors.shape[1]] = (
            vectors * np.sign((vectors**3).sum(axis=0)) * node_count**0.5
        )
        strength = abs(instance).sum(axis=1)
        features[:, RANK] = 2 * np.log(0.1 + strength / (strength.mean() or 1))
    features[:, -1] = min(node_count, 100) / 25 - 3
    return features


def compute_prefix_cuts(adjacency: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The weight of the cut after each node of the order has changed sides."""
    ordered = adjacency[order][:, order]
    return np.asarray((ordered.sum(axis=1) - 2 * np.tril(ordered).sum(axis=1)).cumsum())


def compute_tour_lengths(points: np.ndarray, orders: np.ndarray) -> np.ndarray:
    legs = points[orders] - points[np.roll(orders, 1, axis=1)]
    return np.asarray(np.linalg.norm(legs, axis=-1).sum(axis=1))


def decode_best(
    network: PointerNetwork, problem: str, instance: np.ndarray, sample_count: int, seed: int
) -> np.ndarray:
    """The best of the greedy solution and sampled ones, for points or a dense adjacency matrix."""
    node_count = len(instance)
    noise = np.random.default_rng(seed).gumbel(size=(1, sample_count, node_count, node_count))
    noise[:, 0] = 0
    uncovered = torch.tensor(instance[None]).float() if problem == "cover" else None
    with torch.no_grad():
        features = torch.tensor(compute_node_features(problem, instance)[None])
        orders = network(features, uncovered, torch.from_numpy(noise))[0][0].numpy()
    if problem == "tour":
        return np.asarray(orders[compute_tour_lengths(instance, orders).argmin()])
    if problem == "cover":
        return np.asarray(min((order[order >= 0] for order in orders), key=len))
    cuts = np.array([compute_prefix_cuts(instance, order) for order in orders])
    sample, last = divmod(cuts.argmax(), node_count)
    return np.asarray(orders[sample, : last + 1])
