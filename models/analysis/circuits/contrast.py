"""Two texts of one length, and real runs that take some heads from each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message, sentences
from headscope.models.analysis.metric import Metric, split_of
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.hooks import Edit
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Node
from headscope.models.limits import BATCH_TOKENS, MAX_CIRCUIT_TOKENS
from headscope.models.runs.reuse import reusable_tokens
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work


def check_comparable(a: Tokens, b: Tokens, *, quote: bool = True) -> None:
    ours, theirs = (len(each) + each.left_out for each in (a, b))
    if ours != theirs:
        a_split = split_of(a.labels)
        b_split = split_of(b.labels)
        raise HeadscopeError(
            sentences(
                Message(
                    "A circuit needs two texts of the same length, and A has {ours:,} tokens "
                    "while B has {theirs:,}. Change words one for one.",
                    ours=ours,
                    theirs=theirs,
                ),
                Message("A: {a_split}. B: {b_split}.", a_split=a_split, b_split=b_split)
                if quote
                else "",
            )
        )
    if ours > MAX_CIRCUIT_TOKENS:
        raise HeadscopeError(
            "A circuit takes up to {max_circuit_tokens} tokens, and these texts have "
            "{ours:,}. Shorten them.",
            max_circuit_tokens=MAX_CIRCUIT_TOKENS,
            ours=ours,
        )


class Contrast(SharedPrefix):
    """Two runs, A and B, and a metric. Their shared start is the KV cache of every run here."""

    def __init__(self, a: Trace, b: Trace, metric: Metric) -> None:
        self.a = a
        self.b = b
        self.metric = metric
        super().__init__(a, min(reusable_tokens(a.run_key, b.run_key), metric.position))
        self.span = self.count, metric.position + 1  # later tokens cannot matter

    def context(self, trace: Trace, layer: int) -> Tensor:
        """Returns [1, heads, new, value_width]: the context vectors after the shared start."""
        return trace.layers[layer].read(lambda page: page.context, *self.span)

    def mlp_output(self, trace: Trace, layer: int) -> Tensor:
        """Returns [new, width]: what a layer's MLP writes, after the shared start."""
        return trace.mlp_output(layer)[slice(*self.span)]

    def keeping(
        self, nodes: Sequence[Node], counts: Sequence[int], mlps: bool
    ) -> NDArray[np.bool_]:
        """Returns [counts, L, H, T] of bool: for each count, True at that many leading nodes."""
        config = self.a.model.config
        rank = np.full((config.n_layers, config.n_heads + mlps, len(self.a.tokens)), np.inf)
        for n, node in enumerate(nodes):
            rank[node] = n
        return rank < np.reshape(counts, (-1, 1, 1, 1))

    def metrics(self, kept: NDArray[np.bool_]) -> Work[Array]:
        """Returns [runs]: the metric of A, where heads not kept take their context vectors from B.

        `kept` is [runs, L, H, T], or [runs, L, H, 1] for whole heads. If it has one more head, that
        is the MLP. If not, the MLPs all run.
        """
        transformer = self.a.model.transformer
        layers = kept.shape[1]
        kept = kept if kept.shape[-1] == 1 else kept[..., slice(*self.span)]
        start = self.a.resid(0, *self.span)[None]
        at_once = max(1, BATCH_TOKENS // start.shape[1])
        metrics = []
        for first in range(0, len(kept), at_once):
            some = torch.tensor(kept[first : first + at_once], device=start.device)
            edit = self.a.masking.then(_Keep(self, some))
            for layer, activations in enumerate(transformer.blocks(start, None, edit, self), 1):
                x = activations.output
                yield Progress(
                    Message("Checking by a real run"), (first + len(x) * layer / layers) / len(kept)
                )
            metrics.append(self.metric.read(x[:, -1]))
        return as_array(torch.cat(metrics))


@dataclass(frozen=True)
class _Keep(Edit):
    contrast: Contrast
    kept: Tensor  # [batch, L, H, new]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        others = self.contrast.context(self.contrast.b, layer)
        return torch.where(self.kept[:, layer, : others.shape[1], :, None], context, others)

    def mlp_output(self, layer: int, written: Tensor, first: int) -> Tensor:
        if self.kept.shape[2] == self.contrast.a.model.config.n_heads:
            return written
        others = self.contrast.mlp_output(self.contrast.b, layer)
        return torch.where(self.kept[:, layer, -1, :, None], written, others)
