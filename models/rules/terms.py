"""The named terms that rules are made of. Each depends on the text alone, up to the query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.rules.embedding_features import DIRECTION_SCALE
from headscope.models.rules.lexicon import WORD_CLASSES, Lexicon, directions, flag, word_indices

FARTHER_NOUN_VALUE = 0.7  # what a clause's other nouns count for, beside the nearest


@dataclass(frozen=True)
class QueryKeyPairs:
    """A text's last `n_queries` tokens as queries, against all of its tokens as keys.

    Results are [queries, keys], or broadcast to that.
    """

    features: Tensor  # from the Lexicon, a row for each token
    n_queries: int

    @cached_property
    def key_position(self) -> Tensor:
        return torch.arange(len(self.features))[None, :]

    @cached_property
    def distance(self) -> Tensor:
        return (self._at_queries(self.key_position[0]) - self.key_position).clamp(min=0)

    @cached_property
    def same_word(self) -> Tensor:
        words = word_indices(self.features)
        return self._at_queries(words) == words

    @cached_property
    def after_same_word(self) -> Tensor:
        return self.same_word.roll(1, dims=1) & (self.key_position > 1)

    @cached_property
    def after_same_pair(self) -> Tensor:
        words = word_indices(self.features)
        return self.after_same_word & (self._at_queries(words.roll(1)) == words.roll(2))

    @cached_property
    def similar_word(self) -> Tensor:
        keys = directions(self.features)
        queries = keys[len(keys) - self.n_queries :]
        return (queries @ keys.T > DIRECTION_SCALE**2) & ~self.same_word

    def in_same_segment(self, end_flag: str) -> Tensor:
        """Whether no token with the flag `end_flag` stands between the key and the query."""
        ends = flag(self.features, end_flag).long()
        segments = ends.cumsum(0) - ends
        return self._at_queries(segments) == segments

    @cached_property
    def noun_in_clause(self) -> Tensor:
        """1 for the clause's last noun, name or pronoun before the query, and less for others."""
        nouns = "noun", "name", "pronoun"
        is_earlier_noun = self.key_is(*nouns) & (self.distance > 0)
        is_in_clause = is_earlier_noun & self.in_same_segment("clause end")
        return torch.where(self.nearest(*nouns), 1, FARTHER_NOUN_VALUE).where(is_in_clause, 0)

    def nearest(self, *names: str) -> Tensor:
        """Whether the key is the last word of some classes before the query."""
        is_member = self.key_is(*names)[0]
        running_count = is_member.cumsum(0)
        return is_member & (self._at_queries(running_count - is_member.long()) == running_count)

    def key_is(self, *names: str) -> Tensor:
        return torch.stack([flag(self.features, name) for name in names]).any(0)[None]

    def query_is(self, name: str) -> Tensor:
        return self._at_queries(self.key_is(name)[0])

    def _at_queries(self, per_token: Tensor) -> Tensor:
        """Returns [queries, 1], from a value for each token."""
        return per_token[len(per_token) - self.n_queries :, None]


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


class TokenStatistic(IntEnum):
    """A number that is measured at each token, from a head's attention weights."""

    RECEIVED = 0  # the weight that it gets
    SINK_ODDS = 1  # the odds that it looks at the first token
    TO_PREVIOUS = 2  # the weight that it gives the token before


class Claim(NamedTuple):
    """What a term claims: that a statistic is higher, or lower, at the words of a class."""

    word_class: str
    statistic: TokenStatistic


@dataclass(frozen=True)
class Term:
    """One named feature of a query and a key, which a rule can add to the score."""

    name: str
    positive_phrase: Phrase  # how it reads with a positive coefficient
    negative_phrase: Phrase
    feature: Callable[[QueryKeyPairs], Tensor]
    is_on_sink: bool = False  # such a term is about key 0, and the others never are
    scale: float = 1  # about how far its values range, so how much a coefficient counts for
    implied_by: str = ""  # a term that says this and more, so that a sentence needs only that one
    claim: Claim | None = None  # if it is about a class of words

    @property
    def is_about_key_class(self) -> bool:
        """Whether it is about the weight that the words of a class get, as keys."""
        return self.claim is not None and self.claim.statistic is TokenStatistic.RECEIVED

    def measure(self, pairs: QueryKeyPairs) -> Tensor:
        applies = (pairs.key_position == 0) == self.is_on_sink
        return (self.feature(pairs) * applies).float().expand(pairs.n_queries, -1)


def _looks_at_term(
    name: str,
    what: str,
    feature: Callable[[QueryKeyPairs], Tensor],
    implied_by: str = "",
) -> Term:
    return Term(
        name,
        Phrase(LOOKS, Message("at {what}", what=what)),
        Phrase(AVOIDS, what),
        feature,
        implied_by=implied_by,
    )


def _class_terms(name: str) -> list[Term]:
    singular, plural, _ = WORD_CLASSES[name]
    when = Message("when the token is {kind}", kind=singular)
    return [
        Term(
            name,
            Phrase(PREFERS, plural),
            Phrase(AVOIDS, plural),
            lambda pairs: pairs.key_is(name),
            claim=Claim(name, TokenStatistic.RECEIVED),
        ),
        Term(
            f"start, from {name}",
            Phrase(RESTS_MORE, when),
            Phrase(RESTS_LESS, when),
            lambda pairs: pairs.query_is(name),
            is_on_sink=True,
            claim=Claim(name, TokenStatistic.SINK_ODDS),
        ),
        Term(
            f"1 back, from {name}",
            Phrase(LOOKS, Message("at the previous token {when}", when=when)),
            Phrase(AVOIDS, Message("the previous token {when}", when=when)),
            lambda pairs: (pairs.distance == 1) & pairs.query_is(name),
            implied_by="1 back",
            claim=Claim(name, TokenStatistic.TO_PREVIOUS),
        ),
    ]


def _nearest_term(name: str, what: str) -> Term:
    return Term(
        f"nearest {name}",
        Phrase(LOOKS, Message("at {what}", what=what)),
        Phrase(AVOIDS, what),
        lambda pairs: pairs.nearest(name),
        claim=Claim(name, TokenStatistic.RECEIVED),
    )


START_TERM = "start token"
DISTANCE_TERM = "log distance"  # this term and the next grow with distance
SINK_BY_POSITION_TERM = "start, by position"
TERMS = (
    Term(
        START_TERM,
        Phrase(RESTS, Message("on the start token")),
        Phrase(AVOIDS, Message("the start token")),
        lambda pairs: pairs.key_position == 0,
        is_on_sink=True,
    ),
    Term(
        DISTANCE_TERM,
        Phrase(LOOKS, Message("far back")),
        Phrase(LOOKS, Message("at nearby tokens")),
        lambda pairs: pairs.distance.log1p(),
        scale=3,
    ),
    _looks_at_term("self", Message("itself"), lambda pairs: pairs.distance == 0),
    _looks_at_term("1 back", Message("the previous token"), lambda pairs: pairs.distance == 1),
    _looks_at_term("2 back", Message("the token two back"), lambda pairs: pairs.distance == 2),
    _looks_at_term("3 back", Message("the token three back"), lambda pairs: pairs.distance == 3),
    _looks_at_term(
        "same token",
        Message("earlier copies of the same token"),
        lambda pairs: pairs.same_word & (pairs.distance > 0),
        implied_by="same token or self",
    ),
    _looks_at_term(
        "same token or self",
        Message("itself and copies of the same token"),
        lambda pairs: pairs.same_word,
    ),
    _looks_at_term(
        "after a copy",
        Message("the token after an earlier copy of this one"),
        lambda pairs: pairs.after_same_word,
    ),
    _looks_at_term(
        "after a copied pair",
        Message("what followed this pair before"),
        lambda pairs: pairs.after_same_pair,
        implied_by="after a copy",
    ),
    Term(
        SINK_BY_POSITION_TERM,
        Phrase(RESTS_MORE, Message("as the text goes on")),
        Phrase(RESTS_LESS, Message("as the text goes on")),
        lambda pairs: pairs.distance.log1p(),
        is_on_sink=True,
    ),
    Term(
        "same sentence",
        Phrase(KEEPS, Message("to its own sentence")),
        Phrase(PREFERS, Message("earlier sentences")),
        lambda pairs: pairs.in_same_segment("sentence end"),
        implied_by="same clause",
    ),
    Term(
        "same clause",
        Phrase(KEEPS, Message("to its own clause")),
        Phrase(PREFERS, Message("earlier clauses")),
        lambda pairs: pairs.in_same_segment("clause end"),
    ),
    _looks_at_term(
        "similar word",
        Message("words that are like this one"),
        lambda pairs: pairs.similar_word,
    ),
    _nearest_term("determiner", Message("the nearest article or similar word")),
    _nearest_term("noun", Message("the nearest noun")),
    _nearest_term("verb", Message("the nearest verb")),
    _nearest_term("name", Message("the nearest name")),
    Term(
        "noun in clause",
        Phrase(LOOKS, Message("at the nearest nouns in its clause")),
        Phrase(AVOIDS, Message("the nouns in its clause")),
        lambda pairs: pairs.noun_in_clause,
        claim=Claim("noun", TokenStatistic.RECEIVED),
    ),
    *(term for name in WORD_CLASSES for term in _class_terms(name)),
)


def measure_terms(pairs: QueryKeyPairs, indices: Sequence[int] = range(len(TERMS))) -> Tensor:
    """Returns [terms, new, all]: each term's values. Future keys hold anything, and are masked."""
    return torch.stack([TERMS[index].measure(pairs) for index in indices])


def measure_passages(lexicon: Lexicon, passages: Tensor) -> Tensor:
    """Returns [passages, terms, queries, keys]: each term's values, from [passages, length] ids."""
    all_pairs = (QueryKeyPairs(lexicon.describe(ids), len(ids)) for ids in passages.tolist())
    return torch.stack([measure_terms(pairs) for pairs in all_pairs])
