"""Direct logit attribution: what each head's and each MLP's output adds to the metric."""

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.metric import Metric
from headscope.models.core.frozen_norm import pull_back_direction
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import warn
from headscope.models.runs.trace import Array, Trace, as_array

FIRST_TOKEN_ONLY = Message("Direct effects and the lens are about an answer's first token alone.")
SAME_FIRST_TOKEN = Message("The answer and its rival begin with the same token.")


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
    each member counts by its share of the set's probability. Of a long answer, only the first token
    counts.
    """
    metric = Metric.of(trace, target, against, position)
    if metric.is_long:
        warn(FIRST_TOKEN_ONLY, SAME_FIRST_TOKEN if metric.of_first_tokens.overlap else "")
    effects = direct_attribution(trace, metric)
    return effects if mlps else effects[:, :-1].copy()


def direct_attribution(trace: Trace, metric: Metric) -> Array:
    """Returns [L, H + 1]: the direct share of the metric of each layer's heads, then its MLP."""
    position = metric.position
    norm = trace.model.transformer.parameters.final_norm
    residual = trace.final_resid(position)
    direction = pull_back_direction(trace.model.config, norm, metric.direction(residual), residual)
    rows = [
        project_layer_outputs(trace, layer, direction, position)[:-1]  # without the bias
        for layer in range(len(trace.layers))
    ]
    return as_array(torch.stack(rows))


def project_layer_outputs(trace: Trace, layer: int, directions: Tensor, first: int) -> Tensor:
    """Returns [H + 2]: what a layer's heads, MLP and output bias add along some directions.

    `directions` is [tokens, d_model], one for each token from `first` on. The result sums over
    those tokens.
    """
    config = trace.model.config
    block = trace.model.transformer.parameters.blocks[layer]
    stop = first + len(directions)
    context = trace.layers[layer].read(lambda page: page.context[0], first, stop)  # [H, tokens, d]
    before_norm = directions
    if block.output_norm:
        attention_output = trace.attention_output(layer, first, stop)
        before_norm = pull_back_direction(config, block.output_norm, directions, attention_output)
    head_directions = (before_norm @ block.output.matrix).unflatten(-1, (len(context), -1))
    heads = (head_directions.transpose(0, 1) * context).sum((1, 2))
    zero = heads.new_zeros(())
    bias = zero if block.output.bias is None else (before_norm @ block.output.bias).sum()
    # The trace keeps no MLP output, so it is found as the rest of what the block added.
    block_change = trace.resid(layer + 1, first, stop) - trace.resid(layer, first, stop)
    total = (directions * block_change).sum()
    mlp = total - heads.sum() - bias if block.mlp else zero
    return torch.cat([heads, torch.stack([mlp, bias])])
