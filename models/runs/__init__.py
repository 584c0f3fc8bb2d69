"""Running a model on a text, and the record that a run leaves."""
