"""The GCN agent: policy files of version 0.1, and the published design."""

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.benchmarks.trained import find_study_policies
from moportfolio.formats.policy_file import Policy, create_initial_parameters
from moportfolio.portfolio.agent.design import PRESETS, GcnDesign
from moportfolio.portfolio.agent.gcn import network
from moportfolio.portfolio.agent.gcn.environment import Environment
from moportfolio.portfolio.agent.gcn.published import PublishedEnvironment
from moportfolio.portfolio.agent.gcn.rollout import embed_nodes
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.weights import generate_weight_vectors

RELEASED_POLICY = find_study_policies("look-ahead")[0]  # the file that version 0.1 shipped


def test_version_0_1_policy_reproduces_its_portfolios():
    small, large = mp.generate(30, synergy=True, seed=5), mp.generate(300, synergy=True, seed=6)
    options = {"method": "agent", "weights": 5, "policy": RELEASED_POLICY, "time_limit": 300}
    expected = [[3314, 240], [2724, 105], [1490, 26], [0, 0]]
    assert mp.solve(small, **options).values.tolist() == expected
    assert mp.solve(large, **options).values.sum(axis=0) == pytest.approx([117825, 8019], rel=2e-3)


def test_mask_counts_missing_prerequisites():
    projects = [
        {"id": id_, "cost": cost, "profit": 1, "risk": 1}
        for id_, cost in {"a": 1, "b": 3, "c": 1, "d": 5, "e": 1}.items()
    ]
    rules = [{"project": "a", "requires": ["b"]}, {"project": "c", "requires": ["d"]}]
    data = {"budget": 5, "projects": projects, "rules": [*rules, {"at_most_one": ["b", "e"]}]}
    environment = Environment(
        build_problem(mp.Instance.from_dict(data)), np.array([[1.0, 0]]), GcnDesign()
    )
    assert environment.get_observation().mask.tolist() == [[True, True, False, True, True, True]]
    environment.apply_actions(np.array([[0]]))
    assert environment.states.bits.tolist() == [[0b11]]
    assert environment.get_observation().mask.tolist() == [[False] * 5 + [True]]


def create_published_environment(instance, preset="published"):
    problem = build_problem(instance)
    return PublishedEnvironment(
        problem, generate_weight_vectors(3, 2), PRESETS[preset], instance.link_ends
    )


def test_published_layers_match_kipf_and_welling():
    torch = pytest.importorskip("torch")
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    from moportfolio.training.published import PublishedEpisodes

    instance = mp.generate(20, seed=2)
    parameters = create_initial_parameters(
        network.get_parameter_shapes(GcnDesign(128, 32, published=True)), 0
    )
    parameters["actor.hidden"] += 1
    environment = create_published_environment(instance)
    environment.apply_actions(np.array([[1], [2], [3]]))
    episodes = PublishedEpisodes(environment, torch.device("cpu"))
    state = episodes.get_state()
    nodes = torch.tensor(environment.nodes[0, :-1])
    assert nodes[:, 5].nonzero().tolist() == [[1]]
    edges = torch.tensor(np.vstack([instance.link_ends, instance.link_ends[:, ::-1]]).T)
    # GCNConv itself, a MessagePassing subclass, cannot be created on Python 3.15.
    edges, edge_weights = gcn_norm(edges, num_nodes=20)
    adjacency = torch.zeros(20, 20).index_put(tuple(edges), edge_weights)
    for layer in ("conv1", "conv2"):
        nodes = (adjacency @ nodes @ torch.tensor(parameters[f"{layer}.linked"])).relu()
    embeddings = embed_nodes(environment, Policy(parameters, {}))
    assert embeddings[:20] == pytest.approx(nodes.detach().numpy(), abs=1e-5)
    trained, _ = episodes.evaluate_policy(
        {k: torch.tensor(v) for k, v in parameters.items()}, state
    )
    projected = network.project_embeddings(parameters, embeddings).reshape(3, 21, -1)
    logits, _ = network.compute_logits(parameters, projected, state[0].numpy())
    assert trained[state[1]].numpy() == pytest.approx(logits[state[1].numpy()], abs=1e-3)


@pytest.mark.parametrize(
    ("preset", "reward"),
    [
        ("published", 10 + (30 / 50 + 1 - 3 / 6) / 2),
        ("published-raw-reward", 10 + (30 - 3) / 2),
        ("published-tchebycheff", 10 + 1 - 3 / 6 / 2),
    ],
)
def test_published_episode_ends_if_nothing_fits(preset, reward):
    columns = [(9, 1), (21, 2), (29, 4)]
    projects = [{"id": str(p), "profit": p, "risk": r} for p, r in columns]
    instance = mp.Instance.from_dict({"max_projects": 2, "projects": projects})
    environment = create_published_environment(instance, preset)
    for action in range(2):
        assert not environment.get_observation().mask[:, -1].any()
        environment.apply_actions(np.full((3, 1), action))
    assert environment.get_observation().mask.tolist() == [[False, False, False, True]] * 3
    assert environment.compute_rewards()[1] == pytest.approx(reward)


def test_graph_blind_environment_hides_links_to_unchosen_projects():
    data = mp.generate(20, synergy=True, seed=1).to_dict()
    rewired = [
        link | {"between": [f["id"] for f in data["projects"][n % 19 : n % 19 + 2]]}
        for n, link in enumerate(data["links"][:19])
    ]
    observations = []
    for links in (data["links"][:19], rewired):
        problem = build_problem(mp.Instance.from_dict(data | {"links": links}))
        blind, aware = (
            Environment(problem, generate_weight_vectors(3, 2), design)
            for design in (GcnDesign(convolve=False, look_ahead=False), GcnDesign())
        )
        observations.append((blind.get_observation().features, aware.get_observation().features))
    assert observations[0][0] == pytest.approx(observations[1][0], abs=1e-4)
    assert observations[0][1] != pytest.approx(observations[1][1], abs=1e-4)
