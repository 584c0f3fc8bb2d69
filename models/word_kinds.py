"""Common English words by kind. The list is model-written. Imports no torch."""

from collections.abc import Mapping
from typing import TypeAlias

from headscope.language import Message
from headscope.models.tokenizers.base import Tokenizer

WordsByKind: TypeAlias = Mapping[str, tuple[int, ...]]
"""Token ids, by the name of their kind."""

# The articles include the words that stand in an article's place, since English has only three.
WORDS = {
    "article": "the a this my his her your their our its an every",
    "preposition": "in on of with from at under into by for near through",
    "noun": "dog house child table city bird book teacher water road idea door girl car tree",
    "plural": "dogs houses children tables cities birds books teachers cars people ideas trees",
    "verb": "eat see take bring write give make speak know come ask sing",
    "past verb": "ate saw took brought wrote gave walked spoke knew came asked opened",
    "adjective": "big small old happy red young strong cold new beautiful dark easy",
    "adverb": "quickly often slowly never always really quietly soon almost finally easily again",
    "name": "John Mary David Sarah Peter Anna James Alice Tom Paul Emma Michael",
    "number": "two three four five six seven ten twenty eight nine twelve fifty",
    "pronoun": "he she they we it you I them him us me someone",
    "conjunction": "and but or because if while although unless so than since until",
    "helper verb": "is was are has will can would had were could must did",
    "question word": "who what which where why how when whose whom whether",
    "punctuation": ', . ; : ! ? ) - ( "',
}


def listed_words(tokenizer: Tokenizer) -> dict[str, tuple[int, ...]]:
    """Returns the ids of the list's words that are one token, as they are in mid-sentence."""
    ids_by_kind = {}
    for kind, words in WORDS.items():
        token_ids = []
        for word in words.split():
            ids = tokenizer.encode_continuation(word if kind == "punctuation" else f" {word}")
            # A tokenizer may give an unknown word one token too, which then spells something else.
            if len(ids) == 1 and (tokenizer.text_of(ids[0]) or "").strip() == word:
                token_ids.append(ids[0])
        if token_ids:
            ids_by_kind[kind] = tuple(token_ids)
    return ids_by_kind


PLURALS = {
    "article": Message("articles"),
    "preposition": Message("prepositions"),
    "noun": Message("nouns"),
    "plural": Message("plural nouns"),
    "verb": Message("verbs"),
    "past verb": Message("past verbs"),
    "adjective": Message("adjectives"),
    "adverb": Message("adverbs"),
    "name": Message("names"),
    "number": Message("numbers"),
    "pronoun": Message("pronouns"),
    "conjunction": Message("conjunctions"),
    "helper verb": Message("helper verbs"),
    "question word": Message("question words"),
    "punctuation": Message("punctuation"),
}
