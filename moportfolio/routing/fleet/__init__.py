"""Several vehicles, with capacities and time windows."""
