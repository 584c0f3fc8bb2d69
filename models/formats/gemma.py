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
    width = settings.count("hidden_size")
    heads = settings.count("num_attention_heads")
    layers = settings.count("num_hidden_layers")
    head_width = settings.count("head_dim", 256)
    settings.divide("num_attention_heads", "num_key_value_heads")
    every = settings.count("sliding_window_pattern", 6)
    usual = [LOCAL if (n + 1) % every else GLOBAL for n in range(min(layers, 10_000))]
    windows = {GLOBAL: None, LOCAL: settings.count("sliding_window", 4096)}
    config = Config(
        n_layers=layers,
        n_heads=heads,
        n_kv_heads=settings.count("num_key_value_heads"),
        d_model=width,
        d_head=head_width,
        d_value=head_width,
        d_mlp=settings.count("intermediate_size"),
        vocab_size=settings.count("vocab_size", 262208),
        n_ctx=settings.count("max_position_embeddings", 131072),
        start_id=settings.start_id(2),
        tied=settings.flag("tie_word_embeddings", True),
        norm="rms",
        epsilon=settings.number("rms_norm_eps", 1e-6),
        activation=settings.choice("hidden_activation", ACTIVATIONS, "gelu_pytorch_tanh"),
        gated=True,
        qk_norm=True,
        rotary=_rotary(settings, GLOBAL, head_width),
        local_rotary=_rotary(settings, LOCAL, head_width),
        divisor=math.sqrt(settings.number("query_pre_attn_scalar", 256)),
        windows=settings.each_layer("layer_types", windows, layers, usual),
        embedding_scale=math.sqrt(width),
    )
    bias = settings.flag("attention_bias", False)

    def norm(tensors: Tensors, name: str, size: int = width) -> Norm:
        return Norm(1 + tensors.take(f"{name}.weight", size))

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"layers.{layer}"
        hidden = config.d_mlp
        qkv = (f"{at}.self_attn.{name}_proj" for name in "qkv")
        up = dict.fromkeys((f"{at}.mlp.gate_proj", f"{at}.mlp.up_proj"), hidden)
        return Block(
            norm=norm(tensors, f"{at}.input_layernorm"),
            qkv=tensors.stacked(dict(zip(qkv, config.qkv_sizes, strict=True)), width, bias),
            output=tensors.linear(f"{at}.self_attn.o_proj", width, heads * head_width, bias),
            mlp=Mlp(
                norm=norm(tensors, f"{at}.pre_feedforward_layernorm"),
                up=tensors.stacked(up, width, bias=False),
                down=tensors.linear(f"{at}.mlp.down_proj", width, hidden, bias=False),
                output_norm=norm(tensors, f"{at}.post_feedforward_layernorm"),
            ),
            query_norm=norm(tensors, f"{at}.self_attn.q_norm", head_width),
            key_norm=norm(tensors, f"{at}.self_attn.k_norm", head_width),
            output_norm=norm(tensors, f"{at}.post_attention_layernorm"),
        )

    return (
        config,
        Layout(
            tokens="embed_tokens.weight",
            positions=None,
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: norm(tensors, "norm"),
        ),
    )


def _rotary(settings: Settings, kind: str, head_width: int) -> Rotary:
    """Reads the rotary settings of one kind of layer. Newer configs have a set for each kind."""
    own = settings.section("rope_parameters").section(kind).values
    if kind == LOCAL:
        base = settings.number("rope_local_base_freq", 1e4)
    else:
        base = settings.number("rope_theta", 1e6)
        own |= settings.section("rope_scaling").values
    return Settings({"rope_parameters": own}).rotary(head_width, base)
