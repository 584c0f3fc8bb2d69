"""The window, and all in it that is neither a panel nor a view."""
