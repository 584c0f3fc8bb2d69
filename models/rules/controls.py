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
from headscope.models.core.scoring import Scoring, Visibility
from headscope.models.rules.lexicon import Lexicon, flag
from headscope.models.rules.terms import (
    DISTANCE_TERM,
    SINK_BY_POSITION_TERM,
    TERMS,
    measure_passages,
)

Confirmed: TypeAlias = dict[str, list[str]]
"""The terms that passed their controls, each with its class's passing words, commonest first."""

MIN_RATIO = 1.5  # a term must show this many times as much as its control, or as little
MIN_AGREEING_SHARE = 2 / 3  # of a class's words
MIN_WORD_COUNT = 2  # times a word must occur to be counted
NEARBY_DISTANCE = 4  # tokens back
N_EXAMPLES = 3
EPSILON = 1e-9


class TermControls:
    """Tests rules' terms. It runs no pass, and uses the weights from fitting and evaluating."""

    def __init__(self, config: Config, lexicon: Lexicon, length: int) -> None:
        """Sets up the controls. Only passages of `length` tokens are counted."""
        self._config = config
        self._lexicon = lexicon
        self._length = length
        self._sums = torch.zeros(config.n_layers, config.n_heads, len(TERMS), 4)
        self._passages: list[Tensor] = []
        self._token_stats: list[list[Tensor]] = [[] for _ in range(config.n_layers)]
        self._term_cells = torch.zeros(0)  # of the current batch

    def record(self, ids: Tensor, layer: int, weights: Tensor) -> None:
        """Takes a layer's weights of [passages, heads, queries, keys]. Layers come in order."""
        if ids.shape[1] != self._length:
            return
        if layer == 0:
            self._passages.append(ids)
            self._term_cells = _term_cells(measure_passages(self._lexicon, ids))
        self._sums[layer] += _weight_sums(weights, self._term_cells, self._config.scoring(layer))
        self._token_stats[layer].append(_token_stats(weights))

    def confirm(self, rules: Sequence[Mapping[str, float]]) -> Iterator[Confirmed]:
        """Yields each head's confirmed terms. `rules` has its coefficients by name, in order."""
        sums = self._sums.flatten(0, 1) + EPSILON
        inside, inside_baseline, outside, outside_baseline = sums.unbind(-1)
        ratios = (inside / inside_baseline) / (outside / outside_baseline)  # [heads, terms]
        stats = torch.cat([torch.cat(batches, dim=2) for batches in self._token_stats])
        words = _DistinctWords(self._lexicon, torch.cat(self._passages))
        for rule, head_ratios, head_stats in zip(rules, ratios, stats, strict=True):
            yield _confirmed_terms(rule, head_ratios.tolist(), head_stats, words)


def _confirmed_terms(
    rule: Mapping[str, float], ratios: list[float], stats: Tensor, words: "_DistinctWords"
) -> Confirmed:
    confirmed: Confirmed = {}
    for term, ratio in zip(TERMS, ratios, strict=True):
        coefficient = rule.get(term.name, 0.0)
        if not coefficient:
            continue
        if term.name == DISTANCE_TERM:
            coefficient = -coefficient  # its cells are the nearby ones, where distance is low
        expects_more = coefficient > 0
        ratio_as_expected = ratio if expects_more else 1 / ratio
        if ratio_as_expected < MIN_RATIO:
            continue
        if term.claim is None:
            confirmed[term.name] = []
            continue
        word_class, statistic = term.claim
        if agreeing := words.agreeing(word_class, stats[statistic], expects_more=expects_more):
            confirmed[term.name] = agreeing[:N_EXAMPLES]
    return confirmed


def _term_cells(term_values: Tensor) -> Tensor:
    """Returns [passages, terms, queries, keys]: 1 in the cells that each term is about, else 0."""
    names = [term.name for term in TERMS]
    length = term_values.shape[-1]
    cells = (term_values > 0).float()
    positions = torch.arange(length)
    distances = positions[:, None] - positions
    is_nearby = (distances > 0) & (distances <= NEARBY_DISTANCE) & (positions > 0)
    cells[:, names.index(DISTANCE_TERM)] = is_nearby.float()
    cells[:, names.index(SINK_BY_POSITION_TERM), : length // 2] = 0
    return cells


def _weight_sums(weights: Tensor, term_cells: Tensor, scoring: Scoring) -> Tensor:
    """Returns [heads, terms, 4]: the weight in a term's cells and its baseline, then both outside.

    The baseline is an even spread of the weight that is off the first token. For a term about the
    first token, it is all of that weight, so that the ratio is one of odds.
    """
    weights = weights[:, :, 1:]  # the first query can only look at itself
    term_cells = term_cells[:, :, 1:]
    visible = torch.from_numpy(
        scoring.visibility(weights.shape[-1])[1:, 1:] == Visibility.SEEN
    ).float()
    sink = weights[..., 0]
    non_sink = weights[..., 1:]
    uniform = non_sink.sum(-1, keepdim=True) * visible / visible.sum(-1, keepdim=True)

    def inside_and_outside(values: Tensor, cells: Tensor) -> Tensor:
        inside = (values.flatten(2) @ cells.flatten(2).mT).sum(0)  # [heads, terms]
        outside = (values.flatten(2).sum((0, 2))[:, None] - inside).clamp(min=0)
        return torch.stack([inside, outside], -1)

    def sums(values: Tensor, baseline: Tensor, cells: Tensor) -> Tensor:
        both = [inside_and_outside(values, cells), inside_and_outside(baseline, cells)]
        return torch.stack(both, -1).flatten(2)

    non_sink_sums = sums(non_sink, uniform, term_cells[..., 1:])
    sink_sums = sums(sink, 1 - sink, term_cells[..., 0])
    is_sink_term = torch.tensor([term.is_on_sink for term in TERMS])[:, None]
    return torch.where(is_sink_term, sink_sums, non_sink_sums)


def _token_stats(weights: Tensor) -> Tensor:
    """Returns [heads, statistics, passages, tokens]: each `TokenStatistic`, at every token."""
    received = weights.sum(2)
    sink_odds = weights[..., 0].clamp(0.01, 0.99).logit().exp()
    to_previous = functional.pad(weights.diagonal(-1, 2, 3), (1, 0))
    return torch.stack([received, sink_odds, to_previous]).permute(2, 0, 1, 3)


class _DistinctWords:
    """The distinct words of some passages, for comparing a head's statistics word by word."""

    def __init__(self, lexicon: Lexicon, passages: Tensor) -> None:
        ids = passages[:, 2:].flatten()  # the second token has only the first to look at
        self._ids, self._inverse, self._counts = ids.unique(return_inverse=True, return_counts=True)
        self._lexicon = lexicon
        self._features = lexicon.describe(self._ids.tolist())

    def agreeing(self, word_class: str, statistic: Tensor, *, expects_more: bool) -> list[str]:
        """Returns a class's words that get clearly more, or less, than others at their positions.

        There are none unless that is most of the class.
        """
        statistic = statistic[:, 2:]
        lifts = (statistic / (statistic.mean(0) + EPSILON)).flatten()  # over the position's mean
        word_lifts = torch.zeros(len(self._ids)).index_add_(0, self._inverse, lifts) / self._counts
        is_member = flag(self._features, word_class)
        is_frequent = self._counts >= MIN_WORD_COUNT
        is_tested = is_member & is_frequent
        other_lifts = word_lifts[~is_member & is_frequent]
        if is_tested.sum() < 2 or not other_lifts.numel():
            return []
        baselines = other_lifts.median(), lifts[~is_member[self._inverse]].mean()
        if expects_more:
            agrees = word_lifts >= MIN_RATIO * max(baselines)
        else:
            agrees = word_lifts <= min(baselines) / MIN_RATIO
        if agrees[is_tested].float().mean() < MIN_AGREEING_SHARE:
            return []
        passes = agrees & is_tested
        commonest = self._ids[passes][self._counts[passes].argsort(descending=True, stable=True)]
        spellings: dict[str, str] = {}  # one for each word, whatever its case
        for token in commonest.tolist():
            word = self._lexicon.spelling(token)
            spellings.setdefault(word.lower(), word)
        return list(spellings.values())
