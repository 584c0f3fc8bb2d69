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
from headscope.models.core.torch_defaults import default_torch_settings, gradients_enabled
from headscope.models.core.transformer import Transformer
from headscope.models.tokenizers.words import START, WordTokenizer
from headscope.models.training.recipe import Recipe
from headscope.models.training.tasks import TASKS, TEXT_LENGTH, TrainingTask

D_MODEL = 32
BATCH_SIZE = 32
LEARNING_RATE = 0.01
ALL_TOKENS_WEIGHT = 0.2  # of the loss on all tokens, which keeps the model from guessing wildly
LEARNED_LOSS = 0.2  # in nats; below it the task counts as learned, and the sparsity penalty applies
SPARSITY_WEIGHT = 0.3


class Batch(NamedTuple):
    """Some texts of a training task, and the questions that are scored in them."""

    ids: Tensor  # [texts, tokens]
    rows: Tensor  # [questions] the index of each one's text
    queries: Tensor  # [questions] the position whose next token is scored
    keys: Tensor  # [questions] the position of the token that determines the answer

    @classmethod
    def sample(
        cls,
        task: TrainingTask,
        tokenizer: WordTokenizer,
        rng: Random,
        count: int,
        *,
        test: bool = False,
    ) -> "Batch":
        texts = [task.draw_text(rng) for _ in range(count)]
        ids = [[START, *map(tokenizer.id_of, text.words)] for text in texts]
        questions = []
        for row, text in enumerate(texts):
            scored = text.questions[: text.n_tested] if test else text.questions
            questions += [(row, query + 1, key + 1) for query, key in scored]  # after START
        rows, queries, keys = torch.tensor(questions, device="cpu").T
        return cls(torch.tensor(ids, device="cpu"), rows, queries, keys)

    def accuracy(self, transformer: Transformer, edit: Edit = NO_EDIT) -> float:
        *_, last = transformer.blocks(transformer.embed(self.ids), edit=edit)
        logits = transformer.logits(last.output[self.rows, self.queries])
        answers = self.ids[self.rows, self.queries + 1]
        return float((logits.argmax(-1) == answers).float().mean())


class Trainer:
    """Trains one tiny model, a step at a time, on fresh texts of its task."""

    def __init__(self, recipe: Recipe, tokenizer: WordTokenizer) -> None:
        self._task = TASKS[recipe.task]
        self._tokenizer = tokenizer
        self._rng = Random(f"training {recipe.seed}")
        config = _config(recipe, tokenizer.size)
        with gradients_enabled(), default_torch_settings():
            parameters = trainable(_initial_parameters(config, recipe.seed))
        self.transformer = Transformer(config, parameters)
        self._tensors = list(tensors_in(parameters))
        with gradients_enabled():
            self._exp_avgs = [torch.zeros_like(tensor) for tensor in self._tensors]
            self._exp_avg_sqs = [torch.zeros_like(tensor) for tensor in self._tensors]
            self._step_counts = [tensor.new_zeros(()) for tensor in self._tensors]

    def step(self) -> None:
        """Takes one step of gradient descent on a fresh batch."""
        with gradients_enabled(), default_torch_settings():
            batch = Batch.sample(self._task, self._tokenizer, self._rng, BATCH_SIZE)
            logits = self.transformer.forward(batch.ids)[:, :-1].flatten(0, 1)
            losses = token_losses(logits, batch.ids[:, 1:].flatten())
            answer_loss = losses.view(BATCH_SIZE, -1)[batch.rows, batch.queries].mean()
            loss = answer_loss + ALL_TOKENS_WEIGHT * losses.mean()
            if answer_loss < LEARNED_LOSS:
                loss = loss + SPARSITY_WEIGHT * self._head_sparsity_penalty()
            self._adamw_step(list(torch.autograd.grad(loss, self._tensors)))

    @torch.no_grad()
    def _adamw_step(self, gradients: list[Tensor]) -> None:
        """Takes one AdamW step, without the class, which would slowly import torch's compiler."""
        adamw(
            self._tensors, gradients, self._exp_avgs, self._exp_avg_sqs, [], self._step_counts,
            fused=True, amsgrad=False, maximize=False,
            lr=LEARNING_RATE, beta1=0.9, beta2=0.999, weight_decay=0.01, eps=1e-8,
        )  # fmt: skip

    def _head_sparsity_penalty(self) -> Tensor:
        """A penalty that favours one head doing a job over two, so a mask shows what it does."""
        matrices = map(self.transformer.output_matrices, range(self.transformer.config.n_layers))
        head_norms = torch.cat([matrix.flatten(1).norm(dim=1) for matrix in matrices])
        return head_norms.sqrt().sum()


def _config(recipe: Recipe, vocab_size: int) -> Config:
    """Returns the config of a tiny model, which has attention and no MLPs."""
    return Config(
        n_layers=recipe.layers,
        n_heads=recipe.heads,
        n_kv_heads=recipe.heads,
        d_model=D_MODEL,
        d_head=recipe.width,
        d_value=max(D_MODEL // recipe.heads, 8),
        d_mlp=0,
        vocab_size=vocab_size,
        n_ctx=TEXT_LENGTH + 1,
        start_id=START,
        tied=False,
    )


def _initial_parameters(config: Config, seed: int) -> Parameters:
    generator = torch.Generator().manual_seed(seed)

    def randn(rows: int, columns: int, std: float | None = None) -> Tensor:
        """Draws a random matrix, by default at the scale that torch gives a linear layer."""
        matrix = torch.randn(rows, columns, generator=generator, device="cpu")
        return matrix * (std or 1 / math.sqrt(3 * columns))

    def norm() -> Norm:
        return Norm(torch.ones(D_MODEL, device="cpu"), torch.zeros(D_MODEL, device="cpu"))

    def block() -> Block:
        qkv = Linear(randn(sum(config.qkv_sizes), D_MODEL))
        output = Linear(randn(D_MODEL, config.n_heads * config.d_value))
        return Block(norm(), qkv, output, mlp=None)

    return Parameters(
        token_embedding=randn(config.vocab_size, D_MODEL, 1.0),
        position_embedding=randn(config.n_ctx, D_MODEL, 1.0),
        blocks=tuple(block() for _ in range(config.n_layers)),
        final_norm=norm(),
        unembedding=Linear(randn(config.vocab_size, D_MODEL)),
    )
