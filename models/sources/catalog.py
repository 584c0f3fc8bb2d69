"""The built-in models, and what is on this machine. Imports no torch."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from headscope.models.errors import HeadscopeError, brief

TOY = "toy"

# In order of preference. An index lists the shards that hold the weights.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

WEIGHT_SUFFIXES = (".bin", ".ckpt", ".pt", ".pth", ".safetensors")


class Entry(NamedTuple):
    title: str
    repo: str
    download: int  # bytes


CATALOG = {
    "gpt2": Entry("GPT-2 small", "openai-community/gpt2", 548_000_000),
    "distilgpt2": Entry("DistilGPT-2", "distilbert/distilgpt2", 353_000_000),
    "pythia-70m": Entry("Pythia 70M", "EleutherAI/pythia-70m", 166_000_000),
    "smollm2-135m": Entry("SmolLM2 135M", "HuggingFaceTB/SmolLM2-135M", 269_000_000),
}


def local_path(source: str) -> Path | None:
    """The file or folder that a source names. A short name wins over a folder of that name."""
    if not source or source == TOY or source in CATALOG:
        return None
    path = os.path.expanduser(source)  # noqa: PTH111 (unlike pathlib's, these never raise)
    return Path(path).absolute() if os.path.exists(path) else None  # noqa: PTH110


def is_model_path(path: Path) -> bool:
    """Whether a dropped file is meant as a model, and not as text."""
    return path.is_dir() or path.suffix in WEIGHT_SUFFIXES or path.name == "config.json"


def hub_repo(source: str) -> str | None:
    """The hub id that a source names, if it names one."""
    if source in CATALOG:
        return CATALOG[source].repo
    if source == TOY or local_path(source) or source.endswith(WEIGHT_SUFFIXES):
        return None
    repo = source.removeprefix("https://huggingface.co/").rstrip("/")
    return repo if re.fullmatch(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", repo, re.ASCII) else None


def full_name(source: str) -> str:
    """The source as it can be saved: a path made absolute, a built-in model by its short name."""
    short_names = {entry.repo: name for name, entry in CATALOG.items()}
    return str(local_path(source) or short_names.get(source, source))


def title_of(source: str) -> str:
    if source == TOY:
        return "Toy (hand-wired)"
    if source in CATALOG:
        return CATALOG[source].title
    return Path(source).name or source


def needs_download(source: str) -> bool:
    repo = hub_repo(source)
    return repo is not None and cached_model(repo) is None


def cached_folder(repo: str, name: str) -> Path | None:
    """The folder in the hub's cache that holds this file. Makes no network call."""
    from huggingface_hub import try_to_load_from_cache  # slow to import

    try:
        path = try_to_load_from_cache(repo, name)
    except (OSError, ValueError):
        return None
    return Path(path).parent if isinstance(path, str) else None


def cached_model(repo: str) -> Path | None:
    """A model's folder in the hub's cache, if all of the model is there."""
    folder = cached_folder(repo, "config.json")
    if folder is None or not has_tokenizer(folder):
        return None
    try:
        return folder if all(path.is_file() for path in weight_files(folder)) else None
    except HeadscopeError:
        return None


def has_tokenizer(folder: Path) -> bool:
    pair = (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file()
    return pair or (folder / "tokenizer.json").is_file()


def weight_files(folder: Path) -> list[Path]:
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if path is None:
        raise HeadscopeError(
            f"{folder} has no weights. It needs model.safetensors or pytorch_model.bin."
        )
    return [folder / name for name in shard_names(path)] if path.suffix == ".json" else [path]


def shard_names(index: Path) -> list[str]:
    try:
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        if strays := [name for name in names if Path(name).name != name]:
            raise HeadscopeError(f"{index} points outside its folder, at {brief(strays[0])}.")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HeadscopeError(f"{index} is damaged. Save or download it again.") from error
    return names
