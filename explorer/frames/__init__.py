"""From a State to the arrays that the panels draw. All of this runs on the worker."""
