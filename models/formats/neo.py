"""GPT-Neo, the family of TinyStories. Its scores are not scaled, and some layers have a window."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    width = settings.count("hidden_size")
    heads = settings.count("num_heads")
    head_width = settings.divide("hidden_size", "num_heads")
    layers = settings.count("num_layers")
    windows = {"global": None, "local": settings.count("window_size", 256)}
    config = Config(
        n_layers=layers,
        n_heads=heads,
        n_kv_heads=heads,
        d_model=width,
        d_head=head_width,
        d_value=head_width,
        d_mlp=settings.count("intermediate_size", 4 * width),
        vocab_size=settings.count("vocab_size"),
        n_ctx=settings.count("max_position_embeddings", 2048),
        start_id=settings.start_id(50256),
        tied=settings.flag("tie_word_embeddings", True),
        epsilon=settings.number("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", ACTIVATIONS, "gelu_new"),
        divisor=1.0,
        windows=settings.each_layer("attention_layers", windows, layers, _kinds(settings, layers)),
    )

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"h.{layer}"
        hidden = config.d_mlp
        qkv = {f"{at}.attn.attention.{name}_proj": width for name in "qkv"}
        return Block(
            norm=tensors.norm(f"{at}.ln_1", width),
            qkv=tensors.stacked(qkv, width, bias=False),
            output=tensors.linear(f"{at}.attn.attention.out_proj", width, width),
            mlp=Mlp(
                norm=tensors.norm(f"{at}.ln_2", width),
                up=tensors.linear(f"{at}.mlp.c_fc", hidden, width),
                down=tensors.linear(f"{at}.mlp.c_proj", width, hidden),
            ),
        )

    return (
        config,
        Layout(
            tokens="wte.weight",
            positions="wpe.weight",
            unembedding="lm_head.weight",
            block=block,
            final_norm=lambda tensors: tensors.norm("ln_f", width),
        ),
    )


def _kinds(settings: Settings, layers: int) -> list[object]:
    """Returns each layer's kind of attention, from the repeated patterns in `attention_types`."""
    kinds: list[object] = []
    patterns = settings.get("attention_types")
    for each in patterns if isinstance(patterns, list) else ():
        match each:
            case [list(pattern), int(times)] if times <= min(layers, 10_000):
                kinds += pattern * times
    return kinds
