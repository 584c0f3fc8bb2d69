"""Which heads matter for one prediction."""
