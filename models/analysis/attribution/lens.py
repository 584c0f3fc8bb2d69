"""The logit lens: what the model would predict from one token's vector at each layer."""

import torch
from torch import Tensor

from headscope.models.core import frozen
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.runs.trace import Array, Trace, as_array, check_trace


@default_torch_settings()
def logit_lens(trace: Trace, position: int = -1) -> Array:
    """Returns [L + 1, V]: the logits if the model stopped early. Row n reads `residual(n)`."""
    check_trace(trace)
    transformer = trace.model.transformer
    return as_array(transformer.logits(streams(trace, position)))


def streams(trace: Trace, position: int) -> Tensor:
    """Returns [L + 1, width]: one token's vector entering each layer, and leaving the last."""
    at = trace.tokens.position(position)
    return torch.cat([trace.resid(n, at, at + 1) for n in range(len(trace.layers) + 1)])


def intake(trace: Trace, layer: int, position: int) -> Array:
    """Returns [position + 1]: the length of what a layer's heads together write from each token.

    A zeroed head writes nothing, and a head's mean comes from no token of this text.
    """
    transformer = trace.model.transformer
    config = trace.model.config
    weights = trace.layer_attention(layer, position, position + 1)  # [heads, 1, keys]
    weights = trace.masking.passed_on(layer, weights, position)
    values = trace.layers[layer].read(lambda page: page.value[0], 0, position + 1)
    parts = weights.mT * values.repeat_interleave(
        config.heads_per_kv, dim=0
    )  # [heads, keys, value_width]
    output = transformer.parameters.blocks[layer].output
    written = output(parts.transpose(0, 1).flatten(1))  # [keys, width]
    written = written if output.bias is None else written - output.bias
    if norm := transformer.parameters.blocks[layer].output_norm:
        written = frozen.through(
            config, norm, written, trace.attention_output(layer, position, position + 1)
        )
    return as_array(written.norm(dim=-1))
