"""A head's rule: a softmax over a few named terms, which reads as a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from headscope.models.reference.kinds import Kind
from headscope.models.reference.terms import TERMS, Pairs, measure_terms
from headscope.models.transformer import causal_softmax

MOSTLY = 0.7  # of a head's attention; from here on it is said to rest on the start token
FAINT = 0.3  # a weight that changes the odds by less than about a third goes unsaid

_NUMBERS = {term.name: n for n, term in enumerate(TERMS)}


@dataclass(frozen=True)
class Rule:
    weights: tuple[tuple[str, float], ...]  # the start token's, then the most important first
    overlap: float  # with the real pattern, on text that the rule was not fitted on
    start_only_overlap: float  # the same for a rule with the start term alone
    resting: float  # the head's real share of attention on the start token
    start_only_weight: float

    @property
    def terms(self) -> dict[str, float]:
        """Each term's name, and what it adds to a key's score."""
        return dict(self.weights)

    @property
    def kind(self) -> Kind:
        said = self._said()
        return TERMS[_NUMBERS[said[0][0]]].kind if said else Kind.START

    def __str__(self) -> str:
        terms = ((TERMS[_NUMBERS[name]], weight) for name, weight in self._said())
        parts = [term.more if weight > 0 else term.less for term, weight in terms]
        if self.resting >= MOSTLY:
            lead = "Mostly rests on the start token"
            return f"{lead}. Otherwise it {_listed(parts)}." if parts else f"{lead}."
        sentence = _listed(parts) if parts else "spreads its attention evenly"
        return f"{sentence[0].upper()}{sentence[1:]}."

    def _said(self) -> list[tuple[str, float]]:
        # Distance runs over several units, so a small weight on it counts for more.
        return [
            (name, weight)
            for name, weight in self.weights[1:]
            if abs(weight) * (3 if name == "log distance" else 1) >= FAINT
        ]


def _listed(parts: list[str]) -> str:
    """“Looks at A and at B, and avoids C”."""
    clauses = parts[:1]
    for before, part in pairwise(parts):
        verb, rest = part.split(" ", 1)
        if verb in ("looks", "prefers", "avoids") and before.startswith(verb):
            clauses[-1] += f" and {rest}"
        else:
            clauses.append(part)
    *first, last = clauses
    return f"{', '.join(first)}, and {last}" if first else last


def rule_weights(rules: Sequence[Rule], pairs: Pairs) -> Tensor:
    """[rules, new, all] attention weights."""
    names = list({name: None for rule in rules for name, _ in rule.weights})
    weights = torch.tensor([[rule.terms.get(name, 0.0) for name in names] for rule in rules])
    measured = measure_terms(pairs, [_NUMBERS[name] for name in names])  # [terms, new, all]
    return causal_softmax(torch.tensordot(weights, measured, dims=1))


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """1 minus total variation, averaged over the queries. The first has no choice, so not it."""
    return torch.minimum(a, b)[..., 1:, :].sum(-1).mean(-1)
