"""Text to tokens, and tokens to labels that people can read."""
