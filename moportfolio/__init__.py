"""Every best trade-off among candidate projects.

The public names load on first use, so that help starts without NumPy.
"""

from moportfolio.core.version import __version__
lazy from moportfolio.analysis.decision import decide
lazy from moportfolio.analysis.explanation import explain
lazy from moportfolio.analysis.priority_list import rank
lazy from moportfolio.api import write
lazy from moportfolio.core.errors import InputError
lazy from moportfolio.portfolio.model.generator import generate
lazy from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.portfolio.model.loading import read
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.portfolio.results.loading import read_result
lazy from moportfolio.portfolio.solver.pipeline import solve
lazy from moportfolio.portfolio.writers.pymoo_problem import PymooProblem

__all__ = [
    "Front",
    "InputError",
    "Instance",
    "PymooProblem",
    "__version__",
    "decide",
    "explain",
    "generate",
    "rank",
    "read",
    "read_result",
    "solve",
    "write",
]
