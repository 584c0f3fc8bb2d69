"""The layout of Raschka's book, as its own checkpoints have it and Giles Thomas's hub models."""

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp, Norm
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, Tensors

QKV = ("W_query", "W_key", "W_value")


def read(settings: Settings) -> tuple[Config, Layout]:
    sizes = settings.section("cfg")
    width, head_width = sizes.count("emb_dim"), sizes.divide("emb_dim", "n_heads")
    config = Config(
        layers=sizes.count("n_layers"),
        heads=sizes.count("n_heads"),
        kv_heads=sizes.count("n_heads"),
        width=width,
        key_width=head_width,
        value_width=head_width,
        mlp_width=4 * width,
        vocabulary=sizes.count("vocab_size"),
        context=sizes.count("context_length"),
        start_id=None,
        tied=sizes.flag("tie_weights", False),
    )
    return config, layout(config)


def layout(config: Config) -> Layout:
    width, hidden = config.width, config.mlp_width

    def norm(tensors: Tensors, name: str) -> Norm:
        if f"{name}.weight" in tensors:
            return tensors.norm(name, width)
        return Norm(tensors.take(f"{name}.scale", width), tensors.take(f"{name}.shift", width))

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"trf_blocks.{layer}"
        fused = f"{at}.att.qkv.weight" in tensors  # the book's faster variant
        qkv = {f"{at}.att.qkv": 3 * width} if fused else {f"{at}.att.{x}": width for x in QKV}
        return Block(
            norm=norm(tensors, f"{at}.norm1"),
            qkv=tensors.stacked(qkv, width, any(f"{name}.bias" in tensors for name in qkv)),
            output=tensors.linear(f"{at}.att.{'proj' if fused else 'out_proj'}", width, width),
            mlp=Mlp(
                norm=norm(tensors, f"{at}.norm2"),
                up=tensors.linear(f"{at}.ff.layers.0", hidden, width),
                down=tensors.linear(f"{at}.ff.layers.2", width, hidden),
            ),
        )

    return Layout(
        tokens="tok_emb.weight",
        positions="pos_emb.weight",
        unembedding="out_head.weight",
        block=block,
        final_norm=lambda tensors: norm(tensors, "final_norm"),
    )
