"""One pass over some texts that gathers evidence for every head."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.one_head.pieces import Corpus, Piece, pieces
from headscope.models.analysis.one_head.tallies import DISTANCES, KEPT, STRONG
from headscope.models.core.scoring import Scoring, Sight
from headscope.models.heads import Head
from headscope.models.rules.cache import checksum
from headscope.models.rules.passages import visit
from headscope.models.rules.patterns import Patterns, coefficients_of
from headscope.models.rules.rule import Rule
from headscope.models.rules.terms import measure_passages
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Progress, Work

SearchResult: TypeAlias = dict[str, list[Any]]
"""A search's findings as plain lists, with an item for each head. `evidence.py` reads them."""

DOING = Message("Searching the text")
FIRST_REPORT = 2.0  # seconds; each later one waits as long as all before, since it counts anew
SAMPLED = 4000  # characters, to estimate the tokens from


def search(model: LoadedModel, corpus: Corpus, ruled: bool, kept: int = KEPT) -> Work[SearchResult]:
    """Gathers evidence for every head. If `ruled`, it also finds where the rules are most wrong."""
    rules = (yield from model.rules.work()) if ruled else None
    name = checksum([corpus, kept, rules and [rule.coefficients for rule in rules.values()]])[:16]
    found: SearchResult = yield from model.cache.cached(
        f"evidence-3-{name}",
        lambda: _search(model, corpus, rules, kept),
        lambda: model.pace.reading(_about_tokens(model, corpus.texts)),
    )
    return found


def _about_tokens(model: LoadedModel, texts: Sequence[str]) -> int:
    sample = " ".join(text[:SAMPLED] for text in texts[:100])
    return len(model.tokenizer.split(sample, 0)[0]) * sum(map(len, texts)) // max(len(sample), 1)


def _search(
    model: LoadedModel, corpus: Corpus, rules: Mapping[Head, Rule] | None, kept: int
) -> Work[SearchResult]:
    config = model.config
    total = sum(map(len, corpus.texts))
    read = 0
    began = time.monotonic()
    next_report = FIRST_REPORT
    coefficients = coefficients_of(config, rules) if rules else None
    tallies = [_Tally(config.n_heads, kept) for _ in range(config.n_layers)]

    def found() -> Work[SearchResult]:
        each = []
        for tally in tallies:
            each.append(tally.found())
            yield Progress(DOING, read / (total or 1))
        return {name: [head for layer in each for head in layer[name]] for name in each[0]}

    for piece in pieces(model, corpus):
        ids = torch.tensor([piece.tokens(model, corpus).ids], dtype=torch.long)
        read += piece.stop - piece.start
        if ids.shape[1] < 2:
            continue
        patterns = None
        if coefficients is not None:
            patterns = Patterns(config, coefficients, measure_passages(model.lexicon, ids))
        for _, layer, block, _ in visit(model.transformer, ids):
            real = config.scoring(layer).weights(block.query, block.key).cpu().nan_to_num()
            rule = patterns.like(layer, real)[0] if patterns else None
            tallies[layer].add(piece, ids[0], real[0], rule, config.scoring(layer))
            yield Progress(DOING, read / total)
        if time.monotonic() - began > next_report:
            yield Progress(DOING, read / total, (yield from found()))
            next_report = 2 * (time.monotonic() - began)
    return (yield from found())


class _Best:
    """Each head's links with the highest rank so far."""

    def __init__(self, heads: int, kept: int) -> None:
        self._kept = kept
        # A row is the rank, the piece's three numbers, the query, the key, and the weights.
        self._rows = torch.zeros(heads, 0, 8, dtype=torch.float64)

    def add(self, piece: Piece, ranks: Tensor, real: Tensor, rule: Tensor) -> None:
        """Adds a piece's best links. Tensors are [heads, queries, keys], without the first key."""
        top, cells = ranks.flatten(1).topk(min(self._kept, ranks[0].numel()))
        where = [torch.full_like(cells, n) for n in piece]
        where += [cells // ranks.shape[2], cells % ranks.shape[2] + 1]
        weights = [each.flatten(1).gather(1, cells) for each in (real, rule)]
        new = torch.stack([each.double() for each in (top, *where, *weights)], dim=-1)
        rows = torch.cat([self._rows, new], dim=1)
        order = rows[..., :1].argsort(dim=1, descending=True, stable=True)[:, : self._kept]
        self._rows = rows.take_along_dim(order, dim=1)

    def found(self) -> list[Any]:
        return [
            [[*map(int, row[1:6]), *row[6:]] for row in head if row[0] > 0]
            for head in self._rows.tolist()
        ]


class _Tally:
    """Running totals of evidence for one layer's heads. Links to the first token are left out."""

    def __init__(self, heads: int, kept: int) -> None:
        self._strongest = _Best(heads, kept)
        self._wrongest = _Best(heads, KEPT)
        self._ids = [torch.zeros(0, dtype=torch.long)]  # of each piece
        # For each piece, [heads, queries]: 1 + how far back the favourite key is, or 0 for none.
        self._favourites = [torch.zeros(heads, 0, dtype=torch.uint8)]
        self._keys = torch.zeros(len(DISTANCES), dtype=torch.float64)  # keys seen in each group
        self._distances = torch.zeros(heads, len(DISTANCES), dtype=torch.float64)
        self._queries = 0

    def add(
        self, piece: Piece, ids: Tensor, real: Tensor, rule: Tensor | None, scoring: Scoring
    ) -> None:
        real = real[..., 1:].contiguous()
        rule = None if rule is None else rule[..., 1:]
        self._strongest.add(piece, real, real, real if rule is None else rule)
        if rule is not None:
            self._wrongest.add(piece, (real - rule).abs(), real, rule)

        places = torch.arange(len(ids))
        distance = (places[:, None] - places[1:]).clamp(min=0).flatten()
        group = torch.bucketize(distance, torch.tensor(DISTANCES), right=True) - 1
        in_group = torch.eye(len(DISTANCES))[group]
        seen = torch.from_numpy(scoring.sight(len(ids))[:, 1:] == Sight.SEEN)
        self._distances += real.flatten(1) @ in_group
        self._keys += seen.flatten().float() @ in_group
        self._queries += len(ids) - 1

        most, keys = real.max(-1)
        self._ids.append(ids)
        self._favourites.append(torch.where(most >= STRONG, places - keys, 0).byte())

    def found(self) -> SearchResult:
        ids = torch.cat(self._ids)
        favourites = torch.cat(self._favourites, dim=1)
        return {
            "strongest": self._strongest.found(),
            "wrongest": self._wrongest.found(),
            "pairs": [_commonest_pairs(ids, each) for each in favourites],
            "distances": (self._distances / max(self._queries, 1)).tolist(),
            "per token": (self._distances / self._keys.clamp(min=1)).tolist(),
        }


def _commonest_pairs(ids: Tensor, favourites: Tensor) -> list[list[int]]:
    """Returns rows of a query's id, a key's id, and how often that query favoured that key."""
    queries = favourites.nonzero()[:, 0]
    keys = queries - favourites[queries] + 1
    pairs, times = (ids[queries] << 32 | ids[keys]).unique(return_counts=True)
    best = times.argsort(descending=True, stable=True)[:KEPT].tolist()
    return [[*divmod(int(pairs[n]), 2**32), int(times[n])] for n in best]
