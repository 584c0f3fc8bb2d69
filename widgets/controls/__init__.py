"""Buttons, labels, editors and the other widgets that are not charts."""
