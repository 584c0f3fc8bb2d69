"""Which spelling of a typed answer is meant: `52` after “13” has no space, but `are` has one."""

import math

import torch

from headscope.models.analysis.metric import Ids
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.answer_syntax import parse_answer_set, spellings
from headscope.models.work import Work

MAX_SCORED_TOKENS = 8  # of one spelling


def split_answers(model: LoadedModel, typed: str) -> tuple[str, ...]:
    """Splits a typed list or range into its answers. Text that is one token is never split."""
    is_one_token = any(_single_token_id(model, text) for text in spellings(typed))
    return (typed,) if is_one_token else parse_answer_set(typed)


def resolve_spelling(trace: Trace, position: int, typed: str) -> Work[str | tuple[str, ...]]:
    """Returns a typed answer, or the members of a typed set, in the likelier spelling.

    A set is spelled as a whole, so that its members do not differ in their spaces by accident.
    """
    answers = split_answers(trace.model, typed)
    if len(answers) == 1:
        return (yield from _likeliest_spelling(trace, position, answers[0]))

    def total_prob(texts: tuple[str, ...]) -> float:
        ids = tuple(token for text in texts for token in _single_token_id(trace.model, text))
        return probability_of(trace, position, ids)

    spaced = tuple(spellings(answer)[0] for answer in answers)
    unspaced = tuple(spellings(answer)[-1] for answer in answers)
    return max(spaced, unspaced, key=total_prob)


def probability_of(trace: Trace, position: int, tokens: Ids) -> float:
    """Returns the probability that one of `tokens` comes after a position."""
    return float(_log_probs(trace, position)[list(tokens)].exp().sum()) if tokens else 0.0


def _likeliest_spelling(trace: Trace, position: int, typed: str) -> Work[str]:
    """Returns the spelling of `typed` that is likelier after a position, even if several tokens."""
    model = trace.model
    options = spellings(typed)
    ids_by_text = {
        text: model.tokenizer.encode_continuation(text)[:MAX_SCORED_TOKENS] for text in options
    }
    candidates = [
        text
        for text, ids in ids_by_text.items()
        if ids
        and max(ids) < model.config.vocab_size
        and not model.tokenizer.dropped_characters(text)
    ]
    if len(candidates) < 2:
        return candidates[0] if candidates else options[-1]
    first_log_probs = _log_probs(trace, position)
    best_text = candidates[0]
    best_score = -math.inf
    for text in sorted(candidates, key=lambda text: len(ids_by_text[text])):
        ids = ids_by_text[text][: model.max_tokens - position]
        score = float(first_log_probs[ids[0]])
        if len(ids) > 1 and score > best_score:  # further tokens can only lower the score
            tokens = model.tokens_of([*trace.ids[: position + 1], *ids[:-1]])
            extended = yield from run_work(model, tokens, trace.masks, [trace.layers])
            score += sum(
                float(_log_probs(extended, position + offset)[token])
                for offset, token in enumerate(ids[1:], 1)
            )
        if score > best_score:
            best_text = text
            best_score = score
    return best_text


def _single_token_id(model: LoadedModel, text: str) -> Ids:
    """Returns the id of the one token that spells a text, or () if there is none."""
    ids = model.tokenizer.encode_continuation(text)
    if len(ids) != 1 or ids[0] >= model.config.vocab_size:
        return ()
    decoded = model.tokenizer.text_of(ids[0]) or ""
    return (ids[0],) if decoded.strip().lower() == text.strip().lower() else ()


def _log_probs(trace: Trace, position: int) -> torch.Tensor:
    return torch.from_numpy(trace.logits(position)).log_softmax(0)
