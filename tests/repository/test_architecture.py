"""Imports point one way, and the libraries that they name are those that pyproject.toml lists."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import networkx as nx
import pytest

from moportfolio.core.extras import EXTRAS

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DIRECTORIES = PROJECT["tool"]["setuptools"]["package-dir"]

# Within each package, a module may import only from later layers. Parts of one layer are
# independent of each other.
LAYERS = {
    "moportfolio": "__main__ > cli > web, benchmarks > baselines > training > api > report"
    " > analysis > portfolio, routing, graphs > tsp, formats > core, data",
    "moportfolio.portfolio": "solver > writers, exact > agent, search, results"
    " > relaxation > pareto > formulation > model > readers > schema",
    "moportfolio.benchmarks": "performance > studies > harness > trained",
}


def list_imports():
    """Each module's name, with every dotted name that it imports, also inside functions."""
    for package, directory in DIRECTORIES.items():
        for path in (ROOT / directory).rglob("*.py"):
            module = ".".join([package, *path.relative_to(ROOT / directory).with_suffix("").parts])
            module = module.removesuffix(".__init__")
            yield module, ""
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    assert node.level == 0, f"{module} has a relative import"
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


MODULES = {module for module, _ in list_imports()}
IMPORTS = sorted({(module, name) for module, name in list_imports() if name})


def get_distribution_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def resolve_module(name):
    """Return the longest prefix of a dotted name that is a module of this project."""
    while name and name not in MODULES:
        name = name.rpartition(".")[0]
    return name


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_to_later_layers(package):
    layers = [layer.split(", ") for layer in LAYERS[package].split(" > ")]
    depth = {part: index for index, layer in enumerate(layers) for part in layer}
    violations = []
    for module, name in IMPORTS:
        pair = module, resolve_module(name)
        if all(member.startswith(f"{package}.") for member in pair):
            source, target = (member.removeprefix(f"{package}.").split(".")[0] for member in pair)
            # The scripts in benchmarks/performance are not installed, and drive every interface.
            if (
                ".performance." not in module
                and source != target
                and depth[source] >= depth[target]
            ):
                violations.append(pair)
    assert violations == []


def test_modules_have_no_import_cycle():
    graph = nx.DiGraph((module, resolve_module(name)) for module, name in IMPORTS)
    assert [cycle for cycle in nx.strongly_connected_components(graph) if len(cycle) > 1] == []
    # The top level exports names of `api` and below, so only later layers may import them.
    importers = {
        module.split(".")[1]
        for module, name in IMPORTS
        if resolve_module(name) == "moportfolio" and name != "moportfolio.__version__"
    }
    assert importers <= {"cli", "web", "benchmarks", "baselines", "training"}


def test_torch_imports_stay_in_training_and_baselines():
    parts = {module.split(".")[1] for module, name in IMPORTS if name.startswith("torch")}
    assert parts == {"training", "baselines"}


def test_dependencies_match_imports():
    libraries = {name.split(".")[0] for _, name in IMPORTS} - sys.stdlib_module_names
    providers = packages_distributions()
    required = libraries - {"moportfolio", *EXTRAS}
    used = {get_distribution_name(name) for library in required for name in providers[library]}
    assert used == set(map(get_distribution_name, PROJECT["project"]["dependencies"]))
    assert set(EXTRAS) <= libraries
    assert {*EXTRAS.values(), "dev"} == set(PROJECT["project"]["optional-dependencies"])
