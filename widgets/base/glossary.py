"""The words that a newcomer may not know. A label that uses one explains it on hover."""

import re
from functools import lru_cache
from typing import NamedTuple


class Definition(NamedTuple):
    """One entry of the glossary: a term, a regular expression that finds it, and its meaning."""

    term: str
    pattern: str  # finds it in a text
    meaning: str


GLOSSARY = (
    Definition(
        "Token",
        r"of [\d,]+ tokens|\bNext token",
        "A word or a piece of one. A model reads tokens, not letters. “…ing” is a later piece of "
        "a word, and “·” a space.",
    ),
    Definition(
        "Start token",
        r"\bstart token|⟨start⟩",
        "A token that is put in front of your text, to mark its beginning.",
    ),
    Definition(
        "Layer",
        r"\b[Ll]ayer \d+, head|\bis a layer|after layers?",
        "A text passes through the layers in turn. Each has its own heads. Both count from 0.",
    ),
    Definition(
        "Head 3.2", r"\b[Hh]eads?\s\d+\.\d+", "Head number 2 in layer number 3. Both count from 0."
    ),
    Definition(
        "Query, key, value", r"(?!)", "What a token looks for, what it is, and what it passes on."
    ),
    Definition(
        "Mask",
        r"\b[Mm]ask(s|ed)?\b",
        "A change that you make to a head, a link or an MLP. It is not the causal mask.",
    ),
    Definition(
        "Logit",
        r"\blogits?\b",
        "A token's score as the next one. 1 more makes it 2.7 times as likely as before, "
        "against the others.",
    ),
    Definition("Nat", r"\bnats\b", "A unit of surprise. 1 more means 2.7 times less likely."),
    Definition(
        "Perplexity",
        r"\b[Pp]erplexity",
        "How unsure the model is of a text. 20 is like choosing among 20 tokens each time. "
        "Lower is better.",
    ),
    Definition(
        "Overlap",
        r"\b[Oo]verlap",
        "The share of attention that two patterns put in the same places. 100% means that they "
        "are the same.",
    ),
    Definition(
        "Resting",
        r"\b[Rr]est(s|ing)\b",
        "A head's weights must sum to 100%. With nothing to look for, it puts them on a token "
        "that passes on little, such as the start token.",
    ),
    Definition(
        "Rule",
        r"\brules?\b",
        "A short description of where a head looks, which can be run in the head's place.",
    ),
    Definition(
        "Article",
        r"\b[Aa]rticles?\b",
        "“the” or “a”. We count the words that stand in their place too, such as “this” and “my”.",
    ),
    Definition("Helper verb", r"[Hh]elper verb", "A verb such as “is”, “has” or “will”."),
    Definition("Conjunction", r"[Cc]onjunction", "A word such as “and”, “but” or “because”."),
    Definition("Bias", r"\bbias(es)?\b", "Fixed numbers that a layer adds, whatever the text."),
    Definition(
        "Muted link",
        r"\b[Mm]ut(e|ed|ing)\b",
        "It keeps its weight, but passes on its head's mean value, which says nothing of the text.",
    ),
    Definition("Brightest links", r"\bbrightest\b", "Those with the highest attention weights."),
    Definition("Link", r"\blinks?\b", "One token's attention to another, in one head."),
    Definition("Clause", r"\bclauses?\b", "A part of a sentence, up to a comma or a full stop."),
    Definition(
        "Lead", r"\blead\b", "The answer's logit, minus that of its rival or of the average token."
    ),
    Definition(
        "Residual stream",
        r"\bstream\b|between layers|hands on",
        "The numbers that each token carries from layer to layer. Each layer reads them, and "
        "adds to them.",
    ),
    Definition(
        "As layer 3 reads it",
        r"as layer \d+ reads it|after layers? \d",
        "The token's numbers after the layers before that one have added to them, scaled to a "
        "usual size.",
    ),
    Definition(
        "MLP", r"\bMLPs?\b", "The part of a layer that works on each token alone, after its heads."
    ),
    Definition("Rank", r"\brank\b", "A place in a list. The best has rank 1."),
)


@lru_cache(maxsize=256)
def explained(text: str) -> str:
    """Returns a line of explanation for each glossary term that the text uses."""
    return "\n".join(f"{x.term}: {x.meaning}" for x in GLOSSARY if re.search(x.pattern, text))
