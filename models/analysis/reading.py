"""How surprised a model is by each token of a text, and what it expected there."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from headscope.models.analysis.predictions import perplexity_of
from headscope.models.heads import Masks
from headscope.models.runs.trace import LOSSES_AT_ONCE, Array, Trace
from headscope.models.tokenizers.base import shared_length
from headscope.models.work import Progress, Work


class Reading(NamedTuple):
    """Each is [T - 1], for the tokens after the first."""

    surprise: Array  # in nats
    expected: NDArray[np.int64]  # the likeliest token in that place
    confidence: Array  # and its probability

    @property
    def perplexity(self) -> float:
        return perplexity_of(self.surprise)


class Reader:
    """Keeps what it has scored, even if it was broken off, so a keystroke costs a row or two."""

    def __init__(self) -> None:
        self._ids: tuple[int, ...] = ()
        self._masks: Masks = {}
        self._rows = np.zeros((0, 3))

    def read(self, trace: Trace) -> Work[Reading]:
        ids, masks, transformer = trace.tokens.ids, trace.masking.masks, trace.model.transformer
        same = shared_length(ids, self._ids) if masks == self._masks else 0
        self._ids, self._masks, self._rows = ids, masks, self._rows[: max(same - 1, 0)]
        while (start := len(self._rows)) < len(ids) - 1:
            stop = min(start + LOSSES_AT_ONCE, len(ids) - 1)
            final = transformer.final(trace.stream(len(trace.layers), start, stop))
            logs = transformer.unembed(final).log_softmax(-1).cpu()
            most, expected = logs.max(-1)
            surprise = -logs[range(stop - start), list(ids[start + 1 : stop + 1])]
            rows = torch.stack([each.double() for each in (surprise, expected, most.exp())], dim=1)
            self._rows = np.concatenate([self._rows, rows.numpy()])
            yield Progress("Scoring the text", stop / len(ids))
        surprises, tokens, confidences = self._rows.T
        return Reading(surprises.astype("f"), tokens.astype(np.int64), confidences.astype("f"))
