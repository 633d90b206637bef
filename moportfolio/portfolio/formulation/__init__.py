"""The instance as binary variables and integer rows."""
