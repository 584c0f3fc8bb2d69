"""Layers: what each one makes of the chosen token."""
