"""A head's rule: a softmax over a few named terms, which reads as a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message, capitalised, join_with_and, join_with_commas
from headscope.language.joining import labelled
from headscope.models.core.measures import total_variation
from headscope.models.core.scoring import Scoring
from headscope.models.rules.terms import (
    START_TERM,
    TERMS,
    Phrase,
    QueryKeyPairs,
    Term,
    measure_terms,
)
from headscope.models.rules.verdicts import MIN_GOOD_OVERLAP, MOSTLY

MIN_STATED_EFFECT = 0.3  # a term that changes the odds by less than about a third is not stated
MIN_GAIN_SHARE = 0.15  # of the non-sink attention that the start term alone misses
ROUNDING_TOLERANCE = 0.005
ONE_TERM_OVERLAP = 0.9  # from this non-sink overlap on, later terms matter too little to state
UNIFORM_OVERLAP = 0.7  # from this non-sink overlap on, the start term alone describes a head

_TERM_INDICES = {term.name: index for index, term in enumerate(TERMS)}


class Overlap(NamedTuple):
    """How much of a head's attention a rule puts on the right keys."""

    whole: float
    off_sink: float  # the overlap for just the attention that is not on the start token
    sink_share: float  # the head's own share on the start token

    @property
    def is_poor(self) -> bool:
        return round(self.whole, 2) < MIN_GOOD_OVERLAP

    @classmethod
    def from_sums(cls, sums: Tensor, n_queries: int) -> "Overlap":
        """Builds an overlap from what `overlap_sums` gives over this many queries."""
        shared, shared_non_sink, non_sink = sums.tolist()
        non_sink_overlap = shared_non_sink / non_sink if non_sink else 1.0
        return cls(shared / n_queries, non_sink_overlap, 1 - non_sink / n_queries)


def overlap_sums(real: Tensor, predicted: Tensor) -> Tensor:
    """Returns [..., 3]: sums over the queries of a head's `real` weights and its rule's.

    They are the weight that the two share, the same without the start token, and all of the head's
    weight off the start token. For the second, the rule's weights are rescaled to the head's total,
    so that the rule has only to say where the head looks.
    """
    real_non_sink = real[..., 1:]
    predicted_non_sink = predicted[..., 1:]
    real_total = real_non_sink.sum(-1, keepdim=True)
    predicted_total = predicted_non_sink.sum(-1, keepdim=True).clamp(min=1e-30)
    rescaled = predicted_non_sink * (real_total / predicted_total)
    parts = torch.minimum(real, predicted), torch.minimum(real_non_sink, rescaled), real_total
    return torch.stack([part.sum((-2, -1)) for part in parts], dim=-1)


class _WeightedTerm(NamedTuple):
    """A term with its coefficient in one rule."""

    term: Term
    coefficient: float


@dataclass(frozen=True)
class Rule:
    """A few named terms fitted to one head's attention, and how well they match it."""

    coefficients: tuple[tuple[str, float], ...]  # the start token's, then the most important first
    fit: Overlap  # on text that the rule was not fitted on
    baseline: Overlap  # the overlap of a rule with the start term alone
    start_only_coefficient: float
    # The terms that passed their controls, each with the words that it was seen to hold for.
    confirmed: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    finding: str = ""  # what a test of a tiny model showed of the head; it replaces the sentence

    @property
    def terms(self) -> dict[str, float]:
        """Each term's name, and what it adds to a key's score."""
        return dict(self.coefficients)

    @property
    def overlap(self) -> float:
        return self.fit.whole

    @property
    def adds_little(self) -> bool:
        """Whether the rule is hardly better than the start term alone."""
        gain = self.fit.off_sink - self.baseline.off_sink
        return gain <= MIN_GAIN_SHARE * (1 - self.baseline.off_sink) + ROUNDING_TOLERANCE

    @property
    def does(self) -> str:
        """What the head does with the attention that is off the sink, as in “looks at itself”."""
        if stated := self._stated_terms():
            phrases = [self._phrase(term, coefficient) for term, coefficient in stated]
            clause = _join_phrases(phrases)
            return Message("often {does}", does=clause) if self.fit.is_poor else clause
        if self.baseline.off_sink >= UNIFORM_OVERLAP:
            return Message("looks about evenly at the words that it sees")
        return Message("follows no simple rule")

    @property
    def says_nothing(self) -> bool:
        """Whether all that can be said is that the head follows no simple rule."""
        return not (
            self.finding or self._stated_terms() or self.baseline.off_sink >= UNIFORM_OVERLAP
        )

    def __str__(self) -> str:
        if self.finding:
            return self.finding
        if self.fit.sink_share >= MOSTLY:
            return Message("Mostly rests on the start token. Otherwise it {does}.", does=self.does)
        return capitalised(Message("{sentence}.", sentence=self.does))

    def explained(self) -> list[str]:
        """Lists each term's coefficient and meaning, marking those that failed their control."""
        lines = []
        for n, (name, coefficient) in enumerate(self.coefficients):
            verb, rest = TERMS[_TERM_INDICES[name]].positive_phrase
            line = labelled(f"{coefficient:+z.1f}", verb.filled(rest=rest))
            is_unconfirmed = n > 0 and name not in self.confirmed  # the start term is not marked
            lines.append(Message("{term} (not confirmed)", term=line) if is_unconfirmed else line)
        return lines

    def _phrase(self, term: Term, coefficient: float) -> Phrase:
        verb, rest = term.positive_phrase if coefficient > 0 else term.negative_phrase
        if term.is_about_key_class:
            words = join_with_commas(f"“{word}”" for word in self.confirmed[term.name])
            rest = Message("{what} ({detail})", what=rest, detail=words)
        return Phrase(verb, rest)

    def _stated_terms(self) -> list[_WeightedTerm]:
        """Returns the terms that the sentence has. A poor rule gives only a class of words."""
        significant = self._significant_terms()
        if self.fit.is_poor:
            preferred_classes = [
                weighted
                for weighted in significant
                if weighted.coefficient > 0 and weighted.term.is_about_key_class
            ]
            return preferred_classes[:1]
        return significant[:1] if self.fit.off_sink >= ONE_TERM_OVERLAP else significant

    def _significant_terms(self) -> list[_WeightedTerm]:
        """Returns the confirmed terms that are strong enough, and not implied by another."""
        if self.adds_little:
            return []
        strong = []
        for name, coefficient in self.coefficients:
            if name not in self.confirmed:
                continue
            term = TERMS[_TERM_INDICES[name]]
            if name != START_TERM and abs(coefficient) * term.scale >= MIN_STATED_EFFECT:
                strong.append(_WeightedTerm(term, coefficient))
        signs = {(term.name, coefficient > 0) for term, coefficient in strong}
        return [
            weighted
            for weighted in strong
            if (weighted.term.implied_by, weighted.coefficient > 0) not in signs
        ]


def _join_phrases(phrases: list[Phrase]) -> str:
    """Joins phrases into one clause, such as “looks at A and at B, and avoids C”."""
    clauses: list[str] = []
    for verb, group in groupby(phrases, lambda phrase: phrase.verb):
        *others, final = (phrase.rest for phrase in group)
        rest = join_with_and([*others, final])
        if any(" and " in other for other in others):
            rest = Message("{others}, and {last}", others=join_with_commas(others), last=final)
        clauses.append(verb.filled(rest=rest))
    *earlier, last = clauses
    if not earlier:
        return last
    return Message("{first}, and {second}", first=join_with_commas(earlier), second=last)


def rule_weights(rules: Sequence[Rule], pairs: QueryKeyPairs, scoring: Scoring) -> Tensor:
    """Returns [rules, new, all]: each rule's attention weights, in a layer with this scoring."""
    return rule_scores(rules, pairs, scoring).softmax(dim=-1)


def rule_scores(rules: Sequence[Rule], pairs: QueryKeyPairs, scoring: Scoring) -> Tensor:
    """Returns [rules, new, all]: each rule's masked scores, before the softmax."""
    names = list(dict.fromkeys(name for rule in rules for name in rule.terms))
    coefficients = torch.tensor([[rule.terms.get(name, 0.0) for name in names] for rule in rules])
    indices = [_TERM_INDICES[name] for name in names]
    term_values = measure_terms(pairs, indices)  # [terms, new, all]
    return scoring.masked(torch.tensordot(coefficients, term_values, dims=1))


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Returns 1 minus total variation, averaged over all queries but the trivial first."""
    return 1 - total_variation(a, b)[..., 1:].mean(-1)
