"""Llama, and Qwen2 and Qwen3, which differ from it in their biases and a norm on q and k."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    family = settings.get("model_type")
    d_model = settings.positive_int("hidden_size")
    n_heads = settings.positive_int("num_attention_heads")
    n_layers = settings.positive_int("num_hidden_layers")
    if settings.get("num_key_value_heads") is not None:
        settings.quotient("num_attention_heads", "num_key_value_heads")
    settings.require(use_sliding_window=False)
    layer_types = settings.get("layer_types")
    if isinstance(layer_types, list):
        settings.require(layer_types=["full_attention"] * len(layer_types))
    d_head = settings.positive_int("head_dim", 128 if family == "qwen3" else d_model // n_heads)
    config = Config(
        n_layers=n_layers,
        n_heads=n_heads,
        n_kv_heads=settings.positive_int("num_key_value_heads", n_heads),
        d_model=d_model,
        d_head=d_head,
        d_value=d_head,
        d_mlp=settings.positive_int("intermediate_size"),
        vocab_size=settings.positive_int("vocab_size"),
        n_ctx=settings.positive_int("max_position_embeddings", 2048),
        start_id=settings.start_id(1 if family == "llama" else None),
        tied=settings.boolean("tie_word_embeddings", False),
        norm="rms",
        epsilon=settings.positive_float("rms_norm_eps", 1e-6),
        activation=settings.choice("hidden_act", ACTIVATIONS, "silu"),
        gated=True,
        qk_norm=family == "qwen3",
        rotary=settings.rotary(d_head, base=10000),
    )
    has_output_bias = family != "qwen2" and settings.boolean("attention_bias", False)
    has_qkv_bias = family == "qwen2" or has_output_bias
    has_mlp_bias = family == "llama" and settings.boolean("mlp_bias", False)

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"layers.{layer}"
        d_mlp = config.d_mlp
        qkv_names = (f"{prefix}.self_attn.{name}_proj" for name in "qkv")
        qkv_rows = dict(zip(qkv_names, config.qkv_sizes, strict=True))
        up_names = (f"{prefix}.mlp.gate_proj", f"{prefix}.mlp.up_proj")
        query_norm = key_norm = None
        if config.qk_norm:
            query_norm = tensors.norm(f"{prefix}.self_attn.q_norm", d_head, shift=False)
            key_norm = tensors.norm(f"{prefix}.self_attn.k_norm", d_head, shift=False)
        return Block(
            norm=tensors.norm(f"{prefix}.input_layernorm", d_model, shift=False),
            qkv=tensors.fused_linear(qkv_rows, d_model, has_qkv_bias),
            output=tensors.linear(
                f"{prefix}.self_attn.o_proj", d_model, n_heads * d_head, has_output_bias
            ),
            mlp=Mlp(
                norm=tensors.norm(f"{prefix}.post_attention_layernorm", d_model, shift=False),
                up=tensors.fused_linear(dict.fromkeys(up_names, d_mlp), d_model, has_mlp_bias),
                down=tensors.linear(f"{prefix}.mlp.down_proj", d_model, d_mlp, has_mlp_bias),
            ),
            query_norm=query_norm,
            key_norm=key_norm,
        )

    return (
        config,
        Layout(
            token_embedding="embed_tokens.weight",
            position_embedding=None,
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("norm", d_model, shift=False),
        ),
    )
