"""Which spelling of a typed answer is meant: `52` after “13” has no space, but `are` has one."""

import math

import torch

from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.spacing import spellings
from headscope.models.work import Work

LONGEST = 8  # tokens of a spelling that are scored


def likeliest_spelling(trace: Trace, position: int, typed: str) -> Work[str]:
    """Returns the spelling of `typed` that is likelier after a position, even if several tokens."""
    model, options = trace.model, spellings(typed)
    split = {text: model.tokenizer.following(text)[:LONGEST] for text in options}
    known = [
        text
        for text, ids in split.items()
        if ids and max(ids) < model.config.vocabulary and not model.tokenizer.dropped(text)
    ]
    if len(known) < 2:
        return known[0] if known else options[-1]
    first, best, most = _log_chances(trace, position), known[0], -math.inf
    for text in sorted(known, key=lambda text: len(split[text])):
        ids = split[text][: model.max_tokens - position]
        score = float(first[ids[0]])
        if ids[1:] and score > most:  # further tokens can only lower the score
            tokens = model.tokens_of([*trace.ids[: position + 1], *ids[:-1]])
            longer = yield from run_work(model, tokens, trace.masks, [trace.layers])
            score += sum(
                float(_log_chances(longer, position + n)[x]) for n, x in enumerate(ids[1:], 1)
            )
        if score > most:
            best, most = text, score
    return best


def chance_of(trace: Trace, position: int, token: int) -> float:
    """The probability that a token comes after a position."""
    return float(_log_chances(trace, position)[token].exp())


def _log_chances(trace: Trace, position: int) -> torch.Tensor:
    return torch.from_numpy(trace.logits(position)).log_softmax(0)
