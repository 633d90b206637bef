"""Interpreted kernels against the same kernels compiled."""

from types import SimpleNamespace

import numba
import numpy as np
import pytest

import moportfolio as mp
from moportfolio.core.bitsets import set_bit
from moportfolio.core.interpreter import InterpretationError, Interpreter
from moportfolio.core.kernels import Kernel
from moportfolio.core.ranking import draw_uniform


def run_interpreted(function, *arguments, seconds=600):
    kernel = SimpleNamespace(py_func=function, __name__=function.__name__)
    return Interpreter(seconds).run_kernel(kernel, arguments, {})


def apply_edge_cases(narrow, integers, floats, bits, random_state):
    """Each statement has another result, or raises, on NumPy's or Python's own numbers."""
    integers[0, 0] = narrow[0] * narrow[0] + (1 << narrow[1])
    integers[0, 1] = integers[0, 1] * integers[0, 1] + 2**62
    integers[0, 2] = (floats[0] > 0) + (floats[1] < 0) + ~(floats[0] > 0)
    integers[1, 0], integers[1, 1] = floats[1], np.uint64(-narrow[1]) >> np.uint64(60)
    last = integers[1, 2] = integers.shape[0] - 1
    integers[last, 1:] = integers[0, 1]
    integers[299, 0] += 7
    for value in integers[:3, 0]:
        integers[2, 2] -= value
    narrow[0] *= 100_000
    floats[2], floats[3] = floats[0] / floats[2], draw_uniform(random_state)
    for index in range(62, 65):
        set_bit(bits, index)
    return narrow[1], floats[0] > 0


def test_interpreter_matches_compiled_arithmetic():
    def create_arguments():
        return (
            np.array([100_000, 40], np.int32),
            np.full((300, 3), 2**40 + 1),
            np.array([1.5, -2.75, 0.0, 0.0]),
            np.zeros(2, np.int64),
            np.array([2**63 + 5], np.uint64),
        )

    actual, expected = create_arguments(), create_arguments()
    result = run_interpreted(apply_edge_cases, *actual)
    assert repr(result) == repr(numba.njit(apply_edge_cases, error_model="numpy")(*expected))
    assert [array.tolist() for array in actual] == [array.tolist() for array in expected]


def fill_in_loop(values, end):
    while True:
        for index in range(end):
            values[index] = 1


@pytest.mark.parametrize(("end", "cause"), [(4, "IndexError"), (3, "TimeoutError")])
def test_interpreter_restores_arguments_after_error(end, cause):
    values = np.array([5, 6, 7])
    with pytest.raises(InterpretationError, match=cause):
        run_interpreted(fill_in_loop, values, end, seconds=0.05 if end == 3 else 600)
    assert values.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("family", "project_count"), [("published", 12), ("start-years", 8), ("scenarios", 6)]
)
def test_interpreted_solve_proves_same_front(family, project_count, monkeypatch):
    instance = mp.generate(project_count, family=family, seed=1)
    expected = mp.solve(instance, weights=3, time_limit=600)
    interpreter = Interpreter(600)
    monkeypatch.setattr(
        Kernel, "__call__", lambda self, *args, **named: interpreter.run_kernel(self, args, named)
    )
    front = mp.solve(instance, weights=3, time_limit=600, threads=1)
    assert interpreter.remaining_seconds < 600
    assert (front.status, front.values.tolist()) == ("complete", expected.values.tolist())
