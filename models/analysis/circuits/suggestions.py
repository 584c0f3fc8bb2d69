"""Finds texts for B: A with one word changed, so that another answer takes the lead.

Each word is swapped for some whose embeddings are near its own. The other answer must be the
rival, or else a token like the answer: a text that merely breaks the model is no use as a control.
A quick batch ranks the swaps, and the best are checked by real runs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.language import Message
from headscope.models.analysis.answers import chance_of
from headscope.models.analysis.metric import Ids, Metric
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work, quietly

DOING = Progress(Message("Looking for a text B"))
OFFERED = 4  # texts
CHECKED = 8  # texts
TRIED_TOKENS = 1000  # about how many tokens the batches may take between them
MOST_PLACES = 32  # before the answer
NEAR = 100  # tokens that count as like another
NAMES = 24  # that are tried for a word with a capital
ROWS_AT_ONCE = 8192  # of the embeddings


class Suggestion(NamedTuple):
    """A text for B, and what a real run of it gave."""

    text: str
    old: int  # the token that was changed
    new: int
    rival: Ids  # what leads in B
    rival_chance: float
    target_chance: float


def suggest(trace: Trace, plain: Trace, metric: Metric) -> Work[list[Suggestion]]:
    """Returns a few texts, the most decisive first. `plain` is the trace without its masks."""
    model = trace.model
    tokens = trace.tokens
    at = metric.position
    places = range(tokens.has_start, at)[::-1][:MOST_PLACES]  # a new last word is a new question
    like_answer, *like = _neighbours(model, [metric.target[0], *(tokens.ids[n] for n in places)])
    rivals = [metric.against] if metric.against else _other_words(model, like_answer, metric.target)
    ranked = []
    spent = 0
    for place, near in zip(places, like, strict=True):
        if rivals and spent < TRIED_TOKENS and (words := _stand_ins(plain, place, near, metric)):
            chances = yield from _tried(plain, place, words, at)
            theirs, which = chances[:, torch.tensor(rivals)].sum(-1).max(1)
            margins = theirs - chances[:, list(metric.target)].sum(1)
            best = margins.argsort(descending=True).tolist()[:2]
            ranked += [(float(margins[n]), place, words[n], rivals[which[n]]) for n in best]
            spent += len(words) * (at + 1 - place)
    found = []
    before = chance_of(trace, at, metric.target)
    for _, place, word, rival in sorted(ranked, reverse=True)[:CHECKED]:
        changed = model.tokenize(_with_word(trace, place, word), tokens.has_start)
        b = yield from quietly(run_work(model, changed, trace.masks, [trace.layers]), DOING)
        theirs_now = chance_of(b, at, rival)
        left = chance_of(b, at, metric.target)
        if left <= before / 2 and theirs_now > max(left, 2 * chance_of(trace, at, rival)):
            found.append(Suggestion(changed.text, tokens.ids[place], word, rival, theirs_now, left))
    return found[:OFFERED]


def _tried(trace: Trace, place: int, words: list[int], at: int) -> Work[Tensor]:
    """Returns [words, vocabulary]: the chances after token `at`, with each word in a place."""
    transformer = trace.model.transformer
    ids = torch.tensor(trace.ids[: at + 1]).repeat(len(words), 1)
    ids[:, place] = torch.tensor(words)
    x = transformer.embed(ids, place)
    for activations in transformer.blocks(x, past=SharedPrefix(trace, place)):
        x = activations.output
        yield DOING
    return transformer.logits(x[:, -1]).softmax(-1).cpu()


def _stand_ins(trace: Trace, place: int, near: list[int], metric: Metric) -> list[int]:
    """Returns words that can take a token's place, and leave the other tokens as they are.

    They are the nearest, those that the model would expect there, and any that A already names.
    """
    model = trace.model
    old = trace.ids[place]
    if not (model.tokenizer.text_of(old) or "").strip().isalnum():
        return []

    def fits(token: int) -> bool:
        ids = [*trace.ids[:place], token, *trace.ids[place + 1 :]]
        text = _with_word(trace, place, token)
        return list(model.tokenize(text, trace.tokens.has_start).ids) == ids

    alike = [word for (word,) in _other_words(model, near, (old,))]
    logits = trace.logits(place - 1) if place else None
    expected = [] if logits is None else sorted(alike, key=logits.item, reverse=True)[:3]
    if logits is not None and (model.tokenizer.text_of(old) or "").strip().istitle():
        likeliest = (-logits).argsort()[:NEAR].tolist()  # a surname's neighbours are often places
        expected += [word for (word,) in _other_words(model, likeliest, (old,))][:NAMES]
    named = [word for word in alike if word in trace.ids][:2]
    named += [word for (word,) in _other_words(model, metric.against[:2], (old,))]
    return [*filter(fits, dict.fromkeys([*named, *alike[:3], *expected]))]


def _other_words(model: LoadedModel, tokens: Sequence[int], like: Ids) -> list[Ids]:
    """Returns those of some tokens that are other words than `like`, but written in its way."""

    def form(text: str) -> tuple[bool, bool, bool, int]:
        word = text.strip()
        return text[:1].isspace(), word[:1].isupper(), word.isalnum(), len(word) * word.isdigit()

    own, *texts = (model.tokenizer.text_of(token) or "" for token in (like[0], *tokens))
    return [
        (token,)
        for token, text in zip(tokens, texts, strict=True)
        if token not in like and text.lower() != own.lower() and form(text) == form(own)
    ]


def _neighbours(model: LoadedModel, tokens: list[int]) -> list[list[int]]:
    """Returns, for each token, those whose embeddings are nearest by cosine."""
    table = model.transformer.parameters.token_embedding
    own = table[tokens].float()
    parts = table[: model.tokenizer.learnt].split(ROWS_AT_ONCE)
    cosines = torch.cat([own @ functional.normalize(part.float()).T for part in parts], dim=1)
    return cosines.topk(min(NEAR, cosines.shape[1])).indices.tolist()


def _with_word(trace: Trace, place: int, token: int) -> str:
    (start, stop) = trace.tokens.spans[place]
    text = trace.tokens.text
    start = stop - len(text[start:stop].lstrip())
    return text[:start] + (trace.model.tokenizer.text_of(token) or "").strip() + text[stop:]
