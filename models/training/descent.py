"""Gradient descent, through the same forward pass that every other model runs."""

import math
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from headscope.models.core.config import Config
from headscope.models.core.hooks import NO_EDIT, Edit
from headscope.models.core.measures import token_losses
from headscope.models.core.parameters import Block, Linear, Norm, Parameters, tensors_in, trainable
from headscope.models.core.torch_defaults import default_torch_settings, differentiating
from headscope.models.core.transformer import Transformer
from headscope.models.tokenizers.words import START, WordTokenizer
from headscope.models.training.recipe import Recipe
from headscope.models.training.tasks import LENGTH, TASKS, TrainingTask

WIDTH = 32
BATCH = 32
RATE = 0.01
EVERY_WORD = 0.2  # the weight of the loss on all words, so that it does not guess wildly at them
LEARNT = 0.2  # the loss, in nats, below which the task counts as learnt
THRIFT = 0.3


class Batch(NamedTuple):
    """Some texts of a training task, and the questions that are scored in them."""

    ids: Tensor  # [texts, tokens]
    rows: Tensor  # [questions] each one's text,
    queries: Tensor  # the token whose next one is scored,
    keys: Tensor  # and the token that tells it

    @classmethod
    def drawn(
        cls,
        task: TrainingTask,
        tokenizer: WordTokenizer,
        random: Random,
        count: int,
        *,
        test: bool = False,
    ) -> "Batch":
        texts = [task.draw(random) for _ in range(count)]
        ids = [[START, *map(tokenizer.id_of, text.words)] for text in texts]
        asked = [
            (n, query + 1, key + 1)
            for n, text in enumerate(texts)
            for query, key in text.asked[: text.tested if test else None]
        ]
        return cls(torch.tensor(ids, device="cpu"), *torch.tensor(asked, device="cpu").T)

    def accuracy(self, transformer: Transformer, edit: Edit = NO_EDIT) -> float:
        *_, last = transformer.blocks(transformer.embed(self.ids), edit=edit)
        logits = transformer.logits(last.output[self.rows, self.queries])
        return float((logits.argmax(-1) == self.ids[self.rows, self.queries + 1]).float().mean())


class Descent:
    """Trains one tiny model, a step at a time, on fresh texts of its task."""

    def __init__(self, recipe: Recipe, tokenizer: WordTokenizer) -> None:
        self._task = TASKS[recipe.task]
        self._tokenizer = tokenizer
        self._random = Random(f"training {recipe.seed}")
        config = _config(recipe, tokenizer.size)
        with differentiating(), default_torch_settings():
            parameters = trainable(_untrained(config, recipe.seed))
        self.transformer = Transformer(config, parameters)
        self._tensors = list(tensors_in(parameters))
        with differentiating():
            self._moments = [list(map(torch.zeros_like, self._tensors)) for _ in range(2)]
            self._counts = [each.new_zeros(()) for each in self._tensors]

    def step(self) -> None:
        """Nudge every number the way that makes the answers in some fresh texts likelier."""
        with differentiating(), default_torch_settings():
            batch = Batch.drawn(self._task, self._tokenizer, self._random, BATCH)
            logits = self.transformer.forward(batch.ids)[:, :-1].flatten(0, 1)
            losses = token_losses(logits, batch.ids[:, 1:].flatten())
            asked = losses.view(BATCH, -1)[batch.rows, batch.queries].mean()
            loss = asked + EVERY_WORD * losses.mean()
            if asked < LEARNT:
                loss = loss + THRIFT * self._spending()
            self._descend(list(torch.autograd.grad(loss, self._tensors)))

    @torch.no_grad()
    def _descend(self, gradients: list[Tensor]) -> None:
        """Takes one AdamW step, without the class, which would slowly import torch's compiler."""
        first, second = self._moments
        adamw(
            self._tensors, gradients, first, second, [], self._counts, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.999, lr=RATE, weight_decay=0.01, eps=1e-8, maximize=False,
        )  # fmt: skip

    def _spending(self) -> Tensor:
        """A penalty that favours one head doing a job over two, so a mask shows what it does."""
        outputs = map(self.transformer.output_matrices, range(self.transformer.config.n_layers))
        return torch.cat([each.flatten(1).norm(dim=1) for each in outputs]).sqrt().sum()


def _config(recipe: Recipe, vocabulary: int) -> Config:
    """Returns the config of a tiny model, which has attention and no MLPs."""
    return Config(
        n_layers=recipe.layers,
        n_heads=recipe.heads,
        n_kv_heads=recipe.heads,
        d_model=WIDTH,
        d_head=recipe.width,
        d_value=max(WIDTH // recipe.heads, 8),
        d_mlp=0,
        vocab_size=vocabulary,
        n_ctx=LENGTH + 1,
        start_id=START,
        tied=False,
    )


def _untrained(config: Config, seed: int) -> Parameters:
    random = torch.Generator().manual_seed(seed)

    def noise(rows: int, columns: int, size: float | None = None) -> Tensor:
        """Draws a random matrix, by default at the scale that torch gives a linear layer."""
        drawn = torch.randn(rows, columns, generator=random, device="cpu")
        return drawn * (size or 1 / math.sqrt(3 * columns))

    def norm() -> Norm:
        return Norm(torch.ones(WIDTH, device="cpu"), torch.zeros(WIDTH, device="cpu"))

    def block() -> Block:
        qkv = sum(config.qkv_sizes)
        joined = config.n_heads * config.d_value
        return Block(norm(), Linear(noise(qkv, WIDTH)), Linear(noise(WIDTH, joined)), mlp=None)

    return Parameters(
        token_embedding=noise(config.vocab_size, WIDTH, 1.0),
        position_embedding=noise(config.n_ctx, WIDTH, 1.0),
        blocks=tuple(block() for _ in range(config.n_layers)),
        final_norm=norm(),
        unembedding=Linear(noise(config.vocab_size, WIDTH)),
    )
