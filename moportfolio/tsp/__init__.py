"""Heuristics and branch-and-cut for the travelling salesman problem."""
