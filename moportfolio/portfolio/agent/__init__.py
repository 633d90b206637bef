"""Construction of solutions by policy rollouts."""
