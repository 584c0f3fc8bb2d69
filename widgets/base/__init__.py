"""What every widget shares: the theme, painting, colour scales and layouts."""
