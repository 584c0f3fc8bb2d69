"""How a text's loss, and one token's attention, change over the steps of training."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch

from headscope.language import Message
from headscope.models.masks import NO_MASKS
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, as_array
from headscope.models.tokenizers.base import Tokens
from headscope.models.training.timeline import Timeline
from headscope.models.work import Progress, Work, with_fixed_progress


class CurvePoint(NamedTuple):
    """One query's attention weights, and the text's loss, at one step of training."""

    weights: Array  # [L, H, query + 1]
    loss: float  # the mean over the text, in nats


class TrainingCurves:
    """Measures one text and query, with no masks, at each training step.

    A step is measured once, unless its checkpoint is written again.
    """

    def __init__(self, timeline: Timeline, tokens: Tokens, query: int) -> None:
        self._timeline = timeline
        self._tokens = tokens
        self._query = query
        self._points: dict[Hashable, CurvePoint] = {}

    @property
    def points(self) -> dict[int, CurvePoint]:
        stamps = {step: self._timeline.stamp(step) for step in self._timeline.usable}
        return {
            step: self._points[stamp] for step, stamp in stamps.items() if stamp in self._points
        }

    @property
    def missing(self) -> tuple[int, ...]:
        """The steps that have not been measured yet."""
        measured = self.points
        return tuple(step for step in self._timeline.usable if step not in measured)

    def measure(self) -> Work[bool]:
        total = len(self.missing)
        while missing := self.missing:
            progress = Progress(Message("Measuring each step"), max(0, 1 - len(missing) / total))
            yield from with_fixed_progress(self._measure(missing[0]), progress)
            yield progress._replace(partial_result=False)
        return True

    def _measure(self, step: int) -> Work[None]:
        stamp = self._timeline.stamp(step)
        query = self._query
        model = yield from self._timeline.open(step)
        if model is None:
            return
        trace = yield from run_work(model, self._tokens, NO_MASKS)
        rows = [
            trace.layer_attention(layer, query, query + 1)[:, 0]
            for layer in range(model.config.n_layers)
        ]
        losses = yield from trace.loss_work()
        loss = float(losses.mean()) if len(losses) else np.nan
        self._points[stamp] = CurvePoint(as_array(torch.stack(rows)), loss)
