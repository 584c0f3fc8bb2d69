"""GPT-Neo, the family of TinyStories. Its scores are not scaled, and some layers have a window."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    d_model = settings.positive_int("hidden_size")
    n_heads = settings.positive_int("num_heads")
    d_head = settings.quotient("hidden_size", "num_heads")
    n_layers = settings.positive_int("num_layers")
    windows = {"global": None, "local": settings.positive_int("window_size", 256)}
    config = Config(
        n_layers=n_layers,
        n_heads=n_heads,
        n_kv_heads=n_heads,
        d_model=d_model,
        d_head=d_head,
        d_value=d_head,
        d_mlp=settings.positive_int("intermediate_size", 4 * d_model),
        vocab_size=settings.positive_int("vocab_size"),
        n_ctx=settings.positive_int("max_position_embeddings", 2048),
        start_id=settings.start_id(50256),
        tied=settings.boolean("tie_word_embeddings", True),
        epsilon=settings.positive_float("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", ACTIVATIONS, "gelu_new"),
        divisor=1.0,
        windows=settings.choice_per_layer(
            "attention_layers", windows, n_layers, _attention_types(settings, n_layers)
        ),
    )

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"h.{layer}"
        d_mlp = config.d_mlp
        qkv_rows = {f"{prefix}.attn.attention.{name}_proj": d_model for name in "qkv"}
        return Block(
            norm=tensors.norm(f"{prefix}.ln_1", d_model),
            qkv=tensors.fused_linear(qkv_rows, d_model, bias=False),
            output=tensors.linear(f"{prefix}.attn.attention.out_proj", d_model, d_model),
            mlp=Mlp(
                norm=tensors.norm(f"{prefix}.ln_2", d_model),
                up=tensors.linear(f"{prefix}.mlp.c_fc", d_mlp, d_model),
                down=tensors.linear(f"{prefix}.mlp.c_proj", d_model, d_mlp),
            ),
        )

    return (
        config,
        Layout(
            token_embedding="wte.weight",
            position_embedding="wpe.weight",
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("ln_f", d_model),
        ),
    )


def _attention_types(settings: Settings, n_layers: int) -> list[object]:
    """Returns each layer's kind of attention, from the repeated patterns in `attention_types`."""
    layer_types: list[object] = []
    patterns = settings.get("attention_types")
    for entry in patterns if isinstance(patterns, list) else ():
        match entry:
            case [list(pattern), int(repeats)] if repeats <= min(n_layers, 10_000):
                layer_types += pattern * repeats
    return layer_types
