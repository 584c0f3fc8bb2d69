"""Gemma 3's text models: windows, two rotary bases, and a norm after attention and the MLP too."""

import math

from headscope.models.core.config import Config, Rotary
from headscope.models.core.parameters import Block, Mlp, Norm
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors

GLOBAL = "full_attention"
LOCAL = "sliding_attention"


def read(settings: Settings) -> tuple[Config, Layout]:
    settings.require(
        attn_logit_softcapping=None, final_logit_softcapping=None, use_bidirectional_attention=False
    )
    d_model = settings.positive_int("hidden_size")
    n_heads = settings.positive_int("num_attention_heads")
    n_layers = settings.positive_int("num_hidden_layers")
    d_head = settings.positive_int("head_dim", 256)
    settings.quotient("num_attention_heads", "num_key_value_heads")
    global_period = settings.positive_int("sliding_window_pattern", 6)
    default_layer_types = [
        LOCAL if (layer + 1) % global_period else GLOBAL for layer in range(min(n_layers, 10_000))
    ]
    windows = {GLOBAL: None, LOCAL: settings.positive_int("sliding_window", 4096)}
    config = Config(
        n_layers=n_layers,
        n_heads=n_heads,
        n_kv_heads=settings.positive_int("num_key_value_heads"),
        d_model=d_model,
        d_head=d_head,
        d_value=d_head,
        d_mlp=settings.positive_int("intermediate_size"),
        vocab_size=settings.positive_int("vocab_size", 262208),
        n_ctx=settings.positive_int("max_position_embeddings", 131072),
        start_id=settings.start_id(2),
        tied=settings.boolean("tie_word_embeddings", True),
        norm="rms",
        epsilon=settings.positive_float("rms_norm_eps", 1e-6),
        activation=settings.choice("hidden_activation", ACTIVATIONS, "gelu_pytorch_tanh"),
        gated=True,
        qk_norm=True,
        rotary=_read_rotary(settings, GLOBAL, d_head),
        local_rotary=_read_rotary(settings, LOCAL, d_head),
        divisor=math.sqrt(settings.positive_float("query_pre_attn_scalar", 256)),
        windows=settings.choice_per_layer("layer_types", windows, n_layers, default_layer_types),
        embedding_scale=math.sqrt(d_model),
    )
    has_bias = settings.boolean("attention_bias", False)

    def norm(tensors: Tensors, name: str, size: int = d_model) -> Norm:
        return Norm(1 + tensors.take(f"{name}.weight", size))

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"layers.{layer}"
        d_mlp = config.d_mlp
        qkv_names = (f"{prefix}.self_attn.{name}_proj" for name in "qkv")
        qkv_rows = dict(zip(qkv_names, config.qkv_sizes, strict=True))
        up_rows = dict.fromkeys((f"{prefix}.mlp.gate_proj", f"{prefix}.mlp.up_proj"), d_mlp)
        return Block(
            norm=norm(tensors, f"{prefix}.input_layernorm"),
            qkv=tensors.fused_linear(qkv_rows, d_model, has_bias),
            output=tensors.linear(
                f"{prefix}.self_attn.o_proj", d_model, n_heads * d_head, has_bias
            ),
            mlp=Mlp(
                norm=norm(tensors, f"{prefix}.pre_feedforward_layernorm"),
                up=tensors.fused_linear(up_rows, d_model, bias=False),
                down=tensors.linear(f"{prefix}.mlp.down_proj", d_model, d_mlp, bias=False),
                output_norm=norm(tensors, f"{prefix}.post_feedforward_layernorm"),
            ),
            query_norm=norm(tensors, f"{prefix}.self_attn.q_norm", d_head),
            key_norm=norm(tensors, f"{prefix}.self_attn.k_norm", d_head),
            output_norm=norm(tensors, f"{prefix}.post_attention_layernorm"),
        )

    return (
        config,
        Layout(
            token_embedding="embed_tokens.weight",
            position_embedding=None,
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: norm(tensors, "norm"),
        ),
    )


def _read_rotary(settings: Settings, layer_type: str, d_head: int) -> Rotary:
    """Reads the rotary settings of one kind of layer. Newer configs have a set for each kind."""
    parameters = settings.section("rope_parameters").section(layer_type).values
    if layer_type == LOCAL:
        base = settings.positive_float("rope_local_base_freq", 1e4)
    else:
        base = settings.positive_float("rope_theta", 1e6)
        parameters |= settings.section("rope_scaling").values
    return Settings({"rope_parameters": parameters}).rotary(d_head, base)
