"""What a short memory saves, and what it costs in perplexity."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from headscope.language import Message
from headscope.models.analysis.whole_text.losses import LossCache
from headscope.models.core.config import Config
from headscope.models.core.scoring import Memory, Scoring, Visibility
from headscope.models.masks import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.pages import Layer
from headscope.models.runs.running import run_work
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, with_fixed_progress


class AttentionCost(NamedTuple):
    """What attention needs for one text."""

    n_kept: int  # numbers in the keys and values that the last token reads
    n_scores: int  # over all the tokens


def attention_cost(config: Config, n_tokens: int, memory: Memory | None) -> AttentionCost:
    n_kept = 0
    n_scores = 0
    for layer, _ in filter(config.has_head, config.all_heads):
        by_last, by_all = _count_seen(config.scoring(layer).window, memory, n_tokens)
        n_kept += by_last * (config.d_head + config.d_value)
        n_scores += by_all
    return AttentionCost(n_kept // config.heads_per_kv, n_scores)


@lru_cache(maxsize=64)
def _count_seen(window: int | None, memory: Memory | None, n_tokens: int) -> tuple[int, int]:
    """Returns how many keys the last query sees, and how many all the queries do."""
    is_seen = Scoring(1, window, memory=memory).visibility(n_tokens) == Visibility.SEEN
    return int(np.count_nonzero(is_seen[-1])), int(np.count_nonzero(is_seen))


def perplexities(
    model: LoadedModel, tokens: Tokens, variants: Sequence[Masks]
) -> Work[dict[Memory | None, float]]:
    """Returns the text's perplexity under some masks in turn, by the memory that each has."""
    results: dict[Memory | None, float] = {}
    reader = LossCache()
    previous: Sequence[Layer] = ()  # its first tokens forgot nothing, and so are reused
    for masks in variants:
        progress = Progress(Message("Scoring the text"), len(results) / len(variants))
        run = run_work(model, tokens, masks, [previous])
        trace = yield from with_fixed_progress(run, progress)
        previous = trace.layers
        losses = yield from with_fixed_progress(reader.read(trace), progress)
        results[masks.memory] = losses.perplexity
        yield progress._replace(partial_result=dict(results))
    return results
