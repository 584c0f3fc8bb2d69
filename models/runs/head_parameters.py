"""The slices of a model's parameters that belong to one head."""

from torch import Tensor

from headscope.models.core.rotation import rotary_frequencies
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head


def extract_head_parameters(transformer: Transformer, head: Head) -> dict[str, Tensor]:
    """Returns copies of a head's parameters, by textbook names. What a model lacks is left out."""
    layer, head_index = head
    config = transformer.config
    kv_index = head_index // config.heads_per_kv
    block = transformer.parameters.blocks[layer]
    tensors = {}
    for prefix, qkv in (("W", block.qkv.matrix), ("b", block.qkv.bias)):
        if qkv is not None:
            query, key, value = qkv.split(config.qkv_sizes)
            tensors[f"{prefix}_query"] = query.chunk(config.n_heads)[head_index].t()
            tensors[f"{prefix}_key"] = key.chunk(config.n_kv_heads)[kv_index].t()
            tensors[f"{prefix}_value"] = value.chunk(config.n_kv_heads)[kv_index].t()
    tensors["W_output"] = transformer.output_matrices(layer)[head_index].t()
    for name, norm in (("norm", block.norm), ("query", block.query_norm), ("key", block.key_norm)):
        if norm:
            tensors[f"{name}_scale"] = norm.scale
            if norm.shift is not None:
                tensors[f"{name}_shift"] = norm.shift
    if rotary := config.rotary_of(layer):
        tensors["speeds"] = rotary_frequencies(rotary)
    return {name: tensor.cpu().clone() for name, tensor in tensors.items()}
