"""The words that a newcomer may not know. A label that uses one explains it on hover."""

import re
from functools import lru_cache
from typing import NamedTuple

from headscope.language import Message, current_language, labelled, translated


class Definition(NamedTuple):
    """One entry of the glossary: a term, a regular expression that finds it, and its meaning."""

    term: str
    pattern: str
    meaning: str


GLOSSARY = (
    Definition(
        Message("Token"),
        Message("of [\\d,]+ tokens|\\bNext token"),
        Message(
            "A word or a piece of one. A model reads tokens, not letters. “…ing” is a later piece "
            "of a word, and “·” a space."
        ),
    ),
    Definition(
        Message("Start token"),
        Message("\\bstart token|⟨start⟩"),
        Message("A token that is put in front of your text, to mark its beginning."),
    ),
    Definition(
        Message("Layer"),
        Message("\\b[Ll]ayer \\d+, head|\\bis a layer|after layers?"),
        Message(
            "A text passes through the layers in turn. Each has its own heads. Both count from 0."
        ),
    ),
    Definition(
        Message("L3 H2"),
        Message("\\bL\\d+ H\\d+"),
        Message("Head number 2 in layer number 3. Both count from 0."),
    ),
    Definition(
        Message("Query, key, value"),
        r"(?!)",  # matches nothing
        Message("What a token looks for, what it is, and what it passes on."),
    ),
    Definition(
        Message("Mask"),
        Message("\\b[Mm]ask(s|ed)?\\b"),
        Message("A change that you make to a head, a link or an MLP. It is not the causal mask."),
    ),
    Definition(
        Message("Switched off"),
        Message("\\b[Ss]witch(ed|es|ing)? [\\w ]*off\\b"),
        Message("A head or an MLP that is off adds nothing to the tokens."),
    ),
    Definition(
        Message("Logit"),
        Message("\\blogits?\\b"),
        Message(
            "A token's score as the next one. 1 more makes it 2.7 times as likely as before, "
            "against the others."
        ),
    ),
    Definition(
        Message("Nat"),
        Message("\\bnats\\b"),
        Message("A unit of surprise. 1 more means 2.7 times less likely."),
    ),
    Definition(
        Message("Perplexity"),
        Message("\\b[Pp]erplexity"),
        Message(
            "How unsure the model is of a text. 20 is like choosing among 20 tokens each time. "
            "Lower is better."
        ),
    ),
    Definition(
        Message("Overlap"),
        Message("\\b[Oo]verlap"),
        Message(
            "The share of attention that two patterns put in the same places. 100% means that "
            "they are the same."
        ),
    ),
    Definition(
        Message("Resting"),
        Message("\\b[Rr]est(s|ing)\\b"),
        Message(
            "A head's weights must sum to 100%. With nothing to look for, it puts them on the "
            "start token, or on another whose value is nearly empty. Such tokens are grey."
        ),
    ),
    Definition(
        Message("Rule"),
        Message("\\brules?\\b"),
        Message("A short description of where a head looks, which can be run in the head's place."),
    ),
    Definition(
        Message("Article"),
        Message("\\b[Aa]rticles?\\b"),
        Message(
            "“the” or “a”. We count the words that stand in their place too, such as “this” and "
            "“my”."
        ),
    ),
    Definition(
        Message("Helper verb"),
        Message("[Hh]elper verb"),
        Message("A verb such as “is”, “has” or “will”."),
    ),
    Definition(
        Message("Conjunction"),
        Message("[Cc]onjunction"),
        Message("A word such as “and”, “but” or “because”."),
    ),
    Definition(
        Message("Bias"),
        Message("\\bbias(es)?\\b"),
        Message("Fixed numbers that a layer adds, whatever the text."),
    ),
    Definition(
        Message("Muted"),
        Message("\\b[Mm]ut(e|ed|ing)\\b"),
        Message(
            "A muted link or head still looks, but passes on the head's mean value, which says "
            "nothing of the text."
        ),
    ),
    Definition(
        Message("Link"),
        Message("\\blinks?\\b"),
        Message("One token's attention to another, in one head."),
    ),
    Definition(
        Message("Clause"),
        Message("\\bclauses?\\b"),
        Message("A part of a sentence, up to a comma or a full stop."),
    ),
    Definition(
        Message("Lead"),
        Message("\\blead\\b"),
        Message("The answer's logit, minus that of its rival or of the average token."),
    ),
    Definition(
        Message("Residual stream"),
        Message("\\bstream\\b|between layers|hands on"),
        Message(
            "The numbers that each token carries from layer to layer. Each layer reads them, and "
            "adds to them."
        ),
    ),
    Definition(
        Message("Input of layer 3"),
        Message("input of layer \\d+"),
        Message("The token's numbers after the layers before that one have added to them."),
    ),
    Definition(
        Message("Norm"),
        Message("the norm"),
        Message("A step that scales a token's numbers to a usual size."),
    ),
    Definition(
        Message("MLP"),
        Message("\\bMLPs?\\b"),
        Message("The part of a layer that works on each token alone, after its heads."),
    ),
    Definition(
        Message("Rank"), Message("\\brank\\b"), Message("A place in a list. The best has rank 1.")
    ),
)


def definitions_in(text: str) -> str:
    """Returns a line of explanation for each glossary term that the text uses."""
    return _explain_cached(translated(text), current_language())


@lru_cache(maxsize=256)
def _explain_cached(text: str, _language: str) -> str:
    """Takes the language only so that it is part of the cache key."""
    entries = (entry for entry in GLOSSARY if re.search(translated(entry.pattern), text))
    return "\n".join(translated(labelled(entry.term, entry.meaning)) for entry in entries)
