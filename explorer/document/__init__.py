"""The user's work: the State, its history, its file and its autosave."""

# If a program has imported pydantic and then PySide6, Qt's import hook sends pydantic's later
# imports in a circle, unless this one comes first.
import pydantic.errors  # noqa: F401
