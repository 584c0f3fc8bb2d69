"""Why there? Who wrote the query and the key that make a head look where it does."""
