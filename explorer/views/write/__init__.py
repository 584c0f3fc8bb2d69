"""Write: the model continues the text, untouched and masked."""
