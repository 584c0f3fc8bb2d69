"""The heads that a trained tiny model solves its task with, found on held-out texts."""

from typing import NamedTuple

import torch

from headscope.language import Message
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head
from headscope.models.masks import Masks, Mode
from headscope.models.runs.masking import Masking
from headscope.models.training.descent import Batch
from headscope.models.training.recipe import TinyTask

MIN_LINK_WEIGHT = 0.7  # a head's mean weight on a link, for it to count as making that link


class _LinkDescriptions(NamedTuple):
    """What each of a task's two heads does. It is "" if the task needs no such head."""

    answer_head: str
    previous_token_head: str


DESCRIPTIONS = {
    TinyTask.ARTICLE: _LinkDescriptions(Message("From a noun, looks at its article"), ""),
    TinyTask.COPY: _LinkDescriptions(
        Message("In a repeat, looks at the token after an earlier copy of this one"),
        Message("Looks at the previous token"),
    ),
}


class LinkingHead(NamedTuple):
    """A head that makes a given link, with its weight there and the accuracy without it."""

    head: Head
    weight: float  # its mean, on the link
    without: float  # the accuracy when it is zeroed


class TaskHeads(NamedTuple):
    """The heads that a trained tiny model uses to solve its task, where any were found."""

    answer_head: LinkingHead | None  # attends to the word that determines the answer
    previous_token_head: LinkingHead | None  # in a lower layer, from that word to the one before


def find_task_heads(transformer: Transformer, held_out: Batch) -> TaskHeads:
    """Finds, among the heads that make each link, the one that the answer needs most."""
    config = transformer.config
    blocks = transformer.blocks(transformer.embed(held_out.ids))
    weights = torch.stack(
        [transformer.unedited_weights(layer, block) for layer, block in enumerate(blocks)]
    )

    def ablated_accuracy(head: Head) -> float:
        return held_out.accuracy(transformer, Masking(config, Masks.of({head: Mode.ZERO})))

    def find_head(
        queries: torch.Tensor, keys: torch.Tensor, below_layer: int
    ) -> LinkingHead | None:
        means = weights[:, held_out.rows, :, queries, keys].mean(0)  # [n_layers, n_heads]
        candidates = [
            LinkingHead(head, float(means[head]), ablated_accuracy(head))
            for head in config.all_heads
            if head[0] < below_layer and means[head] >= MIN_LINK_WEIGHT
        ]
        return min(candidates, key=lambda candidate: candidate.without, default=None)

    answer_head = find_head(held_out.queries, held_out.keys, config.n_layers)
    if answer_head is None:
        return TaskHeads(None, None)
    answer_layer, _ = answer_head.head
    return TaskHeads(answer_head, find_head(held_out.keys, held_out.keys - 1, answer_layer))


def describe_task_heads(
    task: TinyTask, transformer: Transformer, held_out: Batch
) -> dict[Head, str]:
    """Returns a sentence for each head that the model solves its task with."""
    return {
        found.head: Message(
            "{link}: {weight:.0%} on average, in the task's texts.",
            link=description,
            weight=found.weight,
        )
        for found, description in zip(
            find_task_heads(transformer, held_out), DESCRIPTIONS[task], strict=True
        )
        if found and description
    }
