"""What runs on the worker: from a State to the Frame that the panels draw. No Qt."""
