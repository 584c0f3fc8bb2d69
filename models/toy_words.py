"""The toy's words, and those that a user adds in the name of its source. Imports no torch."""

import re
from collections.abc import Mapping

from headscope.models.errors import HeadscopeError, brief

TOY = "toy"
KINDS = ("noun", "article", "other")  # of the words that can be added
WORD = r"\w{1,30}"
MOST = 50

WORDS = {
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
    for each in filter(None, source.partition(":")[2].split(",")):
        kind, _, word = each.partition("=")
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
    if not re.fullmatch(WORD, word):
        raise HeadscopeError("{word} is not one word of up to 30 letters.", word=brief(word))
    if any(word in words.split() for words in WORDS.values()):
        raise HeadscopeError("The toy knows “{word}” already.", word=word)
    if len(more := {**added, word: kind}) > MOST:
        raise HeadscopeError("The toy takes up to {most} more words.", most=MOST)
    return more


def source_with(added: Mapping[str, str]) -> str:
    return f"{TOY}:{','.join(f'{kind}={word}' for word, kind in added.items())}".removesuffix(":")


def features_of(added: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Returns the features of every word that the toy knows, the added words included."""
    own = {word: its for its, words in WORDS.items() for word in words.split()}
    return own | {word: ("other word" if x == "other" else x,) for word, x in added.items()}
