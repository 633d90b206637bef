"""The studies that `bench` runs."""
