"""What each head writes straight into the metric."""

import torch
from torch import Tensor

from headscope.models.analysis.metric import Metric, Token
from headscope.models.core.transformer import Transformer
from headscope.models.runs.trace import Array, Trace, as_array


def direct_effects(
    trace: Trace, target: Token, against: Token | None = None, position: int = -1
) -> Array:
    """[L, H] each head's direct share of the metric, with the final norm's scale frozen."""
    metric = Metric.of(trace, target, against, position)
    transformer, at = trace.model.transformer, metric.position
    direction = through_final_norm(transformer, metric.direction, trace.last_stream(at)[0])
    effects = []
    for layer in trace.layers:
        context = layer.read(lambda page: page.context[0], at, at + 1)[:, 0]  # [heads, value_width]
        effects.append(((direction @ transformer.outputs(layer.number)) * context).sum(-1))
    return as_array(torch.stack(effects))


def head_output(trace: Trace, layer: int, head: int, position: int) -> Tensor:
    """[width] what one head adds to the stream, as the output matrix would read it."""
    transformer = trace.model.transformer
    context = trace.layers[layer].read(lambda page: page.context[0, head], position, position + 1)
    written = transformer.outputs(layer)[head] @ context[0]
    if (norm := transformer.parameters.final_norm) is None:
        return written
    spread = _spread(transformer, trace.last_stream(position)[0])
    return _centred(transformer, written) * norm.scale / spread


def through_final_norm(transformer: Transformer, direction: Tensor, stream: Tensor) -> Tensor:
    """With its divisor frozen the norm is linear, so a direction can be carried back through it."""
    if (norm := transformer.parameters.final_norm) is None:
        return direction
    return _centred(transformer, direction * norm.scale) / _spread(transformer, stream)


def _centred(transformer: Transformer, x: Tensor) -> Tensor:
    return x - x.mean() if transformer.config.norm == "layer" else x


def _spread(transformer: Transformer, stream: Tensor) -> Tensor:
    return (_centred(transformer, stream).square().mean() + transformer.config.epsilon).sqrt()
