"""Tests a hand-made head on a task, and trains it on that task, through the real forward pass."""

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
from headscope.models.designs.design import MAX_MAGNITUDE, Design, Matrix, matrix
from headscope.models.designs.tasks import ENOUGH, HandTask, Sentence
from headscope.models.errors import HeadscopeError
from headscope.models.hand import model_of
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.labels import START_LABEL

LEARNING_RATE = 0.01  # slow enough to watch; large numbers take larger steps
MAX_STEPS = 600
TARGET_SHARE = 0.9  # a little over PASSING_SHARE, so that the test sentences pass too
INIT_NOISE = 0.05  # a column that is 0 in both matrices gets no gradient, so noise is added first
DECIMALS = 2  # trained numbers are rounded to this many
MIN_COSINE_SIMILARITY = 0.9  # for two designs' matrices to count as much the same


class Attempt(NamedTuple):
    """How a head did on one sentence, at the word where it did worst."""

    words: Sentence
    query: int
    target_key: list[int]  # the positions that the query must attend to
    share: float  # of the query's attention that went to those
    distractor: int  # the other position that got the most attention; -1 is the start token
    distractor_share: float

    @property
    def passes(self) -> bool:
        return self.share >= ENOUGH


class _Batch(NamedTuple):
    """Sentences of one length, with the attention that the task asks for in them."""

    sentences: list[Sentence]
    ids: Tensor  # [sentences, tokens]
    targets: Tensor  # [sentences, tokens, tokens] 1 where a query must attend to a key


def check_fits(design: Design, task: HandTask) -> None:
    """Raises if the design cannot read the task's sentences."""
    if missing := [word for word in task.start.words if design.row_of(word) is None]:
        raise HeadscopeError(
            "The task needs the word “{word}”. Add it, or choose the task again.", word=missing[0]
        )
    room = len(design.positions) if design.positions else task.max_words + 1
    if START_LABEL in design.words:
        room -= 1
    if room < max(map(len, task.test_sentences + task.training_sentences)):
        raise HeadscopeError(
            "The task's sentences are longer than its {room} positions.", room=room
        )


def attempts(
    model: LoadedModel, head: int, task: HandTask, sentences: Sequence[Sentence]
) -> list[Attempt]:
    """Runs the sentences, and returns an attempt for each in which the task asks anything."""
    by_sentence = {}
    offset = _first_word_position(model)
    for batch in _batches(model, task, sentences):
        batch_weights = _attention_weights(model.transformer, batch.ids)[:, head].cpu()
        for words, weights, targets in zip(
            batch.sentences, batch_weights, batch.targets, strict=True
        ):
            if target_keys := task.target_keys(words):
                shares = (weights * targets).sum(-1)[offset:].tolist()
                query = min(target_keys, key=shares.__getitem__)
                # Subtracting 1 at each target leaves the maximum to the other keys.
                top_weight, top_key = (weights - targets)[offset + query].max(0)
                by_sentence[words] = Attempt(
                    words,
                    query,
                    target_keys[query],
                    shares[query],
                    int(top_key) - offset,
                    float(top_weight),
                )
    return [by_sentence[words] for words in sentences if words in by_sentence]


def train_design(design: Design, task: HandTask) -> Iterator[Design]:
    """Trains W_query and W_key from the design's own numbers, and yields each step's design.

    It ends when every training sentence is done well, or after MAX_STEPS.
    """
    model = model_of(design)
    transformer = Transformer(model.config, trainable(model.transformer.parameters))
    batches = _batches(model, task, task.training_sentences)
    qkv = transformer.parameters.blocks[0].qkv.stored
    qk = qkv.detach()[: 2 * model.config.d_head]  # the queries' rows, then the keys'
    exp_avgs = [torch.zeros_like(qk)]
    exp_avg_sqs = [torch.zeros_like(qk)]
    step_counts = [torch.zeros(())]
    is_dimension_used = qk.any(-1).view(2, -1).any(0)  # [d_head] by the query or by the key
    if not is_dimension_used.all():
        qk += INIT_NOISE * torch.randn(qk.shape, generator=torch.Generator().manual_seed(0))
    learning_rate = LEARNING_RATE * max(1, float(qk.abs().max()) / 4)
    for _ in range(MAX_STEPS):
        log_shares = torch.cat([_log_shares(transformer, batch) for batch in batches])
        if log_shares.min().exp() >= TARGET_SHARE:
            return
        (gradient,) = torch.autograd.grad(-log_shares.mean(), qkv)
        adamw(
            [qk], [gradient[: len(qk)]], exp_avgs, exp_avg_sqs, [], step_counts,
            fused=True, amsgrad=False, maximize=False,
            lr=learning_rate, beta1=0.9, beta2=0.9, weight_decay=0, eps=1e-8,
        )  # fmt: skip
        query, key = qk.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE).chunk(2)
        yield replace(design, query=_rounded(query.T), key=_rounded(key.T))


def is_like_ours(design: Design, task: HandTask) -> bool:
    """Whether a design's W_query and W_key are, up to their scale, much like the solution's."""
    solution = task.solution
    if design.dimensions != solution.dimensions or len(design.key_names) != len(solution.key_names):
        return False
    return _are_similar(design.query, solution.query) and _are_similar(design.key, solution.key)


def _are_similar(a: Matrix, b: Matrix) -> bool:
    cosine = torch.cosine_similarity(torch.tensor(a).flatten(), torch.tensor(b).flatten(), dim=0)
    return bool(cosine >= MIN_COSINE_SIMILARITY)


def _rounded(weights: Tensor) -> Matrix:
    # Adding 0.0 turns -0.0 into 0.0.
    return matrix([round(weight, DECIMALS) + 0.0 for weight in row] for row in weights.tolist())


def _first_word_position(model: LoadedModel) -> int:
    return 0 if model.config.start_id is None else 1


def _batches(model: LoadedModel, task: HandTask, sentences: Sequence[Sentence]) -> list[_Batch]:
    """Groups sentences by length, since a head that sees the future would read any padding."""
    batches = []
    offset = _first_word_position(model)
    for length, same_length in groupby(sorted(sentences, key=len), key=len):
        group = list(same_length)
        ids = torch.tensor([model.tokenize(" ".join(words), None).ids for words in group])
        targets = torch.zeros(len(group), offset + length, offset + length)
        for row, words in enumerate(group):
            for query, keys in task.target_keys(words).items():
                targets[row, offset + query, [offset + key for key in keys]] = 1
        batches.append(_Batch(group, ids, targets))
    return batches


def _attention_weights(transformer: Transformer, ids: Tensor) -> Tensor:
    """Returns [sentences, n_heads, tokens, tokens]: the weights of the model's one layer."""
    block = transformer.block(0, transformer.embed(ids))
    return transformer.attention_weights(0, block.query, [block.key])


def _log_shares(transformer: Transformer, batch: _Batch) -> Tensor:
    """Returns the log of the attention that each scored query gives to its target keys.

    It is taken from the scores, since a weight that has rounded to 0 would give no gradient.
    """
    block = transformer.block(0, transformer.embed(batch.ids))
    scoring = transformer.config.scoring(0)
    is_scored = batch.targets.any(-1)
    scores = scoring.at_stage(block.query @ block.key.mT, Stage.CAUSAL)[:, 0][is_scored]
    return (scores + batch.targets[is_scored].log()).logsumexp(-1) - scores.logsumexp(-1)
