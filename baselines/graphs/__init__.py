"""Baselines for the graph problems."""
