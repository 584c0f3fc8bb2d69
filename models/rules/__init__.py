"""What is measured once for each model, on the bundled reference text."""
