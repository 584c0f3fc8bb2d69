"""The toy's words, and those that a user adds in the name of its source. Imports no torch."""

import re
from collections.abc import Mapping

from headscope.models.errors import HeadscopeError, brief

TOY = "toy"
KINDS = ("noun", "article", "other")  # of the words that can be added
WORD_PATTERN = r"\w{1,30}"
MAX_ADDED_WORDS = 50

WORDS_BY_FEATURES = {
    ("article", "definite"): "the",
    ("article", "indefinite"): "a an",
    ("noun", "alive"): "cat dog bird mouse fox horse fish owl child girl boy man woman friend",
    ("noun",): "mat hat rug box ball book house tree table chair door garden apple moon sun store",
    ("adjective",): "fat thin big small old young red black brown quick lazy happy little warm",
    ("verb",): "sat sits saw sees ran runs ate eats chased chases slept jumps found gave is was",
    ("preposition",): "on in under over near by with to from behind at of",
    ("other word",): "and but or then very not it he she they i you we . , ! ?",
}


def is_toy(source: str) -> bool:
    return source.partition(":")[0] == TOY


def added_words(source: str) -> dict[str, str]:
    """Each word and its kind, from a source such as `toy:noun=zebra,article=this`."""
    added: dict[str, str] = {}
    _, _, options = source.partition(":")
    for option in filter(None, options.split(",")):
        kind, _, word = option.partition("=")
        added = with_word(added, word, kind)
    return added


def with_word(added: Mapping[str, str], word: str, kind: str) -> dict[str, str]:
    word = word.strip().lower()
    if kind not in KINDS:
        raise HeadscopeError(
            "{kind} is no kind of word. Use one of: {names}.",
            kind=brief(kind),
            names=", ".join(KINDS),
        )
    if not re.fullmatch(WORD_PATTERN, word):
        raise HeadscopeError("{word} is not one word of up to 30 letters.", word=brief(word))
    if any(word in words.split() for words in WORDS_BY_FEATURES.values()):
        raise HeadscopeError("The toy knows “{word}” already.", word=word)
    extended = {**added, word: kind}
    if len(extended) > MAX_ADDED_WORDS:
        raise HeadscopeError("The toy takes up to {most} more words.", most=MAX_ADDED_WORDS)
    return extended


def toy_source(added: Mapping[str, str]) -> str:
    """Returns the source of the toy with these words added, as `added_words` reads it."""
    options = ",".join(f"{kind}={word}" for word, kind in added.items())
    return f"{TOY}:{options}" if options else TOY


def features_of(added: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Returns the features of every word that the toy knows, the added words included."""
    by_word = {
        word: features for features, words in WORDS_BY_FEATURES.items() for word in words.split()
    }
    for word, kind in added.items():
        by_word[word] = ("other word",) if kind == "other" else (kind,)
    return by_word
