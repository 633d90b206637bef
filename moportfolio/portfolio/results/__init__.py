"""The front and its independent verification."""
