"""The reference text, and a model's pass over it.

short.txt and long.txt are model-written. They are varied English and some code, with names and
phrases that recur, since that is what shows the heads that copy. The people, places and events in
them are invented.
"""

from collections.abc import Iterator
from functools import cached_property
from importlib.resources import files
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.hooks import NO_EDIT, Edit
from headscope.models.core.measures import LOGITS_AT_ONCE, token_losses
from headscope.models.core.network import Activations, Network
from headscope.models.errors import HeadscopeError
from headscope.models.limits import BATCH_TOKENS
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, Work

SHORT = 64  # tokens in a passage
LONG_LENGTH = 256
N_FOLDS = 4
N_RANDOM_PASSAGES = 32


class LayerPass(NamedTuple):
    """One layer's activations for a batch of passages, and the share of the work that is done."""

    rows: slice  # which passages
    layer: int
    activations: Activations
    fraction_done: float


class Passages(NamedTuple):
    """The reference text as ids, [passages, length], after the start token if the model has one."""

    short: Tensor
    long: Tensor  # none, if the model's context is short

    def folds(self, *folds: int) -> "Passages":
        """Returns the passages of some folds. Passage n is in fold n modulo N_FOLDS."""

        def select(ids: Tensor) -> Tensor:
            return ids[[n for n in range(len(ids)) if n % N_FOLDS in folds]]

        return Passages(select(self.short), select(self.long))

    @property
    def n_tokens(self) -> int:
        return self.short.numel() + self.long.numel()

    def batches(self) -> Iterator[Tensor]:
        return (ids[rows] for ids in (self.short, self.long) for rows in _batch_slices(ids))


class Reference:
    """The reference text for one model, as separate texts and as tokenized passages."""

    def __init__(self, tokenizer: Tokenizer, config: Config) -> None:
        self._tokenizer = tokenizer
        self._config = config

    @cached_property
    def texts(self) -> list[str]:
        """The reference text in parts, each of which makes sense alone."""
        if self._tokenizer.texts:
            return list(self._tokenizer.texts)
        return [*reference_text().strip().split("\n\n"), *long_texts()]

    @cached_property
    def passages(self) -> Passages:
        tokenizer = self._tokenizer
        config = self._config
        short = cut_passages(" ".join(tokenizer.texts) or reference_text(), tokenizer, config)
        if config.n_ctx <= SHORT or tokenizer.texts:
            return Passages(short, short[:0])
        texts = long_texts()
        long = [self._long_passage(texts[n:] + texts[:n]) for n in range(len(texts))]
        return Passages(short, torch.stack(long))

    @property
    def for_means(self) -> Tensor:
        """The short passages or, for a model that cannot read them, seeded random tokens."""
        try:
            return self.passages.short
        except HeadscopeError:
            config = self._config
            n_ids = min(config.vocab_size, self._tokenizer.size)
            shape = N_RANDOM_PASSAGES, min(SHORT, config.n_ctx)
            if shape[1] < 2:  # the first token is left out of every mean
                raise
            ids = torch.randint(n_ids, shape, generator=torch.Generator().manual_seed(0))
            if config.start_id is not None:
                ids[:, 0] = config.start_id
            return ids

    def _long_passage(self, texts: list[str]) -> Tensor:
        """Returns the first text's ids. Where it has too few, the next texts follow it."""
        for text in accumulate(texts, "{}\n\n{}".format):
            if len(self._tokenizer.split(text, limit=0)[0]) > LONG_LENGTH:
                break
        return cut_passages(text, self._tokenizer, self._config, LONG_LENGTH, min_passages=1)[0]


def reference_text() -> str:
    return _read_resource("short.txt")


def long_texts() -> list[str]:
    return _read_resource("long.txt").strip().split("\n=====\n")


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def cut_passages(
    text: str,
    tokenizer: Tokenizer,
    config: Config,
    length: int = SHORT,
    min_passages: int = N_FOLDS,
) -> Tensor:
    """Returns [passages, length]: a text's ids in rows, each after any start token."""
    step = min(length, config.n_ctx)
    if config.start_id is not None:
        step -= 1
    ids = torch.tensor(tokenizer.split(text, limit=0)[0], dtype=torch.long)
    if config.n_ctx < 4 or len(ids) < min_passages * step:
        raise HeadscopeError(
            "This model reads too little of the reference text for rules or scores."
        )
    rows = ids[: len(ids) // step * step].view(-1, step)
    if config.start_id is None:
        return rows
    return torch.cat([torch.full((len(rows), 1), config.start_id), rows], dim=1)


def _batch_slices(passages: Tensor) -> list[slice]:
    batch_size = max(1, BATCH_TOKENS // passages.shape[1])
    return [slice(first, first + batch_size) for first in range(0, len(passages), batch_size)]


def run_passages(network: Network, passages: Tensor, edit: Edit = NO_EDIT) -> Iterator[LayerPass]:
    """Runs the passages a few at a time, and yields every layer's activations."""
    n_layers = network.config.n_layers
    for rows in _batch_slices(passages):
        ids = passages[rows].to(network.device)
        for layer, activations in enumerate(network.run(ids, edit)):
            fraction_done = (rows.start + len(ids) * (layer + 1) / n_layers) / len(passages)
            yield LayerPass(rows, layer, activations, fraction_done)


def passage_losses(network: Network, passages: Tensor, edit: Edit = NO_EDIT) -> Work[Tensor]:
    """Returns [passages, length - 1]: the loss on each token after the first, in nats."""
    outputs = []
    losses = []
    progress = Progress(Message("Scoring the reference text"))
    for _, layer, activations, _ in run_passages(network, passages, edit):
        if layer == network.config.n_layers - 1:
            outputs.append(activations.output[:, :-1].flatten(0, 1))
        yield progress
    residuals = torch.cat(outputs)
    next_ids = passages[:, 1:].flatten()
    for rows, ids in zip(
        residuals.split(LOGITS_AT_ONCE), next_ids.split(LOGITS_AT_ONCE), strict=True
    ):
        logits = network.logits(rows)
        losses.append(token_losses(logits, ids).cpu())
        yield progress
    return torch.cat(losses).view(len(passages), -1)
