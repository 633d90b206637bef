"""The labels of the methods and cases of the topology study."""

from moportfolio.benchmarks.harness.study import Row

METHODS = {
    "agent": "agent",
    "published": "published agent",
    "search": "agent + search",
    "exact": "exact",
    "nsga2": "NSGA-II",
    "greedy": "greedy",
    "random": "random",
}
GRAPHS = {"ba": "Barabási–Albert", "er": "Erdős–Rényi", "fc": "fully connected"}


def format_synergies(row: Row) -> str:
    return "with synergies" if row["synergy"] else "no synergies"


def format_reference(rows: list[Row]) -> str:
    proven = all(row["reference"] == "true front" for row in rows)
    return "true front" if proven else "best known front"
