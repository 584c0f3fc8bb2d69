"""Runs any causal torch module by its own code, and finds its attention among its products."""
