"""About how long work takes on this machine."""

import timeit
from functools import cached_property

import torch

from headscope.models.core.network import Network
from headscope.models.rules.passages import LONG_LENGTH


class SpeedEstimate:
    """Estimates how long a model takes on this machine, from the timing of one block."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def of_pass(self, n_tokens: int) -> float:
        """Estimates the seconds for a text of `n_tokens` tokens, run as one of a large batch."""
        config = self._network.config
        attention_cost = n_tokens / (6 * config.d_model)  # as a share of the matrix products'
        return config.n_layers * n_tokens * (1 + attention_cost) * self._per_token

    def of_rerun(self, n_tokens: int, n_past: int = 0, layer_share: float = 1.0) -> float:
        """The same for a run that differs from another only in its last tokens and layers."""
        resumed = self.of_pass(n_tokens - n_past) * layer_share
        if not self._network.can_resume:
            return (self.of_pass(n_tokens) + 2 * resumed) / 3  # it spares only the linear layers
        return resumed

    def corpus_seconds(self, n_tokens: int) -> float:
        """Estimates the seconds to run this many tokens, cut into long passages."""
        return self.of_pass(LONG_LENGTH) * n_tokens / LONG_LENGTH

    @cached_property
    def _per_token(self) -> float:
        """The measured seconds that one block takes for each token."""
        network = self._network
        n_layers = 1 if network.can_resume else network.config.n_layers
        ids = torch.zeros(8, min(16, network.config.n_ctx), dtype=torch.long)

        def run() -> None:
            *_, last = network.run(ids, stop=n_layers)
            last.output.cpu()

        times = timeit.repeat(run, number=1, repeat=3 if n_layers == 1 else 1)
        return min(times) / (ids.numel() * n_layers)
