"""The named terms that rules are made of. Each depends on the text alone, up to the query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.models.rules.kinds import Kind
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
        ("determiner", "a determiner", "determiners"),
        ("preposition", "a preposition", "prepositions"),
        ("pronoun", "a pronoun", "pronouns"),
        ("conjunction", "a conjunction", "conjunctions"),
        ("auxiliary", "a helper verb", "helper verbs"),
    )
} | {
    "content word": WordClass("a content word", "content words", _is_content_word),
    "word piece": WordClass("the rest of a word", "later pieces of words", _continues_word),
    "capitalised": WordClass("capitalised", "capitalised words", lambda t: t.strip()[:1].isupper()),
    "punctuation": WordClass(
        "punctuation", "punctuation", lambda t: bool(t) and not any(map(str.isalnum, t))
    ),
    "sentence end": WordClass(
        "a sentence's end", "the ends of sentences", lambda t: any(c in t for c in ".!?\n")
    ),
}


class Lexicon:
    """The word classes of a tokenizer's tokens, worked out as they turn up."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._rows: dict[int, list[int]] = {}
        self._words: dict[str, int] = {}

    def spelling(self, token: int) -> str:
        """Returns a token's text as it is quoted in a rule's sentence."""
        return visible((self._tokenizer.text_of(token) or "").strip(" "))

    def describe(self, ids: Sequence[int]) -> Tensor:
        """Returns [tokens, 1 + classes]: a number for each word in any case, then class flags."""
        for token in set(ids) - self._rows.keys():
            text = self._tokenizer.text_of(token) or ""
            spelling = text.strip().lower() or f" {token}"
            word = self._words.setdefault(spelling, len(self._words))
            self._rows[token] = [word, *(each.test(text) for each in CLASSES.values())]
        rows = [self._rows[token] for token in ids]
        return torch.tensor(rows, dtype=torch.long).view(len(rows), 1 + len(CLASSES))


@dataclass(frozen=True)
class QueryKeyPairs:
    """The last `new` tokens of a text as queries, against all as keys. Results are [new, all]."""

    described: Tensor  # from Lexicon.describe
    new: int

    @cached_property
    def key(self) -> Tensor:
        return torch.arange(len(self.described))[None, :]

    @cached_property
    def distance(self) -> Tensor:
        return (self._queries(self.key[0]) - self.key).clamp(min=0)

    @cached_property
    def same_word(self) -> Tensor:
        word = self.described[:, 0]
        return self._queries(word) == word

    @cached_property
    def after_same_word(self) -> Tensor:
        return self.same_word.roll(1, dims=1) & (self.key > 1)

    @cached_property
    def after_same_pair(self) -> Tensor:
        word = self.described[:, 0]
        return self.after_same_word & (self._queries(word.roll(1)) == word.roll(2))

    @cached_property
    def same_sentence(self) -> Tensor:
        ends = self.key_is("sentence end")[0].long()
        sentence = ends.cumsum(0) - ends
        return self._queries(sentence) == sentence

    def key_is(self, name: str) -> Tensor:
        return self.described[None, :, 1 + list(CLASSES).index(name)].bool()

    def query_is(self, name: str) -> Tensor:
        return self._queries(self.key_is(name)[0])

    def _queries(self, each_token: Tensor) -> Tensor:
        return each_token[len(each_token) - self.new :, None]


class Phrase(NamedTuple):
    """A verb and the rest of its clause, kept apart so that neighbours can share one verb."""

    verb: str
    rest: str


class Claim(IntEnum):
    """What a term about a class of words claims to be higher, or lower, at those words."""

    RECEIVED = 0  # the weight that it gets
    RESTING = 1  # the odds that it looks at the first token
    PREVIOUS = 2  # the weight that it gives the token before


@dataclass(frozen=True)
class Term:
    """One named feature of a query and a key, which a rule can add to the score."""

    name: str
    kind: Kind
    more: Phrase  # how it reads with a positive coefficient
    less: Phrase
    test: Callable[[QueryKeyPairs], Tensor]
    on_start: bool = False  # such a term is about position 0, and the others never are
    span: float = 1  # about how far its values range, so how much a coefficient counts for
    within: str = ""  # a term that says this and more, so that a sentence needs only that one
    about: tuple[str, Claim] | None = None  # a class of words, and what it claims of them

    def measure(self, pairs: QueryKeyPairs) -> Tensor:
        values = self.test(pairs) * ((pairs.key == 0) == self.on_start)
        return values.float().expand(pairs.new, -1)


def _looks(
    name: str, kind: Kind, what: str, test: Callable[[QueryKeyPairs], Tensor], within: str = ""
) -> Term:
    return Term(
        name, kind, Phrase("looks", f"at {what}"), Phrase("avoids", what), test, within=within
    )


def _class_terms(name: str) -> list[Term]:
    one, many, _ = CLASSES[name]
    when = f"when the token is {one}"
    return [
        Term(
            name,
            Kind.WORDS,
            Phrase("prefers", many),
            Phrase("avoids", many),
            lambda p: p.key_is(name),
            about=(name, Claim.RECEIVED),
        ),
        Term(
            f"start, from {name}",
            Kind.WORDS,
            Phrase("rests more", when),
            Phrase("rests less", when),
            lambda p: p.query_is(name),
            on_start=True,
            about=(name, Claim.RESTING),
        ),
        Term(
            f"1 back, from {name}",
            Kind.PREVIOUS,
            Phrase("looks", f"at the previous token {when}"),
            Phrase("avoids", f"the previous token {when}"),
            lambda p: (p.distance == 1) & p.query_is(name),
            within="1 back",
            about=(name, Claim.PREVIOUS),
        ),
    ]


DISTANCE, LATER = "log distance", "start, by position"  # the two terms that are not yes or no
TERMS = (
    Term(
        "start token",
        Kind.NONE,
        Phrase("rests", "on the start token"),
        Phrase("avoids", "the start token"),
        lambda p: p.key == 0,
        on_start=True,
    ),
    Term(
        DISTANCE,
        Kind.NEARBY,
        Phrase("looks", "far back"),
        Phrase("looks", "at nearby tokens"),
        lambda p: p.distance.log1p(),
        span=3,
    ),
    _looks("self", Kind.SELF, "itself", lambda p: p.distance == 0),
    _looks("1 back", Kind.PREVIOUS, "the previous token", lambda p: p.distance == 1),
    _looks("2 back", Kind.PREVIOUS, "the token two back", lambda p: p.distance == 2),
    _looks("3 back", Kind.PREVIOUS, "the token three back", lambda p: p.distance == 3),
    _looks(
        "same token",
        Kind.SAME,
        "earlier copies of the same token",
        lambda p: p.same_word & (p.distance > 0),
        within="same token or self",
    ),
    _looks(
        "same token or self",
        Kind.SAME,
        "itself and copies of the same token",
        lambda p: p.same_word,
    ),
    _looks(
        "after a copy",
        Kind.INDUCTION,
        "the token after an earlier copy of this one",
        lambda p: p.after_same_word,
    ),
    _looks(
        "after a copied pair",
        Kind.INDUCTION,
        "what followed this pair before",
        lambda p: p.after_same_pair,
        within="after a copy",
    ),
    Term(
        LATER,
        Kind.NEARBY,
        Phrase("rests more", "as the text goes on"),
        Phrase("rests less", "as the text goes on"),
        lambda p: p.distance.log1p(),
        on_start=True,
    ),
    Term(
        "same sentence",
        Kind.SENTENCE,
        Phrase("keeps", "to its own sentence"),
        Phrase("prefers", "earlier sentences"),
        lambda p: p.same_sentence,
    ),
    *(term for name in CLASSES for term in _class_terms(name)),
)


def measure_terms(pairs: QueryKeyPairs, which: Sequence[int] = range(len(TERMS))) -> Tensor:
    """Returns [terms, new, all]: each term's values. Future keys hold anything, and are masked."""
    return torch.stack([TERMS[n].measure(pairs) for n in which])


def measure_passages(lexicon: Lexicon, passages: Tensor) -> Tensor:
    """Returns [passages, terms, queries, keys]: each term's values, from [passages, length] ids."""
    each = (QueryKeyPairs(lexicon.describe(ids), len(ids)) for ids in passages.tolist())
    return torch.stack(list(map(measure_terms, each)))
