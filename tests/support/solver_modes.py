"""Ways to run `solve` in which no heuristic or fast path can hide a fault of another stage."""

from moportfolio.portfolio.formulation import builder
from moportfolio.portfolio.solver import pipeline


def disable_heuristics(monkeypatch):
    """Start the exact stage from an empty archive."""
    monkeypatch.setattr(pipeline, "_run_heuristics", lambda *_: None)


def force_sparse_limits(monkeypatch):
    """Store every limit that can be as a sparse row, with auxiliary variables for its links."""
    monkeypatch.setattr(builder, "MAX_DENSE_LIMIT_COUNT", 0)


def select_mode(monkeypatch, seed):
    """Run one seed in five with heuristics, and one in three with sparse limits."""
    if seed % 5 != 1:
        disable_heuristics(monkeypatch)
    if seed % 3 == 1:
        force_sparse_limits(monkeypatch)
