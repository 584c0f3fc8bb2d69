"""Llama, and Qwen2 and Qwen3, which differ from it in their biases and a norm on q and k."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    family = settings.get("model_type")
    width = settings.count("hidden_size")
    heads = settings.count("num_attention_heads")
    layers = settings.count("num_hidden_layers")
    if settings.get("num_key_value_heads") is not None:
        settings.divide("num_attention_heads", "num_key_value_heads")
    settings.require(use_sliding_window=False)
    if isinstance(kinds := settings.get("layer_types"), list):
        settings.require(layer_types=["full_attention"] * len(kinds))
    head_width = settings.count("head_dim", 128 if family == "qwen3" else width // heads)
    config = Config(
        n_layers=layers,
        n_heads=heads,
        n_kv_heads=settings.count("num_key_value_heads", heads),
        d_model=width,
        d_head=head_width,
        d_value=head_width,
        d_mlp=settings.count("intermediate_size"),
        vocab_size=settings.count("vocab_size"),
        n_ctx=settings.count("max_position_embeddings", 2048),
        start_id=settings.start_id(1 if family == "llama" else None),
        tied=settings.flag("tie_word_embeddings", False),
        norm="rms",
        epsilon=settings.number("rms_norm_eps", 1e-6),
        activation=settings.choice("hidden_act", ACTIVATIONS, "silu"),
        gated=True,
        qk_norm=family == "qwen3",
        rotary=settings.rotary(head_width, base=10000),
    )
    output_bias = family != "qwen2" and settings.flag("attention_bias", False)
    qkv_bias = family == "qwen2" or output_bias
    mlp_bias = family == "llama" and settings.flag("mlp_bias", False)

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"layers.{layer}"
        hidden = config.d_mlp
        qkv = (f"{at}.self_attn.{name}_proj" for name in "qkv")
        up = (f"{at}.mlp.gate_proj", f"{at}.mlp.up_proj")
        query_norm = key_norm = None
        if config.qk_norm:
            query_norm = tensors.norm(f"{at}.self_attn.q_norm", head_width, shift=False)
            key_norm = tensors.norm(f"{at}.self_attn.k_norm", head_width, shift=False)
        return Block(
            norm=tensors.norm(f"{at}.input_layernorm", width, shift=False),
            qkv=tensors.stacked(dict(zip(qkv, config.qkv_sizes, strict=True)), width, qkv_bias),
            output=tensors.linear(f"{at}.self_attn.o_proj", width, heads * head_width, output_bias),
            mlp=Mlp(
                norm=tensors.norm(f"{at}.post_attention_layernorm", width, shift=False),
                up=tensors.stacked(dict.fromkeys(up, hidden), width, mlp_bias),
                down=tensors.linear(f"{at}.mlp.down_proj", width, hidden, mlp_bias),
            ),
            query_norm=query_norm,
            key_norm=key_norm,
        )

    return (
        config,
        Layout(
            tokens="embed_tokens.weight",
            positions=None,
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("norm", width, shift=False),
        ),
    )
