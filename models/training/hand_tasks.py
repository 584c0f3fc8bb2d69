"""Tries a hand-made head on a task, and lets gradient descent finish it. Both use the real pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from headscope.models.core.parameters import trainable
from headscope.models.core.scoring import Stage
from headscope.models.core.transformer import Transformer
from headscope.models.designs.design import LARGEST, Design, matrix
from headscope.models.designs.tasks import ENOUGH, HandTask, Sentence
from headscope.models.errors import HeadscopeError
from headscope.models.hand import model_of
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.labels import START_LABEL

RATE = 0.01  # slow enough to watch; large numbers take larger steps
MOST_STEPS = 600
AIM = 0.9  # a little over ENOUGH, so that it holds on the sentences that are checked too
NUDGE = 0.05  # a column that is 0 in both matrices gets no gradient, so all start a little off
PLACES = 2  # decimals that a trained number keeps
ALIKE = 0.9  # the cosine from which two designs' matrices count as much the same


class Attempt(NamedTuple):
    """How a head did on one sentence, at the word where it did worst."""

    words: Sentence
    query: int
    wanted: list[int]
    share: float  # of the query's attention that went to the wanted words
    stray: int  # of the other tokens, the one that got most; -1 is the start token
    stray_share: float

    @property
    def passes(self) -> bool:
        return self.share >= ENOUGH


class _Batch(NamedTuple):
    """Sentences of one length, with what the task wants of them."""

    sentences: list[Sentence]
    ids: Tensor  # [sentences, tokens]
    wanted: Tensor  # [sentences, tokens, tokens] 1 where a query must look at a key


def check_fits(design: Design, task: HandTask) -> None:
    """Raises if the design cannot read the task's sentences."""
    if missing := [word for word in task.start.words if design.row_of(word) is None]:
        raise HeadscopeError(
            "The task needs the word “{word}”. Add it, or choose the task again.", word=missing[0]
        )
    room = len(design.positions or range(task.longest + 1)) - (START_LABEL in design.words)
    if room < max(map(len, task.checked + task.trained)):
        raise HeadscopeError(
            "The task's sentences are longer than its {room} positions.", room=room
        )


def attempts(
    model: LoadedModel, head: int, task: HandTask, sentences: Sequence[Sentence]
) -> list[Attempt]:
    """Runs the sentences, and returns an attempt for each in which the task asks anything."""
    found = {}
    first = int(model.config.start_id is not None)
    for batch in _batches(model, task, sentences):
        weights = _weights(model.transformer, batch.ids)[:, head].cpu()
        for words, own, wanted in zip(batch.sentences, weights, batch.wanted, strict=True):
            if jobs := task.wanted(words):
                shares = (own * wanted).sum(-1)[first:].tolist()
                query = min(jobs, key=shares.__getitem__)
                most, stray = (own - wanted)[first + query].max(0)
                found[words] = Attempt(
                    words, query, jobs[query], shares[query], int(stray) - first, float(most)
                )
    return [found[words] for words in sentences if words in found]


def descend(design: Design, task: HandTask) -> Iterator[Design]:
    """Trains W_query and W_key from the design's own numbers, and yields each step's design.

    It ends when every training sentence is done well, or after MOST_STEPS.
    """
    model = model_of(design)
    transformer = Transformer(model.config, trainable(model.transformer.parameters))
    batches = _batches(model, task, task.trained)
    qkv = transformer.parameters.blocks[0].qkv.stored
    learnt = qkv.detach()[: 2 * model.config.d_head]  # the queries' rows, then the keys'
    moments = ([torch.zeros_like(learnt)], [torch.zeros_like(learnt)])
    steps = [torch.zeros(())]
    if not learnt.any(-1).view(2, -1).any(0).all():
        learnt += NUDGE * torch.randn(learnt.shape, generator=torch.Generator().manual_seed(0))
    rate = RATE * max(1, float(learnt.abs().max()) / 4)
    for _ in range(MOST_STEPS):
        scores = torch.cat([_log_shares(transformer, batch) for batch in batches])
        if scores.min().exp() >= AIM:
            return
        (gradient,) = torch.autograd.grad(-scores.mean(), qkv)
        adamw(
            [learnt], [gradient[: len(learnt)]], *moments, [], steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.9, lr=rate, weight_decay=0, eps=1e-8, maximize=False,
        )  # fmt: skip
        query, key = (
            matrix([round(x, PLACES) + 0.0 for x in row] for row in each.T.tolist())
            for each in learnt.clamp(-LARGEST, LARGEST).chunk(2)
        )
        yield replace(design, query=query, key=key)


def is_like_ours(design: Design, task: HandTask) -> bool:
    """Whether a design's W_query and W_key are, but for their size, much like our solution's."""
    ours = task.solution
    if (design.dimensions, len(design.key_names)) != (ours.dimensions, len(ours.key_names)):
        return False
    pairs = (design.query, ours.query), (design.key, ours.key)
    flat = ([torch.tensor(each).flatten() for each in pair] for pair in pairs)
    return all(torch.cosine_similarity(a, b, dim=0) >= ALIKE for a, b in flat)


def _batches(model: LoadedModel, task: HandTask, sentences: Sequence[Sentence]) -> list[_Batch]:
    """Groups sentences by length, since a head that sees the future would read any padding."""
    batches = []
    first = int(model.config.start_id is not None)
    for length, alike in groupby(sorted(sentences, key=len), key=len):
        group = list(alike)
        ids = torch.tensor([model.tokenize(" ".join(words), None).ids for words in group])
        wanted = torch.zeros(len(group), first + length, first + length)
        for n, words in enumerate(group):
            for query, keys in task.wanted(words).items():
                wanted[n, first + query, [first + key for key in keys]] = 1
        batches.append(_Batch(group, ids, wanted))
    return batches


def _weights(transformer: Transformer, ids: Tensor) -> Tensor:
    block = transformer.block(0, transformer.embed(ids))
    return transformer.attention_weights(
        0, block.query, [block.key]
    )  # [sentences, heads, tokens, tokens]


def _log_shares(transformer: Transformer, batch: _Batch) -> Tensor:
    """Returns the log of what each query with a job gives to the wanted keys.

    It is taken from the scores, since a weight that has rounded to 0 would give no gradient.
    """
    block = transformer.block(0, transformer.embed(batch.ids))
    scoring = transformer.config.scoring(0)
    has_job = batch.wanted.any(-1)
    scores = scoring.staged(block.query @ block.key.mT, Stage.CAUSAL)[:, 0][has_job]
    return (scores + batch.wanted[has_job].log()).logsumexp(-1) - scores.logsumexp(-1)
