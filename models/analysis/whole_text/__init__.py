"""What does a model make of a whole text, now and as it was trained?"""
