"""Computes how surprising each token is, with the masks and without."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.views.read.choices import ReadChoices
from headscope.language import Message
from headscope.models.analysis.whole_text.reading import Reader, Reading
from headscope.models.work import Work


class ReadResult(NamedTuple):
    """How well the model predicts each token, with the masks and without."""

    masked: Reading
    plain: Reading  # the same one, if there are no masks
    span: range  # the queries: the chosen token, or more


def compute(inputs: Inputs) -> Work[ReadResult | NoResult]:
    text_run = inputs.text_run
    at = inputs.position
    if len(text_run.trace.tokens) < 2:
        return NoResult(Message("Type or paste a text."), Message("There is nothing to read yet."))
    masked, plain = yield from text_run.cached_work(
        _read, text_run, *inputs.lasting.cached(_readers)
    )
    other = text_run.trace.tokens.find(inputs.state.of(ReadChoices).other_end(inputs.state.pinned))
    first, last = sorted((at, at if other is None else other))
    return ReadResult(masked, plain, range(first, last + 1))


def _readers() -> tuple[Reader, Reader]:
    return Reader(), Reader()


def _read(text_run: TextRun, of_masked: Reader, of_plain: Reader) -> Work[tuple[Reading, Reading]]:
    plain = yield from of_plain.read(text_run.plain)
    if text_run.trace is text_run.plain:
        return plain, plain
    return (yield from of_masked.read(text_run.trace)), plain


COMPUTATION: Computation[ReadResult] = Computation(compute)
