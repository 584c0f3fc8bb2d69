"""How evidence is counted. Imports no torch."""

STRONG = 0.25  # a query's favourite key makes a pair from this weight on
DISTANCES = (0, 1, 2, 3, 4, 8, 16, 64)  # where each group of distances starts
KEPT = 12  # how many links and pairs are kept for each head
