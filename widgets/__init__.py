"""Views that take arrays and give signals. They know nothing of models."""
