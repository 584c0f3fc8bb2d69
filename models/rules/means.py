"""Each head's mean context vector and value, and each MLP's mean output, over the short passages.

A mean over the user's own text would leak later tokens into earlier ones.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.hooks import Edit
from headscope.models.core.network import Network
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.passages import run_passages
from headscope.models.work import Progress, Work


class Means(NamedTuple):
    """The mean activations that a "mean" mask puts in the place of a head, a value or an MLP."""

    heads: Tensor  # [layers, heads, d_value]
    values: Tensor  # [layers, heads, d_value]
    mlps: Tensor  # [layers, d_model]


class _MlpSums(Edit):
    """An edit that sums each passage's mean MLP output, leaving out the start token."""

    def __init__(self, config: Config) -> None:
        self.mlps = torch.zeros(config.n_layers, config.d_model)

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        self.mlps[layer] += output[:, 1:].mean(1).sum(0).cpu()
        return output


def measure_means(network: Network, cache: MeasurementCache) -> Work[Means]:
    passages = cache.reference.for_means

    def measure() -> Work[object]:
        config = network.config
        heads, values = torch.zeros(2, config.n_layers, config.n_heads, config.d_value)
        sums = _MlpSums(config)
        for _, layer, activations, fraction in run_passages(network, passages, sums):
            heads[layer] += activations.context[:, :, 1:].mean(2).sum(0).cpu()
            kv_values = activations.value[:, :, 1:].mean(2).sum(0).cpu()
            values[layer] += kv_values.repeat_interleave(config.heads_per_kv, dim=0)
            yield Progress(Message("Measuring each head's mean"), fraction)
        return [(total / len(passages)).tolist() for total in (heads, values, sums.mlps)]

    cached = yield from cache.cached("means-3", measure)
    return Means(*(torch.tensor(means, device=network.device) for means in cached))
