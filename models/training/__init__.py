"""Tiny models trained from scratch, and a model through the steps of its training."""
