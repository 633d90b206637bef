"""Serialisation of routes."""
