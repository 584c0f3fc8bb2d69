"""What a link writes: how the next token, and later heads, differ when the link is muted.

A muted link keeps its weight but passes on its head's mean value, as it does in `find_links`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from headscope.models.analysis.one_head.swaps import TRYING, Reruns, Swap, SwappedBatch, rerun
from headscope.models.analysis.one_head.tried_words import Writes
from headscope.models.core.measures import total_variation
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Link
from headscope.models.masks import LinkSite, with_muted
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import Work, with_fixed_progress

MAX_READER_DISTANCE = 48  # tokens after the query, among which a reader is looked for
MIN_READER_SHIFT = 0.1


class Reader(NamedTuple):
    """A later head that attends elsewhere when a link is muted."""

    head: Head
    query: int
    shift: float  # the total variation between that query's two rows of weights


class WordResult(NamedTuple):
    """A link's weight, its scaled score and what it writes, with one word swapped in."""

    weight: float
    score: float
    writes: Writes | None  # a held link has none


def link_writes(swap: Swap, tokens: Sequence[int]) -> Work[dict[int, Writes]]:
    """Runs the text to its prediction with each token swapped in, with the link muted and not."""
    model = swap.trace.model
    muting = yield from model.masking(swap.trace.tokens, with_muted(swap.trace.masks, [swap.link]))
    final_resids = []
    for batch_tokens in swap.batches(tokens):
        final_resids.append((yield from SwappedBatch.of(swap, batch_tokens).final_resids(muting)))
    yield TRYING
    probs = model.network.logits(torch.cat(final_resids)).softmax(-1)  # [tokens, 2, vocab_size]
    raised = (probs[:, 1] - probs[:, 0]).argmax(-1).tolist()
    return {
        token: Writes(target, *pair[:, target].tolist())
        for token, target, pair in zip(tokens, raised, probs, strict=True)
    }


def try_word(swap: Swap, ids: Sequence[int]) -> Work[WordResult]:
    """Tries a word of any number of tokens. The link then ends at the last of them."""
    check_fits(swap, ids)
    *leading, last = ids
    if leading:
        swap = yield from with_fixed_progress(_with_tokens_inserted(swap, leading), TRYING)
    layer, head_index = swap.head
    reruns: Reruns = {}
    yield from rerun(swap, [last], reruns)
    writes = {} if swap.is_held else (yield from link_writes(swap, [last]))
    reading = reruns[last].layers[layer]
    return WordResult(
        float(reading.weights[head_index]), float(reading.scores[head_index]), writes.get(last)
    )


def check_fits(swap: Swap, ids: Sequence[int]) -> None:
    if swap.query + len(ids) > swap.trace.model.max_tokens:
        raise HeadscopeError("With that word, the text is too long for the model.")


def find_readers(trace: Trace, link: Link) -> Work[list[Reader]]:
    """Returns the later heads that attend elsewhere when a link is muted, the most moved first."""
    link_layer, _, query, _ = link
    model = trace.model
    stop = min(len(trace.tokens), query + 1 + MAX_READER_DISTANCE)
    tokens = model.tokens_of(trace.tokens.ids[:stop])
    work = run_work(model, tokens, with_muted(trace.masks, [link]), [trace.layers])
    muted = yield from with_fixed_progress(work, TRYING)
    readers = []
    for layer in range(link_layer + 1, model.config.n_layers):
        rows = [run.layer_attention(layer, query, stop) for run in (trace, muted)]
        shifts, offsets = total_variation(*rows).max(-1)  # each [n_heads]
        readers += [
            Reader((layer, head_index), query + int(offsets[head_index]), shift)
            for head_index, shift in enumerate(shifts.tolist())
            if shift >= MIN_READER_SHIFT
        ]
        yield TRYING
    return sorted(readers, key=lambda reader: -reader.shift)


def _with_tokens_inserted(swap: Swap, inserted: Sequence[int]) -> Work[Swap]:
    """Returns the swap in a text with more tokens before its position. Masks move with theirs."""
    trace, head, query, key, place = swap
    model = trace.model
    ids = [*trace.tokens.ids[:place], *inserted, *trace.tokens.ids[place : query + 1]]

    def moved(position: int) -> int:
        return position if position < place else position + len(inserted)

    entries = []
    for site, value in trace.masks:
        if isinstance(site, LinkSite):
            site = replace(site, position=moved(site.position), key=moved(site.key))
        elif site.position is not None:
            site = replace(site, position=moved(site.position))
        entries.append((site, value))
    masks = replace(trace.masks, entries=frozenset(entries))
    longer = yield from run_work(model, model.tokens_of(ids), masks, [trace.layers])
    return Swap(longer, head, moved(query), moved(key), moved(place))
