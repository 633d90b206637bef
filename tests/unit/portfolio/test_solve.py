"""What every method promises, on random instances that mix every feature."""

import itertools
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import pack_bits
from moportfolio.core.kernels import Kernel
from moportfolio.portfolio.results.verification import verify_solutions
from tests.support import brute_force


@pytest.mark.parametrize("seed", range(60))
def test_heuristics_return_sound_fronts(seed):
    data = brute_force.generate_instance(seed, fine=["cost", "goal0"] if seed % 5 == 0 else [])
    instance = mp.Instance.from_dict(data)
    built = brute_force.compute_verified_gains(data, mp.solve(instance, method="agent"))
    front = mp.solve(instance, method="search")
    polished = brute_force.compute_verified_gains(data, front)
    assert front.status == (
        "partial" if any(True for _ in brute_force.iterate_feasible_subsets(data)) else "unknown"
    )
    assert front.gap is None
    if not front.rounded:
        assert brute_force.filter_nondominated(built + polished) == polished


def test_search_finds_nearly_all_of_small_fronts():
    found = true = 0
    for seed in range(200, 260):
        data = brute_force.generate_instance(seed)
        points = brute_force.compute_verified_gains(
            data, mp.solve(mp.Instance.from_dict(data), method="search")
        )
        front = brute_force.compute_true_front(data)
        found, true = found + len(set(points) & set(front)), true + len(front)
    assert found >= 0.97 * true


def test_search_result_ignores_thread_count():
    instance = mp.generate(400, synergy=True, seed=3)
    one, three = (mp.solve(instance, method="search", time_limit=600, threads=n) for n in (1, 3))
    assert np.array_equal(one.selections, three.selections)


def test_ctrl_c_returns_what_has_been_found():
    calls = itertools.count()

    def send_interrupt(progress):
        if next(calls) == 0:
            signal.raise_signal(signal.SIGINT)

    instance = mp.generate(300, seed=1)
    front = mp.solve(instance, method="search", progress=send_interrupt)
    assert (front.status, front.interrupted) == ("partial", True)
    assert 0 < len(front) < len(mp.solve(instance, method="search", time_limit=600))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_limit_beyond_64_bits_stays_exact():
    third = Decimal("0.33333333333333333333334")
    projects = [{"id": str(n), "cost": third + n * Decimal("1e-23"), "profit": 1} for n in range(3)]
    data = {"projects": projects, "objectives": {"profit": "max"}}
    spent = Decimal("1.00000000000000000000005")
    for budget, best in [(spent, 3), (spent - Decimal("1e-23"), 2)]:
        front = mp.solve(mp.Instance.from_dict(data | {"budget": budget}))
        assert front.values.tolist() == [[best]]
    assert list(front.rounded) == ["cost"]


@pytest.mark.parametrize("seed", range(20))
def test_recheck_rejects_exactly_infeasible(seed):
    data = brute_force.generate_instance(
        seed, most_projects=5, fine=["cost"] if seed % 4 == 0 else []
    )
    instance, allowed = (
        mp.Instance.from_dict(data),
        list(brute_force.iterate_feasible_subsets(data)),
    )
    for chosen in brute_force.iterate_feasible_subsets(data, []):
        bits = pack_bits(np.array([[id_ in chosen for id_ in instance.ids]]))
        if chosen in allowed:
            assert set(verify_solutions(instance, bits)) == set(instance.columns)
        else:
            with pytest.raises(RuntimeError, match="breaks"):
                verify_solutions(instance, bits)


def test_frame_and_values_use_user_units():
    projects = [{"id": "a", "cost": 0.1, "profit": 2.5, "risk": 0.25}]
    front = mp.solve(mp.Instance.from_dict({"budget": 0.1, "projects": projects}))
    assert front.values.tolist() == [[2.5, 0.25], [0, 0]]
    assert front.to_frame().to_dict("records") == [
        {"profit": 2.5, "risk": 0.25, "cost": 0.1, "projects": ["a"]},
        {"profit": 0, "risk": 0, "cost": 0, "projects": []},
    ]


@pytest.mark.parametrize(
    "option",
    [
        {"weights": 0},
        {"weights": 2.5},
        {"threads": 0},
        {"seed": -1},
        {"method": "fast"},
        {"time_limit": float("nan")},
        {"policy": os.devnull},
    ],
)
def test_solve_raises_input_error_for_bad_options(option):
    with pytest.raises(mp.InputError):
        mp.solve(mp.generate(10), **option)


def count_signatures_after_solves():
    for seed in range(60):
        mp.solve(mp.Instance.from_dict(brute_force.generate_instance(seed)))
    kernels = [
        value
        for name, module in list(sys.modules.items())
        if name.startswith("moportfolio.")
        for value in vars(module).values()
        if isinstance(value, Kernel)
    ]
    return [(kernel.__name__, len(kernel.signatures)) for kernel in kernels]


def test_kernels_compile_once_for_all_instances():
    """A second signature would double the compilation time."""
    # A new process, since other tests load the tour kernels for both matrices and oracles.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        kernels = executor.submit(count_signatures_after_solves).result()
    assert len(kernels) > 8
    assert [name for name, signature_count in kernels if signature_count > 1] == []
