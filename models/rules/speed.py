"""About how long work takes on this machine."""

import timeit
from functools import cached_property

import torch

from headscope.models.core.transformer import Transformer
from headscope.models.rules.passages import LONG_LENGTH


class SpeedEstimate:
    """Estimates how long a model takes on this machine, from the timing of one block."""

    def __init__(self, transformer: Transformer) -> None:
        self._transformer = transformer

    def of_pass(self, n_tokens: int) -> float:
        """Estimates the seconds for a text of `n_tokens` tokens, run as one of a large batch."""
        config = self._transformer.config
        attention_cost = n_tokens / (6 * config.d_model)  # as a share of the matrix products'
        return config.n_layers * n_tokens * (1 + attention_cost) * self._per_token

    def corpus_seconds(self, n_tokens: int) -> float:
        """Estimates the seconds to run this many tokens, cut into long passages."""
        return self.of_pass(LONG_LENGTH) * n_tokens / LONG_LENGTH

    @cached_property
    def _per_token(self) -> float:
        """The measured seconds that one block takes for each token."""
        transformer = self._transformer
        batch_size = 8
        length = 16
        x = torch.ones(batch_size, length, transformer.config.d_model, device=transformer.device)
        times = timeit.repeat(lambda: transformer.block(0, x).output.cpu(), number=1, repeat=3)
        return min(times) / (batch_size * length)
