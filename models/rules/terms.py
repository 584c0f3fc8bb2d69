"""The named terms that rules are made of. Each depends on the text alone, up to the query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.rules.kinds import Kind
from headscope.models.rules.lexicon import CLASSES, Lexicon, directions, flag
from headscope.models.rules.meanings import GRAIN

FARTHER = 0.7  # what a clause's other nouns count for, beside the nearest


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
    def similar_word(self) -> Tensor:
        each = directions(self.described)
        return (each[len(each) - self.new :] @ each.T > GRAIN**2) & ~self.same_word

    def in_same_part(self, end: str) -> Tensor:
        """Whether no token with the flag `end` stands between the key and the query."""
        ends = flag(self.described, end).long()
        part = ends.cumsum(0) - ends
        return self._queries(part) == part

    @cached_property
    def noun_in_clause(self) -> Tensor:
        """1 for the clause's last noun, name or pronoun before the query, and less for others."""
        nouns = "noun", "name", "pronoun"
        earlier = self.key_is(*nouns) & (self.distance > 0) & self.in_same_part("clause end")
        return earlier * torch.where(self.nearest(*nouns), 1, FARTHER)

    def nearest(self, *names: str) -> Tensor:
        """Whether the key is the last word of some classes before the query."""
        members = self.key_is(*names)[0]
        count = members.cumsum(0)
        return members & (self._queries(count - members.long()) == count)

    def key_is(self, *names: str) -> Tensor:
        return torch.stack([flag(self.described, name) for name in names]).any(0)[None]

    def query_is(self, name: str) -> Tensor:
        return self._queries(self.key_is(name)[0])

    def _queries(self, each_token: Tensor) -> Tensor:
        return each_token[len(each_token) - self.new :, None]


LOOKS = Message("looks {rest}")
AVOIDS = Message("avoids {rest}")
PREFERS = Message("prefers {rest}")
KEEPS = Message("keeps {rest}")
RESTS = Message("rests {rest}")
RESTS_MORE = Message("rests more {rest}")
RESTS_LESS = Message("rests less {rest}")


class Phrase(NamedTuple):
    """A verb and the rest of its clause, kept apart so that neighbours can share one verb."""

    verb: Message  # with a placeholder for the rest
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
        name,
        kind,
        Phrase(LOOKS, Message("at {what}", what=what)),
        Phrase(AVOIDS, what),
        test,
        within=within,
    )


def _class_terms(name: str) -> list[Term]:
    one, many, _ = CLASSES[name]
    when = Message("when the token is {kind}", kind=one)
    return [
        Term(
            name,
            Kind.WORDS,
            Phrase(PREFERS, many),
            Phrase(AVOIDS, many),
            lambda p: p.key_is(name),
            about=(name, Claim.RECEIVED),
        ),
        Term(
            f"start, from {name}",
            Kind.WORDS,
            Phrase(RESTS_MORE, when),
            Phrase(RESTS_LESS, when),
            lambda p: p.query_is(name),
            on_start=True,
            about=(name, Claim.RESTING),
        ),
        Term(
            f"1 back, from {name}",
            Kind.PREVIOUS,
            Phrase(LOOKS, Message("at the previous token {when}", when=when)),
            Phrase(AVOIDS, Message("the previous token {when}", when=when)),
            lambda p: (p.distance == 1) & p.query_is(name),
            within="1 back",
            about=(name, Claim.PREVIOUS),
        ),
    ]


def _nearest_term(name: str, what: str) -> Term:
    return Term(
        f"nearest {name}",
        Kind.WORDS,
        Phrase(LOOKS, Message("at {what}", what=what)),
        Phrase(AVOIDS, what),
        lambda p: p.nearest(name),
        about=(name, Claim.RECEIVED),
    )


DISTANCE = "log distance"  # this term and the next grow with distance
LATER = "start, by position"
TERMS = (
    Term(
        "start token",
        Kind.NONE,
        Phrase(RESTS, Message("on the start token")),
        Phrase(AVOIDS, Message("the start token")),
        lambda p: p.key == 0,
        on_start=True,
    ),
    Term(
        DISTANCE,
        Kind.NEARBY,
        Phrase(LOOKS, Message("far back")),
        Phrase(LOOKS, Message("at nearby tokens")),
        lambda p: p.distance.log1p(),
        span=3,
    ),
    _looks("self", Kind.SELF, Message("itself"), lambda p: p.distance == 0),
    _looks(r"1 back", Kind.PREVIOUS, Message("the previous token"), lambda p: p.distance == 1),
    _looks(r"2 back", Kind.PREVIOUS, Message("the token two back"), lambda p: p.distance == 2),
    _looks(r"3 back", Kind.PREVIOUS, Message("the token three back"), lambda p: p.distance == 3),
    _looks(
        "same token",
        Kind.SAME,
        Message("earlier copies of the same token"),
        lambda p: p.same_word & (p.distance > 0),
        within="same token or self",
    ),
    _looks(
        "same token or self",
        Kind.SAME,
        Message("itself and copies of the same token"),
        lambda p: p.same_word,
    ),
    _looks(
        "after a copy",
        Kind.INDUCTION,
        Message("the token after an earlier copy of this one"),
        lambda p: p.after_same_word,
    ),
    _looks(
        "after a copied pair",
        Kind.INDUCTION,
        Message("what followed this pair before"),
        lambda p: p.after_same_pair,
        within="after a copy",
    ),
    Term(
        LATER,
        Kind.NEARBY,
        Phrase(RESTS_MORE, Message("as the text goes on")),
        Phrase(RESTS_LESS, Message("as the text goes on")),
        lambda p: p.distance.log1p(),
        on_start=True,
    ),
    Term(
        "same sentence",
        Kind.SENTENCE,
        Phrase(KEEPS, Message("to its own sentence")),
        Phrase(PREFERS, Message("earlier sentences")),
        lambda p: p.in_same_part("sentence end"),
        within="same clause",
    ),
    Term(
        "same clause",
        Kind.SENTENCE,
        Phrase(KEEPS, Message("to its own clause")),
        Phrase(PREFERS, Message("earlier clauses")),
        lambda p: p.in_same_part("clause end"),
    ),
    _looks(
        r"similar word",
        Kind.SAME,
        Message("words that are like this one"),
        lambda p: p.similar_word,
    ),
    _nearest_term("determiner", Message("the nearest article or similar word")),
    _nearest_term("noun", Message("the nearest noun")),
    _nearest_term("verb", Message("the nearest verb")),
    _nearest_term("name", Message("the nearest name")),
    Term(
        "noun in clause",
        Kind.WORDS,
        Phrase(LOOKS, Message("at the nearest nouns in its clause")),
        Phrase(AVOIDS, Message("the nouns in its clause")),
        lambda p: p.noun_in_clause,
        about=("noun", Claim.RECEIVED),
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
