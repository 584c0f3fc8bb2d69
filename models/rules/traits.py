"""One number for every head and Trait. docs/rules.md defines them."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message
from headscope.models.core.frozen_norm import fold_norm, norm_divisor
from headscope.models.core.measures import sinks_of_heads
from headscope.models.core.network import Activations, Network
from headscope.models.core.transformer import Transformer
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.passages import Passages, run_passages
from headscope.models.rules.speed import SpeedEstimate
from headscope.models.rules.verdicts import Trait
from headscope.models.work import Progress, Work

Traits: TypeAlias = dict[Trait, NDArray[np.float32]]  # each is [layers, heads]

PROGRESS_TEXT = Message("Scoring every head")
N_PROSE_PASSAGES = 12
# The lengths of the repeats, as shares of a passage. They differ, so no one distance finds a copy.
REPEAT_SHARES = (0.48, 0.42, 0.36, 0.3)


def measure_traits(network: Network, cache: MeasurementCache, speed: SpeedEstimate) -> Work[Traits]:
    passages = cache.reference.passages.short
    n_tokens = (N_PROSE_PASSAGES + len(REPEAT_SHARES)) * passages.shape[1]

    def measure() -> Work[dict[str, Any]]:
        scores = yield from _prose_scores(network, _evenly_spaced(passages))
        scores |= yield from _on_repeats(network, passages)
        return {trait: values.nan_to_num().tolist() for trait, values in scores.items()}

    cached = yield from cache.cached("traits-2", measure, lambda: speed.corpus_seconds(n_tokens))
    traits = {trait: np.array(cached[trait], np.float32) for trait in Trait}
    config = network.config
    for head in filterfalse(config.has_head, config.all_heads):
        for scores in traits.values():
            scores[head] = np.nan
    if not config.shows_blocks:
        traits[Trait.COPYING][:] = np.nan
    return traits


def _evenly_spaced(passages: Tensor) -> Tensor:
    stride = max(1, len(passages) // N_PROSE_PASSAGES)
    return passages[::stride][:N_PROSE_PASSAGES]


def _prose_scores(network: Network, passages: Tensor) -> Work[dict[Trait, Tensor]]:
    """Returns the previous-token, sink and copying scores, each [layers, heads]."""
    config = network.config
    has_start = config.start_id is not None
    previous, sink, non_sink, copying = torch.zeros(4, config.n_layers, config.n_heads)
    for ids in Passages(short=passages, long=passages[:0]).batches():
        boosts = _Boosts(network, ids) if isinstance(network, Transformer) else None
        for _, layer, activations, _ in run_passages(network, ids):
            weights = network.unedited_weights(layer, activations)
            previous[layer] += weights.diagonal(-1, 2, 3)[..., 1:].mean(2).sum(0).cpu()
            is_sink = sinks_of_heads(config, activations.value.norm(dim=-1), has_start)
            sink[layer] += (weights * is_sink[:, :, None])[:, :, 1:].sum(3).mean(2).sum(0).cpu()
            non_sink[layer] += weights[..., 1:].sum((0, 2, 3)).cpu()
            if boosts:
                boosts.add(layer, activations, weights)
            yield Progress(PROGRESS_TEXT)
        if boosts:
            copying += boosts.total(activations.output)
    return {
        Trait.PREVIOUS: previous / len(passages),
        Trait.RESTING: sink / len(passages),
        Trait.COPYING: copying / non_sink,
    }


class _Boosts:
    """Sums what each head's keys add along their own tokens' logits, in a batch of passages."""

    def __init__(self, transformer: Transformer, ids: Tensor) -> None:
        self._transformer = transformer
        rows = transformer.unembedding.rows(ids[:, 1:].to(transformer.device))
        centred = rows - rows.mean(1, keepdim=True)
        # [passages, keys, d_model]: each token's logit direction, minus its passage's mean
        self._directions = fold_norm(transformer.config, transformer.parameters.final_norm, centred)
        self._layers: list[Tensor] = []  # each [passages, heads, queries]

    def add(self, layer: int, activations: Activations, weights: Tensor) -> None:
        transformer = self._transformer
        config = transformer.config
        norm = transformer.parameters.blocks[layer].output_norm
        before_norm = fold_norm(config, norm, self._directions)[:, None]
        value_directions = before_norm @ transformer.output_matrices(layer)
        values = activations.value[:, :, 1:].repeat_interleave(config.heads_per_kv, dim=1)
        per_key = (value_directions * values).sum(-1)
        boosts = (weights[..., 1:] * per_key[:, :, None]).sum(-1)
        if norm:
            attention_output = transformer.project_out(layer, activations.context)
            boosts = boosts / norm_divisor(config, norm, attention_output).mT
        self._layers.append(boosts)

    def total(self, final_resid: Tensor) -> Tensor:
        """Returns [layers, heads]."""
        transformer = self._transformer
        divisor = norm_divisor(transformer.config, transformer.parameters.final_norm, final_resid)
        return (torch.stack(self._layers) / divisor.mT).sum((1, 3)).cpu()


def _on_repeats(network: Network, passages: Tensor) -> Work[dict[Trait, Tensor]]:
    """Returns the duplicate-token and induction scores, each [layers, heads]."""
    config = network.config
    duplicate, induction = torch.zeros(2, config.n_layers, config.n_heads)
    rows, periods = zip(*repeats(passages), strict=True)
    for _, layer, activations, _ in run_passages(network, torch.stack(rows)):
        weights = network.unedited_weights(layer, activations).cpu()
        for row_weights, period in zip(weights, periods, strict=True):
            duplicate[layer] += row_weights.diagonal(-period, 1, 2)[:, -period:].mean(1)
            induction[layer] += row_weights.diagonal(1 - period, 1, 2)[:, -period:].mean(1)
        yield Progress(PROGRESS_TEXT)
    return {Trait.SAME: duplicate / len(rows), Trait.INDUCTION: induction / len(rows)}


def repeats(passages: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Yields rows of shuffled tokens that end in a repeat, each with the length of its repeat."""
    generator = torch.Generator().manual_seed(0)
    length = passages.shape[1]
    vocabulary = passages[:, 1:].unique()
    for share in REPEAT_SHARES:
        permutation = torch.randperm(max(len(vocabulary), length), generator=generator)
        shuffled = vocabulary[permutation % len(vocabulary)]
        period = max(1, int(share * length))
        prefix = torch.cat([passages[0, :1], shuffled[: length - period - 1]])
        yield torch.cat([prefix, prefix[-period:]]), period
