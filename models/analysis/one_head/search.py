"""One pass over some texts that gathers evidence for every head."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.one_head.corpus import Chunk, Corpus, split_corpus
from headscope.models.core.scoring import Scoring, Visibility
from headscope.models.heads import Head
from headscope.models.rules.cache import checksum
from headscope.models.rules.fitting import RULES_NAME
from headscope.models.rules.passages import run_passages
from headscope.models.rules.patterns import RulePatterns, coefficients_of
from headscope.models.rules.rule import Rule
from headscope.models.rules.terms import measure_passages
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Progress, Work

SearchResult: TypeAlias = dict[str, list[Any]]
"""A search's findings as they are cached: JSON lists with an item for each head, layer by layer.

A head's item under "strongest" and "wrongest" has a list of `LinkRow`'s fields for each link.
Under "pairs" it has rows of a query's id, a key's id and a count. Under "distances" and
"per token" it has a number for each distance bin. `evidence.py` reads them.
"""

STRONG = 0.25  # a query and its top key count as a pair from this weight on
DISTANCES = (0, 1, 2, 3, 4, 8, 16, 64)  # where each bin of distances starts
KEPT = 12  # how many links and pairs are kept for each head
PROGRESS_TEXT = Message("Searching the text")
# Each later report waits as long as all before it, since it counts the pairs anew.
FIRST_REPORT_SECONDS = 2.0
SAMPLE_CHARACTERS = 4000  # of each text, to estimate the number of tokens from


class LinkRow(NamedTuple):
    """A link that the search found, with the chunk of the corpus that it is in."""

    text_index: int
    start: int  # characters
    stop: int
    query: int  # positions in the chunk
    key: int
    weight: float
    rule_weight: float  # in a search without rules, it repeats the weight


def search_corpus(model: LoadedModel, corpus: Corpus, with_rules: bool) -> Work[SearchResult]:
    """Gathers evidence for every head. `with_rules` also finds where the rules are most wrong."""
    return _cached_search(model, corpus, with_rules, KEPT)


def strongest_links(model: LoadedModel, corpus: Corpus, count: int) -> Work[SearchResult]:
    """Returns a search with `count` links of each head or more. One with rules serves as well."""
    if count <= KEPT and (yield from model.cache.stored(RULES_NAME)):
        rules = yield from model.rules.work()
        stored: SearchResult | None = yield from model.cache.stored(_name(corpus, rules, KEPT))
        if stored:
            return stored
    return (yield from _cached_search(model, corpus, False, max(count, KEPT)))


def _cached_search(
    model: LoadedModel, corpus: Corpus, with_rules: bool, n_links: int
) -> Work[SearchResult]:
    rules = None
    if with_rules:
        rules = yield from model.rules.work()
    result: SearchResult = yield from model.cache.cached(
        _name(corpus, rules, n_links),
        lambda: _search(model, corpus, rules, n_links),
        lambda: model.speed.corpus_seconds(_estimate_tokens(model, corpus.texts)),
    )
    return result


def _name(corpus: Corpus, rules: Mapping[Head, Rule] | None, n_links: int) -> str:
    coefficients = [rule.coefficients for rule in rules.values()] if rules else None
    return f"evidence-3-{checksum([corpus, n_links, coefficients])[:16]}"


def _estimate_tokens(model: LoadedModel, texts: Sequence[str]) -> int:
    sample = " ".join(text[:SAMPLE_CHARACTERS] for text in texts[:100])
    sample_ids = model.tokenizer.split(sample, 0)[0]
    return len(sample_ids) * sum(map(len, texts)) // max(len(sample), 1)


def _search(
    model: LoadedModel, corpus: Corpus, rules: Mapping[Head, Rule] | None, n_links: int
) -> Work[SearchResult]:
    config = model.config
    n_characters = sum(map(len, corpus.texts))
    characters_done = 0
    start_time = time.perf_counter()
    next_report = FIRST_REPORT_SECONDS
    coefficients = coefficients_of(config, rules) if rules else None
    tallies = [_Tally(config.n_heads, n_links) for _ in range(config.n_layers)]

    def collect() -> Work[SearchResult]:
        result: SearchResult = {}
        for tally in tallies:
            for name, heads in tally.result().items():
                result.setdefault(name, []).extend(heads)
            yield Progress(PROGRESS_TEXT, characters_done / (n_characters or 1))
        return result

    for chunk in split_corpus(model, corpus):
        ids = torch.tensor([chunk.tokens(model, corpus).ids], dtype=torch.long)
        characters_done += chunk.stop - chunk.start
        if ids.shape[1] < 2:
            continue
        patterns = None
        if coefficients is not None:
            patterns = RulePatterns(config, coefficients, measure_passages(model.lexicon, ids))
        for _, layer, activations, _ in run_passages(model.network, ids):
            scoring = config.scoring(layer)
            real = model.network.unedited_weights(layer, activations).cpu().nan_to_num()
            predicted = patterns.like(layer, real)[0] if patterns else None
            tallies[layer].add(chunk, ids[0], real[0], predicted, scoring)
            yield Progress(PROGRESS_TEXT, characters_done / n_characters)
        if time.perf_counter() - start_time > next_report:
            partial_result = yield from collect()
            yield Progress(PROGRESS_TEXT, characters_done / n_characters, partial_result)
            next_report = 2 * (time.perf_counter() - start_time)
    return (yield from collect())


class _TopLinks:
    """Each head's links with the highest scores so far."""

    def __init__(self, n_heads: int, n_links: int) -> None:
        self._n_links = n_links
        # A row is the score, and then the fields of a LinkRow.
        self._rows = torch.zeros(n_heads, 0, 1 + len(LinkRow._fields), dtype=torch.float64)

    def add(self, chunk: Chunk, scores: Tensor, real: Tensor, predicted: Tensor) -> None:
        """Adds a chunk's best links. Tensors are [heads, queries, keys], without the first key."""
        top_scores, cells = scores.flatten(1).topk(min(self._n_links, scores[0].numel()))
        n_keys = scores.shape[2]
        chunk_columns = [torch.full_like(cells, field) for field in chunk]
        queries = cells // n_keys
        keys = cells % n_keys + 1
        weights = real.flatten(1).gather(1, cells)
        rule_weights = predicted.flatten(1).gather(1, cells)
        columns = (top_scores, *chunk_columns, queries, keys, weights, rule_weights)
        new_rows = torch.stack([column.double() for column in columns], dim=-1)
        rows = torch.cat([self._rows, new_rows], dim=1)
        order = rows[..., :1].argsort(dim=1, descending=True, stable=True)[:, : self._n_links]
        self._rows = rows.take_along_dim(order, dim=1)

    def result(self) -> list[list[list[float]]]:
        """Returns each head's links that have a score above 0, as the fields of `LinkRow`s."""
        return [
            [
                [*map(int, indices), weight, rule_weight]
                for score, *indices, weight, rule_weight in head_rows
                if score > 0
            ]
            for head_rows in self._rows.tolist()
        ]


class _Tally:
    """Running totals of evidence for one layer's heads. Links to the first token are left out."""

    def __init__(self, n_heads: int, n_links: int) -> None:
        self._strongest = _TopLinks(n_heads, n_links)
        self._wrongest = _TopLinks(n_heads, KEPT)
        self._ids = [torch.zeros(0, dtype=torch.long)]  # of each chunk
        # For each chunk, [heads, queries]: 1 + how far back the top key is, or 0 if it is weak.
        self._top_key_offsets = [torch.zeros(n_heads, 0, dtype=torch.uint8)]
        self._keys_per_bin = torch.zeros(len(DISTANCES), dtype=torch.float64)
        self._weight_per_bin = torch.zeros(n_heads, len(DISTANCES), dtype=torch.float64)
        self._n_queries = 0

    def add(
        self, chunk: Chunk, ids: Tensor, real: Tensor, predicted: Tensor | None, scoring: Scoring
    ) -> None:
        """Counts one chunk. `real` and the rules' `predicted` are [heads, queries, keys]."""
        real = real[..., 1:].contiguous()
        if predicted is None:
            self._strongest.add(chunk, real, real, real)
        else:
            predicted = predicted[..., 1:]
            self._strongest.add(chunk, real, real, predicted)
            self._wrongest.add(chunk, (real - predicted).abs(), real, predicted)

        positions = torch.arange(len(ids))
        distances = (positions[:, None] - positions[1:]).clamp(min=0).flatten()
        bins = torch.bucketize(distances, torch.tensor(DISTANCES), right=True) - 1
        one_hot_bins = torch.eye(len(DISTANCES))[bins]
        is_visible = torch.from_numpy(scoring.visibility(len(ids))[:, 1:] == Visibility.SEEN)
        self._weight_per_bin += real.flatten(1) @ one_hot_bins
        self._keys_per_bin += is_visible.flatten().float() @ one_hot_bins
        self._n_queries += len(ids) - 1

        top_weights, top_indices = real.max(-1)
        offsets = torch.where(top_weights >= STRONG, positions - top_indices, 0)
        self._ids.append(ids)
        self._top_key_offsets.append(offsets.byte())

    def result(self) -> SearchResult:
        ids = torch.cat(self._ids)
        offsets = torch.cat(self._top_key_offsets, dim=1)
        return {
            "strongest": self._strongest.result(),
            "wrongest": self._wrongest.result(),
            "pairs": [_commonest_pairs(ids, head_offsets) for head_offsets in offsets],
            "distances": (self._weight_per_bin / max(self._n_queries, 1)).tolist(),
            "per token": (self._weight_per_bin / self._keys_per_bin.clamp(min=1)).tolist(),
        }


def _commonest_pairs(ids: Tensor, top_key_offsets: Tensor) -> list[list[int]]:
    """Returns rows of a query's id, a key's id, and how often that was the query's top key."""
    queries = top_key_offsets.nonzero()[:, 0]
    keys = queries - top_key_offsets[queries] + 1
    packed_pairs, counts = (ids[queries] << 32 | ids[keys]).unique(return_counts=True)
    rows = []
    for n in counts.argsort(descending=True, stable=True)[:KEPT].tolist():
        query_id, key_id = divmod(int(packed_pairs[n]), 2**32)
        rows.append([query_id, key_id, int(counts[n])])
    return rows
