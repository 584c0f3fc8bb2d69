"""Computes each token's surprise and the attention that it receives, and what a memory costs."""

from typing import NamedTuple

from headscope.explorer.compute.computation import Computation
from headscope.explorer.compute.inputs import Inputs
from headscope.explorer.compute.results import NoResult
from headscope.explorer.compute.text_run import TextRun
from headscope.explorer.document.mask_placing import place_masks
from headscope.explorer.document.masks import MaskList
from headscope.explorer.views.read.choices import ReadChoices, Tint, memory_lengths
from headscope.language import Message
from headscope.models.analysis.whole_text.losses import LossCache, TokenLosses
from headscope.models.analysis.whole_text.memory import AttentionCost, attention_cost, perplexities
from headscope.models.analysis.whole_text.received import Received, attention_received
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory
from headscope.models.masks import Masks
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work


class MemoryResult(NamedTuple):
    """What memories of many lengths save and cost. None stands for the whole text."""

    costs: dict[Memory | None, AttentionCost]
    perplexities: dict[Memory | None, float]  # those that are measured so far
    first_share: float | None  # of all attention that rests on the first token, with no masks


class ReadResult(NamedTuple):
    """How well the model predicts each token, with the masks and without."""

    masked: TokenLosses
    unmasked: TokenLosses  # the same object as `masked`, if there are no masks
    span: range  # the query positions: the chosen token, or a span with it at one end
    received: Received | None  # if the tint shows it
    memory: MemoryResult | None  # if there is a memory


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
    received = None
    if choices.tint.is_received:
        heads = choices.tint.heads(text_run.trace.model.config, inputs.state.head)
        received = yield from text_run.cached_work(attention_received, text_run.trace, heads)
    return ReadResult(masked, unmasked, span, received, _memory_result(inputs, masked))


def _memory_result(inputs: Inputs, masked: TokenLosses) -> MemoryResult | None:
    """Measures the memory with its first token switched, and then the curves."""
    text_run = inputs.text_run
    trace = text_run.trace
    memory = trace.masks.memory
    if memory is None:
        return None
    config = trace.model.config
    n_tokens = len(trace.tokens)
    switched = memory._replace(first=0 if memory.first else 1)
    # The longest come first, so that each run can reuse the start of the one before.
    lengths = memory_lengths(n_tokens, memory)[::-1]
    firsts = sorted((memory.first, switched.first))
    on_curves = (None, *(Memory(first, last) for last in lengths for first in firsts))
    setup = trace.model, trace.tokens
    of_switched = inputs.job(perplexities, *setup, _masks_under(inputs, (switched,))).result or {}
    all_heads = Tint.RECEIVED.heads(config, inputs.state.head)
    received = inputs.job(attention_received, text_run.unmasked, all_heads).result
    of_curves = (
        inputs.job(perplexities, *setup, _masks_under(inputs, on_curves)).partial_result or {}
    )
    return MemoryResult(
        {each: attention_cost(config, n_tokens, each) for each in on_curves},
        of_curves | of_switched | {memory: masked.perplexity},
        float(received.resting[0]) if received else None,
    )


def _masks_under(inputs: Inputs, memories: tuple[Memory | None, ...]) -> tuple[Masks, ...]:
    """Returns the masks that each memory would have, since it decides which links there are."""
    text_run = inputs.text_run
    run = inputs.state.on_show
    tokens_b = None if text_run is inputs.a else text_run.trace.tokens
    setup = run.masks, text_run.trace.model.config, inputs.a.trace.tokens, tokens_b
    placed = text_run.cached(_place_under, *setup, memories)
    return tuple(inputs.reference_jobs.masks(run, masks)[0] for masks in placed)


def _place_under(
    entries: MaskList,
    config: Config,
    a: Tokens,
    b: Tokens | None,
    memories: tuple[Memory | None, ...],
) -> list[Masks]:
    return [place_masks(entries, config, a, b, memory).masks for memory in memories]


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
