"""Baselines for the portfolio problem."""
