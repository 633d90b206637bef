"""LP-based branch-and-bound, and large neighbourhood search with it."""
