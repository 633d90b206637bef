"""Serialisation of instances and fronts."""
