"""GPT-2, as the hub stores it."""

from headscope.models.core.config import Config
from headscope.models.formats import namings
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout


def read(settings: Settings) -> tuple[Config, Layout]:
    settings.require(
        scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False
    )
    d_head = settings.quotient("n_embd", "n_head")
    config = Config(
        n_layers=settings.positive_int("n_layer"),
        n_heads=settings.positive_int("n_head"),
        n_kv_heads=settings.positive_int("n_head"),
        d_model=settings.positive_int("n_embd"),
        d_head=d_head,
        d_value=d_head,
        d_mlp=settings.positive_int("n_inner", 4 * settings.positive_int("n_embd")),
        vocab_size=settings.positive_int("vocab_size"),
        n_ctx=settings.positive_int("n_positions", 1024),
        start_id=settings.start_id(50256),
        tied=settings.boolean("tie_word_embeddings", True),
        epsilon=settings.positive_float("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", ACTIVATIONS, "gelu_new"),
    )
    return config, namings.layout(namings.GPT2, config)
