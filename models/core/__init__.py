"""The transformer itself: its sizes, its parameters and its forward pass."""
