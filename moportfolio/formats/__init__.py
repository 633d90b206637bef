"""File formats that every problem shares."""
