"""GPT-2, as the hub stores it and as nanoGPT does."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp
from headscope.models.formats.settings import ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors


def read(settings: Settings) -> tuple[Config, Layout]:
    settings.require(
        scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False
    )
    head_width = settings.divide("n_embd", "n_head")
    config = Config(
        layers=settings.count("n_layer"),
        heads=settings.count("n_head"),
        kv_heads=settings.count("n_head"),
        width=settings.count("n_embd"),
        key_width=head_width,
        value_width=head_width,
        mlp_width=settings.count("n_inner", 4 * settings.count("n_embd")),
        vocabulary=settings.count("vocab_size"),
        context=settings.count("n_positions", 1024),
        start_id=settings.start_id(50256),
        tied=settings.flag("tie_word_embeddings", True),
        epsilon=settings.number("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", ACTIVATIONS, "gelu_new"),
    )
    return config, layout(config, transposed=True, bias=True)


def layout(config: Config, *, transposed: bool, bias: bool) -> Layout:
    """Returns where GPT-2's weights are kept.

    The hub's matrices are transposed, (in, out). nanoGPT's are not, and may lack biases.
    """
    width, hidden = config.width, config.mlp_width

    def block(tensors: Tensors, layer: int) -> Block:
        def linear(name: str, rows: int, columns: int) -> Linear:
            name = f"h.{layer}.{name}"
            if not transposed:
                return tensors.linear(name, rows, columns, bias)
            weight = tensors.take(f"{name}.weight", columns, rows).T
            return Linear(weight, tensors.take(f"{name}.bias", rows))

        return Block(
            norm=tensors.norm(f"h.{layer}.ln_1", width, bias),
            qkv=linear("attn.c_attn", 3 * width, width),
            output=linear("attn.c_proj", width, width),
            mlp=Mlp(
                norm=tensors.norm(f"h.{layer}.ln_2", width, bias),
                up=linear("mlp.c_fc", hidden, width),
                down=linear("mlp.c_proj", width, hidden),
            ),
        )

    return Layout(
        tokens="wte.weight",
        positions="wpe.weight",
        unembedding="lm_head.weight",
        block=block,
        final_norm=lambda tensors: tensors.norm("ln_f", width, bias),
    )
