"""The validated instance, in the terms of its user."""
