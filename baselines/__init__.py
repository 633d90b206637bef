"""Other ways to the same answer, built from an Instance alone and sharing no solver code."""
