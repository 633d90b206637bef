"""Linear models in integer variables, from MOP, MPS and LP files and from arrays."""
