"""Swaps other tokens in at one position of a text, and reruns the text from there to a query.

`span` counts the tokens that are rerun. The earlier ones come from the trace, as a KV cache.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.network import Activations, Start
from headscope.models.core.pieces import Pieces, token_counts
from headscope.models.core.scoring import MIN_WEIGHT
from headscope.models.heads import Head, Link
from headscope.models.runs.masking import Masking
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.work import Progress, Work

MAX_BLOCK_TOKENS = 60  # a keystroke may have to wait for one block of so many
MAX_RESUMABLE_SPAN = 64  # longer reruns keep no residual stream, as it would take too much memory
TRYING = Progress(Message("Trying words"))


class Swap(NamedTuple):
    """A link, and the position at which other tokens are put: its key's or its query's."""

    trace: Trace
    head: Head
    query: int
    key: int
    place: int

    @property
    def link(self) -> Link:
        return (*self.head, self.query, self.key)

    @property
    def own(self) -> int:
        """The token that the text has at the swapped position."""
        return self.trace.tokens.ids[self.place]

    @property
    def span(self) -> int:
        return self.query + 1 - self.place

    @property
    def is_held(self) -> bool:
        """Whether a mask fixes the link's weight. It cannot then be muted as well."""
        return isinstance(self.trace.masks.links_of(self.head).get((self.query, self.key)), float)

    def seconds(self, n_tokens: int) -> float:
        """Estimates the seconds to try this many tokens."""
        model = self.trace.model
        depth = (self.head[0] + 1) / model.config.n_layers
        return n_tokens * model.speed.of_rerun(self.query + 1, self.place) * depth

    def batches(self, tokens: Sequence[int]) -> Iterator[Sequence[int]]:
        size = self.trace.model.network.batch_size(MAX_BLOCK_TOKENS, self.query + 1, self.place)
        return (tokens[first : first + size] for first in range(0, len(tokens), size))


class LayerReading(NamedTuple):
    """What every head of one layer makes of a swap's query and key, with one token swapped in."""

    weights: Array  # [n_heads]
    log_odds: Array  # [n_heads] of those weights
    scores: Array  # [n_heads] scaled
    keys: Array  # [n_kv_heads, d_head]


class Rerun(NamedTuple):
    """The run of one swapped token so far. It serves every head up to its last layer."""

    layers: tuple[LayerReading, ...]
    resid: Tensor | None  # [span, d_model] entering the last of those layers, to resume from


Reruns: TypeAlias = dict[int, Rerun]


class SwappedBatch:
    """Texts that differ in one token, each run whole as far as the query."""

    def __init__(self, swap: Swap, tokens: Sequence[int]) -> None:
        self._swap = swap
        self._network = swap.trace.model.network
        self._ids = swap.trace.id_batch(swap.query + 1, len(tokens))
        self._ids[:, swap.place] = self._ids.new_tensor(tokens)
        self._masking = swap.trace.masking
        if self._masking.described is not None:  # rules read each text's own tokens
            features = [swap.trace.model.lexicon.describe(row) for row in self._ids.tolist()]
            self._masking = replace(self._masking, described=torch.stack(features))

    @staticmethod
    def of(swap: Swap, tokens: Sequence[int]) -> "SwappedBatch":
        kind = _ResumedBatch if swap.trace.model.network.can_resume else SwappedBatch
        return kind(swap, tokens)

    def readings(
        self, layers: range, x: Tensor | None
    ) -> Work[tuple[list[list[LayerReading]], Tensor | None]]:
        """Returns each layer's reading for each text, and the last one's input to resume from.

        `x` is what an earlier call gave for the first of the layers.
        """
        start = Start(past=_Past(self._swap, [], []))
        readings = [
            self._read(layer, run.query, run.key, run.weights)
            for layer, run in enumerate(
                self._network.run(self._ids, self._masking, start, layers.stop)
            )
        ]
        yield TRYING
        return readings, None

    def final_resids(self, muting: Masking) -> Work[Tensor]:
        """Returns [batch, 2, d_model] at the query: with the link muted, and as it is."""
        start = Start(past=_Past(self._swap, [], []))
        resids = []
        for masking in (replace(muting, described=self._masking.described), self._masking):
            *_, last = self._network.run(self._ids, masking, start)
            resids.append(last.output[:, -1:])
            yield TRYING
        return torch.cat(resids, dim=1)

    def _read(
        self, layer: int, queries: Tensor, keys: Tensor, recorded: Tensor | None = None
    ) -> list[LayerReading]:
        """Returns a layer's reading for each text, from the rerun tokens' queries and keys."""
        config = self._network.config
        trace, _, _, key, place = self._swap
        query = queries[:, :, -1:]
        past_keys = trace.layers[layer].read(lambda page: page.key, 0, place)
        recorded = None if recorded is None else recorded[:, :, -1:]
        row = self._network.attention_weights(
            layer, query, [past_keys, keys], self._masking, recorded
        )[:, :, 0]
        weights = row[..., key]
        # The other keys' weights are summed, since 1 minus a weight near 1 has no digits left.
        others = row[..., :key].sum(-1) + row[..., key + 1 :].sum(-1)
        log_odds = weights.clamp(min=MIN_WEIGHT).log() - others.clamp(min=MIN_WEIGHT).log()
        key_vectors = keys[:, :, key - place] if key >= place else past_keys[:, :, key]
        key_vectors = key_vectors.expand(len(query), -1, -1)
        per_head = key_vectors.repeat_interleave(config.heads_per_kv, dim=1)
        scores = config.scoring(layer).scaled((query[:, :, 0] * per_head).sum(-1))
        parts = [np.array(as_array(part)) for part in (weights, log_odds, scores, key_vectors)]
        return [LayerReading(*rows) for rows in zip(*parts, strict=True)]


class _ResumedBatch(SwappedBatch):
    """The same texts, run a block at a time and only from the swapped token on."""

    def readings(
        self, layers: range, x: Tensor | None
    ) -> Work[tuple[list[list[LayerReading]], Tensor | None]]:
        if x is None:
            x = self._network.embed(self._ids, self._swap.place)  # [batch, span, d_model]
        readings = []
        for layer in layers[:-1]:
            activations = yield from self._block(layer, x)
            readings.append(self._read(layer, activations.query, activations.key))
            x = activations.output
        queries, keys = yield from self._queries_and_keys(layers[-1], x)
        return [*readings, self._read(layers[-1], queries, keys)], x

    def final_resids(self, muting: Masking) -> Work[Tensor]:
        transformer = self._swap.trace.model.transformer
        head_layer, _ = self._swap.head
        muting = replace(muting, described=self._masking.described)
        x = transformer.embed(self._ids, self._swap.place)
        muted = x[:, -1:]
        for layer in range(transformer.config.n_layers):
            run = yield from self._block(layer, x)
            x = run.output
            if layer < head_layer:
                muted = x[:, -1:]
            else:  # muting changes nothing before the query
                past = _Past(self._swap, [run.key[..., :-1, :]], [run.value[..., :-1, :]])
                muted = transformer.block(layer, muted, muting, past).output
        return torch.cat([muted, x[:, -1:]], dim=1)

    def _block(self, layer: int, x: Tensor) -> Work[Activations]:
        """Runs one block, in chunks short enough to give way to typing."""
        transformer = self._swap.trace.model.transformer
        chunks: list[Activations] = []
        for chunk in x.split(MAX_BLOCK_TOKENS, dim=1):
            past = _Past(self._swap, [part.key for part in chunks], [part.value for part in chunks])
            chunks.append(transformer.block(layer, chunk, self._masking, past))
            yield TRYING
        return Activations.concatenate(chunks)

    def _queries_and_keys(self, layer: int, x: Tensor) -> Work[tuple[Tensor, Tensor]]:
        """Runs only as much of a block as its attention weights need."""
        transformer = self._swap.trace.model.transformer
        block = transformer.parameters.blocks[layer]
        chunks = []
        for chunk in x.split(MAX_BLOCK_TOKENS, dim=1):
            chunks.append(transformer.project_qkv(block, transformer.normalize(chunk, block.norm)))
            yield TRYING
        query, key, _ = (torch.cat(parts, dim=-2) for parts in zip(*chunks, strict=True))
        query = transformer.apply_rotary(layer, query, self._swap.place)
        key = transformer.apply_rotary(layer, key, self._swap.place)
        return query, key


class _Past(SharedPrefix):
    """The tokens before a swap, which every text of a batch shares, and then each text's own."""

    def __init__(self, swap: Swap, keys: Pieces, values: Pieces) -> None:
        super().__init__(swap.trace, swap.place)
        self._keys = keys
        self._values = values
        self.count += sum(token_counts(keys))

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        keys, values = self.shared(layer)
        return [*keys, *self._keys, key], [*values, *self._values, value]


def rerun(swap: Swap, tokens: Sequence[int], reruns: Reruns) -> Work[None]:
    """Brings each token's entry in `reruns` as far as the swap's head, from wherever it stopped."""
    last_layer, _ = swap.head
    by_first_layer = defaultdict(list)
    for token in dict.fromkeys(tokens):
        layers, resid = reruns.get(token, Rerun((), None))
        if len(layers) <= last_layer:
            by_first_layer[0 if resid is None else len(layers) - 1].append(token)
    for first_layer, group in by_first_layer.items():
        for batch in swap.batches(group):
            yield from _rerun_batch(swap, batch, first_layer, reruns)


def _rerun_batch(swap: Swap, tokens: Sequence[int], first_layer: int, reruns: Reruns) -> Work[None]:
    last_layer, _ = swap.head
    earlier = [reruns.get(token, Rerun((), None)) for token in tokens]
    x = None
    if first_layer:
        x = torch.stack([run.resid for run in earlier if run.resid is not None])
    batch = SwappedBatch.of(swap, tokens)
    readings, x = yield from batch.readings(range(first_layer, last_layer + 1), x)

    has_layers_left = last_layer < swap.trace.model.config.n_layers - 1
    is_resumable = has_layers_left and swap.span <= MAX_RESUMABLE_SPAN
    for row, token in enumerate(tokens):
        layers = (*earlier[row].layers[:first_layer], *(layer[row] for layer in readings))
        reruns[token] = Rerun(layers, x[row] if is_resumable and x is not None else None)
