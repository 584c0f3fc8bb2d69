"""A folder for each view. registry.py says what one holds."""
