"""Method runners and metrics that portfolio studies share."""
