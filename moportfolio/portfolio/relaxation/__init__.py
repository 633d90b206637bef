"""The LP relaxation: a dual simplex with choice groups as generalised upper bounds."""
