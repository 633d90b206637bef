"""Step records of a rollout, and their plots."""
