"""Figures, numbers and scripts of what is on screen."""
