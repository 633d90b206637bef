"""The pipeline of solver stages."""
