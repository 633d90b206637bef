"""Construction of routes by policy rollouts."""
