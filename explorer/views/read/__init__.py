"""Read: the whole text as prose, tinted by one number for each token."""
