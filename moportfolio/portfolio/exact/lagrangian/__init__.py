"""Enumeration under Lagrangian bounds."""
