"""Dominance, the archive and quality indicators."""
