"""Each head's mean context vector over the reference text.

A mean over the user's own text would leak later tokens into earlier ones.
"""

import torch
from torch import Tensor

from headscope.models.core.transformer import Transformer
from headscope.models.rules.cache import Cache
from headscope.models.rules.passages import visit
from headscope.models.work import Progress, Work


def measure_means(transformer: Transformer, cache: Cache) -> Work[Tensor]:
    """[layers, heads, value_width]. The start token is not text, so it is left out."""

    def measure() -> Work[object]:
        config = transformer.config
        sums = torch.zeros(config.layers, config.heads, config.value_width)
        for _, layer, activations, done in visit(transformer, cache.passages):
            sums[layer] += activations.context[:, :, 1:].mean(2).sum(0).cpu()
            yield Progress("Measuring each head's mean", done)
        return (sums / len(cache.passages)).tolist()

    return torch.tensor((yield from cache.kept("means-1", measure)), device=transformer.device)
