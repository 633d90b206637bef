"""Validation of instance documents."""
