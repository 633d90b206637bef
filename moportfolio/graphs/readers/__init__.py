"""Parsers for graph formats."""
