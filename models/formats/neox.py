"""GPT-NeoX, the family of Pythia."""

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    width = settings.count("hidden_size")
    heads = settings.count("num_attention_heads")
    head_width = settings.divide("hidden_size", "num_attention_heads")
    base = settings.number("rotary_emb_base", 10000)
    share = settings.number("rotary_pct", 0.25)
    bias = settings.flag("attention_bias", True)
    config = Config(
        n_layers=settings.count("num_hidden_layers"),
        n_heads=heads,
        n_kv_heads=heads,
        d_model=width,
        d_head=head_width,
        d_value=head_width,
        d_mlp=settings.count("intermediate_size"),
        vocab_size=settings.count("vocab_size"),
        n_ctx=settings.count("max_position_embeddings", 2048),
        start_id=settings.start_id(0),
        tied=settings.flag("tie_word_embeddings", False),
        epsilon=settings.number("layer_norm_eps", 1e-5),
        activation=settings.choice("hidden_act", ACTIVATIONS, "gelu"),
        parallel=settings.flag("use_parallel_residual", True),
        rotary=settings.rotary(head_width, base, share),
    )

    def regroup(rows: Tensor) -> Tensor:
        """Reorders rows from each head's query, key and value together to all queries first."""
        return torch.unflatten(rows, 0, (heads, 3, head_width)).transpose(0, 1).flatten(0, 2)

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"layers.{layer}"
        qkv, qkv_bias = tensors.matrix(f"{at}.attention.query_key_value", 3 * width, width, bias)
        return Block(
            norm=tensors.norm(f"{at}.input_layernorm", width),
            qkv=Linear(regroup(qkv), None if qkv_bias is None else regroup(qkv_bias)),
            output=tensors.linear(f"{at}.attention.dense", width, width, bias),
            mlp=Mlp(
                norm=tensors.norm(f"{at}.post_attention_layernorm", width),
                up=tensors.linear(f"{at}.mlp.dense_h_to_4h", config.d_mlp, width),
                down=tensors.linear(f"{at}.mlp.dense_4h_to_h", width, config.d_mlp),
            ),
        )

    return (
        config,
        Layout(
            tokens="embed_in.weight",
            positions=None,
            unembedding="embed_out.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("final_layer_norm", width),
        ),
    )
