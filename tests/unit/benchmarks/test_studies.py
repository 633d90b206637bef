"""The scaling, ablation and neural studies, against references and worked examples."""

import io
import itertools
from dataclasses import asdict
from fractions import Fraction

import numpy as np
import pytest

from moportfolio.benchmarks import trained
from moportfolio.benchmarks.harness.study import FIRST_SEED, WEIGHT_COUNT, Settings
from moportfolio.benchmarks.studies.portfolio import ablation, neural, scaling
from moportfolio.benchmarks.studies.portfolio.evaluation import ceilings
from moportfolio.core.errors import InputError
from moportfolio.formats.policy_file import Policy, write_policy
from moportfolio.portfolio.agent.construct import KIND, compute_rollouts, get_parameter_shapes
from moportfolio.portfolio.agent.design import PRESETS
from moportfolio.portfolio.model.generator import generate
from moportfolio.portfolio.pareto.weights import generate_weight_vectors

QUICK = Settings(quick=True, jobs=1)
WEIGHT_VECTORS = generate_weight_vectors(WEIGHT_COUNT, 2)


@pytest.fixture(autouse=True)
def policies(tmp_path, monkeypatch):
    """A random policy of each preset, in place of the trained ones."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(trained, "POLICY_DIRECTORY", tmp_path)
    rng = np.random.default_rng(0)
    for preset in ablation.COMPARED_PRESETS:
        settings = asdict(PRESETS[preset])
        drawn = {
            name: rng.normal(0, 0.2, shape).astype(np.float32)
            for name, shape in get_parameter_shapes(settings).items()
        }
        write_policy(tmp_path / f"{preset}-0.safetensors", KIND, Policy(drawn, settings))
        (tmp_path / f"{preset}-0.curve.csv").write_text("steps,score\n1000,1\n2000,3\n")
    return tmp_path


def compute_area(points, reference):
    total, floor = 0, reference[1]
    for first, second in sorted(map(tuple, points), reverse=True):
        if first > reference[0] and second > floor:
            total, floor = total + (first - reference[0]) * (second - floor), second
    return total


def compute_point(data, members):
    chosen = [data["projects"][member] for member in members]
    ids = {project["id"] for project in chosen}
    joint = sum(link.get("profit", 0) for link in data["links"] if ids >= set(link["between"]))
    return joint + sum(p["profit"] for p in chosen), -sum(p["risk"] for p in chosen)


def enumerate_share(instance, policy):
    """Return a policy's hypervolume share, from every feasible portfolio."""
    data = instance.to_dict()
    projects = data["projects"]
    points = {
        compute_point(data, members)
        for size in range(data["max_projects"] + 1)
        for members in itertools.combinations(range(len(projects)), size)
        if sum(projects[member]["cost"] for member in members) <= data["budget"]
    }
    front = np.array(
        [a for a in points if not any(a != b and b[0] >= a[0] and b[1] >= a[1] for b in points)]
    )
    reference = front.min(axis=0) - np.ptp(front, axis=0) / 10
    measured = [
        compute_point(data, row.nonzero()[0])
        for row in compute_rollouts(instance, WEIGHT_VECTORS, policy)
    ]
    return compute_area(measured, reference) / compute_area(front, reference)


def render_figures(figures):
    for figure in figures.values():
        figure.savefig(io.BytesIO(), dpi=20)
    return figures


def test_scaling_shares_match_enumeration(policies):
    rows = list(scaling.run_study(QUICK))
    found = {(row["method"], row["synergy"], row["projects"]): row for row in rows}
    assert len(found) == 8
    for method, policy in (("agent", None), ("published", policies / "published-0.safetensors")):
        for synergy in (False, True):
            share = enumerate_share(generate(15, "ba", synergy, FIRST_SEED), policy)
            small, large = found[method, synergy, 15], found[method, synergy, 30]
            assert (small["hypervolume"], small["front"]) == (pytest.approx(share), "true")
            assert large["kept"] == pytest.approx(large["hypervolume"] / share)
    line = render_figures(scaling.draw_figures(rows))["shares"].axes[1].lines[0]
    assert list(line.get_ydata()) == [
        100 * found["agent", True, n]["hypervolume"] for n in (15, 30)
    ]


def test_scaling_marks_unproven_front_and_needs_its_base_size():
    common = {"synergy": True, "projects": 200}
    (row,) = scaling.summarise_results(
        [
            common | {"proven": True, "gap": 0, "shares": {"published": [0.9, 0.5]}},
            common | {"proven": False, "gap": 0.01, "shares": {"published": [0.7, 0.3]}},
        ],
        base_size=50,
    )
    assert (row["front"], row["front_gap"], row["kept"]) == ("best known", 0.01, None)
    assert [row["hypervolume"], row["worst_policy"]] == pytest.approx([0.6, 0.4])


def test_ablation_matches_enumeration_on_seeds_that_all_presets_have(policies):
    (policies / "published-1.safetensors").hardlink_to(policies / "published-0.safetensors")
    rows = list(ablation.run_study(QUICK))
    instance = generate(15, seed=FIRST_SEED)
    for row, preset in zip(rows, ablation.COMPARED_PRESETS, strict=False):
        expected = enumerate_share(instance, policies / f"{preset}-0.safetensors")
        assert (row["hypervolume"], row["training_seeds"]) == (pytest.approx(expected), [0])
    axes = render_figures(ablation.draw_figures(rows))["reward"].axes
    assert [line.get_xdata()[0] for line in axes[0].lines] == [100 * r["hypervolume"] for r in rows]
    assert axes[-1].lines[0].get_xydata().tolist() == [[1, 1], [2, 3]]


def test_ablation_uses_paired_tests():
    results = [
        {"projects": 50, "training_seeds": [0], "proven": True}
        | {"shares": {"published-literal": [n / 7], "published-raw-reward": [n / 7.1]}}
        for n in range(1, 7)
    ]
    control, raw = ablation.summarise_results(results)
    assert (control["hypervolume_p"], raw["hypervolume_p"]) == (None, pytest.approx(2 / 2**6))


@pytest.mark.parametrize("seed", range(3))
def test_ceilings_match_enumeration(seed):
    instance, weights = generate(15, seed=seed), WEIGHT_VECTORS[::5]
    data = instance.to_dict()
    cost, profit, risk = np.array([[p["cost"], p["profit"], p["risk"]] for p in data["projects"]]).T
    subsets = np.array(list(itertools.product((False, True), repeat=15)))
    subsets = subsets[(subsets.sum(axis=1) <= 3) & (subsets @ cost <= data["budget"])]
    fits = ~subsets & (cost <= data["budget"] - (subsets @ cost)[:, None])
    terminal = subsets[(subsets.sum(axis=1) == 3) | ~fits.any(axis=1)]

    def compute_returns(selections, weight, discount):
        value = weight[0] * (selections @ profit) / np.sort(profit)[-3:].sum()
        value += weight[1] * (1 - (selections @ risk) / np.sort(risk)[-3:].sum())
        return (10 + value) * discount ** selections.sum(axis=-1)

    found = ceilings.compute_perfect_selections(instance, weights).values()
    for rows, candidates, discount in zip(
        found, (subsets, terminal, terminal), (1, 1, 0.99), strict=True
    ):
        for row, weight in zip(rows, weights, strict=True):
            expected = compute_returns(candidates, weight, discount).max()
            assert compute_returns(row, weight, discount) == pytest.approx(expected)


def test_knapsack_conversion_preserves_all_bits():
    items = (np.random.default_rng(0).random((20, 3)) ** 4).astype(np.float32)
    projects = neural.build_knapsack(items, 5).projects
    kept = [[Fraction(p[column]) for column in ("cost", "first", "second")] for p in projects]
    assert kept == [list(map(Fraction, item)) for item in items.tolist()]


def test_neural_score_matches_enumeration(tmp_path, monkeypatch):
    monkeypatch.setattr(neural, "SETS", {10: neural.Knapsacks(2.5, 1, 6, 0.01, 1e9)})
    monkeypatch.setattr(neural, "PUBLISHED_INSTANCE_COUNT", 3)
    monkeypatch.setattr(neural, "TIME_LIMIT", 60)
    array = np.random.default_rng(1).random((3, 10, 3)).astype(np.float32)
    np.save(tmp_path / "bikp-10.npy", array)
    totals = np.array(list(itertools.product((0.0, 1.0), repeat=10))) @ array.astype(float)
    expected = np.mean(
        [compute_area(total[total[:, 0] <= 2.5, 1:], (1, 1)) / 25 for total in totals]
    )

    exact, agent = rows = list(neural.run_study(Settings(jobs=1), tmp_path))
    assert (exact["score"], exact["proven"], exact["standing"]) == (round(expected, 5), 3, "ahead")
    assert 0.8 * expected < agent["score"] <= exact["score"]
    assert (
        render_figures(neural.draw_figures(rows))["scores"].axes[0].lines[0].get_ydata()
        == exact["score"]
    )
    # A part of a set cannot be compared with a score for the whole.
    part, _ = neural.run_study(Settings(jobs=1, instances=2), tmp_path)
    assert (part["standing"], part["speedup"]) == (None, None)


@pytest.mark.parametrize(
    ("measured", "word"),
    [(0.35664, "tied after rounding"), (0.35666, "ahead"), (0.35654, "behind")],
)
def test_comparison_ties_within_published_rounding(measured, word):
    assert neural.compare_scores(measured, 0.3566) == word


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((2, 49, 3)),
        np.zeros((0, 50, 3)),
        np.full((2, 50, 3), np.nan),
        np.full((2, 50, 3), "1"),
        np.full((2, 50, 3), None),
    ],
    ids=["shape", "empty", "nan", "text", "pickled"],
)
def test_neural_study_names_bad_set(tmp_path, array):
    np.save(tmp_path / "bikp-50.npy", array)
    with pytest.raises(InputError, match=r"bikp-50\.npy: .*\(instances, 50, 3\)"):
        list(neural.run_study(QUICK, tmp_path))


def test_neural_study_names_directory_without_sets(tmp_path):
    with pytest.raises(InputError, match=r"none of bikp-50\.npy"):
        list(neural.run_study(QUICK, tmp_path))
