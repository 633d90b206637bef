"""GraphML and node-link JSON parsers, shared by `routing` and `graphs`."""
