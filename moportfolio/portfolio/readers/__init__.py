"""Parsers from files to instance documents."""
