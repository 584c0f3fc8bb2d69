"""Finds texts for B: A with one token changed, so that another answer becomes likelier.

Each token is swapped for some whose embeddings are near its own. The other answer must be the
rival, or else a token like the answer: a text that merely breaks the model is no use as a control.
A quick batch ranks the swaps, and the best are checked by real runs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.language import Message
from headscope.models.analysis.answer_tokens import Answers, first_tokens
from headscope.models.analysis.metric import Metric, probability_of
from headscope.models.analysis.positions import first_text_position
from headscope.models.analysis.prefix import SharedPrefix
from headscope.models.core.readout import Ids
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work, with_fixed_progress

PROGRESS = Progress(Message("Looking for a text B"))
MAX_SUGGESTIONS = 4
MAX_CHECKED = 8  # swaps that get a real run
TOKEN_BUDGET = 1000  # about how many tokens the batches may take between them
MAX_POSITIONS = 32  # before the answer
N_NEIGHBOURS = 100  # tokens that count as like another
MAX_NAMES = 24  # that are tried in the place of a capitalised word
EMBEDDING_ROWS_PER_BATCH = 8192


class Suggestion(NamedTuple):
    """A text for B, and what a real run of it gave."""

    text: str
    old: int  # the token that was changed
    new: int
    rival: Answers  # the answer that wins in B
    rival_chance: float
    target_chance: float


class _Candidate(NamedTuple):
    """A swap of one token, as the quick batch rated it. Candidates sort by their margins."""

    margin: float  # the rival's probability minus the target's
    position: int
    token: int
    rival: Ids


class _WordShape(NamedTuple):
    """How a token is written, apart from which word it is."""

    has_space: bool
    is_capitalised: bool
    is_alphanumeric: bool
    n_digits: int  # 0 unless it is a number

    @classmethod
    def from_text(cls, text: str) -> "_WordShape":
        word = text.strip()
        n_digits = len(word) if word.isdigit() else 0
        return cls(text[:1].isspace(), word[:1].isupper(), word.isalnum(), n_digits)


def suggest_contrasts(trace: Trace, unmasked: Trace, metric: Metric) -> Work[list[Suggestion]]:
    """Returns a few texts, the most decisive first. `unmasked` is the trace without its masks."""
    model = trace.model
    tokens = trace.tokens
    candidates = yield from _rank_swaps(unmasked, metric)
    suggestions = []
    target_prob_in_a = yield from probability_of(trace, metric.position, metric.target)
    for _, position, token, rival_tokens in candidates[:MAX_CHECKED]:
        rival = metric.against or tuple(zip(rival_tokens))
        changed = model.tokenize(_text_with_token(trace, position, token), tokens.has_start)
        b = yield from with_fixed_progress(
            run_work(model, changed, trace.masks, [trace.layers]), PROGRESS
        )
        rival_prob = yield from probability_of(b, metric.position, rival)
        target_prob = yield from probability_of(b, metric.position, metric.target)
        if (
            target_prob <= target_prob_in_a / 2
            and rival_prob > target_prob
            and rival_prob > 2 * (yield from probability_of(trace, metric.position, rival))
        ):
            old = tokens.ids[position]
            suggestions.append(Suggestion(changed.text, old, token, rival, rival_prob, target_prob))
    return suggestions[:MAX_SUGGESTIONS]


def _rank_swaps(trace: Trace, metric: Metric) -> Work[list[_Candidate]]:
    """Returns the two best swaps at each position that the budget allows, the best first.

    They are ranked by the answers' first tokens.
    """
    model = trace.model
    target = first_tokens(metric.target)
    # The nearest positions come first. The last token stays, or it would be a new question.
    positions = range(first_text_position(trace.tokens), metric.position)[::-1][:MAX_POSITIONS]
    old_tokens = [trace.tokens.ids[position] for position in positions]
    target_neighbours, *neighbour_lists = _neighbours(model, [target[0], *old_tokens])
    if metric.against:
        rivals = [first_tokens(metric.against)]
    else:
        rivals = [(token,) for token in _with_same_shape(model, target_neighbours, target)]
    candidates = []
    tokens_run = 0
    for position, neighbours in zip(positions, neighbour_lists, strict=True):
        if not rivals or tokens_run >= TOKEN_BUDGET:
            break
        substitutes = _substitutes(trace, position, neighbours, metric)
        if not substitutes:
            continue
        probs = yield from _probs_with_swaps(trace, position, substitutes, metric.position)
        rival_probs, best_rivals = probs[:, torch.tensor(rivals)].sum(-1).max(1)
        margins = rival_probs - probs[:, list(target)].sum(1)
        for n in margins.argsort(descending=True).tolist()[:2]:
            rival = rivals[best_rivals[n]]
            candidates.append(_Candidate(float(margins[n]), position, substitutes[n], rival))
        tokens_run += len(substitutes) * (metric.position + 1 - position)
    return sorted(candidates, reverse=True)


def _probs_with_swaps(trace: Trace, position: int, tokens: list[int], last: int) -> Work[Tensor]:
    """Returns [tokens, V]: the probabilities after position `last`, with each token swapped in."""
    transformer = trace.model.transformer
    ids = torch.tensor(trace.ids[: last + 1]).repeat(len(tokens), 1)
    ids[:, position] = torch.tensor(tokens)
    x = transformer.embed(ids, position)
    for activations in transformer.blocks(x, past=SharedPrefix(trace, position)):
        x = activations.output
        yield PROGRESS
    return transformer.logits(x[:, -1]).softmax(-1).cpu()


def _substitutes(trace: Trace, position: int, neighbours: list[int], metric: Metric) -> list[int]:
    """Returns tokens that can replace the one at a position, and leave the others as they are.

    They are the nearest, those that the model would expect there, and any that A already names.
    """
    model = trace.model
    old = trace.ids[position]
    old_word = (model.tokenizer.text_of(old) or "").strip()
    if not old_word.isalnum():
        return []

    def keeps_tokenization(token: int) -> bool:
        ids = [*trace.ids[:position], token, *trace.ids[position + 1 :]]
        text = _text_with_token(trace, position, token)
        return list(model.tokenize(text, trace.tokens.has_start).ids) == ids

    similar = _with_same_shape(model, neighbours, (old,))
    expected = []
    if position > 0:
        logits = trace.logits(position - 1)
        expected = sorted(similar, key=logits.item, reverse=True)[:3]
        if old_word.istitle():  # a surname's neighbours are often place names
            likeliest = (-logits).argsort()[:N_NEIGHBOURS].tolist()
            expected += _with_same_shape(model, likeliest, (old,))[:MAX_NAMES]
    named = [token for token in similar if token in trace.ids][:2]
    named += _with_same_shape(model, first_tokens(metric.against)[:2], (old,))
    options = dict.fromkeys([*named, *similar[:3], *expected])
    return [token for token in options if keeps_tokenization(token)]


def _with_same_shape(model: LoadedModel, tokens: Sequence[int], originals: Ids) -> list[int]:
    """Returns the `tokens` that are other words than `originals`, but written like the first."""
    original_text = model.tokenizer.text_of(originals[0]) or ""
    shape = _WordShape.from_text(original_text)
    matches = []
    for token in tokens:
        text = model.tokenizer.text_of(token) or ""
        is_other_word = token not in originals and text.lower() != original_text.lower()
        if is_other_word and _WordShape.from_text(text) == shape:
            matches.append(token)
    return matches


def _neighbours(model: LoadedModel, tokens: list[int]) -> list[list[int]]:
    """Returns, for each token, those whose embeddings are nearest by cosine."""
    table = model.transformer.parameters.token_embedding
    embeddings = table[tokens].float()
    batches = table[: model.tokenizer.base_vocab_size].split(EMBEDDING_ROWS_PER_BATCH)
    similarities = torch.cat(
        [embeddings @ functional.normalize(batch.float()).T for batch in batches], dim=1
    )
    return similarities.topk(min(N_NEIGHBOURS, similarities.shape[1])).indices.tolist()


def _text_with_token(trace: Trace, position: int, token: int) -> str:
    """Returns the trace's text with one token replaced. The space before that token stays."""
    start, stop = trace.tokens.spans[position]
    text = trace.tokens.text
    start = stop - len(text[start:stop].lstrip())
    return text[:start] + (trace.model.tokenizer.text_of(token) or "").strip() + text[stop:]
