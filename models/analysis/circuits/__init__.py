"""Which heads make the difference between two texts, and who feeds whom?"""
