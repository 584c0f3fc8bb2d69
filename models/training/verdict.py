"""What a finished run has learnt, measured on texts that it was not trained on."""

from typing import NamedTuple

import torch

from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head, Mode
from headscope.models.runs.masks import Masking
from headscope.models.training.descent import Batch

CLEAR = 0.7  # a head's mean weight on a link, for it to count as making that link


class Finder(NamedTuple):
    head: Head
    weight: float  # its mean, on the link
    without: float  # the accuracy when it is zeroed


class Verdict(NamedTuple):
    telling: Finder | None  # it looks from the question to the word that tells the answer
    previous: Finder | None  # in a layer below, it looks from that word to the one before


def judge(transformer: Transformer, held: Batch) -> Verdict:
    """Of the heads that make a link, it names the one that the answer needs most."""
    config, blocks = transformer.config, transformer.blocks(transformer.embed(held.ids))
    weights = torch.stack([config.scoring(n).weights(x.query, x.key) for n, x in enumerate(blocks)])

    def finder(queries: torch.Tensor, keys: torch.Tensor, layers: int) -> Finder | None:
        means = weights[:, held.rows, :, queries, keys].mean(0)  # [layers, heads]
        found = [
            Finder(
                head,
                float(means[head]),
                held.accuracy(transformer, Masking(config, {head: Mode.ZERO})),
            )
            for head in config.every_head
            if head[0] < layers and means[head] >= CLEAR
        ]
        return min(found, key=lambda each: each.without, default=None)

    telling = finder(held.queries, held.keys, config.layers)
    return Verdict(telling, finder(held.keys, held.keys - 1, telling.head[0]) if telling else None)
