"""PPO, checkpoints and fine-tuning of the portfolio policy."""

import itertools
import re
from dataclasses import asdict

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.formats.policy_file import Policy
from moportfolio.portfolio.agent import network
from moportfolio.portfolio.agent.construct import load_policy
from moportfolio.portfolio.agent.design import PRESETS
from moportfolio.portfolio.agent.graph import ProblemEncoder, merge_graphs
from moportfolio.portfolio.agent.sampling import draw_uniforms, sample_solutions
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from moportfolio.training import fine_tuning
from tests.unit.portfolio.test_agent_gcn import RELEASED_POLICY

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`")
torch = pytest.importorskip("torch")
bipartite = pytest.importorskip("moportfolio.training.bipartite")
portfolio = pytest.importorskip("moportfolio.training.portfolio")
ppo = pytest.importorskip("moportfolio.training.ppo")
DESIGN = PRESETS["default"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def create_encoder():
    instance = mp.generate(20, family="start-years", synergy=True, floors=True, prerequisites=True)
    return ProblemEncoder(build_problem(instance), True)


@pytest.mark.parametrize("device", DEVICES)
def test_numpy_and_both_torch_products_agree(device):
    instance = mp.generate(30, family="yearly-budgets", prerequisites=True)
    encoders = create_encoder(), ProblemEncoder(build_problem(instance), True)
    graph = merge_graphs(
        [encoder.build_graph(generate_weight_vectors(3, 2))[0] for encoder in encoders]
    )
    arrays = load_policy(None).parameters
    expected = network.evaluate_network(arrays, DESIGN, graph, network.NUMPY_BACKEND)
    gradients = []
    for propagate in (bipartite.propagate_messages, bipartite.scatter_messages):
        tensors = {k: torch.tensor(v, device=device, requires_grad=True) for k, v in arrays.items()}
        backend = bipartite.TORCH_BACKEND._replace(propagate=propagate)
        output = network.evaluate_network(
            tensors, DESIGN, bipartite.move_to_device(graph, device), backend
        )
        for tensor, array in zip(output, expected, strict=True):
            assert tensor.numpy(force=True) == pytest.approx(array, abs=0.01)
        output.logits.sum().backward()
        gradients.append(tensors["constraint.update"].grad.numpy(force=True))
    assert gradients[0] == pytest.approx(gradients[1], abs=float(np.abs(gradients[1]).max()) / 1000)


def test_decoder_samples_with_training_probabilities():
    encoder = create_encoder()
    graph, scaled = encoder.build_graph(np.array([[0.5, 0.5]]))
    parameters = load_policy(None).parameters
    output = network.evaluate_network(parameters, DESIGN, graph, network.NUMPY_BACKEND)
    uniforms = draw_uniforms(np.random.default_rng(0), encoder, 1, 3000)
    _, decisions = sample_solutions(encoder, graph, scaled, output, uniforms, record=True)
    _, samples, positions, variables, is_chosen = decisions.indices.T
    _, decision_indices = np.unique(samples * 1000 + positions, return_inverse=True)

    def compute_probabilities(chosen):
        arrays = (variables, decisions.features.T.copy(), decision_indices, chosen)
        minibatch = bipartite.Minibatch(graph, *arrays, np.zeros(decision_indices.max() + 1))
        tensors = (bipartite.move_to_device(tensor, "cpu") for tensor in (output, minibatch))
        return bipartite.compute_log_probabilities(*tensors).exp().numpy()

    assert len(set(variables)) > 10
    for variable in set(variables):
        is_variable = variables == variable
        chances = compute_probabilities(is_variable)[decision_indices[is_variable]]
        deviation = np.sqrt((chances * (1 - chances)).sum())
        assert abs(is_chosen[is_variable].sum() - chances.sum()) < 4 * deviation + 2


def test_best_of_advantages_match_enumeration():
    returns = np.random.default_rng(0).integers(6, size=8).astype(float)
    expected = [
        np.mean([max(value - max(others), 0) for others in itertools.combinations(rest, 2)])
        for index, value in enumerate(returns)
        for rest in [np.delete(returns, index)]
    ]
    assert bipartite.compute_best_of_advantages(returns[None], 3)[0] == pytest.approx(expected)


def test_generalised_advantages_follow_their_definition():
    rewards, values = np.random.default_rng(0).normal(size=(2, 6, 1))
    td_errors = rewards + 0.9 * np.vstack([values[1:], [0]]) - values
    expected = [sum(0.72**k * td_errors[t + k, 0] for k in range(6 - t)) for t in range(6)]
    assert ppo.compute_advantages(rewards, values, 0.9, 0.8)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("device", DEVICES)
def test_training_reduces_gap_on_unseen_instances(tmp_path, monkeypatch, device):
    monkeypatch.setattr(fine_tuning, "REFERENCE_TIME_LIMIT", 0.3)
    instances = [mp.generate(60, seed=seed, family="start-years") for seed in range(23)]
    path = tmp_path / "policy.safetensors"
    portfolio.train_policy(
        portfolio.Run(path, 300_000, device_name=device), instances=instances[3:]
    )
    untrained = Policy(network.create_parameters(DESIGN, 0), asdict(DESIGN))
    before, after = fine_tuning.compare_policies(instances[:3], [untrained, load_policy(path)])
    assert after.gap < 0.7 * before.gap


@pytest.mark.parametrize("device", DEVICES)
def test_resumed_run_matches_uninterrupted_run(tmp_path, device):
    def interrupt_run(update):
        raise KeyboardInterrupt

    def train_policy(name, seed=4, **options):
        path = tmp_path / f"{name}.safetensors"
        portfolio.train_policy(portfolio.Run(path, 30_000, seed, device_name=device, **options))
        return path.read_bytes()

    with pytest.raises(KeyboardInterrupt):
        train_policy("resumed", progress=interrupt_run)
    with pytest.raises(mp.InputError, match="seed 4"):
        train_policy("resumed", seed=5, resume=True)
    assert train_policy("resumed", resume=True) == train_policy("uninterrupted")
    assert (tmp_path / "resumed.curve.csv").read_text().count("\n") >= 3


def write_instances(directory, count):
    directory.mkdir()
    for seed in range(count):
        instance = mp.generate(12, seed=seed, family="yearly-budgets")
        mp.write(instance, directory / f"plan-{seed}.{'xlsx' if seed % 2 else 'json'}")
    (directory / "~$plan-1.xlsx").write_text("an Excel lock file")


def test_fine_tuning_starts_from_policy_and_reports_held_out_gaps(run_cli, tmp_path):
    write_instances(tmp_path / "plans", 5)
    options = ("--instances", "plans", "--init", "shipped", "--steps", 1)
    for _ in range(2):  # The second run finds the first one's files in the directory.
        result = run_cli("train", *options, "--out", "plans/own.safetensors")
        assert result.code == 0
        assert "Trained on 4 and held out 1" in result.out
        assert re.search(r"before +\d\.\d\d% \(100% .*\n +after +\d\.\d\d% \(100% ", result.out)
    tuned, shipped = load_policy("plans/own.safetensors"), load_policy(None)
    changes = [np.abs(tuned.parameters[k] - array).max() for k, array in shipped.parameters.items()]
    assert 0 < max(changes) < 0.01
    split = fine_tuning.read_instances(tmp_path / "plans", 0)
    assert len({instance.name for instance in split.training + split.held_out}) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--instances", "absent"), "no such directory"),
        (("--instances", "one"), "at least 2 instance files"),
        (("--init", "absent.safetensors"), "no such policy"),
        (("--init", RELEASED_POLICY), "cannot be fine-tuned"),
        (("--init", "shipped", "--preset", "no-lp"), "Leave out --preset"),
        (("routing", "--init", "shipped"), "apply to portfolio"),
    ],
)
def test_train_names_bad_fine_tuning_options(run_cli, tmp_path, arguments, message):
    write_instances(tmp_path / "one", 1)
    result = run_cli("train", *arguments, "--out", "own.safetensors")
    assert result.code == 2
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize("name", ["own.json", "own.curve.csv", "own.checkpoint.safetensors"])
def test_train_overwrites_user_file_only_with_force(run_cli, tmp_path, name):
    (tmp_path / name).write_text("the user's data")
    arguments = ("train", "--steps", 1, "--out", "own.json")
    assert run_cli(*arguments).code == 2
    assert (tmp_path / name).read_text() == "the user's data"
    assert run_cli(*arguments, "--force").code == 0
    assert b"the user's data" not in (tmp_path / name).read_bytes()
