"""The logit lens: what the model would predict from the residual stream at each layer."""

import torch
from torch import Tensor

from headscope.models.core.frozen_norm import frozen_norm
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.runs.trace import Array, Trace, as_array, check_trace


@default_torch_settings()
def logit_lens(trace: Trace, position: int = -1) -> Array:
    """Returns [L + 1, V]: the logits if the model stopped early. Row n reads `residual(n)`."""
    check_trace(trace)
    transformer = trace.model.transformer
    return as_array(transformer.logits(_residuals(trace, position)))


def _residuals(trace: Trace, position: int) -> Tensor:
    """Returns [L + 1, d_model]: one token's residual entering each layer, and leaving the last."""
    position = trace.tokens.position(position)
    layers = range(len(trace.layers) + 1)
    return torch.cat([trace.resid(layer, position, position + 1) for layer in layers])


def contribution_norms(trace: Trace, layer: int, position: int) -> Array:
    """Returns [position + 1]: the norm of what each token contributes to the attention output.

    That is summed over the layer's heads first. A zeroed head contributes nothing, nor does one
    that only rests on the token. A head's mean comes from no token of this text.
    """
    config = trace.model.config
    block = trace.model.transformer.parameters.blocks[layer]
    weights = trace.layer_attention(layer, position, position + 1)  # [heads, 1, keys]
    weights = trace.masking.masked_values(layer, weights, position)
    weights = weights * ~trace.sinks(layer)[:, None, : position + 1]
    values = trace.layers[layer].read(lambda page: page.value[0], 0, position + 1)
    values = values.repeat_interleave(config.heads_per_kv, dim=0)
    weighted_values = weights.mT * values  # [heads, keys, d_value]
    outputs = block.output(weighted_values.transpose(0, 1).flatten(1))  # [keys, d_model]
    if block.output.bias is not None:
        outputs = outputs - block.output.bias
    if block.output_norm:
        attention_output = trace.attention_output(layer, position, position + 1)
        outputs = frozen_norm(config, block.output_norm, outputs, attention_output)
    return as_array(outputs.norm(dim=-1))
