"""Tests each term of a rule against a simple control, before the rule's sentence states it.

A fitted coefficient holds only beside the other terms, and a class of words may owe it to one
common word. So each term is compared with its plain opposite, and a class word by word.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.config import Config
from headscope.models.core.scoring import Scoring, Sight
from headscope.models.rules.lexicon import Lexicon, flag
from headscope.models.rules.terms import DISTANCE, LATER, TERMS, measure_passages

Confirmed: TypeAlias = dict[str, list[str]]
"""The terms that passed their controls, each with its class's passing words, commonest first."""

CLEARLY = 1.5  # times as much, or as little
MOST = 2 / 3  # of a class's words must agree
OFTEN = 2  # times a word must occur to be counted
NEAR = 4  # tokens back
EXAMPLES = 3
TINY = 1e-9


class Controls:
    """Tests rules' terms with the weights from the fitting and judging passes, running none."""

    def __init__(self, config: Config, lexicon: Lexicon, length: int) -> None:
        """Sets up the controls. Only passages of `length` tokens are counted."""
        self._config = config
        self._lexicon = lexicon
        self._length = length
        self._sums = torch.zeros(config.n_layers, config.n_heads, len(TERMS), 4)
        self._passages: list[Tensor] = []
        self._readings: list[list[Tensor]] = [[] for _ in range(config.n_layers)]
        self._inside = torch.zeros(0)

    def watch(self, ids: Tensor, layer: int, weights: Tensor) -> None:
        """Take a layer's weights of [passages, heads, queries, keys]. Layers come in order."""
        if ids.shape[1] != self._length:
            return
        if layer == 0:
            self._passages.append(ids)
            self._inside = _inside(measure_passages(self._lexicon, ids))
        self._sums[layer] += _compared(weights, self._inside, self._config.scoring(layer))
        self._readings[layer].append(_read_at_each_token(weights))

    def confirm(self, rules: Sequence[Mapping[str, float]]) -> Iterator[Confirmed]:
        """Yields each head's confirmed terms. `rules` has its coefficients by name, in order."""
        own, own_base, other, other_base = (self._sums.flatten(0, 1) + TINY).unbind(-1)
        ratios = (own / own_base) / (other / other_base)  # [heads, terms]
        readings = torch.cat([torch.cat(each, dim=2) for each in self._readings])
        words = _Words(self._lexicon, torch.cat(self._passages))
        for rule, its_ratios, its_readings in zip(rules, ratios, readings, strict=True):
            yield dict(_passing(rule, its_ratios.tolist(), its_readings, words))


def _passing(
    rule: Mapping[str, float], ratios: list[float], readings: Tensor, words: "_Words"
) -> Iterator[tuple[str, list[str]]]:
    for term, ratio in zip(TERMS, ratios, strict=True):
        size = rule.get(term.name, 0.0) * (-1 if term.name == DISTANCE else 1)  # less is nearer
        if not size or (ratio if size > 0 else 1 / ratio) < CLEARLY:
            continue
        if term.about is None:
            yield term.name, []
        elif agreeing := words.agreeing(term.about[0], readings[term.about[1]], more=size > 0):
            yield term.name, agreeing[:EXAMPLES]


def _inside(measured: Tensor) -> Tensor:
    """Returns [passages, terms, queries, keys]: 1 in the cells that each term is about, else 0."""
    names = [term.name for term in TERMS]
    length = measured.shape[-1]
    inside = (measured > 0).float()
    places = torch.arange(length)
    back = places[:, None] - places
    inside[:, names.index(DISTANCE)] = ((back > 0) & (back <= NEAR) & (places > 0)).float()
    inside[:, names.index(LATER), : length // 2] = 0
    return inside


def _compared(weights: Tensor, inside: Tensor, scoring: Scoring) -> Tensor:
    """Returns [heads, terms, 4]: the weight in a term's cells and its base, then both outside.

    The base is an even spread of the weight that is off the first token. For a term about the
    first token, it is all of that weight, so that the ratio is one of odds.
    """
    weights = weights[:, :, 1:]
    inside = inside[:, :, 1:]  # the first query has no choice
    seen = torch.from_numpy(scoring.sight(weights.shape[-1])[1:, 1:] == Sight.SEEN).float()
    first = weights[..., 0]
    awake = weights[..., 1:]
    even = awake.sum(-1, keepdim=True) * seen / seen.sum(-1, keepdim=True)

    def split(values: Tensor, cells: Tensor) -> Tensor:
        own = (values.flatten(2) @ cells.flatten(2).mT).sum(0)  # [heads, terms]
        return torch.stack([own, (values.flatten(2).sum((0, 2))[:, None] - own).clamp(min=0)], -1)

    of_keys = torch.stack([split(x, inside[..., 1:]) for x in (awake, even)], -1)
    of_first = torch.stack([split(x, inside[..., 0]) for x in (first, 1 - first)], -1)
    on_start = torch.tensor([term.on_start for term in TERMS])[:, None]
    return torch.where(on_start, of_first.flatten(2), of_keys.flatten(2))


def _read_at_each_token(weights: Tensor) -> Tensor:
    """Returns [heads, readings, passages, tokens]: what each `Claim` is about, at every token."""
    first = weights[..., 0]
    before = functional.pad(weights.diagonal(-1, 2, 3), (1, 0))
    odds = first.clamp(0.01, 0.99).logit().exp()
    return torch.stack([weights.sum(2), odds, before]).permute(2, 0, 1, 3)


class _Words:
    """The distinct words of some passages, for comparing a head's readings word by word."""

    def __init__(self, lexicon: Lexicon, passages: Tensor) -> None:
        ids = passages[:, 2:].flatten()  # the second token has only the first to look at
        self._ids, self._which, self._counts = ids.unique(return_inverse=True, return_counts=True)
        self._lexicon = lexicon
        self._described = lexicon.describe(self._ids.tolist())

    def agreeing(self, name: str, reading: Tensor, *, more: bool) -> list[str]:
        """Returns a class's words that get clearly more, or less, than others in their places.

        There are none unless that is most of the class.
        """
        reading = reading[:, 2:]
        lifts = (reading / (reading.mean(0) + TINY)).flatten()
        each = torch.zeros(len(self._ids)).index_add_(0, self._which, lifts) / self._counts
        members = flag(self._described, name)
        counted = self._counts >= OFTEN
        if (members & counted).sum() < 2 or not (others := each[~members & counted]).numel():
            return []
        usual = others.median(), lifts[~members[self._which]].mean()
        agrees = each >= CLEARLY * max(usual) if more else each <= min(usual) / CLEARLY
        if agrees[members & counted].float().mean() < MOST:
            return []
        passed = agrees & members & counted
        commonest = self._ids[passed][self._counts[passed].argsort(descending=True, stable=True)]
        spelled: dict[str, str] = {}
        for word in map(self._lexicon.spelling, commonest.tolist()):
            spelled.setdefault(word.lower(), word)
        return list(spelled.values())
