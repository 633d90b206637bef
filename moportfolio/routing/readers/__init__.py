"""Parsers for road networks and stops."""
