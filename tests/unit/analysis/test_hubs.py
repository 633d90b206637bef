import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.stats import rankdata, spearmanr

import moportfolio as mp
from moportfolio.analysis import embeddings, hubs, plot_control, plot_embeddings, plot_hubs, tsne
from moportfolio.analysis.correlation import compute_rank_correlation
from moportfolio.analysis.hub_effect import shuffle_links
from moportfolio.benchmarks.harness.study import Settings
from moportfolio.benchmarks.studies.portfolio import hubs as hub_study
from moportfolio.core.bitsets import unpack_bits
from moportfolio.portfolio.agent.construct import compute_rollouts, draw_samples, load_policy
from moportfolio.portfolio.agent.design import PRESETS
from moportfolio.portfolio.formulation.builder import build_problem
from moportfolio.portfolio.pareto.weights import generate_weight_vectors
from tests.support import brute_force

matplotlib.use("agg")
CORRELATIONS = ("correlation", "partial_correlation", "shuffled_correlation", "moved_correlation")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def replace_keys(instance, **keys):
    return mp.Instance.from_dict(instance.to_dict() | keys)


@pytest.mark.parametrize("seed", range(20))
def test_columns_match_plain_count_on_any_instance(seed):
    data = brute_force.generate_instance(seed, fine=("goal0", "cost") if seed % 4 == 0 else ())
    instance = mp.Instance.from_dict(data)
    result = hubs(instance, weights=5, samples=3, shuffles=2, seed=seed)
    frame = result.to_frame()

    weights, rng = generate_weight_vectors(5, len(instance.objectives)), np.random.default_rng(seed)
    (samples,) = draw_samples(instance, build_problem(instance), weights, load_policy(None), 3, rng)
    sampled = unpack_bits(samples.bits, len(instance.ids)).reshape(15, -1)
    assert frame["selection_probability"].tolist() == sampled.mean(axis=0).tolist()
    allowed = [set(chosen) for chosen in brute_force.iterate_feasible_subsets(data)]
    fitting = [set(np.array(instance.ids)[row]) in allowed for row in sampled]
    assert result.feasible_share == np.mean(fitting)
    assert frame.attrs["front_status"] == ("complete" if allowed else "infeasible")
    for index, row in frame.iterrows():
        links = [link for link in data["links"] if row["id"] in link["between"]]
        assert row["degree"] == len({frozenset(link["between"]) for link in links})
        for column in instance.columns:
            name = "link_value" if column == "goal0" else f"link_value_{column}"
            total = sum(Decimal(str(link.get(column, 0))) for link in links)
            assert row.get(name, 0) == pytest.approx(float(total))
        held = [index in result.front.members(row_index) for row_index in range(len(result.front))]
        assert row["front_share"] == np.mean(held) if held else np.isnan(row["front_share"])
    for name in CORRELATIONS:
        value = getattr(result, name)
        assert result.reasons[name] if value is None else -1 <= value <= 1
    assert np.isfinite(embeddings(instance)).all()


def test_correlations_match_scipy_and_inverse_correlation_matrix():
    instance = mp.generate(40, synergy=True, seed=3)
    result = hubs(instance, shuffles=0)
    pair = [result.degree, result.selection_probability]
    assert result.correlation == pytest.approx(spearmanr(*pair).statistic)
    own = [
        [project[column] for project in instance.projects] for column in ("profit", "risk", "cost")
    ]
    inverse = np.linalg.inv(np.corrcoef(rankdata([*pair, *own], axis=1)))
    expected = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
    assert result.partial_correlation == pytest.approx(expected)
    assert result.shuffled_correlation is None


def test_control_removes_effect_of_confounded_hubs():
    data = mp.generate(50, seed=1).to_dict()
    for project in data["projects"]:
        degree = sum(project["id"] in link["between"] for link in data["links"])
        project |= {"profit": 60 * degree + project["profit"] // 4, "risk": 10}
    result = hubs(mp.Instance.from_dict(data))
    assert result.correlation > 0.5
    assert result.shuffled_correlation == pytest.approx(result.correlation)
    assert abs(result.partial_correlation) < 0.3
    assert abs(result.moved_correlation) < 0.2


def test_control_credits_links_when_they_carry_value():
    data = mp.generate(50, seed=1).to_dict()
    data["projects"] = [
        project | {"profit": 50, "risk": 10, "cost": 10} for project in data["projects"]
    ]
    data["links"] = [link | {"profit": 100} for link in data["links"]]
    result = hubs(mp.Instance.from_dict(data), time_limit=0.1)  # the ties make the proof long
    assert min(result.correlation, result.partial_correlation, result.moved_correlation) > 0.5
    assert abs(result.shuffled_correlation) < 0.2


def test_hub_effect_describes_plan_by_projects():
    instance = mp.generate(12, family="multi-year", synergy=True)
    result = hubs(instance, shuffles=1, time_limit=0.2)
    links = instance.to_dict()["links"]
    assert result.degree.tolist() == [sum(i in k["between"] for k in links) for i in instance.ids]
    assert 0 < result.selection_probability.max() <= 1
    assert len(result.to_frame()) == len(embeddings(instance)) == 12


def test_shuffle_changes_only_graph():
    instance = mp.generate(30, synergy=True)
    shuffled = shuffle_links(instance, np.random.default_rng(0))
    before, after = (np.bincount(variant.link_ends.ravel()) for variant in (instance, shuffled))
    assert sorted(before) == sorted(after) and before.tolist() != after.tolist()
    assert sorted(shuffled.columns["profit"].quadratic_coefficients) == sorted(
        instance.columns["profit"].quadratic_coefficients
    )
    assert shuffled.projects == instance.projects


@pytest.mark.parametrize(
    ("topology", "keys", "reason"),
    [
        ("fc", {}, "all degrees are equal"),
        ("ba", {"links": []}, "the instance has no links"),
        ("ba", {"budget": 0}, "all selection probabilities are equal"),
        ("ba", {"limits": [{"min": 11}]}, "the instance is infeasible"),
    ],
)
def test_undefined_correlations_give_reason(topology, keys, reason):
    result = hubs(replace_keys(mp.generate(10, topology=topology), **keys))
    assert [getattr(result, name) for name in CORRELATIONS] == [None] * 4
    assert result.reasons == dict.fromkeys(CORRELATIONS, reason)
    assert reason in repr(result) and reason in plot_hubs(result).get_title()
    assert [text.get_text() for text in plot_control(result).texts] == ["undefined"] * 4


def test_partial_correlation_needs_something_left_to_correlate():
    degree, probability = np.array([1, 2, 3, 4, 5]), np.array([0.2, 0.1, 0.5, 0.3, 0.9])
    huge = np.array([10**30 + step for step in range(5)], object)
    assert "order of degree" in compute_rank_correlation(degree, probability, [huge]).reason
    assert (
        "order of selection" in compute_rank_correlation(degree, probability, [-probability]).reason
    )
    assert "too few" in compute_rank_correlation(degree, probability, list(np.eye(5)[:3])).reason


def test_seed_and_policy_decide_result():
    instance = mp.generate(20, synergy=True)
    first, again, other = (hubs(instance, seed=seed, shuffles=2) for seed in (1, 1, 2))
    assert first.to_frame().equals(again.to_frame()) and first.shuffles == again.shuffles
    assert not first.to_frame().equals(other.to_frame())
    untrained = hubs(
        instance, seed=1, shuffles=0, policy=hub_study.reset_parameters(load_policy(None), 0)
    )
    assert (untrained.selection_probability != first.selection_probability).any()


def test_published_embeddings_match_dense_graph_convolutions():
    instance = mp.generate(12)
    published = load_policy(None)._replace(settings=vars(PRESETS["published"]))
    policy = hub_study.reset_parameters(published, 0)
    graph = np.eye(12)
    for first, second in instance.link_ends:
        graph[first, second] = graph[second, first] = 1
    graph /= np.sqrt(np.outer(graph.sum(axis=0), graph.sum(axis=0)))
    own = np.array(
        [[project[key] for key in ("profit", "risk", "cost")] for project in instance.projects]
    )
    nodes = np.hstack([own / own.max(axis=0), np.tile([0.75, 0.25, 0, 0, 0], (12, 1))])
    for layer in ("conv1", "conv2"):
        own_part = nodes @ policy.parameters[f"{layer}.own"]
        nodes = np.maximum(own_part + graph @ nodes @ policy.parameters[f"{layer}.linked"], 0)
    assert embeddings(instance, [3, 1], policy) == pytest.approx(nodes, abs=1e-5)


def test_tsne_keeps_groups_apart_and_repeats():
    group = np.arange(30) % 2
    points = np.random.default_rng(0).normal(size=(30, 5)) + 20 * group[:, None]
    flat = tsne(points)
    nearest = np.linalg.norm(flat[:, None] - flat, axis=2).argsort(axis=1)[:, 1]
    assert (group[nearest] == group).all()
    assert (tsne(points) == flat).all()


@pytest.mark.parametrize("projects", [1, 2, 3, 4])
def test_tiny_instances_map_to_distinct_points(projects):
    instance = mp.generate(projects, synergy=True)
    flat = tsne(embeddings(instance))
    assert np.isfinite(flat).all() and len(np.unique(flat, axis=0)) == projects
    assert (plot_embeddings(hubs(instance), flat).collections[0].get_offsets() == flat).all()


def test_plots_show_data_and_keep_names_as_text():
    data = mp.generate(20, synergy=True).to_dict()
    data["projects"] = [project | {"name": "$\\oops{ 5$\x1b"} for project in data["projects"]]
    result = hubs(mp.Instance.from_dict(data), shuffles=3)
    own = pyplot.subplots()[1]
    assert plot_hubs(result, own) is own
    own.figure.canvas.draw()  # fails if the name is read as a formula
    assert own.texts[0].get_text() == "$\\oops{ 5$\\x1b"
    shown = own.collections[0].get_offsets().T.tolist()
    assert shown == [result.degree.tolist(), result.selection_probability.tolist()]
    control = plot_control(result).collections[2].get_offsets()[:, 0]
    assert control.mean() == pytest.approx(result.shuffled_correlation)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda instance: hubs("instance.json"), "Instance"),
        (lambda instance: hubs(instance, samples=0), "samples"),
        (lambda instance: hubs(instance, shuffles=-1), "shuffles"),
        (lambda instance: hubs(instance, seed=-1), "seed"),
        (lambda instance: hubs(instance, policy="absent.safetensors"), "no such policy"),
        (lambda instance: embeddings(instance, [1, 2, 3]), "each objective"),
        (lambda instance: embeddings(instance, [0, 0]), "each objective"),
        (lambda instance: tsne(instance), "table"),
        (lambda instance: tsne([[1, np.nan], [2, 3]]), "finite"),
        (lambda instance: plot_embeddings(hubs(instance), embeddings(instance)), "2 columns"),
    ],
)
def test_hub_effect_names_bad_arguments(call, word):
    with pytest.raises(mp.InputError, match=word):
        call(mp.generate(5))


def test_importing_loads_no_heavy_library_and_documented_example_runs(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    script = (
        "import sys, moportfolio as mp\n"
        "from moportfolio.analysis import hubs, tsne\n"
        "assert not {'sklearn', 'scipy.stats', 'pandas', 'matplotlib'} & set(sys.modules)\n"
        + next(block for block in blocks if "hubs(" in block)
        + "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"front: complete" in done.stdout
    assert sorted(file.name for file in tmp_path.iterdir()) == ["embeddings.png", "hubs.png"]


def test_quick_study_reports_library_s_numbers_and_draws_them():
    settings = Settings(quick=True)
    rows = list(hub_study.run_study(settings))
    assert [(row["policy"], row["synergy"]) for row in rows] == 3 * [
        (policy, synergy) for policy in ("shipped", "published") for synergy in (False, True)
    ]
    seed = settings.get_seeds(1)[0]
    instance = mp.generate(hub_study.QUICK_PROJECT_COUNT, synergy=True, seed=seed)
    result = hubs(
        instance, samples=hub_study.SAMPLE_COUNT, shuffles=hub_study.SHUFFLE_COUNT, seed=seed
    )
    assert all(rows[1][name] == getattr(result, name) for name in CORRELATIONS)

    chosen, flat = compute_rollouts(instance, [[0.5, 0.5]])[0], tsne(embeddings(instance), seed)
    distance, same = np.linalg.norm(flat[:, None] - flat, axis=2), chosen[:, None] == chosen
    near = (distance * same).sum(axis=1) / (same.sum(axis=1) - 1)
    far = (distance * ~same).sum(axis=1) / (~same).sum(axis=1)
    silhouette = np.mean((far - near) / np.maximum(far, near))
    assert rows[5]["chosen_silhouette_trained"] == pytest.approx(silhouette)

    drawn = hub_study.draw_figures(rows)
    for figure in drawn.values():
        figure.draw_without_rendering()
    shown = drawn["summary"].axes[0].lines[0].get_xdata()
    assert shown.tolist() == [row["correlation"] for row in rows[:4]]
