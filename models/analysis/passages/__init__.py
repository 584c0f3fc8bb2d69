"""The passages where a head matters: the text to search, the candidates, and the real runs."""
