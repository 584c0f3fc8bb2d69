"""Keeps the open model and the Frame in step with the State."""
