"""Loads a Model from any kind of source, and refuses as early as possible what cannot work."""

import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import nn

from headscope.language import Message, join_sentences
from headscope.models.assumptions import (
    Activation,
    LoadOptions,
    UnknownSettingsError,
    parse_divisor,
    parse_names,
    parse_rotary,
    parse_windows,
)
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.designs.starts import NEAREST_ARTICLE
from headscope.models.errors import (
    HeadscopeError,
    UnsupportedError,
    brief,
    first_line,
    is_integer,
    warn,
)
from headscope.models.formats import designs
from headscope.models.formats.checkpoint import Shapes, settings_match_shapes
from headscope.models.formats.families import is_transformers_config
from headscope.models.formats.files import Readers, extract_state_dict, open_tensors
from headscope.models.formats.settings import NATIVE_ACTIVATIONS, Settings, read_json
from headscope.models.hand import build_model, model_of
from headscope.models.loading import (
    catalog,
    chapter3,
    hub,
    modules,
    other_families,
    own_pass,
    scripts,
)
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.running_scripts import model_of_script
from headscope.models.runs.loaded import ModelMetadata
from headscope.models.runs.model import Model
from headscope.models.toy import build_toy
from headscope.models.toy_words import TOY, added_words, is_toy
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.watched.calling import as_their_error
from headscope.models.work import Progress, Work, finish

Source: TypeAlias = str | os.PathLike[str] | nn.Module | Mapping[Any, Any]

LORA_MESSAGE = Message(
    "{name} is a LoRA adapter, not a whole model. Merge it with peft first: "
    "AutoPeftModelForCausalLM.from_pretrained(adapter).merge_and_unload().save_pretrained(folder)."
)


def load(
    source: Source,
    *,
    n_heads: int | None = None,
    device: str | torch.device = "cpu",
    tokenizer: object = None,
    revision: str | None = None,
    activation: str | None = None,
    start_id: int | None = None,
    check_memory: bool = True,
    window: int | Sequence[int] | None = None,
    rotary: float | Sequence[float] | None = None,
    divisor: float | None = None,
    ignore: str | Sequence[str] = (),
) -> Model:
    """Loads a model from a short name, hub id, folder, checkpoint, script, module or state dict.

    A setting that neither its files nor the options give is inferred, with a HeadscopeWarning, or
    else asked for in an error.
    """
    if activation is not None and activation not in tuple(Activation):
        raise HeadscopeError("The activation must be one of: {names}.", names=", ".join(Activation))
    options = LoadOptions(
        n_heads=_check_integer(Message("The head count"), n_heads, 1),
        tokenizer=tokenizer,
        activation=NATIVE_ACTIVATIONS[activation] if activation else None,
        start_id=_check_integer(Message("The start token's id"), start_id, 0),
        check_memory=check_memory,
        window=None if window is None else parse_windows(_comma_separated(window)),
        rotary=None if rotary is None else parse_rotary(_comma_separated(rotary)),
        divisor=None if divisor is None else parse_divisor(str(divisor)),
        ignore=parse_names(_comma_separated(ignore)),
    )
    if revision is not None:
        source = catalog.at_revision(source, revision)
    if isinstance(source, str | os.PathLike):
        scripts.hand_over(str(source))
    # No gradient could pass through tensors that were made in inference mode.
    with torch.inference_mode(False), default_torch_settings():
        model = finish(load_work(source, options, device))
    warn(*model.metadata.assumed)
    return model


def load_work(
    source: Source, options: LoadOptions | None, device: str | torch.device
) -> Work[Model]:
    """Returns the work of loading a model, which yields its progress."""
    options = options or LoadOptions()
    device = _check_device(device)
    if isinstance(source, nn.Module):
        return modules.from_module(Assembly(type(source).__name__, options, device), source)
    if isinstance(source, Mapping):
        assembly = Assembly(Message("The state dict"), options, device)
        return _advising_a_script(_load_state_dict(assembly, source))
    if not isinstance(source, str | os.PathLike):
        raise HeadscopeError(
            "{source} is not a model. Give a name, a path or a module.", source=brief(source)
        )
    name = source if isinstance(source, str) else str(Path(source).absolute())
    return _advising_a_script(
        _load_by_name(Assembly(catalog.title_of(name), options, device), name)
    )


def _advising_a_script(work: Work[Model]) -> Work[Model]:
    """Adds, to the refusal of weights whose maths is unknown, how to open them after all."""
    try:
        return (yield from work)
    except (UnsupportedError, UnknownSettingsError) as error:
        error.args = (join_sentences(error.args[0], other_families.SCRIPT_ADVICE),)
        raise


def _load_script(assembly: Assembly, script: scripts.Script) -> Work[Model]:
    yield Progress(Message("Running the script"))
    with model_of_script(script) as (module, tokenizer):
        if assembly.options.tokenizer is None:
            assembly.options = replace(assembly.options, tokenizer=tokenizer)
        assembly.folder = script.path.parent
        return (yield from modules.from_module(assembly, module))


def _load_state_dict(assembly: Assembly, saved: Mapping[Any, Any]) -> Work[Model]:
    tensors = extract_state_dict(saved, Message("The dict"))
    if chapter3.is_chapter_3(tensors):
        return chapter3.from_tensors(assembly, tensors)
    return (yield from own_pass.from_state_dict(assembly, saved))


def _load_by_name(assembly: Assembly, source: str) -> Work[Model]:
    if catalog.is_hand_wired(source):
        if is_toy(source):
            model = build_toy(assembly.title, assembly.device, added_words(source))
        else:
            model = model_of(NEAREST_ARTICLE, assembly.device)
        assembly.check(model.config)
        return model
    if script := scripts.Script.named(source):
        return (yield from _load_script(assembly, script))
    if source.startswith(scripts.IN_MEMORY):
        with as_their_error():
            module = pickle.loads(scripts.from_memory(source))
        return (yield from modules.from_module(assembly, module))

    if recipe := Recipe.named(source):
        run = TrainingRun(recipe)
        yield from run.training.work()
        return run.model()
    if repo := catalog.hub_repo(source):
        folder = catalog.cached_model(repo) or (yield from _download(assembly, repo))
        assembly.revision = folder.name  # the hub's cache names a folder by its commit
        return (yield from _load_folder(assembly, folder))
    path = catalog.local_path(source)
    if path is None and (local_folder := catalog.leading_folder(source)):
        raise HeadscopeError(
            "No such folder or file: {source}. It is taken as a path, because {here}/ is a "
            "folder here. For a model on the hub, give its link.",
            source=brief(source, 200),
            here=local_folder,
        )
    if path is None:
        raise HeadscopeError(
            "There is no model at {source}. Give a file, a folder, a hub id or one of: {names}.",
            source=brief(source, 200),
            names=", ".join([*catalog.CATALOG, TOY]),
        )
    if path.is_dir():
        return (yield from _load_folder(assembly, path))
    if path.suffix.lower() == scripts.SUFFIX:
        raise HeadscopeError(
            "Say which name in the script is the model, as in {source}.",
            source=f"{path.name}:{next(iter(scripts.likely_names(path)), 'model')}",
        )
    if path.name.startswith("adapter_"):
        raise HeadscopeError(LORA_MESSAGE.filled(name=path))
    return (yield from _load_file(assembly, path))


def _download(assembly: Assembly, repo: catalog.Repo) -> Work[Path]:
    """Downloads a model, small files first, to refuse one that cannot open before its weights."""
    names = yield from hub.list_files(repo)
    weights_name = next((name for name in catalog.TENSOR_FILES if name in names), None)
    if weights_name is None and "adapter_config.json" in names:
        raise HeadscopeError(LORA_MESSAGE.filled(name=repo.id))
    if weights_name is None or "config.json" not in names:
        raise HeadscopeError(
            "{repo} is not a model that headscope can open. It needs config.json, and "
            "model.safetensors or pytorch_model.bin.",
            repo=repo.id,
        )
    # Asking for a tokenizer.json that is not there lets the cache remember that.
    small_files = catalog.tokenizer_files(names) or [f"{hub.OPTIONAL}tokenizer.json"]
    small_files += [
        name for name in (catalog.GENERATION_CONFIG_FILE, "config.json") if name in names
    ]
    is_sharded = weights_name.endswith(".json")
    if is_sharded:
        small_files.append(weights_name)  # the index of the shards
    folder = yield from hub.download(repo, small_files)
    trial = assembly.anew()
    try:
        config, _ = trial.read_config(Settings(read_json(folder / "config.json")))
        vocab_size = config.vocab_size
        is_rotary = bool(config.rotary)
    except UnsupportedError:
        vocab_size = other_families.read_config(trial, folder).get_text_config().vocab_size
        is_rotary = False
    yield from trial.find_tokenizer(vocab_size, folder, is_rotary)
    shards = catalog.shard_names(folder / weights_name) if is_sharded else [weights_name]
    return (yield from hub.download(repo, shards))


def _load_folder(assembly: Assembly, folder: Path, chosen_file: Path | None = None) -> Work[Model]:
    if os.path.isfile(folder / designs.FILE):  # noqa: PTH113 (pathlib's can raise)
        metadata = ModelMetadata(assembly.title, designs=designs.read_designs(folder))
        return build_model(metadata, assembly.device)
    has_config = os.path.isfile(folder / "config.json")  # noqa: PTH113
    if not has_config and os.path.isfile(folder / "adapter_config.json"):  # noqa: PTH113
        raise HeadscopeError(LORA_MESSAGE.filled(name=folder))
    if not chosen_file and (checkpoint := catalog.custom_checkpoint(folder)):
        return (yield from _load_file(assembly, checkpoint))
    if not has_config:
        raise HeadscopeError(
            "{folder} has no config.json, and no checkpoint under a name of its own. Put the "
            "model's config.json there, or open its weights file by name.",
            folder=folder,
        )
    if not is_transformers_config(read_json(folder / "config.json")):
        files = catalog.tensor_files(folder, chosen_file)
        if len(files) == 1:
            return (yield from _load_checkpoint(assembly, files[0]))
    with suppress(HeadscopeError):  # a fault in the config is the one to report first
        first_file = catalog.tensor_files(folder, chosen_file)[0]
        if first_file.suffix == ".safetensors":
            shapes = Shapes.from_readers(open_tensors(first_file, shapes_only=True).readers)
            assembly.is_half_precision = shapes.is_half_precision
    try:
        config, layout = assembly.read_config(Settings(read_json(folder / "config.json")))
    except UnsupportedError:
        if catalog.tensor_files(folder, chosen_file) != catalog.tensor_files(folder):
            raise  # transformers would read other weights than the chosen ones
        return (yield from other_families.load_folder(assembly, folder))
    with suppress(HeadscopeError):  # the generation config is optional
        generation_config = read_json(folder / catalog.GENERATION_CONFIG_FILE)
        assembly.eos_token_id = generation_config.get("eos_token_id", assembly.eos_token_id)
    paths = catalog.tensor_files(folder, chosen_file)
    assembly.check(config, paths)
    tokenizer = yield from assembly.find_tokenizer(config.vocab_size, folder, bool(config.rotary))
    readers = yield from _open_weights(paths)
    return (yield from assembly.build_model(config, layout, readers, tokenizer))


def _load_file(assembly: Assembly, path: Path) -> Work[Model]:
    has_config = (path.parent / "config.json").is_file()
    if has_config and (path.name == "config.json" or "-of-" in path.name):
        return (yield from _load_folder(assembly, path.parent, catalog.shard_index(path)))
    if has_config and path.name in catalog.TENSOR_FILES:
        return (yield from _load_folder(assembly, path.parent, path))
    return (yield from _load_checkpoint(assembly, path))


def _load_checkpoint(assembly: Assembly, path: Path) -> Work[Model]:
    """Opens one weights file. Settings in a JSON file beside it count as if saved with it."""
    readers, metadata = open_tensors(path, shapes_only=True)
    shapes = Shapes.from_readers(readers)
    if chapter3.is_chapter_3(shapes):
        readers = yield from _open_weights([path])
        return chapter3.from_tensors(assembly, {name: read() for name, read in readers.items()})
    settings_files = (path.with_name(name) for name in ("config.json", "params.json"))
    for file in filter(os.path.isfile, settings_files):
        try:
            settings = read_json(file)
        except HeadscopeError:
            if shapes.is_from_transformers:
                raise
            continue
        if is_transformers_config(settings) and shapes.is_from_transformers:
            return (yield from _load_folder(assembly, path.parent, path))
        if not is_transformers_config(settings) and settings_match_shapes(settings, shapes):
            metadata = {**metadata, file.name: settings}
    config, layout = assembly.read_checkpoint(path.name, shapes, metadata)
    assembly.check(config, [path])
    tokenizer = yield from assembly.find_tokenizer(
        config.vocab_size, path.parent, bool(config.rotary)
    )
    readers = yield from _open_weights([path])
    return (yield from assembly.build_model(config, layout, readers, tokenizer))


def _open_weights(paths: list[Path]) -> Work[Readers]:
    readers: Readers = {}
    for path in paths:
        yield Progress(Message("Reading the weights"))
        readers |= open_tensors(path).readers
    return readers


def _check_integer(description: str, value: object, minimum: int) -> int | None:
    if value is None:
        return None
    if not is_integer(value) or isinstance(value, bool) or int(value) < minimum:
        raise HeadscopeError(
            "{what} must be {least} or more, not {value}.",
            what=description,
            least=minimum,
            value=brief(value),
        )
    return int(value)


def _comma_separated(values: object) -> str:
    return ",".join(map(str, values if isinstance(values, list | tuple) else [values]))


def _check_device(name: str | torch.device) -> torch.device:
    try:
        torch.ones(1, device=name).item()
    except Exception as error:  # each backend fails in its own way
        advice = Message("Try cpu.")
        if str(name).startswith("cuda") and not torch.backends.cuda.is_built():
            advice = Message(
                "This is the CPU build of torch. Get a CUDA build from pytorch.org, or use cpu."
            )
        raise HeadscopeError(
            "The device {name} cannot be used ({reason}). {advice}",
            name=brief(str(name)),
            reason=first_line(error),
            advice=advice,
        ) from error
    return torch.device(name)
