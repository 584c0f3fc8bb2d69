"""The kinds of head that the literature names, by the terms that make them."""

KINDS = {
    "1 back": "previous",
    "same token": "same token",
    "same token or self": "same token",
    "after a copy": "induction",
    "after a copied pair": "induction",
}


def kind_of(rule):
    """By its strongest confirmed term, or None if it has none."""
    for term, _ in rule._significant_terms():
        return KINDS.get(term.name, term.name)
    return None
