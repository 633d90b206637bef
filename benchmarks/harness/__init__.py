"""Scheduling, checkpoints, statistics and output of studies."""
