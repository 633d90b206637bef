"""Construction of graph solutions by policy rollouts."""
