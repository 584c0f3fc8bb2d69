"""Weights from nanoGPT and from Raschka's book, with no config. Their sizes are read off them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from headscope.models.assumptions import Activation, Assumption, Given, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError, brief
from headscope.models.formats import book, gpt2
from headscope.models.formats.files import Readers
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, missing_tensor, other_model, plain_names

USUAL_HEAD_WIDTH = 64
HEAD_COUNTS = ("n_head", "n_heads", "num_heads", "num_attention_heads")
WRONG_COUNT = "A wrong count loads cleanly and gives wrong numbers."


class Checkpoint(NamedTuple):
    config: Config
    layout: Layout
    assumptions: list[Assumption]


class Shapes(dict[str, tuple[int, ...]]):
    is_narrow = False  # every matrix is in 16 bits

    @classmethod
    def of(cls, readers: Readers) -> "Shapes":
        tensors = {name: read() for name, read in plain_names(readers).items()}
        shapes = cls({name: tuple(tensor.shape) for name, tensor in tensors.items()})
        shapes.is_narrow = {x.itemsize for x in tensors.values() if x.ndim == 2} == {2}
        return shapes

    @property
    def is_book(self) -> bool:
        return self.layers("trf_blocks") > 0

    @property
    def is_nanogpt(self) -> bool:
        """transformers has the same names, with the matrices transposed."""
        shape = self.get("h.0.attn.c_attn.weight", ())
        return len(shape) == 2 and shape[1] != 3 * shape[0]

    def matrix(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise missing_tensor(name)
        if len(self[name]) != 2 or 0 in self[name]:
            raise HeadscopeError(f"The tensor {name} is not a matrix. Save the model again.")
        return self[name]

    def layers(self, prefix: str) -> int:
        return len({name.split(".")[1] for name in self if name.startswith(prefix + ".")})


def read_checkpoint(
    title: str, shapes: Shapes, beside: Mapping[Any, Any], given: Given
) -> Checkpoint:
    """`beside` is whatever was saved with the weights."""
    recorded, assumptions = _recorded_heads(beside), []
    heads = recorded or given.n_heads
    if shapes.is_book:
        config = _book(shapes, heads)
        layout = book.layout(config)
    elif shapes.is_nanogpt:
        known = _nanogpt_activation(beside)
        config = _config(shapes, "wte.weight", "wpe.weight", "h", "mlp.c_fc", heads)
        config = replace(config, activation=known or given.activation or Activation.GELU, tied=True)
        layout = gpt2.layout(
            config, transposed=False, bias=any(x.endswith(".bias") for x in shapes)
        )
        assumptions += [] if known else [_activation(title, given)]
    else:
        raise HeadscopeError(
            f"{title} is not from nanoGPT or Raschka's book (it starts with "
            f"{brief(next(iter(shapes), ''))}). For weights from transformers, put their "
            "config.json beside the file, or give load() the model itself."
        )
    return Checkpoint(
        config, layout, ([] if recorded else [_heads(title, config, given)]) + assumptions
    )


def _heads(title: str, config: Config, given: Given) -> Assumption:
    count = f"{config.heads} {'head' if config.heads == 1 else 'heads'} of width {config.key_width}"
    if given.n_heads:
        told = f"{title} does not record its head count, and is read as having {count}."
    else:
        told = f"{title} does not record its head count, and is assumed to have {count}."
    return Assumption(Setting.HEADS, f"{told} {WRONG_COUNT}", bool(given.n_heads))


def _activation(title: str, given: Given) -> Assumption:
    if given.activation:
        told = f"{title} does not record its activation, and is read with {given.activation}."
    else:
        told = (
            f"{title} does not record its activation, which is assumed to be nanoGPT's exact gelu. "
            "minGPT and build-nanogpt use gelu_tanh."
        )
    return Assumption(Setting.ACTIVATION, told, bool(given.activation))


def _recorded_heads(beside: Mapping[Any, Any], depth: int = 3) -> int | None:
    """In the arguments or the config, under whatever name those were saved."""
    for name in HEAD_COUNTS:
        if beside.get(name) is not None and not isinstance(beside[name], Inert):
            return Settings({name: beside[name]}).count(name)
    inner = (attributes(value) for value in beside.values()) if depth else ()
    return next(filter(None, (_recorded_heads(each, depth - 1) for each in inner)), None)


def _nanogpt_activation(beside: Mapping[Any, Any]) -> Activation | None:
    """Each script is known by what else it saves."""
    if "model_args" in beside:
        return Activation.GELU
    if isinstance(beside.get("config"), Inert) and {"step", "val_loss"} <= beside.keys():
        return Activation.GELU_TANH  # build-nanogpt
    return None


def _book(shapes: Shapes, heads: int | None) -> Config:
    rows, _ = shapes.matrix("out_head.weight")
    if "out_head.bias" in shapes or rows != shapes.matrix("tok_emb.weight")[0]:
        raise other_model("a classifier head", f"out_head has {rows} outputs")
    fused = "trf_blocks.0.att.qkv.weight" in shapes
    if not fused and len({shapes.matrix(f"trf_blocks.0.att.{x}.weight") for x in book.QKV}) > 1:
        raise other_model("grouped-query attention (GQA)", "W_key is smaller than W_query")
    return _config(shapes, "tok_emb.weight", "pos_emb.weight", "trf_blocks", "ff.layers.0", heads)


def _config(
    shapes: Shapes, tokens: str, positions: str, blocks: str, up: str, heads: int | None
) -> Config:
    vocabulary, width = shapes.matrix(tokens)
    if heads is None and width % USUAL_HEAD_WIDTH:
        raise NeedsError(
            Setting.HEADS,
            f"The file does not say how many heads share its width of {width}. "
            "Give the count with --n-heads, n_heads or “Set the head count”.",
        )
    heads = heads or width // USUAL_HEAD_WIDTH
    if width % heads:
        message = f"{heads} heads cannot share a width of {width}. Choose a divisor."
        raise NeedsError(Setting.HEADS, message)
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
        start_id=None,
        tied=False,
    )
