"""Which parts of a model write an answer, or a score?"""
