"""The multi-objective project portfolio problem."""
