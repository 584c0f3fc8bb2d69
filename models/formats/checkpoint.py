"""Single files from nanoGPT and from Raschka's book. Their sizes are read off the tensors."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Mlp, Norm
from headscope.models.errors import HeadCountError, HeadscopeError, brief
from headscope.models.formats import gpt2
from headscope.models.formats.files import open_weights
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import (
    Layout,
    Tensors,
    missing_tensor,
    other_model,
    plain_names,
)
from headscope.models.tokenizers.bpe import GPT2_SIZE

PADDED_SIZE = 50304  # nanoGPT rounds GPT-2's vocabulary up to a multiple of 64
USUAL_HEAD_WIDTH = 64
QKV = ("query", "key", "value")


class Checkpoint(NamedTuple):
    config: Config
    layout: Layout
    heads_in_file: bool


class Shapes(dict[str, tuple[int, ...]]):
    def matrix(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise missing_tensor(name)
        if len(self[name]) != 2 or 0 in self[name]:
            raise HeadscopeError(f"The tensor {name} is not a matrix. Save the model again.")
        return self[name]

    def layers(self, prefix: str) -> int:
        return len({name.split(".")[1] for name in self if name.startswith(prefix + ".")})


def read_checkpoint(path: Path, n_heads: int | None) -> Checkpoint:
    readers, beside = open_weights(path, shapes_only=True)
    shapes = Shapes({name: tuple(read().shape) for name, read in plain_names(readers).items()})
    if shapes.layers("trf_blocks"):
        return _raschka(shapes, n_heads)
    if shapes.layers("h"):
        arguments = beside.get("model_args")
        return _nanogpt(shapes, Settings(arguments if isinstance(arguments, dict) else {}), n_heads)
    raise HeadscopeError(
        f"{path} is not a checkpoint from nanoGPT or Raschka's book (it starts with "
        f"{brief(next(iter(shapes), ''))}). For other models, open the folder with config.json."
    )


def _nanogpt(shapes: Shapes, arguments: Settings, n_heads: int | None) -> Checkpoint:
    heads_in_file = arguments.get("n_head") is not None
    heads = arguments.count("n_head") if heads_in_file else n_heads
    config = _config(shapes, "wte.weight", "wpe.weight", "h", "mlp.c_fc", heads)
    if shapes.matrix("h.0.attn.c_attn.weight") == (config.width, 3 * config.width):
        raise HeadscopeError(
            "These are GPT-2 weights in the layout of transformers. Put their config.json beside "
            "them and open the folder."
        )
    config = replace(config, activation="gelu", tied=True)
    bias = any(name.endswith(".bias") for name in shapes)
    return Checkpoint(config, gpt2.layout(config, transposed=False, bias=bias), heads_in_file)


def _raschka(shapes: Shapes, n_heads: int | None) -> Checkpoint:
    rows, _ = shapes.matrix("out_head.weight")
    if "out_head.bias" in shapes or rows != shapes.matrix("tok_emb.weight")[0]:
        raise other_model("a classifier head", f"out_head has {rows} outputs")
    fused = "trf_blocks.0.att.qkv.weight" in shapes  # the book's faster variant
    if not fused and len({shapes.matrix(f"trf_blocks.0.att.W_{x}.weight") for x in QKV}) > 1:
        raise other_model("grouped-query attention (GQA)", "W_key is smaller than W_query")
    config = _config(
        shapes, "tok_emb.weight", "pos_emb.weight", "trf_blocks", "ff.layers.0", n_heads
    )
    width, hidden = config.width, config.mlp_width
    qkv_bias = any(re.search(r"\.att\.(qkv|W_\w+)\.bias$", name) for name in shapes)
    qkv = {"qkv": 3 * width} if fused else {f"W_{name}": width for name in QKV}

    def norm(tensors: Tensors, name: str) -> Norm:
        if f"{name}.weight" in tensors:
            return tensors.norm(name, width)
        return Norm(tensors.take(f"{name}.scale", width), tensors.take(f"{name}.shift", width))

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"trf_blocks.{layer}"
        return Block(
            norm=norm(tensors, f"{at}.norm1"),
            qkv=tensors.stacked({f"{at}.att.{x}": n for x, n in qkv.items()}, width, qkv_bias),
            output=tensors.linear(f"{at}.att.{'proj' if fused else 'out_proj'}", width, width),
            mlp=Mlp(
                norm=norm(tensors, f"{at}.norm2"),
                up=tensors.linear(f"{at}.ff.layers.0", hidden, width),
                down=tensors.linear(f"{at}.ff.layers.2", width, hidden),
            ),
        )

    layout = Layout(
        tokens="tok_emb.weight",
        positions="pos_emb.weight",
        unembedding="out_head.weight",
        block=block,
        final_norm=lambda tensors: norm(tensors, "final_norm"),
    )
    return Checkpoint(config, layout, heads_in_file=False)


def _config(
    shapes: Shapes, tokens: str, positions: str, blocks: str, up: str, heads: int | None
) -> Config:
    vocabulary, width = shapes.matrix(tokens)
    if vocabulary not in (GPT2_SIZE, PADDED_SIZE):
        raise HeadscopeError(
            f"This checkpoint has a vocabulary of {vocabulary:,} tokens, and the file does not say "
            f"what they are. A single file must use GPT-2's vocabulary of {GPT2_SIZE:,}."
        )
    if heads is None and width % USUAL_HEAD_WIDTH:
        raise HeadCountError(
            f"The file does not say how many heads share its width of {width}. "
            "Give the count with --n-heads, n_heads or “Set the head count”."
        )
    heads = heads or width // USUAL_HEAD_WIDTH
    if width % heads:
        raise HeadCountError(f"{heads} heads cannot share a width of {width}. Choose a divisor.")
    return Config(
        layers=shapes.layers(blocks),
        heads=heads,
        kv_heads=heads,
        width=width,
        key_width=width // heads,
        value_width=width // heads,
        mlp_width=shapes.matrix(f"{blocks}.0.{up}.weight")[0],
        vocabulary=vocabulary,
        context=shapes.matrix(positions)[0],
        start_id=GPT2_SIZE - 1,
        tied=False,
    )
