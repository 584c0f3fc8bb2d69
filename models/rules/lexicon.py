"""The classes of word that rules speak of, and a text as rules read it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.transformer import Transformer
from headscope.models.rules.meanings import Meanings
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.labels import visible


def _one_of(words: str) -> Callable[[str], bool]:
    known = frozenset(words.split())
    return lambda text: text.strip().lower() in known and not _continues_word(text)


def _continues_word(text: str) -> bool:
    return text[:1].islower()


_FUNCTION_WORDS = {
    "determiner": _one_of(
        "the a an this that these those my your his her its our their some any each every no "
        "another all both such"
    ),
    "preposition": _one_of(
        "of in on at to for with by from into onto over under about after before between through "
        "during without within against across behind near up down off out upon among around"
    ),
    "pronoun": _one_of("i you he she it we they me him us them who which what"),
    "conjunction": _one_of(
        "and or but if when while because although so as than then nor unless until where whether"
    ),
    "auxiliary": _one_of(
        "is are was were be been am has have had do does did will would can could may might must "
        "shall should"
    ),
}


def _is_content_word(text: str) -> bool:
    plain = text.strip().isalpha() and not _continues_word(text)
    return plain and not any(test(text) for test in _FUNCTION_WORDS.values())


class WordClass(NamedTuple):
    """A class of words: its name in the singular and the plural, and a test for its members."""

    one: str
    many: str
    test: Callable[[str], bool]


CLASSES = {
    name: WordClass(one, many, _FUNCTION_WORDS[name])
    for name, one, many in (
        ("determiner", Message("an article"), Message("articles")),
        ("preposition", Message("a preposition"), Message("prepositions")),
        ("pronoun", Message("a pronoun"), Message("pronouns")),
        ("conjunction", Message("a conjunction"), Message("conjunctions")),
        ("auxiliary", Message("a helper verb"), Message("helper verbs")),
    )
} | {
    r"content word": WordClass(
        Message("a content word"), Message("content words"), _is_content_word
    ),
    r"word piece": WordClass(
        Message("the rest of a word"), Message("later pieces of words"), _continues_word
    ),
    "capitalised": WordClass(
        Message("capitalised"), Message("capitalised words"), lambda t: t.strip()[:1].isupper()
    ),
    "punctuation": WordClass(
        Message("punctuation"),
        Message("punctuation"),
        lambda t: bool(t) and not any(map(str.isalnum, t)),
    ),
    r"sentence end": WordClass(
        Message("a sentence's end"),
        Message("the ends of sentences"),
        lambda t: any(c in t for c in ".!?\n"),
    ),
}
# Spelling cannot tell these classes, so a content word gets them from its embedding's kind.
MEANT = {"noun": ("noun", "plural"), "verb": ("verb", "past verb"), "name": ("name",)}
FLAGS = (*CLASSES, *MEANT, "clause end")


class Lexicon:
    """The word classes of a model's tokens, worked out as they turn up."""

    def __init__(self, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self._transformer = transformer
        self._tokenizer = tokenizer
        self._rows: dict[int, Tensor] = {}
        self._words: dict[str, int] = {}

    def spelling(self, token: int) -> str:
        """Returns a token's text as it is quoted in a rule's sentence."""
        return visible((self._tokenizer.text_of(token) or "").strip(" "))

    def describe(self, ids: Sequence[int]) -> Tensor:
        """Returns a row for each token: its word's number in any case, FLAGS, and a direction."""
        if new := sorted({0, *ids} - self._rows.keys()):  # token 0 gives an empty text its width
            for token, kind, direction in zip(new, *self._meanings.read(new), strict=True):
                self._rows[token] = torch.cat([self._spelled(token, kind), direction])
        return torch.stack([self._rows[token] for token in (0, *ids)])[1:]

    @cached_property
    def _meanings(self) -> Meanings:
        return Meanings(self._transformer, self._tokenizer)

    def _spelled(self, token: int, kind: str) -> Tensor:
        text = self._tokenizer.text_of(token) or ""
        word = self._words.setdefault(text.strip().lower() or f" {token}", len(self._words))
        flags = {name: each.test(text) for name, each in CLASSES.items()}
        is_word = flags["content word"] and len(text.strip()) > 1
        flags |= {name: is_word and kind in kinds for name, kinds in MEANT.items()}
        flags["name"] &= flags["capitalised"]
        flags["clause end"] = flags["sentence end"] or any(c in text for c in ",;:")
        return torch.tensor([word, *(flags[name] for name in FLAGS)], dtype=torch.float32)


def flag(described: Tensor, name: str) -> Tensor:
    """Returns [tokens]: whether each described token has one of the FLAGS."""
    return described[:, 1 + FLAGS.index(name)].bool()


def directions(described: Tensor) -> Tensor:
    return described[:, 1 + len(FLAGS) :]
