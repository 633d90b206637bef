"""One module for each portfolio study."""
