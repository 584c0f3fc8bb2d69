"""Reads checkpoints from nanoGPT and Raschka's book. With no config, shapes give the sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from headscope.models.assumptions import (
    Activation,
    Assumption,
    LoadOptions,
    NeedsError,
    Setting,
    Windows,
)
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError, brief
from headscope.models.formats import book, gpt2
from headscope.models.formats.files import Readers
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, missing_tensor, other_model, plain_names

HEAD_COUNTS = ("n_head", "n_heads", "num_heads", "num_attention_heads")
WINDOW_SIZES = ("sliding_window_size", "sliding_window", "window_size")


class Checkpoint(NamedTuple):
    """What could be read from a checkpoint with no config, and which settings are still unknown."""

    config: Config  # what is unsaid has a placeholder here, until it has been measured
    layout: Layout
    unsaid: set[Setting]  # what neither the file nor the user has said
    reminders: list[Assumption]  # a sentence for each setting that only the user has given


class Shapes(dict[str, tuple[int, ...]]):
    """The shape of each tensor in a checkpoint, by name."""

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
        """Whether the weights are nanoGPT's. transformers has the same names, but transposed."""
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
    title: str, shapes: Shapes, beside: Mapping[Any, Any], given: LoadOptions
) -> Checkpoint:
    """Works out a checkpoint's config and layout. `beside` is what was saved with the weights."""
    recorded = _recorded(beside, HEAD_COUNTS)
    heads = Settings({"n_head": recorded}).count("n_head") if recorded else given.n_heads or 1
    unrecorded = set() if recorded else {Setting.HEADS}
    windows = _recorded_windows(beside) if shapes.is_book else None
    if shapes.is_book:
        config = _book(shapes, heads)
        layout = book.layout(config)
        unrecorded |= set() if windows else {Setting.WINDOW}
    elif shapes.is_nanogpt:
        known = _nanogpt_activation(beside)
        config = _config(shapes, "wte.weight", "wpe.weight", "h", "mlp.c_fc", heads)
        config = replace(config, activation=known or given.activation or Activation.GELU, tied=True)
        layout = gpt2.layout(
            config, transposed=False, bias=any(x.endswith(".bias") for x in shapes)
        )
        unrecorded |= set() if known else {Setting.ACTIVATION}
    else:
        raise HeadscopeError(
            f"{title} is not from nanoGPT or Raschka's book (it starts with "
            f"{brief(next(iter(shapes), ''))}). For weights from transformers, put their "
            "config.json beside the file, or give load() the model itself."
        )
    said = {
        Setting.HEADS: given.n_heads and f"its head count, and is read with {heads_text(config)}",
        Setting.ACTIVATION: given.activation
        and f"its activation, and is read with {given.activation}",
        Setting.WINDOW: given.window
        and f"whether it has a sliding window, and is read with {_windows_text(given.window)}",
    }
    reminders = [
        Assumption(setting, f"{title} does not record {words}.", given=True)
        for setting, words in said.items()
        if words and setting in unrecorded
    ]
    config = config.with_windows(windows or given.window or (0,))
    return Checkpoint(config, layout, {x for x in unrecorded if not said[x]}, reminders)


def heads_text(config: Config) -> str:
    return f"{config.heads} {'head' if config.heads == 1 else 'heads'} of width {config.key_width}"


def _windows_text(windows: Windows) -> str:
    return f"one of {','.join(map(str, windows))} tokens" if any(windows) else "none"


def _recorded(beside: Mapping[Any, Any], names: Sequence[str], depth: int = 3) -> object:
    """Finds a value by any of its names in the saved arguments or config, or returns None."""
    for name in names:
        if beside.get(name) is not None and not isinstance(beside[name], Inert):
            return beside[name]
    inner = (attributes(value) for value in beside.values()) if depth else ()
    found = (_recorded(each, names, depth - 1) for each in inner)
    return next((value for value in found if value is not None), None)


def _recorded_windows(beside: Mapping[Any, Any]) -> Windows | None:
    """Returns the window sizes that a checkpoint records, or None.

    In the book's variant, a stride of K means K layers with a window and then one without.
    """
    size, stride = _recorded(beside, WINDOW_SIZES), _recorded(beside, ["sliding_window_stride"])
    if type(size) is not int or size < 0:
        return None
    return (size,) * min(stride, 1000) + (0,) if type(stride) is int and stride >= 0 else (size,)


def _nanogpt_activation(beside: Mapping[Any, Any]) -> Activation | None:
    """Infers the activation from what else the training script saved, or returns None."""
    if "model_args" in beside:
        return Activation.GELU
    if isinstance(beside.get("config"), Inert) and {"step", "val_loss"} <= beside.keys():
        return Activation.GELU_TANH  # build-nanogpt
    return None


def _book(shapes: Shapes, heads: int) -> Config:
    rows, _ = shapes.matrix("out_head.weight")
    if "out_head.bias" in shapes or rows != shapes.matrix("tok_emb.weight")[0]:
        raise other_model("a classifier head", f"out_head has {rows} outputs")
    fused = "trf_blocks.0.att.qkv.weight" in shapes
    if not fused and len({shapes.matrix(f"trf_blocks.0.att.{x}.weight") for x in book.QKV}) > 1:
        raise other_model("grouped-query attention (GQA)", "W_key is smaller than W_query")
    return _config(shapes, "tok_emb.weight", "pos_emb.weight", "trf_blocks", "ff.layers.0", heads)


def _config(
    shapes: Shapes, tokens: str, positions: str, blocks: str, up: str, heads: int
) -> Config:
    vocabulary, width = shapes.matrix(tokens)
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
