"""The word classes that rules use, and the features of each token that rules read."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.network import Network
from headscope.models.rules.embedding_features import EmbeddingFeatures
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
    is_word = text.strip().isalpha() and not _continues_word(text)
    return is_word and not any(test(text) for test in _FUNCTION_WORDS.values())


def _is_capitalised(text: str) -> bool:
    return text.strip()[:1].isupper()


def _is_punctuation(text: str) -> bool:
    return bool(text) and not any(map(str.isalnum, text))


def _ends_sentence(text: str) -> bool:
    return any(mark in text for mark in ".!?\n")


class WordClass(NamedTuple):
    """A class of words: its name in the singular and the plural, and a test for its members."""

    singular: str
    plural: str
    test: Callable[[str], bool]


WORD_CLASSES = {
    name: WordClass(singular, plural, _FUNCTION_WORDS[name])
    for name, singular, plural in (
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
    "capitalised": WordClass(Message("capitalised"), Message("capitalised words"), _is_capitalised),
    "punctuation": WordClass(Message("punctuation"), Message("punctuation"), _is_punctuation),
    r"sentence end": WordClass(
        Message("a sentence's end"), Message("the ends of sentences"), _ends_sentence
    ),
}
# Spelling cannot tell these classes, so a content word gets them from its embedding's kind.
EMBEDDING_CLASSES = {"noun": ("noun", "plural"), "verb": ("verb", "past verb"), "name": ("name",)}
FLAGS = (*WORD_CLASSES, *EMBEDDING_CLASSES, "clause end")


class Lexicon:
    """The word classes of a model's tokens, worked out as they turn up."""

    def __init__(self, network: Network, tokenizer: Tokenizer) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._features: dict[int, Tensor] = {}
        self._word_indices: dict[str, int] = {}

    def spelling(self, token: int) -> str:
        """Returns a token's text as it is quoted in a rule's sentence."""
        return visible((self._tokenizer.text_of(token) or "").strip(" "))

    def describe(self, ids: Sequence[int]) -> Tensor:
        """Returns a row of features for each token.

        A row has the index of the token's word, whatever its case, then FLAGS, then its direction
        from `EmbeddingFeatures`.
        """
        # Token 0 is always included, so that an empty text still has rows of the right width.
        new_tokens = sorted({0, *ids} - self._features.keys())
        if new_tokens:
            kinds, new_directions = self._embedding_features.kinds_and_directions(new_tokens)
            for token, kind, direction in zip(new_tokens, kinds, new_directions, strict=True):
                self._features[token] = torch.cat([self._index_and_flags(token, kind), direction])
        return torch.stack([self._features[token] for token in (0, *ids)])[1:]

    @cached_property
    def _embedding_features(self) -> EmbeddingFeatures:
        return EmbeddingFeatures(self._network, self._tokenizer)

    def _index_and_flags(self, token: int, kind: str) -> Tensor:
        text = self._tokenizer.text_of(token) or ""
        word = text.strip().lower() or f" {token}"  # each blank token is a word of its own
        word_index = self._word_indices.setdefault(word, len(self._word_indices))
        flags = {name: word_class.test(text) for name, word_class in WORD_CLASSES.items()}
        is_word = flags["content word"] and len(text.strip()) > 1
        flags |= {name: is_word and kind in kinds for name, kinds in EMBEDDING_CLASSES.items()}
        flags["name"] &= flags["capitalised"]
        flags["clause end"] = flags["sentence end"] or any(mark in text for mark in ",;:")
        return torch.tensor([word_index, *(flags[name] for name in FLAGS)], dtype=torch.float32)


def word_indices(features: Tensor) -> Tensor:
    """Returns [tokens]: a number that is the same for tokens that spell the same word."""
    return features[:, 0]


def flag(features: Tensor, name: str) -> Tensor:
    """Returns [tokens]: whether each token has one of the FLAGS."""
    return features[:, 1 + FLAGS.index(name)].bool()


def directions(features: Tensor) -> Tensor:
    return features[:, 1 + len(FLAGS) :]
