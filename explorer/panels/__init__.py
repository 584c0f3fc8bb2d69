"""The parts of the window. Each connects its own widgets to the State."""
