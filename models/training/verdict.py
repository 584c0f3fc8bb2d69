"""What a finished run has learnt, measured on texts that it was not trained on."""

from typing import NamedTuple

import torch

from headscope.language import Message
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head
from headscope.models.masks import Masks, Mode
from headscope.models.runs.masking import Masking
from headscope.models.training.descent import Batch
from headscope.models.training.recipe import TinyTask

CLEAR = 0.7  # a head's mean weight on a link, for it to count as making that link


LINKS = {
    TinyTask.ARTICLE: (Message("From a noun, looks at its article"), ""),
    TinyTask.COPY: (
        Message("In a repeat, looks at the token after an earlier copy of this one"),
        Message("Looks at the previous token"),
    ),
}


class LinkingHead(NamedTuple):
    """A head that makes a given link, with its weight there and the accuracy without it."""

    head: Head
    weight: float  # its mean, on the link
    without: float  # the accuracy when it is zeroed


class Verdict(NamedTuple):
    """The heads that a trained tiny model uses to solve its task, where any were found."""

    telling: LinkingHead | None  # it looks from the question to the word that tells the answer
    previous: LinkingHead | None  # in a layer below, it looks from that word to the one before


def judge(transformer: Transformer, held: Batch) -> Verdict:
    """Finds, among the heads that make each link, the one that the answer needs most."""
    config = transformer.config
    blocks = transformer.blocks(transformer.embed(held.ids))
    weights = torch.stack([config.scoring(n).weights(x.query, x.key) for n, x in enumerate(blocks)])

    def finder(queries: torch.Tensor, keys: torch.Tensor, layers: int) -> LinkingHead | None:
        means = weights[:, held.rows, :, queries, keys].mean(0)  # [layers, heads]
        found = [
            LinkingHead(
                head,
                float(means[head]),
                held.accuracy(transformer, Masking(config, Masks.of({head: Mode.ZERO}))),
            )
            for head in config.all_heads
            if head[0] < layers and means[head] >= CLEAR
        ]
        return min(found, key=lambda each: each.without, default=None)

    telling = finder(held.queries, held.keys, config.n_layers)
    return Verdict(telling, finder(held.keys, held.keys - 1, telling.head[0]) if telling else None)


def findings_of(task: TinyTask, transformer: Transformer, held: Batch) -> dict[Head, str]:
    """A sentence for each head that the verdict names."""
    return {
        finder.head: Message(
            "{link}: {weight:.0%} on average, in the task's texts.", link=link, weight=finder.weight
        )
        for finder, link in zip(judge(transformer, held), LINKS[task], strict=True)
        if finder and link
    }
