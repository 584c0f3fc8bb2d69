"""The code that runs on the worker and turns a State into a Frame for the panels. No Qt."""
