"""Computes how surprising each token is, with the masks and without."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.read.choices import ReadChoices
from headscope.language import Message
from headscope.models.analysis.whole_text.losses import LossCache, TokenLosses
from headscope.models.work import Work


class ReadResult(NamedTuple):
    """How well the model predicts each token, with the masks and without."""

    masked: TokenLosses
    unmasked: TokenLosses  # the same object as `masked`, if there are no masks
    span: range  # the query positions: the chosen token, or a span with it at one end


def compute(inputs: Inputs) -> Work[ReadResult | NoResult]:
    text_run = inputs.text_run
    tokens = text_run.trace.tokens
    position = inputs.position
    if len(tokens) < 2:
        return NoResult(Message("Type or paste a text."), Message("There is nothing to read yet."))
    masked_reader, unmasked_reader = inputs.cache.cached(_make_readers)
    masked, unmasked = yield from text_run.cached_work(
        _read, text_run, masked_reader, unmasked_reader
    )
    choices = inputs.state.of(ReadChoices)
    other_end = tokens.find(choices.other_end(inputs.state.pinned))
    if other_end is None:
        other_end = position
    span = range(min(position, other_end), max(position, other_end) + 1)
    return ReadResult(masked, unmasked, span)


def _make_readers() -> tuple[LossCache, LossCache]:
    return LossCache(), LossCache()


def _read(
    text_run: TextRun, masked_reader: LossCache, unmasked_reader: LossCache
) -> Work[tuple[TokenLosses, TokenLosses]]:
    """Scores the text, and returns its readings with the masks and without."""
    unmasked = yield from unmasked_reader.read(text_run.unmasked)
    if text_run.trace is text_run.unmasked:
        return unmasked, unmasked
    masked = yield from masked_reader.read(text_run.trace)
    return masked, unmasked


COMPUTATION: Computation[ReadResult] = Computation(compute)
