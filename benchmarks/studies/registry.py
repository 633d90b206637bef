"""The studies that `bench` runs. Importing this module imports none of them."""

from importlib import import_module

lazy from moportfolio.benchmarks.harness.study import Study

# Name: the module that defines `STUDY`, or "module:NAME", and a summary for --help.
STUDIES = {
    "topology": ("portfolio.topology", "every method on each kind of graph (the default)"),
    "scaling": ("portfolio.scaling", "the agent on sizes that it was not trained on"),
    "latency": ("portfolio.latency", "time by size"),
    "ablation": (
        "portfolio.ablation",
        "the published design under three rewards, and its ceilings",
    ),
    "start": ("portfolio.start", "search from the agent against search from LP rounding"),
    "annealing": ("portfolio.annealing", "the annealer with and without the agent's start"),
    "neural": ("portfolio.neural", "the knapsack sets of neural solvers, from --data"),
    "hubs": ("portfolio.hubs", "whether well-linked projects are chosen more"),
    "agent": (
        "portfolio.agent",
        "the agent's gap to the optimum, beside LP rounding and ablations",
    ),
    "speed": ("portfolio.speed", "time and hypervolume, beside NSGA-II"),
    "proof": ("portfolio.timing_tables:PROOF", "time to a proven front, beside epsilon-constraint"),
    "constrained": ("portfolio.constrained", "plans with many constraints, beside three baselines"),
    "plans": ("portfolio.plans", "gap and time of multi-year plans"),
    "uncertainty": (
        "portfolio.timing_tables:UNCERTAINTY",
        "tail metrics, beside epsilon-constraint",
    ),
    "large": ("portfolio.large", "large and sparse plans; public ones from --data"),
    "money": ("portfolio.timing_tables:MONEY", "funds and quantities, beside epsilon-constraint"),
    "metrics": ("portfolio.timing_tables:METRICS", "coverage, fairness, overspend, shared costs"),
    "models": ("portfolio.timing_tables:MODELS", "integer programs, beside epsilon-constraint"),
    "reports": ("portfolio.reports", "time from a workbook to both reports"),
    "routing": ("routing.study", "walks and fleets beside other solvers; .graphml, .vrp in --data"),
    "graphs": ("graphs.study", "cover, cut and tour beside other methods; public sets from --data"),
}
SUITE = "suite"  # selected by --suite, not by name


def load_study(name: str) -> Study:
    """Import the study `name`, a key of STUDIES or SUITE."""
    path = "portfolio.suite" if name == SUITE else STUDIES[name][0]
    module, _, attribute = path.partition(":")
    study: Study = getattr(import_module(f"{__package__}.{module}"), attribute or "STUDY")
    return study
