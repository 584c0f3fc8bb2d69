"""A head's rule: a softmax over a few named terms, which reads as a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from headscope.models.core.scoring import Scoring
from headscope.models.rules.kinds import Kind
from headscope.models.rules.terms import TERMS, Pairs, Phrase, Term, measure_terms

MOSTLY = 0.7  # of a head's attention; from here on it is said to rest on the start token
FAINT = 0.3  # a term that changes the odds by less than about a third goes unsaid

_NUMBERS = {term.name: n for n, term in enumerate(TERMS)}


@dataclass(frozen=True)
class Rule:
    coefficients: tuple[tuple[str, float], ...]  # the start token's, then the most important first
    overlap: float  # with the real pattern, on text that the rule was not fitted on
    start_only_overlap: float  # the same for a rule with the start term alone
    resting: float  # the head's real share of attention on the start token
    start_only_coefficient: float

    @property
    def terms(self) -> dict[str, float]:
        """Each term's name, and what it adds to a key's score."""
        return dict(self.coefficients)

    @property
    def kind(self) -> Kind:
        said = self._said()
        return said[0][0].kind if said else Kind.START

    def __str__(self) -> str:
        parts = [term.more if size > 0 else term.less for term, size in self._said()]
        if self.resting >= MOSTLY:
            lead = "Mostly rests on the start token"
            return f"{lead}. Otherwise it {_listed(parts)}." if parts else f"{lead}."
        sentence = _listed(parts) if parts else "spreads its attention evenly"
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _said(self) -> list[tuple[Term, float]]:
        terms = [(TERMS[_NUMBERS[name]], size) for name, size in self.coefficients[1:]]
        return [(term, size) for term, size in terms if abs(size) * term.span >= FAINT]


def _listed(parts: list[Phrase]) -> str:
    """“Looks at A and at B, and avoids C”."""
    clauses = []
    for verb, alike in groupby(parts, lambda part: part.verb):
        clauses.append(f"{verb} {' and '.join(part.rest for part in alike)}")
    *first, last = clauses
    return f"{', '.join(first)}, and {last}" if first else last


def rule_weights(rules: Sequence[Rule], pairs: Pairs, scoring: Scoring) -> Tensor:
    """[rules, new, all] attention weights, in a layer with this scoring."""
    names = list({name: None for rule in rules for name in rule.terms})
    sizes = torch.tensor([[rule.terms.get(name, 0.0) for name in names] for rule in rules])
    measured = measure_terms(pairs, [_NUMBERS[name] for name in names])  # [terms, new, all]
    return scoring.softmax(torch.tensordot(sizes, measured, dims=1))


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """1 minus total variation, averaged over the queries. The first has no choice, so not it."""
    return torch.minimum(a, b)[..., 1:, :].sum(-1).mean(-1)
