"""Computation and proof of the complete non-dominated set."""
