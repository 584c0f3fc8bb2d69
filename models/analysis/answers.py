"""Which spelling of a typed answer is meant: `52` after “13” has no space, but `are` has one."""

import math

import torch

from headscope.models.analysis.metric import Ids
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.spacing import members, spellings
from headscope.models.work import Work

LONGEST = 8  # tokens of a spelling that are scored


def typed_members(model: LoadedModel, typed: str) -> tuple[str, ...]:
    """Returns the answers in a typed set. What is one token is no set, whatever it looks like."""
    return (typed,) if any(_only_id(model, x) for x in spellings(typed)) else members(typed)


def spelled_answer(trace: Trace, position: int, typed: str) -> Work[str | tuple[str, ...]]:
    """Returns a typed answer, or the members of a typed set, in the likelier spelling.

    A set is spelled as a whole, so that its members do not differ in their spaces by chance.
    """
    first, *others = each = typed_members(trace.model, typed)
    if not others:
        return (yield from _likeliest_spelling(trace, position, first))

    def chance(texts: tuple[str, ...]) -> float:
        return chance_of(trace, position, sum((_only_id(trace.model, x) for x in texts), ()))

    return max((tuple(spellings(x)[n] for x in each) for n in (0, -1)), key=chance)


def chance_of(trace: Trace, position: int, tokens: Ids) -> float:
    """The probability that one of some tokens comes after a position."""
    return float(_log_chances(trace, position)[list(tokens)].exp().sum()) if tokens else 0.0


def _likeliest_spelling(trace: Trace, position: int, typed: str) -> Work[str]:
    """Returns the spelling of `typed` that is likelier after a position, even if several tokens."""
    model = trace.model
    options = spellings(typed)
    split = {text: model.tokenizer.following(text)[:LONGEST] for text in options}
    known = [
        text
        for text, ids in split.items()
        if ids and max(ids) < model.config.vocab_size and not model.tokenizer.dropped(text)
    ]
    if len(known) < 2:
        return known[0] if known else options[-1]
    first = _log_chances(trace, position)
    best = known[0]
    most = -math.inf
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
            best = text
            most = score
    return best


def _only_id(model: LoadedModel, text: str) -> Ids:
    """Returns the id of the one token that spells a text, or () if there is none."""
    ids = model.tokenizer.following(text)
    is_one = len(ids) == 1 and ids[0] < model.config.vocab_size
    spelled = (model.tokenizer.text_of(ids[0]) or "") if is_one else None
    return tuple(ids) * (spelled is not None and spelled.strip().lower() == text.strip().lower())


def _log_chances(trace: Trace, position: int) -> torch.Tensor:
    return torch.from_numpy(trace.logits(position)).log_softmax(0)
