"""GPT-2, as the hub stores it."""

from headscope.models.core.config import Config
from headscope.models.formats import namings
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout


def read(settings: Settings) -> tuple[Config, Layout]:
    settings.require(
        scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False
    )
    head_width = settings.divide("n_embd", "n_head")
    config = Config(
        n_layers=settings.count("n_layer"),
        n_heads=settings.count("n_head"),
        n_kv_heads=settings.count("n_head"),
        d_model=settings.count("n_embd"),
        d_head=head_width,
        d_value=head_width,
        d_mlp=settings.count("n_inner", 4 * settings.count("n_embd")),
        vocab_size=settings.count("vocab_size"),
        n_ctx=settings.count("n_positions", 1024),
        start_id=settings.start_id(50256),
        tied=settings.flag("tie_word_embeddings", True),
        epsilon=settings.number("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", ACTIVATIONS, "gelu_new"),
    )
    return config, namings.layout(namings.GPT2, config)
