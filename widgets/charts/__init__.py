"""Painted charts. Most widgets have a figure, which paints both the screen and the exports."""
