"""Studies that run moportfolio beside the baselines."""
