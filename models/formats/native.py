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

SIZE_SETTINGS = (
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
    metadata = model.metadata
    if metadata.designs:
        write_designs(metadata.designs, folder)
        return
    values = {"model_type": "headscope", "bos_token_id": config.start_id} | config.as_saved()
    values["assumed"] = {
        assumption.setting.name: assumption.sentence
        for assumption in metadata.assumptions
        if not assumption.given
    }
    values |= {"eos_token_id": metadata.eos_ids, "wants_start": metadata.needs_start_token}
    values["remark"] = metadata.remark
    (folder / "config.json").write_text(json.dumps(values))
    tensors = dict(_named_tensors("", parameters))
    if tensors["unembedding.weight"] is parameters.token_embedding:
        tensors["unembedding.weight"] = parameters.token_embedding.clone()
    save_file(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
        folder / "model.safetensors",
    )
    model.tokenizer.save(folder)


def write_new(model: LoadedModel, folder: Path) -> None:
    """Saves a model to a new folder, whole or not at all, and never over existing files."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise HeadscopeError("{folder} is there already. Choose a new name.", folder=folder)
        with TemporaryDirectory(dir=folder.absolute().parent) as scratch:
            staging = Path(scratch, "model")
            staging.mkdir()
            write(model, staging)
            if folder.exists():
                folder.rmdir()
            staging.rename(folder)
    except (OSError, SafetensorError) as error:
        raise HeadscopeError(
            "{path} was not written: {reason}. Choose another place, or make room.",
            path=folder,
            reason=first_line(error),
        ) from error


def read(settings: Settings) -> tuple[Config, Layout]:
    config = _read_config(settings)
    d_model = config.d_model
    d_mlp = config.d_mlp

    def norm(tensors: Tensors, name: str, size: int = d_model) -> Norm | None:
        if f"{name}.scale" not in tensors:
            return None
        shift = tensors.take(f"{name}.shift", size) if f"{name}.shift" in tensors else None
        return Norm(tensors.take(f"{name}.scale", size), shift)

    def linear(tensors: Tensors, name: str, rows: int, columns: int) -> Linear:
        return tensors.linear(name, rows, columns, bias=f"{name}.bias" in tensors)

    def mlp(tensors: Tensors, prefix: str) -> Mlp:
        return Mlp(
            norm=norm(tensors, f"{prefix}.norm"),
            up=linear(tensors, f"{prefix}.up", 2 * d_mlp if config.gated else d_mlp, d_model),
            down=linear(tensors, f"{prefix}.down", d_model, d_mlp),
            output_norm=norm(tensors, f"{prefix}.output_norm"),
        )

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"blocks.{layer}"
        return Block(
            norm=norm(tensors, f"{prefix}.norm"),
            qkv=linear(tensors, f"{prefix}.qkv", sum(config.qkv_sizes), d_model),
            output=linear(tensors, f"{prefix}.output", d_model, config.n_heads * config.d_value),
            mlp=mlp(tensors, f"{prefix}.mlp") if d_mlp else None,
            query_norm=norm(tensors, f"{prefix}.query_norm", config.d_head),
            key_norm=norm(tensors, f"{prefix}.key_norm", config.d_head),
            output_norm=norm(tensors, f"{prefix}.output_norm"),
        )

    return (
        config,
        Layout(
            token_embedding="tokens",
            position_embedding=None if config.rotary else "positions",
            unembedding="unembedding.weight",
            block=block,
            final_norm=lambda tensors: norm(tensors, "final_norm"),
            allows_output_bias=True,
        ),
    )


def saved_assumptions(settings: Settings) -> list[Assumption]:
    """Returns the assumptions that were saved with a model in this format."""
    if settings.get("model_type") != "headscope":
        return []
    messages = settings.section("assumed")
    return [
        Assumption(setting, str(messages.get(setting.name)))
        for setting in Setting
        if messages.get(setting.name)
    ]


def _named_tensors(name: str, part: object) -> Iterator[tuple[str, Tensor]]:
    """Yields each tensor of some parameters, with the dotted name that it is saved under."""
    children: dict[object, object] = {}
    if isinstance(part, Tensor):
        yield name, part
    elif isinstance(part, Linear):
        children = {"weight": part.stored, "bias": part.bias}
    elif isinstance(part, tuple):
        children = dict(enumerate(part))
    elif is_dataclass(part):
        children = {saved_name(field.name): getattr(part, field.name) for field in fields(part)}
    for key, child in children.items():
        yield from _named_tensors(f"{name}.{key}".lstrip("."), child)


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
        raise settings.invalid_error(name, Message("as headscope saved it")) from error
    for name in SIZE_SETTINGS:
        settings.positive_int(name)
    if config.d_mlp:
        settings.positive_int("mlp_width")
    settings.quotient("heads", "kv_heads")
    settings.require(causal=True)
    _check_numbers(settings, config.as_saved())
    for name, rotary in (("rotary", config.rotary), ("local_rotary", config.local_rotary)):
        section = settings.section(name)
        if rotary and (section.positive_int("width") % 2 or rotary.d_rotary > config.d_head):
            raise section.invalid_error("width", Message("an even number, no more than key_width"))
    if config.windows and len(config.windows) != config.n_layers:
        raise settings.invalid_error("windows", Message("a list with one entry for each layer"))
    return config


def _check_numbers(settings: Settings, values: Mapping[str, object]) -> None:
    """Refuses a float, or a number in a list, that is not positive."""
    for name, value in values.items():
        if isinstance(value, float):
            settings.positive_float(name)
        elif isinstance(value, dict):
            _check_numbers(settings.section(name), value)
        elif isinstance(value, tuple) and (entries := settings.list_entries(name)):
            for index in entries.values:
                entries.positive_float(index)
