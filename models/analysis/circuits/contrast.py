"""Two texts of one length, and real runs that take some heads from each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from headscope.language import Message, join_sentences
from headscope.models.analysis.answer_tokens import format_tokens
from headscope.models.analysis.metric import Branch, Metric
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


class BranchContrast(SharedPrefix):
    """One branch of a metric, in texts A and B. Their shared prefix is every run's KV cache."""

    def __init__(self, a: Branch, b: Branch) -> None:
        self.a = a.trace
        self.b = b.trace
        self.position = a.position
        self.end_of = a.end_of
        super().__init__(self.a, min(reusable_tokens(self.a.run_key, self.b.run_key), a.position))
        # Only the tokens from `start` to `stop` are run. Later ones cannot matter.
        self.start = self.count
        self.stop = a.stop

    def context(self, trace: Trace, layer: int) -> Tensor:
        """Returns [1, heads, new, d_value]: the context vectors after the shared prefix."""
        return trace.layers[layer].read(lambda page: page.context, self.start, self.stop)

    def mlp_output(self, trace: Trace, layer: int) -> Tensor:
        """Returns [new, d_model]: a layer's MLP output, after the shared prefix."""
        return trace.mlp_output(layer)[self.start : self.stop]


@dataclass(frozen=True)
class Contrast:
    """Two runs and a metric. A long answer's own tokens count as the token that it follows."""

    a: Trace
    b: Trace
    metric: Metric

    def branches(self) -> Work[list[BranchContrast]]:
        in_a = yield from self.metric.branches(self.a)
        in_b = yield from self.metric.branches(self.b)
        return list(map(BranchContrast, in_a, in_b))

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
        branches = yield from self.branches()
        batch_size = max(1, BATCH_TOKENS // max(branch.stop - branch.start for branch in branches))
        last_column = min(self.metric.position, is_kept.shape[-1] - 1)
        metrics = []
        for first in range(0, n_runs, batch_size):
            ends: list[Tensor] = []
            for branch in branches:
                x = branch.a.resid(0, branch.start, branch.stop)[None]
                columns = np.arange(branch.start, branch.stop).clip(max=last_column)
                batch = torch.tensor(is_kept[first : first + batch_size, ..., columns])
                edit = branch.a.masking.then(_PatchUnlessKept(branch, batch.to(x.device)))
                for layer, activations in enumerate(transformer.blocks(x, None, edit, branch), 1):
                    x = activations.output
                    batch_done = (len(ends) + layer / n_layers) / len(branches)
                    fraction = (first + len(x) * batch_done) / n_runs
                    yield Progress(Message("Checking by a real run"), fraction)
                ends.append(branch.end_of(x))
            metrics.append(self.metric.read_out(ends))
        return as_array(torch.cat(metrics))


@dataclass(frozen=True)
class _PatchUnlessKept(Edit):
    """Takes the output of every head and MLP that is not kept from run B."""

    contrast: BranchContrast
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
