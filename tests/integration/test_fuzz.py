"""Valid files, mutated at random, are either used or refused with an InputError.

`python -m tests.integration.test_fuzz SEED_COUNT` tries more seeds.
"""

import copy
import io
import json
import random
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save

import moportfolio as mp
from moportfolio import graphs, routing
from moportfolio.portfolio.writers.template import build_template
from tests.support.workbooks import build_workbook

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WORDS = (
    *("", " ", "0", "1", "2", "-1", "-0", "007", "0.5", "1,234", "1.234,5", "12%", "(3)", "€5"),
    *("1e15", "-1e15", "1e99", "1e-99", "1e308", "1e999999999", "9" * 100, "9" * 5000, "5e-324"),
    *("nan", "inf", "true", "null", "²", "٣", "\0", "\x1b[2J", "\n", '"', "'", ",", ";", "\t"),
    *("a", "b", "a, b", "id", "name", "cost", "count", "profit", "Total", "in", "max", "where"),
    *("=1+1", "#REF!", "{", "}", "[", "<", "&", "%", "#", "EOF", "𝔸", "ß" * 300, "2027-01-01"),
)
VALUES = (*WORDS, None, True, 0, -1, 2, 2.5, 1e-99, 1e99, 10**30, [], {}, [[]], ["a"], "\ud800")

INSTANCE = {
    "format": 1,
    "name": "plan",
    "objectives": {"profit": "max", "risk": "min"},
    "budget": 9,
    "max_projects": 3,
    "limits": [{"name": "north", "column": "cost", "min": 1, "max": 8, "where": {"area": "n"}}],
    "rules": [{"project": "a", "requires": ["b"]}, {"at_most_one": ["b", "c"]}],
    "projects": [
        {"id": "a", "name": "Dam", "cost": 2, "profit": 5.5, "risk": 1, "area": "n"},
        {"id": "b", "name": "Road", "cost": 3, "profit": 4, "risk": 2, "area": "s"},
        {"id": "c", "name": "Park", "cost": 4, "profit": 9, "risk": 4, "area": "n"},
    ],
    "links": [{"between": ["a", "b"], "profit": 2, "cost": -1}],
}
PROJECTS = [
    ["Capital plan"],
    ["id", "name", "cost", "profit", "risk", "area", "requires", "at_most_one", "must"],
    ["a", "Dam", 2, 5.5, 1, "n", "b", "", ""],
    ["b", "Road", 3, 4, 2, "s", "", "way", ""],
    ["c", "Park", 4, 9, 4, "n", "", "way", ""],
    ["d", "Pool", 1, 1, 1, "s", "", "", "in"],
    ["Total", "", 10, 19.5, 8],
]
SHEETS = {
    "projects": PROJECTS,
    "settings": [["setting", "value"], ["maximize", "profit"], ["budget", 9]],
    "limits": [["name", "column", "min", "max", "where area"], ["north", "cost", 1, 8, "n"]],
    "links": [["project", "with", "profit", "name"], ["a", "b", 2, "shared"]],
    "rules": [["name", "project", "rule", "projects"], ["r", "c", "requires any", "a, d"]],
}
OPTIONS = {
    "maximize": "profit",
    "minimize": "risk",
    "budget": "9",
    "cost": "cost",
    "max_projects": "3",
    "limit": "cost>=20% where area=n and name=Dam",
    "score": "area:n=1,s=2",
    "id": "name",
    "where": "area!=w",
    "encoding": "utf-8",
}
PLAN = [
    [
        "id",
        "option",
        "area",
        "2027",
        "2028",
        "profit low",
        "profit",
        "profit high",
        "probability",
        "latest start",
        "after",
    ],
    ["a", "", "n", 2, "", 1, 5, 9, 0.5, 2028, ""],
    ["b", "big", "s", "", 3, "", 4, "", "", "", "a"],
    ["b", "small", "s", 1, 1, 2, 3, 4, 1, 2028, ""],
]
PLAN_OPTIONS = {
    "periods": "2027-2029",
    "metric": "net = 2 * (profit - cost) / 3 + 5% * count discounted at 4%",
    "maximize": "worst 10% of net",
    "minimize": "cost",
    "limit": "share of cost >= 30% for each area where area not in (s)",
    "include": "a",
    "uncertain": "profit",
    "skip_rows": "4-4",
    "cell": "2:profit=6",
    "decimal": ".",
}
LIMITS = (
    "at least 30% of spend in n areas",
    "average profit weighted by cost at most 8 where area = n, s and id != b",
    "cost <= 3/none/90% per year with carry-over",
)
NODE_LINK = {
    "directed": False,
    "graph": {"crs": "epsg:4326"},
    "nodes": [
        {"id": name, "x": index / 999, "y": 45 + index % 2 / 999}
        for index, name in enumerate("abc")
    ],
    "edges": [
        {"source": "a", "target": "b", "length": 5, "geometry": "LINESTRING (0 45, 0.001 45.001)"},
        {"source": "b", "target": "c", "length": 7, "weight": 2},
    ],
}
GRAPHML = """<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="x" for="node" attr.name="x" attr.type="double"><default>1</default></key>
<key id="y" for="node" attr.name="y" attr.type="double"/>
<key id="l" for="edge" attr.name="length" attr.type="double"/>
<key id="w" for="edge" attr.name="weight" attr.type="int"/>
<graph edgedefault="undirected">
<node id="a"><data key="x">0</data><data key="y">45</data></node>
<node id="b"><data key="y">46</data></node>
<node id="c"><data key="x">2</data><data key="y">45</data></node>
<edge source="a" target="b"><data key="l">5</data><data key="w">2</data></edge>
<edge source="b" target="c" directed="false"><data key="l">7</data></edge>
</graph>
</graphml>
"""
MOBKP = "3 2\n7\n2 5 1\n3 4 2\n4 9 4\n1\n14 6\n"
STOPS = [["name", "latitude", "longitude"], ["Mill", 45.001, 0.001], ["Inn", "45°0'0\"N", 0.002]]
EDGES = "source,target,weight\na,b,2\nb,c,3.5\nc,a,1\nc,d,4\n"
POLICIES = {
    "portfolio": "portfolio/agent/portfolio",
    "routing": "routing/routing",
    **{problem: f"graphs/{problem}" for problem in ("cover", "cut", "tour")},
}


def mutate_bytes(content, rng):
    index = rng.randrange(len(content) + 1)
    span = content[index : index + rng.choice((1, 1, 4, 30))]
    new = rng.choice((b"", span * 2, rng.randbytes(len(span)), rng.choice(WORDS).encode()))
    return content[:index] + new + (content[index + len(span) :] if rng.random() < 0.9 else b"")


def mutate_text(text, rng):
    """Replace words, or drop, repeat or swap lines."""
    for _ in range(rng.choice((1, 1, 2, 3))):
        if rng.random() < 0.7:
            parts = re.split(r"([\w.]+)", text)
            index = rng.randrange(len(parts)) | 1
            parts[index : index + 1] = [rng.choice(rng.choice((WORDS, parts)))]
        else:
            parts = text.splitlines(keepends=True) or [""]
            moved = parts.pop(rng.randrange(len(parts)))
            parts.insert(rng.randint(0, len(parts)), moved * rng.randrange(3))
        text = "".join(parts)
    return text


def mutate_tree(tree, rng, values=VALUES, leaves_only=False):
    """Replace, drop, repeat or rename entries at any depth."""
    tree = copy.deepcopy(tree)
    for _ in range(rng.choice((1, 1, 2, 4))):
        entries = list(iterate_entries(tree))
        parent, key = rng.choice(entries)
        draw, is_leaf = rng.random(), not isinstance(parent[key], list | dict)
        if draw < 0.7 and (is_leaf or not leaves_only):
            parent[key] = copy.deepcopy(rng.choice(values))
        elif draw < 0.85 and len(entries) > 1 and parent is not tree:
            del parent[key]
        elif isinstance(parent, list):
            parent.insert(rng.randrange(len(parent)), copy.deepcopy(parent[key]))
        else:
            parent[rng.choice(WORDS)] = parent.pop(key)
    return tree


def iterate_entries(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from iterate_entries(tree[key])


def write_file(path, content, rng, byte_mutation_rate=0.15):
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(mutate_bytes(content, rng) if rng.random() < byte_mutation_rate else content)
    return path


def mutate_rows(rows, rng):
    return mutate_tree(rows, rng, (*WORDS, 0, -1, 2.5, 1e-99, 1e300, True), leaves_only=True)


def format_csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def use_instance(path, rng, solve_share=0.15, **options):
    """Assert that an error names the file, and that an accepted instance survives JSON."""
    try:
        instance = mp.read(path, **options)
    except mp.InputError as error:
        assert str(error).startswith(f"{path}: ")
        raise
    mp.write(instance, copy_path := path.with_name("copy.json"), force=True)
    assert mp.read(copy_path).to_dict() == instance.to_dict()
    if rng.random() < 0.15:
        mp.write(instance, path.with_name("copy.xlsx"))
    if rng.random() < solve_share:
        decision = mp.decide(mp.solve(instance, threads=1))
        suffix = rng.choices((".json", ".csv", ".xlsx", ".html"), (6, 6, 2, 1))[0]
        mp.write(decision, path.with_name("out" + suffix))


def use_roads(roads, rng, directory, stops=()):
    nodes = [stop.node for stop in stops] or None
    walk = routing.route(roads, "a", nodes, rng.random() < 0.5, time_limit=0.05)
    routing.write(walk, directory / rng.choice(("out.json", "out.geojson")), stops)


def fuzz_json_instance(directory, rng):
    use_instance(write_file(directory / "a.json", json.dumps(mutate_tree(INSTANCE, rng)), rng), rng)


def fuzz_mobkp_instance(directory, rng):
    use_instance(write_file(directory / "a.txt", mutate_text(MOBKP, rng), rng), rng)


def fuzz_csv_instance(directory, rng):
    text = format_csv(mutate_rows(PROJECTS, rng), rng.choice(",;\t"))
    use_instance(write_file(directory / "a.csv", text, rng), rng, budget=9)


def fuzz_workbook_cells(directory, rng):
    name = rng.choice(list(SHEETS))
    content = build_workbook(**SHEETS | {name: mutate_rows(SHEETS[name], rng)})
    use_instance(write_file(directory / "a.xlsx", content, rng, byte_mutation_rate=0), rng)


def fuzz_workbook_parts(directory, rng):
    whole, content = zipfile.ZipFile(io.BytesIO(build_workbook(**SHEETS))), io.BytesIO()
    mutated = rng.choice([name for name in whole.namelist() if name.startswith("xl/")])
    with zipfile.ZipFile(content, "w") as archive:
        for name in whole.namelist():
            xml = whole.read(name).decode()
            archive.writestr(name, mutate_text(xml, rng) if name == mutated else xml)
    use_instance(
        write_file(directory / "a.xlsx", content.getvalue(), rng, byte_mutation_rate=0.3), rng
    )


def fuzz_input_options(directory, rng):
    options = {name: OPTIONS[name] for name in rng.sample(list(OPTIONS), 3)}
    name = rng.choice(list(options))
    options[name] = mutate_text(options[name], rng)
    name, text = rng.choice((("a.csv", format_csv(PROJECTS)), ("a.json", json.dumps(INSTANCE))))
    use_instance(write_file(directory / name, text, rng, byte_mutation_rate=0), rng, **options)


def fuzz_plan_csv(directory, rng):
    path = write_file(directory / "a.csv", format_csv(mutate_rows(PLAN, rng)), rng)
    use_instance(path, rng, **PLAN_OPTIONS | {"slip": 1, "skip_rows": ()})


def fuzz_template_cells(directory, rng):
    sheets = build_template(rng.choice(("multi-year", "uncertain")))
    name = rng.choice(list(sheets)[:-1])
    content = build_workbook(**sheets | {name: mutate_rows(sheets[name], rng)})
    use_instance(
        write_file(directory / "a.xlsx", content, rng, byte_mutation_rate=0), rng, solve_share=0
    )


def fuzz_plan_options(directory, rng):
    options = PLAN_OPTIONS | {"limit": rng.choice((PLAN_OPTIONS["limit"], *LIMITS))}
    name = rng.choice((*options, "limit", "limit", "metric"))
    mutated = mutate_bytes(options[name].encode(), rng).decode(errors="replace")
    options[name] = rng.choice((mutated, mutate_text(options[name], rng)))
    use_instance(
        write_file(directory / "a.csv", format_csv(PLAN), rng, byte_mutation_rate=0),
        rng,
        solve_share=0.1,
        **options,
    )


def fuzz_graphml_roads(directory, rng):
    path = write_file(directory / "a.graphml", mutate_text(GRAPHML, rng), rng)
    use_roads(routing.read(path), rng, directory)


def fuzz_node_link_roads(directory, rng):
    path = write_file(directory / "a.json", json.dumps(mutate_tree(NODE_LINK, rng)), rng)
    use_roads(routing.read(path), rng, directory)


def fuzz_stops_file(directory, rng):
    roads = routing.read(
        write_file(directory / "a.json", json.dumps(NODE_LINK), rng, byte_mutation_rate=0)
    )
    rows = rng.choice((STOPS, [["node"], ["b"], ["c"]], [["gps", "name"], ["45 0.001", "Mill"]]))
    path = write_file(directory / "a.csv", format_csv(mutate_rows(rows, rng)), rng)
    use_roads(roads, rng, directory, routing.read_stops(path, roads, "a"))


def fuzz_policy_file(directory, rng):
    problem = rng.choice(list(POLICIES))
    shipped = Path(mp.__file__).parent / f"{POLICIES[problem]}.safetensors"
    arrays = load_file(shipped)
    with safe_open(shipped, "numpy") as file:
        header = json.loads(file.metadata()["moportfolio"])
    if rng.random() < 0.5:
        header = mutate_tree(header, rng)
    else:
        name = rng.choice(sorted(arrays))
        array = arrays.pop(name)
        forms = (array * 0, array + 1e30, array[:-1], array.astype("f2"), array.astype("i4"))
        arrays[name] = rng.choice(forms)
    content = save(arrays, {"moportfolio": json.dumps(header)})
    policy = write_file(directory / "a.safetensors", content, rng, byte_mutation_rate=0.3)
    if problem == "portfolio":
        mp.solve(mp.Instance.from_dict(INSTANCE), method="agent", policy=policy)
    elif problem == "routing":
        roads = write_file(directory / "a.graphml", GRAPHML, rng, byte_mutation_rate=0)
        routing.route(roads, "a", method="agent", policy=policy)
    else:
        graph = write_file(directory / "a.csv", EDGES, rng, byte_mutation_rate=0)
        graphs.solve(problem, graph, "agent", policy=policy)


SEED_COUNTS = {
    fuzz_json_instance: 200,
    fuzz_mobkp_instance: 100,
    fuzz_csv_instance: 120,
    fuzz_workbook_cells: 60,
    fuzz_workbook_parts: 60,
    fuzz_input_options: 150,
    fuzz_graphml_roads: 150,
    fuzz_node_link_roads: 100,
    fuzz_stops_file: 100,
    fuzz_plan_csv: 100,
    fuzz_template_cells: 60,
    fuzz_plan_options: 200,
    fuzz_policy_file: 100,
}


def is_accepted(fuzzer, directory, seed):
    try:
        fuzzer(directory, random.Random(seed))
    except mp.InputError:
        return False
    except BaseException as error:
        error.add_note(f"{fuzzer.__name__}, seed {seed}")
        raise
    return True


@pytest.mark.parametrize("fuzzer", SEED_COUNTS, ids=lambda fuzzer: fuzzer.__name__)
def test_read_accepts_mutated_input_or_raises_input_error(fuzzer, tmp_path):
    outcomes = {is_accepted(fuzzer, tmp_path, seed) for seed in range(SEED_COUNTS[fuzzer])}
    assert outcomes == {True, False}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(int(sys.argv[1])):
            for fuzzer in SEED_COUNTS:
                is_accepted(fuzzer, Path(directory), seed)
