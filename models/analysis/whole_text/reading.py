"""How surprised a model is by each token of a text, and what it expected there."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from headscope.language import Message
from headscope.models.analysis.predictions import perplexity_of
from headscope.models.core.measures import token_losses
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Array, Trace
from headscope.models.work import Progress, Work


class Reading(NamedTuple):
    """The model's surprise and best guess at each token after the first. Each array is [T - 1]."""

    surprise: Array  # in nats
    expected: NDArray[np.int64]  # the likeliest token in that place
    confidence: Array  # the probability of that likeliest token

    @property
    def perplexity(self) -> float:
        return perplexity_of(self.surprise)


class Reader:
    """Scores a text, and keeps its rows even if interrupted, so a keystroke costs a row or two."""

    def __init__(self) -> None:
        self._run_key: RunKey | None = None
        self._rows = np.zeros((0, 3))

    def read(self, trace: Trace) -> Work[Reading]:
        same = reusable_tokens(self._run_key, trace.run_key)
        self._run_key = trace.run_key
        self._rows = self._rows[: max(same - 1, 0)]
        for _, logits, next_ids in trace.predictions_from(len(self._rows)):
            most, expected = logits.softmax(-1).max(-1)
            columns = token_losses(logits, next_ids), expected, most
            rows = torch.stack([each.cpu().double() for each in columns], dim=1)
            self._rows = np.concatenate([self._rows, rows.numpy()])
            yield Progress(Message("Scoring the text"), len(self._rows) / len(trace.tokens))
        surprises, tokens, confidences = self._rows.T
        return Reading(surprises.astype("f"), tokens.astype(np.int64), confidences.astype("f"))
