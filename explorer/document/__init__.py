"""The user's work: the State, its history, its file and its autosave."""
