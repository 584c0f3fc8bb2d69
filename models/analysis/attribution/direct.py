"""What each head and each MLP writes straight into the metric."""

import torch
from torch import Tensor

from headscope.models.analysis.metric import Metric, TokenSet
from headscope.models.core import frozen
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.runs.trace import Array, Trace, as_array


@default_torch_settings()
def direct_effects(
    trace: Trace,
    target: TokenSet,
    against: TokenSet | None = None,
    position: int = -1,
    *,
    mlps: bool = False,
) -> Array:
    """Returns [L, H]: each head's direct share of the metric, with the final norm's scale frozen.

    With `mlps`, one more column has each layer's MLP. For a set, this is a local linear split:
    each member counts by its share of the set's chance.
    """
    effects = direct_shares(trace, Metric.of(trace, target, against, position))
    return effects if mlps else effects[:, :-1].copy()


def direct_shares(trace: Trace, metric: Metric) -> Array:
    """Returns [L, H + 1]: the direct share of the metric of each layer's heads, then its MLP."""
    at = metric.position
    norm = trace.model.transformer.parameters.final_norm
    last = trace.final_resid(at)
    direction = frozen.back_through(trace.model.config, norm, metric.direction(last), last)
    layers = range(len(trace.layers))
    return as_array(torch.stack([writes_along(trace, n, direction, at)[:-1] for n in layers]))


def writes_along(trace: Trace, layer: int, directions: Tensor, first: int) -> Tensor:
    """Returns [H + 2]: what a layer's heads, MLP and output bias write along some directions.

    `directions` is [tokens, width], one for each token from `first` on. The result sums over them.
    """
    block = trace.model.transformer.parameters.blocks[layer]
    span = (first, first + len(directions))
    context = trace.layers[layer].read(lambda page: page.context[0], *span)  # [heads, tokens, d]
    inner = directions
    if block.output_norm:
        joined = trace.attention_output(layer, *span)
        inner = frozen.back_through(trace.model.config, block.output_norm, directions, joined)
    read = (inner @ block.output.matrix).unflatten(-1, (len(context), -1))
    heads = (read.transpose(0, 1) * context).sum((1, 2))
    zero = heads.new_zeros(())
    bias = zero if block.output.bias is None else (inner @ block.output.bias).sum()
    # The trace keeps no MLP output, so it is found as the rest of what the block added.
    added = (directions * (trace.resid(layer + 1, *span) - trace.resid(layer, *span))).sum()
    return torch.cat(
        [heads, torch.stack([added - heads.sum() - bias if block.mlp else zero, bias])]
    )
