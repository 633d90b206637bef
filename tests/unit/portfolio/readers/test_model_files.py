"""MOP, MPS and LP files and matrices: fronts against enumeration, and refusals."""

from decimal import Decimal

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy import sparse

import moportfolio as mp
from moportfolio.portfolio.readers.models import linear_model
from moportfolio.portfolio.writers.model_export import write_model
from tests.support.integer_models import generate_integer_model, write_with_highs, write_with_pulp

MOP = """\
NAME example
ROWS
 N cost
 N time
 G demand
 L space
COLUMNS
 M 'MARKER' 'INTORG'
 x cost 2 time 5
 x demand 1 space 1
 y cost 5 time 1
 y demand 1 space 2
 M 'MARKER' 'INTEND'
RHS
 R demand 2 space 4
BOUNDS
 UP B x 3
 UP B y 2
ENDATA
"""
MOP_FRONT = [(4, 10), (7, 6), (10, 2)]
LP = """\
Maximize
 value: 2 x + 3 y + 5
Subject To
 space: x + y <= 4
Bounds
 -1 <= x <= 3
General
 x y
End
"""


def read_text(directory, text, suffix=".mop", **options):
    path = directory / f"model{suffix}"
    path.write_bytes(text.encode())
    return mp.read(path, **options)


def solve_points(instance):
    front = mp.solve(instance, threads=1)
    assert front.status in ("complete", "infeasible")
    return sorted(map(tuple, front.values.tolist()))


def get_values(portfolio, ids):
    chosen = {key: portfolio.schedule.get(key, {}).get("quantity", 1) for key in portfolio.projects}
    return [int(chosen.get(key, 0)) for key in ids]


@pytest.mark.parametrize("seed", range(16))
def test_pulp_file_matches_enumeration(seed, tmp_path):
    model, path = generate_integer_model(seed), tmp_path / ("m.lp", "m.mps")[seed % 2]
    sense = ("min", "max")[seed // 2 % 2]
    write_with_pulp(model, path, sense)
    objectives = dict(
        zip(["z1", "z2", "z3"][: len(model.objectives)], [sense, "min", "max"], strict=False)
    )
    signs = [1 if value == "max" else -1 for value in objectives.values()]
    assert solve_points(mp.read(path, objectives=objectives)) == model.enumerate_front(signs)
    first = model._replace(objectives=model.objectives[:1], constants=0)
    assert solve_points(mp.read(path)) == first.enumerate_front(signs[:1])


@pytest.mark.parametrize("seed", range(16, 32))
def test_highs_file_matches_enumeration_and_survives_export(seed, tmp_path):
    model, path = generate_integer_model(seed), tmp_path / "m.mps"
    model.constants[0], sign = -7.5, (-1, 1)[seed % 2]
    write_with_highs(model, path, "max" if sign > 0 else "min")
    instance, expected = mp.read(path), model.enumerate_front([sign] * len(model.objectives))
    assert solve_points(instance) == expected
    write_model(instance, tmp_path / "copy.mop")
    copy = mp.read(tmp_path / "copy.mop")
    assert (copy.ids, solve_points(copy)) == (instance.ids, expected)


@pytest.mark.parametrize("seed", range(32, 44))
def test_from_matrices_matches_enumeration(seed):
    model = generate_integer_model(seed)
    senses = ["max", "min", "min"][: len(model.objectives)]
    instance = mp.Instance.from_matrices(
        model.objectives,
        sparse.coo_array(model.matrix) if seed % 2 else model.matrix.tolist(),
        model.row_lower,
        model.row_upper,
        senses,
        model.upper,
        min_values=model.lower,
    )
    assert solve_points(instance) == model.enumerate_front([1, -1, -1][: len(senses)])
    front = mp.solve(instance, threads=1)
    solutions = np.array([get_values(entry, instance.ids) for entry in front]).reshape(-1, 5)
    assert model.find_feasible(solutions).all()
    assert (solutions @ model.objectives.T == front.values).all()


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_pyomo_file_keeps_constant_and_finds_row_by_its_own_name(suffix, tmp_path):
    model = pyo.ConcreteModel()
    model.x = pyo.Var([1, 2], domain=pyo.Integers, bounds=(-1, 2))
    model.value = pyo.Objective(expr=3 * model.x[1] + model.x[2] + 4, sense=pyo.maximize)
    model.both = pyo.Constraint(expr=(0, model.x[1] + model.x[2], 1))
    model.second = pyo.Constraint(expr=model.x[2] >= -100)
    model.write(str(path := tmp_path / f"m{suffix}"), io_options={"symbolic_solver_labels": True})
    instance = mp.read(path, maximize=["value", "second"])
    assert solve_points(instance) == [(3, 2), (5, 1), (7, 0), (9, -1)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\n", "\r\n", MOP_FRONT),
        ("NAME example", "\ufeff* a comment\n", MOP_FRONT),
        (" y ", " NAME ", MOP_FRONT),
        (" y ", " größe ", MOP_FRONT),
        (" cost", " id", MOP_FRONT),
        ("\n ", "\n", MOP_FRONT),
        (" UP B x 3", " PL B x", MOP_FRONT),
        (" UP B y 2\n", "", MOP_FRONT[:2]),
        ("BOUNDS", " R cost -100\nBOUNDS", [(104, 10), (107, 6), (110, 2)]),
        ("BOUNDS", "RANGES\n R space 1\nBOUNDS", [(6, 15), (7, 6), (10, 2)]),
        ("ROWS", "OBJSENSE MAXIMIZE\nROWS", [(6, 15), (9, 11), (10, 2)]),
        ("ROWS", "OBJSENSE\n    MAX\nROWS", [(6, 15), (9, 11), (10, 2)]),
        ("NAME example", "*SENSE:Maximize", [(10, 2)]),
        (" N cost", " N cost 2 1 0 0", MOP_FRONT),
    ],
)
def test_mps_variant_gives_expected_front(old, new, expected, tmp_path):
    assert solve_points(read_text(tmp_path, MOP.replace(old, new))) == expected


def test_fixed_format_keeps_spaces_in_names(tmp_path):
    lines = ["NAME", "ROWS", " N  my cost", " G  at least", "COLUMNS"]
    lines += [f"    {'big x':10}{'my cost':10}{'2.5':15}{'at least':10}1", "RHS"]
    lines += [f"    {'':10}{'at least':10}2", "BOUNDS", f" UI {'B':10}{'big x':10}9", "ENDATA"]
    instance = read_text(tmp_path, "\n".join(lines), ".mps")
    assert (instance.ids, instance.objectives) == (("big x",), {"my cost": "min"})
    assert solve_points(instance) == [(5,)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y", "größe", 18),
        ("x + y <=", "x + y + y <=", 12),
        ("General\n x y", "Binary\n x\nGeneral\n y", 17),
        ("space: x + y <= 4", "x - y >= -2\n 2 y - x <= 5\n 3 x - y <= 5", 23),
    ],
)
def test_lp_variant_gives_expected_optimum(old, new, expected, tmp_path):
    assert solve_points(read_text(tmp_path, LP.replace(old, new), ".lp")) == [(expected,)]


def test_bounds_that_only_several_rows_imply_are_derived():
    rows = [[1, 1], [1, -1]]
    instance = mp.Instance.from_matrices(np.eye(2), rows, -2, 2, max_values=None, min_values=None)
    assert solve_points(instance) == [(0, 2), (1, 1), (2, 0)]
    crossed = mp.Instance.from_matrices([1, 1], [[1, -1], [-1, 1]], upper=-1, max_values=None)
    assert mp.solve(crossed).status == "infeasible"


def test_notes_name_all_that_is_not_used_as_written(tmp_path):
    text = MOP.replace(" UP B y 2\n", "").replace(" UP B x 3", " PL B x")
    instance = read_text(tmp_path, text, maximize="space", minimize="cost", limit="time<=9")
    assert instance.objectives == {"space": "max", "cost": "min"}
    assert solve_points(instance) == [(3, 7)]
    notes = " ".join(instance.source.notes)
    for expected in (
        'binary: "y"',
        'not optimised: "time"',
        'rows: "x"',
        '"space" is an objective',
    ):
        assert expected in notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENDATA\n", "", "ends before ENDATA"),
        ("ENDATA\n", "ENDATA\n x cost 1\n", "line 20: expected nothing after ENDATA"),
        ("time 5", "time 5,5", 'line 9: "5,5" is not a number'),
        ("time 5", "time nan", 'line 9: "nan" is not a number'),
        ("time 5", "time 1e999", "line 9: .* too large"),
        ("time 5", "tim 5", 'line 9: there is no row "tim". Did you mean "time"'),
        ("time 5", "cost 5", 'line 9: "x" has two coefficients in "cost"'),
        ("time 5", "time 1e-13", "a coefficient is 1e-12 or smaller"),
        (" L space", " L space\n E space", 'line 7: two rows are named "space"'),
        (" L space", " Q space", "line 6: expected an entry of ROWS"),
        (" y demand", " x demand", 'entries of the variable "x" are not consecutive'),
        (" R demand 2 space 4", " R demand 2\n S space 4", "RHS has two sets"),
        ("BOUNDS", "RANGES\n R cost 1\nBOUNDS", 'objective "cost" has a range'),
        ("UP B y 2", "UP B x 2", 'a bound of "x" is given twice'),
        ("UP B y 2", "UP B y -2", '"y" has no whole value from 0 to -2'),
        ("UP B y 2", "UP B z 2", 'continuous: "z"'),
        ("UP B y 2", "SC B y 2", 'semi-continuous: "y"'),
        (" UP B x 3\n UP B y 2", " FR B x\n MI B y", '"y" has no lower bound.* Check "x" too'),
        (
            " M 'MARKER' 'INTORG'\n x cost 2 time 5\n x demand 1 space 1\n",
            " x cost 2\n M 'MARKER' 'INTORG'\n",
            'continuous: "x"',
        ),
        ("ENDATA", "QUADOBJ\n x y 1\nENDATA", '"x" \\* "y" is quadratic'),
        ("ENDATA", "SOS\n S1 SOS s 1\nENDATA", "section SOS is not supported"),
        (" N ", " G ", "has 0 objectives"),
        (MOP, '{"projects": []}', "line 1: expected NAME or ROWS"),
        (MOP, "", "ends before ENDATA"),
    ],
)
def test_malformed_mps_is_refused(old, new, message, tmp_path):
    with pytest.raises(mp.InputError, match=rf"model\.mop: .*{message}"):
        read_text(tmp_path, MOP.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("y <= 4", "y + 1 <= 4", "line 4, .* constant .* Move the constant"),
        ("End\n", "", "line 8, .* expected `end`"),
        ("+ 5", "+ [ 2 x * y ] / 2", '"x" \\* "y" is quadratic'),
        ("x + y <=", "[ x * y ] <=", r'"space: \[ x \* y \] <= 4": quadratic'),
        (" x y\n", " x\n", 'continuous: "y"'),
        ("x + y <=", "x - y <=", '"y" has no upper bound'),
        ("2 x", "1e999 x", "finite|large|range"),
        (LP, "", "no variables|expected"),
    ],
)
def test_malformed_lp_is_refused(old, new, message, tmp_path):
    with pytest.raises(mp.InputError, match=rf"model\.lp: .*(?:{message})"):
        read_text(tmp_path, LP.replace(old, new), ".lp")


def test_unknown_objective_row_is_refused_with_suggestion(tmp_path):
    with pytest.raises(
        mp.InputError, match=r'--maximize: unknown row "spac"\. Did you mean "space"'
    ):
        read_text(tmp_path, MOP, maximize="spac")


@pytest.mark.parametrize(("text", "suffix"), [(MOP, ".mps"), (LP, ".lp")])
def test_oversized_model_is_refused(text, suffix, tmp_path, monkeypatch):
    monkeypatch.setitem(linear_model.MAX_ENTRIES, "projects", 1)
    with pytest.raises(mp.InputError, match="more than 1 variables"):
        read_text(tmp_path, text, suffix)


def test_from_matrices_reads_floats_as_printed():
    row = np.array([[0.1, 0.2]], np.float32)
    front = mp.solve(mp.Instance.from_matrices([1, 1], row, upper=Decimal("0.3"), ids=["a", 7]))
    assert front[0].projects == ["a", "7"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrix": [[1, 2, 3]]}, "matrix: expected 2 columns"),
        ({"matrix": [[1, 2], [3]]}, "matrix: expected a rectangular array"),
        ({"matrix": [[1, np.nan]]}, "matrix: .* NaN"),
        ({"matrix": [[1, 2**53 + 1]]}, r"matrix: an integer is 2\*\*53"),
        ({"upper": None}, "matrix: its rows have no bounds"),
        ({"upper": [1, 2]}, "upper: expected one number or 1"),
        ({"objectives": np.ones((9, 2))}, "objectives: .* 1 to 8"),
        ({"senses": ["max"]}, "senses: expected a list of 2"),
        ({"senses": "up"}, 'senses: expected "max" or "min"'),
        ({"ids": ["a", "a"]}, '"a"'),
        ({"max_values": [1, -1]}, '"x2" has no whole value'),
    ],
)
def test_from_matrices_refuses_bad_argument(arguments, message):
    with pytest.raises(mp.InputError, match=message):
        mp.Instance.from_matrices(
            **{"objectives": np.eye(2), "matrix": [[1, 1]], "upper": 1} | arguments
        )


def test_summary_of_model_speaks_of_variables(run_cli, tmp_path):
    text = "Maximize\n v: x + y\nSubject To\n r: 2 x - y <= 3\nBounds\n x <= 4\n y <= 4\n"
    (tmp_path / "model.lp").write_text(text + "Generals\n x y\nEnd\n")
    summary = run_cli("convert", "model.lp", "--out", "model.json").out
    assert "model: 2 variables" in summary
    assert "2 * x - y at most 3 (r)" in summary
    assert "project" not in summary
