CHOICES = None  # the recipe and the step are the model's, and so the State's own
