"""Each head's links that seem to matter most in a corpus, by one backward pass over it.

The gradient is that of the summed probabilities of the next tokens. Their logarithms would favour
tokens that are unlikely either way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest, nsmallest
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.attribution.links import muting_effects
from headscope.models.analysis.one_head.corpus import Corpus, split_corpus
from headscope.models.analysis.passages.batches import Batch, batches_of
from headscope.models.analysis.passages.own_writing import (
    BATCH_SIZE,
    PASSAGE_TOKENS,
    is_fit_to_show,
    write_batch,
)
from headscope.models.core.measures import LOGITS_AT_ONCE, sinks_of_heads, token_losses
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.heads import Head
from headscope.models.rules.cache import checksum
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, with_fixed_progress

MAX_DISTANCE = 20  # tokens from a query back to its key, so that the link can be quoted
PASSES_TO_SEARCH = 4  # forward, forward again, backward, and the logits
PASSES_TO_WRITE = 2
CHARACTERS_PER_TOKEN = 4
PROGRESS_TEXT = Message("Looking for where heads matter")


class Effort(NamedTuple):
    """How much the model writes, and how many links of each sign a head keeps."""

    n_batches: int
    n_for: int
    n_against: int


USUAL_EFFORT = Effort(n_batches=4, n_for=10, n_against=4)


class Candidate(NamedTuple):
    """A link in a passage, with an estimate of the probability that muting it takes away."""

    text: str
    query: int
    key: int
    estimate: float


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every head's candidates, from as much of a corpus as has been searched."""

    by_head: dict[Head, tuple[Candidate, ...]]


_Found: TypeAlias = dict[Head, list[Candidate]]


def find_candidates(
    model: LoadedModel, texts: tuple[str, ...] | None, effort: Effort | None = None
) -> Work[Candidates]:
    """Searches some texts, or with None the model's own writing. It gives partial results."""
    effort = effort or USUAL_EFFORT
    # A task has texts of its own, and writing takes too long where each token is a whole run.
    if texts is None and (model.tokenizer.texts or not model.network.can_resume):
        texts = tuple(model.cache.reference.texts)
    if texts is None:
        n_tokens = effort.n_batches * BATCH_SIZE * PASSAGE_TOKENS
        n_passes = PASSES_TO_SEARCH + PASSES_TO_WRITE
    else:
        n_tokens = sum(map(len, texts)) // CHARACTERS_PER_TOKEN
        n_passes = PASSES_TO_SEARCH
    rows = yield from model.cache.cached(
        f"candidates-1-{checksum([texts, effort])[:16]}",
        lambda: _search(model, texts, effort),
        lambda: model.speed.corpus_seconds(n_passes * n_tokens),
    )
    return _from_rows(model, rows)


def _from_rows(model: LoadedModel, rows: Sequence[Sequence[Any]]) -> Candidates:
    per_head = (tuple(Candidate(*row) for row in head_rows) for head_rows in rows)
    return Candidates(dict(zip(model.config.all_heads, per_head, strict=True)))


def _search(
    model: LoadedModel, texts: tuple[str, ...] | None, effort: Effort
) -> Work[list[list[Candidate]]]:
    found: _Found = {head: [] for head in model.config.all_heads}
    means = yield from model.means.work()
    rounds = _own_rounds(model, effort) if texts is None else _text_rounds(model, texts)
    for number, (passages_work, fraction_done) in enumerate(rounds, 1):
        progress = Progress(PROGRESS_TEXT, fraction_done)
        passages = yield from with_fixed_progress(passages_work, progress)
        tokenized = [model.tokenize(text, None) for text in passages]
        for batch in batches_of(model.network, [tokens for tokens in tokenized if len(tokens) > 2]):
            yield from with_fixed_progress(_add_batch(model, batch, means.values, found), progress)
        found = {head: _strongest(links, effort) for head, links in found.items()}
        if number.bit_count() == 1:  # each report comes after twice as much as the last
            yield progress._replace(partial_result=_from_rows(model, list(found.values())))
    return list(found.values())


def _own_rounds(model: LoadedModel, effort: Effort) -> Iterator[tuple[Work[list[str]], float]]:
    """Yields the work that gives each round's passages, with the share of rounds before it."""

    def passages(batch_number: int) -> Work[list[str]]:
        written = yield from write_batch(model, batch_number)
        return list(filter(is_fit_to_show, written))

    for batch_number in range(effort.n_batches):
        yield passages(batch_number), batch_number / effort.n_batches


def _text_rounds(
    model: LoadedModel, texts: tuple[str, ...]
) -> Iterator[tuple[Work[list[str]], float]]:
    def at_once(passages: list[str]) -> Work[list[str]]:
        yield Progress(PROGRESS_TEXT)
        return passages

    chunks = split_corpus(model, Corpus(texts, start_token=True), PASSAGE_TOKENS)
    n_characters = sum(map(len, texts))
    n_done = 0
    while some := list(islice(chunks, BATCH_SIZE)):
        passages = [texts[index][start:stop] for index, start, stop in some]
        yield at_once([passage.strip() for passage in passages]), n_done / n_characters
        n_done += sum(map(len, passages))


def _strongest(links: list[Candidate], effort: Effort) -> list[Candidate]:
    estimate = attrgetter("estimate")
    helping = nlargest(effort.n_for, (link for link in links if link.estimate > 0), estimate)
    harming = nsmallest(effort.n_against, (link for link in links if link.estimate < 0), estimate)
    return helping + harming


def _add_batch(model: LoadedModel, batch: Batch, mean_values: Tensor, found: _Found) -> Work[None]:
    """Adds each head's most helpful link and its most harmful one, in each passage."""
    network = model.network
    config = model.config
    inputs = [network.embed(batch.ids)]
    for activations in network.run(batch.ids):
        inputs.append(activations.output)
        yield Progress(PROGRESS_TEXT)
    output_grad = yield from _probability_gradient(model, batch, inputs.pop())
    for layer, activations, context_grad in network.backward(
        batch.ids, inputs.__getitem__, output_grad
    ):
        weights = network.unedited_weights(layer, activations)
        values = activations.value.repeat_interleave(config.heads_per_kv, dim=1)
        effects = muting_effects(weights, values, mean_values[layer], context_grad)
        for row, tokens in enumerate(batch.texts):
            n_tokens = len(tokens)
            own_values = activations.value[row, :, :n_tokens]
            is_sink = sinks_of_heads(config, own_values.norm(dim=-1), tokens.has_start).cpu()
            own = effects[row, :, :n_tokens, :n_tokens].cpu().nan_to_num().triu(-MAX_DISTANCE)
            own = own.masked_fill(is_sink[:, None], 0)
            for head_index, link in _extreme_links(tokens, own):
                found[layer, head_index].append(link)
        yield Progress(PROGRESS_TEXT)


def _extreme_links(tokens: Tokens, effects: Tensor) -> Iterator[tuple[int, Candidate]]:
    """Yields each head's index with its most helpful link, then its most harmful, of [heads, T, T].

    The whole head will be switched off, so all of a query's links count towards its estimate.
    """
    for sign in (1, -1):
        estimates, queries = (sign * effects.sum(-1)).max(1)
        keys = (sign * effects[torch.arange(len(effects)), queries]).argmax(1)
        rows = zip(queries.tolist(), keys.tolist(), estimates.tolist(), strict=True)
        for head_index, (query, key, estimate) in enumerate(rows):
            if estimate > 0:
                yield head_index, Candidate(tokens.text, query, key, sign * estimate)


def _probability_gradient(model: LoadedModel, batch: Batch, output: Tensor) -> Work[Tensor]:
    """Returns the gradient at the last layer's output of the next tokens' summed probabilities."""
    places = [
        (row, position, token)
        for row, tokens in enumerate(batch.texts)
        for position, token in enumerate(tokens.ids[1:])
        if can_be_target(model, token)
    ]
    gradient = torch.zeros_like(output)
    for some in torch.tensor(places, dtype=torch.long).view(-1, 3).split(LOGITS_AT_ONCE):
        rows, positions, next_ids = some.T
        with gradients_enabled():
            resid = output[rows, positions].clone().requires_grad_()
            probs = (-token_losses(model.network.logits(resid), next_ids.clone())).exp()
            (resid_grad,) = torch.autograd.grad(probs.sum(), resid)
        gradient[rows, positions] = resid_grad
        yield Progress(PROGRESS_TEXT)
    return gradient


def can_be_target(model: LoadedModel, token: int) -> bool:
    """Whether a reader can see a token: it is no blank, and no part of a character."""
    return bool((model.tokenizer.text_of(token) or "").strip())
