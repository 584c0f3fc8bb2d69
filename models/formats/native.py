"""Headscope's own format: a model exactly as in memory, to keep or to hand to another process."""

import json
from collections.abc import Iterator
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from headscope.language import Message
from headscope.models.assumptions import Assumption, Setting
from headscope.models.core.config import Config, Rotary
from headscope.models.core.parameters import Block, Linear, Mlp, Norm
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.designs import write_designs
from headscope.models.formats.settings import NATIVE_ACTIVATIONS, Settings
from headscope.models.formats.tensors import Layout, Tensors
from headscope.models.runs.loaded import LoadedModel

NORMS: dict[str, Literal["layer", "rms"]] = {"layer": "layer", "rms": "rms"}
SIZES = ("layers", "heads", "kv_heads", "width", "key_width", "value_width")


def write(model: LoadedModel, folder: Path) -> None:
    config = model.config
    parameters = model.transformer.parameters
    about = model.about
    if about.designs:
        write_designs(about.designs, folder)
        return
    values = {"model_type": "headscope", "bos_token_id": config.start_id} | asdict(config)
    values["assumed"] = {x.setting.name: x.sentence for x in about.assumptions if not x.given}
    values |= {"eos_token_id": about.end_ids, "wants_start": about.wants_start}
    values["remark"] = about.remark
    (folder / "config.json").write_text(json.dumps(values | {"vocab_size": config.vocab_size}))
    tensors = dict(_named("", parameters))
    if tensors["unembedding.weight"] is parameters.token_embedding:
        tensors["unembedding.weight"] = parameters.token_embedding.clone()
    save_file(
        {name: x.cpu().contiguous() for name, x in tensors.items()}, folder / "model.safetensors"
    )
    model.tokenizer.save(folder)


def write_new(model: LoadedModel, folder: Path) -> None:
    """Saves a model to a new folder, whole or not at all, and never over existing files."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise HeadscopeError("{folder} is there already. Choose a new name.", folder=folder)
        with TemporaryDirectory(dir=folder.absolute().parent) as scratch:
            (partial := Path(scratch, "model")).mkdir()
            write(model, partial)
            if folder.exists():
                folder.rmdir()
            partial.rename(folder)
    except (OSError, SafetensorError) as error:
        raise HeadscopeError(
            "{path} was not written: {reason}. Choose another place, or make room.",
            path=folder,
            reason=first_line(error),
        ) from error


def read(settings: Settings) -> tuple[Config, Layout]:
    layers, heads, kv_heads, width, key_width, value_width = map(settings.count, SIZES)
    hidden = 0 if settings.get("mlp_width") == 0 else settings.count("mlp_width")
    settings.divide("heads", "kv_heads")
    config = Config(
        *(layers, heads, kv_heads, width, key_width, value_width, hidden),
        vocab_size=settings.count("vocab_size"),
        n_ctx=settings.count("context"),
        start_id=None if settings.get("bos_token_id") is None else settings.start_id(None),
        tied=settings.flag("tied", False),
        norm=settings.choice("norm", NORMS),
        epsilon=settings.number("epsilon"),
        activation=settings.choice("activation", NATIVE_ACTIVATIONS),
        gated=settings.flag("gated", False),
        parallel=settings.flag("parallel", False),
        qk_norm=settings.flag("qk_norm", False),
        rotary=_rotary(settings, "rotary", key_width),
        local_rotary=_rotary(settings, "local_rotary", key_width),
        divisor=settings.number("divisor") if settings.get("divisor") else None,
        windows=_windows(settings, layers),
        embedding_scale=settings.number("token_scale", 1),
    )

    def norm(tensors: Tensors, name: str, size: int = width) -> Norm | None:
        if f"{name}.scale" not in tensors:
            return None
        shift = tensors.take(f"{name}.shift", size) if f"{name}.shift" in tensors else None
        return Norm(tensors.take(f"{name}.scale", size), shift)

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"blocks.{layer}"

        def linear(name: str, rows: int, columns: int) -> Linear:
            return tensors.linear(f"{at}.{name}", rows, columns, f"{at}.{name}.bias" in tensors)

        return Block(
            norm(tensors, f"{at}.norm"),
            linear("qkv", sum(config.qkv_sizes), width),
            linear("output", width, heads * value_width),
            Mlp(
                norm(tensors, f"{at}.mlp.norm"),
                linear("mlp.up", hidden * (1 + config.gated), width),
                linear("mlp.down", width, hidden),
                norm(tensors, f"{at}.mlp.output_norm"),
            )
            if hidden
            else None,
            norm(tensors, f"{at}.query_norm", key_width),
            norm(tensors, f"{at}.key_norm", key_width),
            norm(tensors, f"{at}.output_norm"),
        )

    positions = None if config.rotary else "positions"
    return (
        config,
        Layout(
            "tokens",
            positions,
            "unembedding.weight",
            block,
            lambda t: norm(t, "final_norm"),
            takes_output_bias=True,
        ),
    )


def assumed(settings: Settings) -> list[Assumption]:
    """Returns the assumptions that were saved with a model in this format."""
    told = (
        settings.section("assumed") if settings.get("model_type") == "headscope" else Settings({})
    )
    return [Assumption(each, str(told.get(each.name))) for each in Setting if told.get(each.name)]


def _named(name: str, part: object) -> Iterator[tuple[str, Tensor]]:
    inner: dict[object, object] = {}
    if isinstance(part, Tensor):
        yield name, part
    elif isinstance(part, Linear):
        inner = {"weight": part.stored, "bias": part.bias}
    elif isinstance(part, tuple):
        inner = dict(enumerate(part))
    elif is_dataclass(part):
        inner = {field.name: getattr(part, field.name) for field in fields(part)}
    for key, each in inner.items():
        yield from _named(f"{name}.{key}".lstrip("."), each)


def _rotary(settings: Settings, name: str, key_width: int) -> Rotary | None:
    if settings.get(name) is None:
        return None
    own = settings.section(name)
    if own.count("width") % 2 or own.count("width") > key_width:
        raise own.wrong("width", Message("an even number, no more than key_width"))
    ramp = None
    if ends := own.items("ramp"):
        ramp = ends.number("0"), ends.number("1")
    return Rotary(
        own.count("width"),
        own.number("base"),
        own.number("slowdown"),
        ramp,
        own.flag("interleaved", False),
    )


def _windows(settings: Settings, layers: int) -> tuple[int | None, ...]:
    if (each := settings.items("windows")) is None:
        return ()
    if len(settings.get("windows")) != layers:
        raise settings.wrong("windows", Message("a list with one entry for each layer"))
    return tuple(each.count(str(n)) if each.get(str(n)) else None for n in range(layers))
