"""The application: command line, state, worker, window and panels."""
