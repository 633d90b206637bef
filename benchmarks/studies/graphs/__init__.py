"""The graphs study."""
