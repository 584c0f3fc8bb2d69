"""A head's rule: a softmax over a few named terms, which reads as a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message, capitalised, listed, with_commas
from headscope.language.joining import labelled
from headscope.models.core.measures import total_variation
from headscope.models.core.scoring import Scoring
from headscope.models.rules.kinds import MOSTLY, POOR_FIT, Kind
from headscope.models.rules.terms import TERMS, Claim, Phrase, QueryKeyPairs, Term, measure_terms

FAINT = 0.3  # a term that changes the odds by less than about a third goes unsaid
LITTLE = 0.15  # of the awake attention that the start term alone misses
ROUNDING = 0.005
ALONE = 0.9  # from this awake overlap on, the later terms have too little attention to speak of
EVEN = 0.7  # from this awake overlap on, the start term alone describes a head

_NUMBERS = {term.name: n for n, term in enumerate(TERMS)}


class Overlap(NamedTuple):
    """How much of a head's attention a rule puts in the right place."""

    whole: float
    awake: float  # the overlap for just the attention that is not on the start token
    resting: float  # the head's own share on the start token

    @property
    def is_poor(self) -> bool:
        return round(self.whole, 2) < POOR_FIT

    @classmethod
    def of(cls, sums: Tensor, queries: int) -> "Overlap":
        """Builds an overlap from the sums that `agreement` gives over this many queries."""
        shared, shared_awake, awake = sums.tolist()
        return cls(shared / queries, shared_awake / awake if awake else 1.0, 1 - awake / queries)


def agreement(real: Tensor, rule: Tensor) -> Tensor:
    """Returns [..., 3]: the weight that head and rule share, that off the start, and all off it.

    The second and third leave out the start token. For the second, the rule is told how awake the
    head is, and has only to say where it looks.
    """
    own = real[..., 1:]
    theirs = rule[..., 1:]
    awake = own.sum(-1, keepdim=True)
    told = theirs * (awake / theirs.sum(-1, keepdim=True).clamp(min=1e-30))
    parts = torch.minimum(real, rule), torch.minimum(own, told), awake
    return torch.stack([each.sum((-2, -1)) for each in parts], dim=-1)


@dataclass(frozen=True)
class Rule:
    """A few named terms fitted to one head's attention, and how well they match it."""

    coefficients: tuple[tuple[str, float], ...]  # the start token's, then the most important first
    fit: Overlap  # on text that the rule was not fitted on
    baseline: Overlap  # the overlap of a rule with the start term alone
    start_only_coefficient: float
    # The terms that passed their controls, each with the words that it was seen to hold for.
    confirmed: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    finding: str = ""  # what a tiny model's own test showed of the head; it is said instead

    @property
    def terms(self) -> dict[str, float]:
        """Each term's name, and what it adds to a key's score."""
        return dict(self.coefficients)

    @property
    def overlap(self) -> float:
        return self.fit.whole

    @property
    def adds_little(self) -> bool:
        return self.fit.awake - self.baseline.awake <= LITTLE * (1 - self.baseline.awake) + ROUNDING

    @property
    def kind(self) -> Kind:
        """The kind of head, by its strongest confirmed term. Even a poor rule shows that much."""
        said = self._said()
        return said[0][0].kind if said else Kind.NONE

    @property
    def does(self) -> str:
        """What the head does when it is not resting, as in “looks at itself”."""
        if said := self._stated():
            does = _listed([self._phrase(term, size) for term, size in said])
            return Message("often {does}", does=does) if self.fit.is_poor else does
        if self.baseline.awake >= EVEN:
            return Message("looks about evenly at the words that it sees")
        return Message("follows no simple rule")

    @property
    def says_nothing(self) -> bool:
        """Whether all that can be said is that the head follows no simple rule."""
        return not (self.finding or self._stated() or self.baseline.awake >= EVEN)

    def __str__(self) -> str:
        if self.finding:
            return self.finding
        if self.fit.resting >= MOSTLY:
            return Message("Mostly rests on the start token. Otherwise it {does}.", does=self.does)
        return capitalised(Message("{sentence}.", sentence=self.does))

    def explained(self) -> list[str]:
        """Lists each term's coefficient and meaning, marking those that failed their control."""
        lines = []
        for n, (name, size) in enumerate(self.coefficients):
            verb, rest = TERMS[_NUMBERS[name]].more
            line = labelled(f"{size:+z.1f}", verb.filled(rest=rest))
            is_unconfirmed = n and name not in self.confirmed
            lines.append(Message("{term} (not confirmed)", term=line) if is_unconfirmed else line)
        return lines

    def _phrase(self, term: Term, size: float) -> Phrase:
        verb, rest = term.more if size > 0 else term.less
        if term.about and term.about[1] is Claim.RECEIVED:
            words = with_commas(f"“{word}”" for word in self.confirmed[term.name])
            rest = Message("{what} ({detail})", what=rest, detail=words)
        return Phrase(verb, rest)

    def _stated(self) -> list[tuple[Term, float]]:
        """Returns the terms that the sentence has. A poor rule gives only a kind of word."""
        if not self.fit.is_poor:
            return self._said()[: 1 if self.fit.awake >= ALONE else None]
        wanted = [(term, size) for term, size in self._said() if size > 0]
        return [(x, size) for x, size in wanted if x.about and x.about[1] is Claim.RECEIVED][:1]

    def _said(self) -> list[tuple[Term, float]]:
        if self.adds_little:
            return []
        terms = [(TERMS[_NUMBERS[x]], size) for x, size in self.coefficients if x in self.confirmed]
        clear = [
            (x, size)
            for x, size in terms
            if x.kind is not Kind.NONE and abs(size) * x.span >= FAINT
        ]
        signs = {(term.name, size > 0) for term, size in clear}
        return [(term, size) for term, size in clear if (term.within, size > 0) not in signs]


def _listed(parts: list[Phrase]) -> str:
    """Joins phrases into one clause, such as “looks at A and at B, and avoids C”."""
    clauses = []
    for verb, alike in groupby(parts, lambda part: part.verb):
        *others, final = (part.rest for part in alike)
        rest = listed([*others, final])
        if any(" and " in each for each in others):
            rest = Message("{others}, and {last}", others=with_commas(others), last=final)
        clauses.append(verb.filled(rest=rest))
    *first, last = clauses
    return (
        Message("{first}, and {second}", first=with_commas(first), second=last) if first else last
    )


def rule_weights(rules: Sequence[Rule], pairs: QueryKeyPairs, scoring: Scoring) -> Tensor:
    """Returns [rules, new, all]: each rule's attention weights, in a layer with this scoring."""
    return rule_scores(rules, pairs, scoring).softmax(dim=-1)


def rule_scores(rules: Sequence[Rule], pairs: QueryKeyPairs, scoring: Scoring) -> Tensor:
    """Returns [rules, new, all]: each rule's masked scores, before the softmax."""
    names = list({name: None for rule in rules for name in rule.terms})
    sizes = torch.tensor([[rule.terms.get(name, 0.0) for name in names] for rule in rules])
    measured = measure_terms(pairs, [_NUMBERS[name] for name in names])  # [terms, new, all]
    return scoring.masked(torch.tensordot(sizes, measured, dims=1))


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Returns 1 minus total variation, averaged over all queries but the choiceless first."""
    return 1 - total_variation(a, b)[..., 1:].mean(-1)
