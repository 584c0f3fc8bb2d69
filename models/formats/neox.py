"""GPT-NeoX, the family of Pythia."""

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    d_model = settings.positive_int("hidden_size")
    n_heads = settings.positive_int("num_attention_heads")
    d_head = settings.quotient("hidden_size", "num_attention_heads")
    rotary_base = settings.positive_float("rotary_emb_base", 10000)
    rotary_fraction = settings.positive_float("rotary_pct", 0.25)
    has_bias = settings.boolean("attention_bias", True)
    config = Config(
        n_layers=settings.positive_int("num_hidden_layers"),
        n_heads=n_heads,
        n_kv_heads=n_heads,
        d_model=d_model,
        d_head=d_head,
        d_value=d_head,
        d_mlp=settings.positive_int("intermediate_size"),
        vocab_size=settings.positive_int("vocab_size"),
        n_ctx=settings.positive_int("max_position_embeddings", 2048),
        start_id=settings.start_id(0),
        tied=settings.boolean("tie_word_embeddings", False),
        epsilon=settings.positive_float("layer_norm_eps", 1e-5),
        activation=settings.choice("hidden_act", ACTIVATIONS, "gelu"),
        parallel=settings.boolean("use_parallel_residual", True),
        rotary=settings.rotary(d_head, rotary_base, rotary_fraction),
    )

    def regroup(rows: Tensor) -> Tensor:
        """Reorders rows from [head, q|k|v, d_head] to [q|k|v, head, d_head]."""
        return torch.unflatten(rows, 0, (n_heads, 3, d_head)).transpose(0, 1).flatten(0, 2)

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"layers.{layer}"
        qkv, qkv_bias = tensors.weight_and_bias(
            f"{prefix}.attention.query_key_value", 3 * d_model, d_model, has_bias
        )
        return Block(
            norm=tensors.norm(f"{prefix}.input_layernorm", d_model),
            qkv=Linear(regroup(qkv), None if qkv_bias is None else regroup(qkv_bias)),
            output=tensors.linear(f"{prefix}.attention.dense", d_model, d_model, has_bias),
            mlp=Mlp(
                norm=tensors.norm(f"{prefix}.post_attention_layernorm", d_model),
                up=tensors.linear(f"{prefix}.mlp.dense_h_to_4h", config.d_mlp, d_model),
                down=tensors.linear(f"{prefix}.mlp.dense_4h_to_h", d_model, config.d_mlp),
            ),
        )

    return (
        config,
        Layout(
            token_embedding="embed_in.weight",
            position_embedding=None,
            unembedding="embed_out.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("final_layer_norm", d_model),
        ),
    )
