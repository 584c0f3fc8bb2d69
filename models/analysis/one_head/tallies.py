"""How evidence is counted. Imports no torch."""

STRONG = 0.25  # a query and its top key count as a pair from this weight on
DISTANCES = (0, 1, 2, 3, 4, 8, 16, 64)  # where each bin of distances starts
KEPT = 12  # how many links and pairs are kept for each head
