"""Vertex cover, max-cut and the travelling salesman."""

# No module may share a public name, since importing it would then replace the function.
lazy from moportfolio.graphs.graph import Cities, Graph
lazy from moportfolio.graphs.readers.dispatch import read
lazy from moportfolio.graphs.result import GraphResult
lazy from moportfolio.graphs.solver import solve
lazy from moportfolio.graphs.tracing.trace import Trace, trace

__all__ = ["Cities", "Graph", "GraphResult", "Trace", "read", "solve", "trace"]
