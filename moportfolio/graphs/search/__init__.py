"""Local search for vertex cover and maximum cut."""
