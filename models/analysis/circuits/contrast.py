"""Two texts of one length, and real runs that take some heads from each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message, join_sentences
from headscope.models.analysis.metric import Metric, format_tokens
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
    """Raises unless two texts suit a circuit. With `quote`, the error shows their tokens."""
    a_length = len(a) + a.n_truncated
    b_length = len(b) + b.n_truncated
    if a_length != b_length:
        a_split = format_tokens(a.labels)
        b_split = format_tokens(b.labels)
        raise HeadscopeError(
            join_sentences(
                Message(
                    "A circuit needs two texts of the same length, and A has {ours:,} tokens "
                    "while B has {theirs:,}. Change words one for one.",
                    ours=a_length,
                    theirs=b_length,
                ),
                Message("A: {a_split}. B: {b_split}.", a_split=a_split, b_split=b_split)
                if quote
                else "",
            )
        )
    if a_length > MAX_CIRCUIT_TOKENS:
        raise HeadscopeError(
            "A circuit takes up to {max_circuit_tokens} tokens, and these texts have "
            "{ours:,}. Shorten them.",
            max_circuit_tokens=MAX_CIRCUIT_TOKENS,
            ours=a_length,
        )


class Contrast(SharedPrefix):
    """Two runs, A and B, and a metric. Their shared prefix is the KV cache of every run here."""

    def __init__(self, a: Trace, b: Trace, metric: Metric) -> None:
        self.a = a
        self.b = b
        self.metric = metric
        super().__init__(a, min(reusable_tokens(a.run_key, b.run_key), metric.position))
        # Only the tokens from `start` to `stop` are run. Later ones cannot matter.
        self.start = self.count
        self.stop = metric.position + 1

    def context(self, trace: Trace, layer: int) -> Tensor:
        """Returns [1, heads, new, d_value]: the context vectors after the shared prefix."""
        return trace.layers[layer].read(lambda page: page.context, self.start, self.stop)

    def mlp_output(self, trace: Trace, layer: int) -> Tensor:
        """Returns [new, d_model]: a layer's MLP output, after the shared prefix."""
        return trace.mlp_output(layer)[self.start : self.stop]

    def keep_masks(
        self, nodes: Sequence[Node], counts: Sequence[int], mlps: bool
    ) -> NDArray[np.bool_]:
        """Returns [counts, L, H, T] of bool: for each count, True at that many leading nodes."""
        config = self.a.model.config
        n_columns = config.n_heads + 1 if mlps else config.n_heads
        rank = np.full((config.n_layers, n_columns, len(self.a.tokens)), np.inf)
        for n, node in enumerate(nodes):
            rank[node] = n
        return rank < np.reshape(counts, (-1, 1, 1, 1))

    def metrics(self, is_kept: NDArray[np.bool_]) -> Work[Array]:
        """Returns [runs]: the metric of A, where heads not kept take their context vectors from B.

        `is_kept` is [runs, L, H, T], or [runs, L, H, 1] for whole heads. If it has one more head,
        that is the MLP. If not, the MLPs all run.
        """
        transformer = self.a.model.transformer
        n_runs, n_layers = is_kept.shape[:2]
        if is_kept.shape[-1] != 1:
            is_kept = is_kept[..., self.start : self.stop]
        embedded = self.a.resid(0, self.start, self.stop)[None]
        batch_size = max(1, BATCH_TOKENS // embedded.shape[1])
        metrics = []
        for first in range(0, n_runs, batch_size):
            batch = torch.tensor(is_kept[first : first + batch_size], device=embedded.device)
            edit = self.a.masking.then(_PatchUnlessKept(self, batch))
            blocks = transformer.blocks(embedded, None, edit, self)
            for layers_done, activations in enumerate(blocks, 1):
                x = activations.output
                fraction = (first + len(x) * layers_done / n_layers) / n_runs
                yield Progress(Message("Checking by a real run"), fraction)
            metrics.append(self.metric.read_out(x[:, -1]))
        return as_array(torch.cat(metrics))


@dataclass(frozen=True)
class _PatchUnlessKept(Edit):
    """Takes the output of every head and MLP that is not kept from run B."""

    contrast: Contrast
    is_kept: Tensor  # [batch, L, H, new]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        b_context = self.contrast.context(self.contrast.b, layer)
        n_heads = b_context.shape[1]
        return torch.where(self.is_kept[:, layer, :n_heads, :, None], context, b_context)

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        if self.is_kept.shape[2] == self.contrast.a.model.config.n_heads:
            return output
        b_output = self.contrast.mlp_output(self.contrast.b, layer)
        return torch.where(self.is_kept[:, layer, -1, :, None], output, b_output)
