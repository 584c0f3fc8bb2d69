"""Evidence: what the chosen head does in many sentences."""
