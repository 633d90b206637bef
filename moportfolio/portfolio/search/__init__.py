"""Pareto local search."""
