"""Heads that are made by hand, as plain tables of numbers. Imports no torch."""
