"""One head's own share of a model's parameters."""

from torch import Tensor

from headscope.models.core.rotation import rotary_speeds
from headscope.models.core.transformer import Transformer
from headscope.models.heads import Head


def parts_of(transformer: Transformer, head: Head) -> dict[str, Tensor]:
    """Returns copies of a head's parameters, by textbook names. What a model lacks is left out."""
    (layer, number) = head
    config = transformer.config
    block = transformer.parameters.blocks[layer]
    parts = {}
    rotary = config.rotary_of(layer)
    for prefix, rows in (("W", block.qkv.matrix), ("b", block.qkv.bias)):
        if rows is not None:
            query, key, value = rows.split(config.qkv_sizes)
            parts[f"{prefix}_query"] = query.chunk(config.n_heads)[number].t()
            parts[f"{prefix}_key"] = key.chunk(config.n_kv_heads)[number // config.heads_per_kv].t()
            parts[f"{prefix}_value"] = value.chunk(config.n_kv_heads)[
                number // config.heads_per_kv
            ].t()
    for name, norm in (("norm", block.norm), ("query", block.query_norm), ("key", block.key_norm)):
        if norm:
            parts[f"{name}_scale"] = norm.scale
        if norm and norm.shift is not None:
            parts[f"{name}_shift"] = norm.shift
    parts |= {"speeds": rotary_speeds(rotary)} if rotary else {}
    return {name: each.cpu().clone() for name, each in parts.items()}
