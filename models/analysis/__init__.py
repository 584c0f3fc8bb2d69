"""Analyses of a trace, which is the record of one run of a model on a text."""
