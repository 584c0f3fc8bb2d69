"""Training: a tiny model learns a head, or a run of the user's own goes by."""
