"""Where models come from: short names, the hub, folders and files."""
