"""Branch-and-bound on the few variables that join otherwise independent components."""
