"""Headscope's own format: a model exactly as in memory, to keep or to hand to another process."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from headscope.language import Message
from headscope.models.assumptions import Assumption, Setting
from headscope.models.core.config import Config, saved_name
from headscope.models.core.parameters import Block, Linear, Mlp, Norm
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.designs import write_designs
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, Tensors
from headscope.models.runs.loaded import LoadedModel

SIZES = (
    "layers",
    "heads",
    "kv_heads",
    "width",
    "key_width",
    "value_width",
    "vocab_size",
    "context",
)


def write(model: LoadedModel, folder: Path) -> None:
    config = model.config
    parameters = model.transformer.parameters
    about = model.about
    if about.designs:
        write_designs(about.designs, folder)
        return
    values = {"model_type": "headscope", "bos_token_id": config.start_id} | config.as_saved()
    values["assumed"] = {x.setting.name: x.sentence for x in about.assumptions if not x.given}
    values |= {"eos_token_id": about.end_ids, "wants_start": about.wants_start}
    values["remark"] = about.remark
    (folder / "config.json").write_text(json.dumps(values))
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
    config = _read_config(settings)
    width = config.d_model
    hidden = config.d_mlp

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
            linear("output", width, config.n_heads * config.d_value),
            Mlp(
                norm(tensors, f"{at}.mlp.norm"),
                linear("mlp.up", 2 * hidden if config.gated else hidden, width),
                linear("mlp.down", width, hidden),
                norm(tensors, f"{at}.mlp.output_norm"),
            )
            if hidden
            else None,
            norm(tensors, f"{at}.query_norm", config.d_head),
            norm(tensors, f"{at}.key_norm", config.d_head),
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
        inner = {saved_name(field.name): getattr(part, field.name) for field in fields(part)}
    for key, each in inner.items():
        yield from _named(f"{name}.{key}".lstrip("."), each)


def _read_config(settings: Settings) -> Config:
    """Reads every field of the Config by its annotation, and checks what types cannot say."""
    from pydantic import TypeAdapter, ValidationError  # slow to import, and seldom needed

    start_id = None if settings.get("bos_token_id") is None else settings.start_id(None)
    try:
        config = TypeAdapter(Config).validate_json(
            json.dumps(settings.values | {"start_id": start_id})
        )
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise settings.wrong(name, Message("as headscope saved it")) from error
    for name in SIZES:
        settings.count(name)
    if config.d_mlp:
        settings.count("mlp_width")
    settings.divide("heads", "kv_heads")
    settings.require(causal=True)
    _check_numbers(settings, config.as_saved())
    for name, rotary in (("rotary", config.rotary), ("local_rotary", config.local_rotary)):
        section = settings.section(name)
        if rotary and (section.count("width") % 2 or rotary.d_rotary > config.d_head):
            raise section.wrong("width", Message("an even number, no more than key_width"))
    if config.windows and len(config.windows) != config.n_layers:
        raise settings.wrong("windows", Message("a list with one entry for each layer"))
    return config


def _check_numbers(settings: Settings, values: Mapping[str, object]) -> None:
    """Refuses a float, or a number in a list, that is not positive."""
    for name, value in values.items():
        if isinstance(value, float):
            settings.number(name)
        elif isinstance(value, dict):
            _check_numbers(settings.section(name), value)
        elif isinstance(value, tuple) and (entries := settings.items(name)):
            for index in entries.values:
                entries.number(index)
