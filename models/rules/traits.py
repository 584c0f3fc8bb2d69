"""One number for every head and Trait. docs/rules.md defines them."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message
from headscope.models.core import frozen
from headscope.models.core.transformer import Activations, Transformer
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.kinds import Trait
from headscope.models.rules.pace import SpeedEstimate
from headscope.models.rules.passages import Passages, visit
from headscope.models.work import Progress, Work

Traits: TypeAlias = dict[Trait, NDArray[np.float32]]  # each is [layers, heads]

DOING = Message("Scoring every head")
PASSAGES = 12
PHRASES = (0.48, 0.42, 0.36, 0.3)  # of a passage; they differ, so no fixed distance finds the copy


def measure_traits(
    transformer: Transformer, cache: MeasurementCache, pace: SpeedEstimate
) -> Work[Traits]:
    short = cache.reference.passages.short
    tokens = (PASSAGES + len(PHRASES)) * short.shape[1]

    def measure() -> Work[dict[str, Any]]:
        found = yield from _on_prose(transformer, _spread_out(short))
        found |= yield from _on_repeats(transformer, short)
        return {trait: values.nan_to_num().tolist() for trait, values in found.items()}

    kept = yield from cache.cached("traits-1", measure, lambda: pace.reading(tokens))
    return {trait: np.array(kept[trait], np.float32) for trait in Trait}


def _spread_out(passages: Tensor) -> Tensor:
    return passages[:: max(1, len(passages) // PASSAGES)][:PASSAGES]


def _on_prose(transformer: Transformer, passages: Tensor) -> Work[dict[Trait, Tensor]]:
    config = transformer.config
    previous, resting, copied, awake = torch.zeros(4, config.n_layers, config.n_heads)
    for ids in Passages(passages, passages[:0]).batches():
        added = []
        directions = _own_directions(transformer, ids.to(transformer.device))
        for _, layer, block, _ in visit(transformer, ids):
            weights = config.scoring(layer).weights(block.query, block.key)
            previous[layer] += weights.diagonal(-1, 2, 3)[..., 1:].mean(2).sum(0).cpu()
            resting[layer] += weights[:, :, 1:, 0].mean(2).sum(0).cpu()
            awake[layer] += weights[..., 1:].sum((0, 2, 3)).cpu()
            added.append(_added(transformer, layer, block, weights, directions))
            yield Progress(DOING)
        divisor = frozen.divisor(config, transformer.parameters.final_norm, block.output)
        copied += (torch.stack(added) / divisor.mT).sum((1, 3)).cpu()
    return {
        Trait.PREVIOUS: previous / len(passages),
        Trait.RESTING: resting / len(passages),
        Trait.COPYING: copied / awake,
    }


def _own_directions(transformer: Transformer, ids: Tensor) -> Tensor:
    """Returns [passages, keys, width]: each token's logit direction, minus its passage's mean."""
    rows = transformer.parameters.unembedding.rows(ids[:, 1:])
    leads = rows - rows.mean(1, keepdim=True)
    return frozen.undivided(transformer.config, transformer.parameters.final_norm, leads)


def _added(
    transformer: Transformer, layer: int, block: Activations, weights: Tensor, directions: Tensor
) -> Tensor:
    """Returns [passages, heads, queries]: what each query's keys add along their own directions."""
    config = transformer.config
    norm = transformer.parameters.blocks[layer].output_norm
    read = frozen.undivided(config, norm, directions)[:, None] @ transformer.output_matrices(layer)
    own = (read * block.value[:, :, 1:].repeat_interleave(config.heads_per_kv, dim=1)).sum(-1)
    added = (weights[..., 1:] * own[:, :, None]).sum(-1)
    if norm is None:
        return added
    return added / frozen.divisor(config, norm, transformer.project_out(layer, block.context)).mT


def _on_repeats(transformer: Transformer, passages: Tensor) -> Work[dict[Trait, Tensor]]:
    config = transformer.config
    same, induction = torch.zeros(2, config.n_layers, config.n_heads)
    rows, periods = zip(*repeats(passages), strict=True)
    for _, layer, block, _ in visit(transformer, torch.stack(rows)):
        weights = config.scoring(layer).weights(block.query, block.key).cpu()
        for each, period in zip(weights, periods, strict=True):
            same[layer] += each.diagonal(-period, 1, 2)[:, -period:].mean(1)
            induction[layer] += each.diagonal(1 - period, 1, 2)[:, -period:].mean(1)
        yield Progress(DOING)
    return {Trait.SAME: same / len(rows), Trait.INDUCTION: induction / len(rows)}


def repeats(passages: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Yields rows of shuffled tokens that end in a repeat, each with the length of its repeat."""
    random = torch.Generator().manual_seed(0)
    length = passages.shape[1]
    known = passages[:, 1:].unique()
    for share in PHRASES:
        drawn = known[torch.randperm(max(len(known), length), generator=random) % len(known)]
        period = max(1, int(share * length))
        first = torch.cat([passages[0, :1], drawn[: length - period - 1]])
        yield torch.cat([first, first[-period:]]), period
