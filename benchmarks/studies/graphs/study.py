"""Approximation ratio and time for cover, cut and tour, on unseen graphs and on public sets."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from moportfolio.benchmarks.harness.study import Row, Settings, Study, time_call
from moportfolio.benchmarks.studies.graphs.methods import GREEDY, Case, Method, get_methods
from moportfolio.core import extras
from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.formats.content import prefix_error_path
from moportfolio.formats.text import read_lines
from moportfolio.graphs.generator import generate_cities, generate_edges
from moportfolio.graphs.graph import Graph
from moportfolio.graphs.readers.dispatch import load_instance


class SizeClass(NamedTuple):
    min_nodes: int
    max_nodes: int
    instance_count: int
    search_seconds: float
    proof_seconds: float


class PublicCase(NamedTuple):
    file: str
    case: Case
    value: float
    is_proven: bool


SIZES = (
    SizeClass(50, 100, 30, 0.1, 3),
    SizeClass(200, 300, 4, 0.5, 2),
    SizeClass(400, 500, 2, 1, 1),
    SizeClass(1000, 1200, 2, 1, 2),
)
QUICK_SIZE = SizeClass(20, 30, 1, 0.05, 1)
FAMILIES = {"cover": "cover", "cut": "cut", "uniform tour": "tour", "clustered tour": "tour"}
_DIRECTORIES = {"cover": "cover", "cut": "maxcut", "tour": "tsplib"}
_PUBLIC_SECONDS = 10
_SOLVER_TOLERANCE = 1e-6  # relative


def run_study(settings: Settings, data: Path | None = None) -> Iterator[Row]:
    public_cases = read_public_cases(data, settings) if data else []
    extras.warn_if_missing("torch", "PN-AC")
    for family, problem in FAMILIES.items():
        for method in get_methods(problem, 20, QUICK_SIZE.search_seconds).values():
            method(generate_case(family, 20, 20, 0))  # loads the libraries
        for size in [QUICK_SIZE] if settings.quick else SIZES:
            yield from compare_methods(family, size, settings)
    for public_case in public_cases:
        yield run_public_case(public_case, settings)


def generate_case(family: str, min_nodes: int, max_nodes: int, seed: int) -> Case:
    rng = np.random.default_rng([seed, min_nodes])
    node_count = int(rng.integers(min_nodes, max_nodes + 1))
    if FAMILIES[family] == "tour":
        points = generate_cities(node_count, rng, is_clustered=family == "clustered tour")
        return Case("tour", load_instance(points, "tour"), seed)
    edges = generate_edges(node_count, rng)
    weights = rng.random(len(edges)) if family == "cut" else np.ones(len(edges))
    return Case(family, Graph(tuple(map(str, range(node_count))), edges, weights), seed)


def _run_method(method: Method, case: Case) -> tuple[np.ndarray, Row]:
    seconds, nodes = time_call(method, case)
    return nodes, {"seed": case.seed, "value": case.evaluate_solution(nodes), "seconds": seconds}


def compute_ratio(problem: str, value: float, reference: float, is_proven: bool) -> float:
    """Return 1 at the reference and more for a worse value, for either objective sense."""
    worse, better = (reference, value) if problem == "cut" else (value, reference)
    ratio = 1.0 if worse == better else worse / better if better > 0 else math.inf
    if is_proven and ratio < 1 - _SOLVER_TOLERANCE:
        raise RuntimeError(f"The value {value} beats the proven optimum {reference}.")
    return ratio


def compare_methods(family: str, size: SizeClass, settings: Settings) -> Iterator[Row]:
    problem, seeds = FAMILIES[family], settings.get_seeds(size.instance_count)
    methods = get_methods(problem, size.max_nodes, size.search_seconds)
    select_best = max if problem == "cut" else min
    runs: dict[str, list[Row]] = {name: [] for name in methods}
    for seed in seeds:
        case = generate_case(family, size.min_nodes, size.max_nodes, seed)
        results = {name: _run_method(method, case) for name, method in methods.items()}
        start, best_run = select_best(results.values(), key=lambda result: result[1]["value"])
        nodes, is_proven = case.solve_exactly(start, size.proof_seconds)
        reference = case.evaluate_solution(nodes)
        reference = reference if is_proven else select_best(reference, best_run["value"])
        shared = {"size": case.node_count, "reference": reference, "proven": is_proven}
        for name, (_, run) in results.items():
            ratio = compute_ratio(problem, run["value"], reference, is_proven)
            runs[name].append(run | shared | {"ratio": ratio})
    for name, method_runs in runs.items():
        yield {
            "graphs": family,
            "nodes": f"{size.min_nodes}–{size.max_nodes}",
            "method": name,
            "mean_ratio": fmean(run["ratio"] for run in method_runs),
            "median_ms": round(1000 * median(run["seconds"] for run in method_runs), 2),
            "optimum_proven": f"{sum(run['proven'] for run in method_runs)} of {len(seeds)}",
            "runs": method_runs,
        }


def read_public_cases(data: Path, settings: Settings) -> list[PublicCase]:
    """Read all files first, so that an invalid one does not abort a long run."""
    paths = {problem: data / name / "best.csv" for problem, name in _DIRECTORIES.items()}
    if not (paths := {problem: path for problem, path in paths.items() if path.is_file()}):
        raise InputError(
            f"--data {escape_control_characters(str(data))}: expected a directory that holds "
            "cover/, maxcut/ or tsplib/, each with its instances and a best.csv."
        )
    cases = []
    for problem, path in paths.items():
        with prefix_error_path(path):
            rows = list(csv.DictReader(read_lines(path), restval=""))
            for row in rows[: settings.instances or (1 if settings.quick else None)]:
                try:
                    name, value = row["file"].strip(), float(row["value"])
                    is_proven = {"yes": True, "no": False}[row["proven"].strip().casefold()]
                except KeyError, ValueError:
                    raise InputError(
                        "expected the comma-separated columns file, value (a number) and proven "
                        f"(yes or no), got {quote_text(str(row))}."
                    ) from None
                case = Case(problem, load_instance(path.parent / name, problem), settings.seed)
                cases.append(PublicCase(name, case, value, is_proven))
    return cases


def _get_set_name(public_case: PublicCase) -> str:
    """Return the group in which a file is reported. No method sees the file's name."""
    name, case = public_case.file.casefold(), public_case.case
    if case.problem == "cover":
        return "cover, frb" if name.startswith("frb") else "cover, networks"
    if case.problem == "cut":
        return "cut, spin glasses" if name.startswith("sg") else "cut, Gset"
    return f"tour, {'up to' if case.node_count <= 500 else 'over'} 500 cities"


def run_public_case(public_case: PublicCase, settings: Settings) -> Row:
    file, case, reference, is_proven = public_case
    seconds = QUICK_SIZE.search_seconds if settings.quick else _PUBLIC_SECONDS
    methods = get_methods(case.problem, case.node_count, seconds)
    kind = "optimum" if is_proven else "best known"
    row: Row = {"set": _get_set_name(public_case), "file": file, "reference": kind}
    runs: list[Row] = []
    names = {"greedy": GREEDY[case.problem], "agent": "agent", "search": "search"}
    for column, name in names.items():
        runs.append({"method": name} | _run_method(methods[name], case)[1])
        row[column] = compute_ratio(case.problem, runs[-1]["value"], reference, is_proven)
    return row | {"runs": runs}


def draw_figures(rows: list[Row]) -> dict[str, Figure]:
    """Plot the excess over the reference, and the time, by size."""
    figure = Figure(figsize=(12, 7.4), layout="constrained")
    for family, (upper, lower) in zip(FAMILIES, figure.subplots(2, 4, sharey="row").T, strict=True):
        family_rows = [row for row in rows if row.get("graphs") == family]
        for name in dict.fromkeys(row["method"] for row in family_rows):
            series = [row for row in family_rows if row["method"] == name]
            sizes = [row["nodes"] for row in series]
            is_baseline = name not in ("search", "agent", "one rollout")
            style = {"marker": "o", "ms": 4, "ls": "--" if is_baseline else "-", "label": name}
            style |= {"color": "black"} if name == "PN-AC" else {}
            upper.plot(sizes, [100 * (row["mean_ratio"] - 1) for row in series], **style)
            lower.plot(sizes, [row["median_ms"] for row in series], **style)
        upper.set_yscale("symlog", linthresh=1)
        upper.set_title(family)
        lower.set(yscale="log", xlabel="nodes")
        lower.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(0, -0.2))
        for axes in (upper, lower):
            axes.tick_params("x", labelsize=8)
            axes.yaxis.set_major_formatter("{x:g}")
            axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("% above the reference")
    figure.axes[0].set_ylim(bottom=-0.1)
    figure.axes[len(FAMILIES)].set_ylabel("median time (ms)")
    return {"sizes": figure}


STUDY = Study(run_study, draw_figures=draw_figures, validate_policy=None)
