"""Circuit: the heads that make the difference between two texts, and who feeds whom."""
