"""Reads what users bring as tables: pairs of texts, and weights. Imports neither torch nor Qt."""
