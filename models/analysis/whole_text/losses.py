"""The loss on each token of a text, and the token that the model predicted there."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from headscope.language import Message
from headscope.models.analysis.predictions import perplexity_from_losses
from headscope.models.core.measures import token_losses
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Progress, Work


class TokenLosses(NamedTuple):
    """The model's loss and top prediction at each token after the first. Each array is [T - 1]."""

    losses: Array  # in nats
    top_ids: NDArray[np.int64]  # the likeliest token at that position
    top_probs: Array  # the probability of that likeliest token

    @property
    def perplexity(self) -> float:
        return perplexity_from_losses(self.losses)


class LossCache:
    """Scores a text, and caches its rows even if interrupted, so a keystroke costs a row or two."""

    def __init__(self) -> None:
        self._run_key: RunKey | None = None
        self._rows = np.zeros((0, 3))  # a column for each field of the result

    def read(self, trace: Trace) -> Work[TokenLosses]:
        n_reusable = reusable_tokens(self._run_key, trace.run_key)
        self._run_key = trace.run_key
        self._rows = self._rows[: max(n_reusable - 1, 0)]
        for _, logits, next_ids in trace.predictions_from(len(self._rows)):
            top = logits.softmax(-1).max(-1)
            columns = token_losses(logits, next_ids), top.indices, top.values
            rows = torch.stack([column.cpu().double() for column in columns], dim=1)
            self._rows = np.concatenate([self._rows, rows.numpy()])
            yield Progress(Message("Scoring the text"), len(self._rows) / len(trace.tokens))
        losses, top_ids, top_probs = self._rows.T
        return TokenLosses(
            losses.astype(np.float32), top_ids.astype(np.int64), top_probs.astype(np.float32)
        )
