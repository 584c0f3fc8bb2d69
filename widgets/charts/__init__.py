"""Painted charts. Each widget is beside its figure, which also draws the exports."""
