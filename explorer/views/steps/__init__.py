"""Step by step: the chosen token's way through the chosen head."""
