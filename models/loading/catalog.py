"""The built-in models, and what is on this machine. Imports no torch."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from headscope.language import Message
from headscope.models.designs.design import BY_HAND, TITLE
from headscope.models.errors import HeadscopeError, brief
from headscope.models.loading.scripts import IN_MEMORY, Script
from headscope.models.toy_words import is_toy
from headscope.models.training.recipe import PREFIX

# In order of preference. An index lists the shards that hold the weights.
TENSOR_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

TENSOR_SUFFIXES = (".bin", ".ckpt", ".pt", ".pth", ".safetensors")

HUB_ID = r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}"
REVISION = r"(?!.*\.\.)\w[\w./-]{0,127}"
HUB_URL = (
    rf"(https?://)?(www\.)?(huggingface\.co|hf\.co|hf-mirror\.com)/(?P<id>{HUB_ID})"
    r"(/(tree|blob|resolve)/(?P<revision>\w[\w.%-]*)(/[^?#]*)?)?/?([?#].*)?"
)
BPE_FILES = ("vocab.json", "merges.txt")
SINGLE_FILE_TOKENIZERS = ("vocab.txt", "tokenizer.model")  # BERT's, and SentencePiece's
CHAT_TEMPLATE_FILE = "chat_template.jinja"
GENERATION_CONFIG_FILE = "generation_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"


class Repo(NamedTuple):
    """A model's repository on the Hugging Face hub, at one revision."""

    id: str
    revision: str = "main"


class CatalogEntry(NamedTuple):
    """A built-in model: its title, its hub id and the size of its download."""

    title: str
    repo: str
    download: int  # bytes


CATALOG = {
    "gpt2": CatalogEntry("GPT-2 small", "openai-community/gpt2", 548_000_000),
    "distilgpt2": CatalogEntry("DistilGPT-2", "distilbert/distilgpt2", 353_000_000),
    "pythia-70m": CatalogEntry("Pythia 70M", "EleutherAI/pythia-70m", 166_000_000),
    "smollm2-135m": CatalogEntry("SmolLM2 135M", "HuggingFaceTB/SmolLM2-135M", 269_000_000),
    "smollm2-135m-instruct": CatalogEntry(
        "SmolLM2 135M Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct", 269_000_000
    ),
}


def is_hand_wired(source: str) -> bool:
    """Whether a source names the toy or the user's hand-made head, which need no files."""
    return is_toy(source) or source == BY_HAND


def local_path(source: str) -> Path | None:
    """The file or folder that a source names. A short name wins over a folder of that name."""
    if not source or is_hand_wired(source) or source in CATALOG:
        return None
    path = os.path.expanduser(source)  # noqa: PTH111 (unlike pathlib's, these never raise)
    return Path(path).absolute() if os.path.exists(path) else None  # noqa: PTH110


def is_model_path(path: Path) -> bool:
    """Whether a dropped file is meant as a model, and not as text."""
    return path.is_dir() or path.suffix in TENSOR_SUFFIXES or path.name == "config.json"


def hub_repo(source: str) -> Repo | None:
    """The hub's model that a source names: an id, `id@revision` or a link."""
    if is_hand_wired(source) or local_path(source):
        return None
    if link := re.fullmatch(HUB_URL, source, re.ASCII):
        return Repo(link["id"], unquote(link["revision"] or "main"))
    name, _, revision = source.rstrip("/").partition("@")
    if not revision and leading_folder(name) and not cached_folder(Repo(name), "config.json"):
        return None
    if name in CATALOG:
        name = CATALOG[name].repo
    if name.endswith((*TENSOR_SUFFIXES, ".json", ".pkl")):
        return None
    revision = revision or "main"
    if re.fullmatch(HUB_ID, name, re.ASCII) and re.fullmatch(REVISION, revision, re.ASCII):
        return Repo(name, revision)
    return None


def leading_folder(source: str) -> str | None:
    """Returns the local folder that a source starts with, if any, which makes it no hub id."""
    folder, slash, _ = source.partition("/")
    is_built_in = any(source == entry.repo for entry in CATALOG.values())
    return folder if slash and not is_built_in and os.path.isdir(folder) else None  # noqa: PTH112


def at_revision(source: object, revision: object) -> str:
    """Returns the source `id@revision` for a model on the hub."""
    repo = hub_repo(source) if isinstance(source, str) else None
    if repo is None:
        raise HeadscopeError(
            "Only a model from the hub has revisions. Give its id, or no revision."
        )
    if not isinstance(revision, str) or not re.fullmatch(REVISION, revision, re.ASCII):
        raise HeadscopeError(
            "{revision} is not a revision. Give a branch, a tag or a commit.",
            revision=brief(revision),
        )
    return f"{repo.id}@{revision}"


def full_name(source: str) -> str:
    """The source as it can be saved: a path made absolute, a built-in model by its short name."""
    short_names = {entry.repo: name for name, entry in CATALOG.items()}
    return str(Script.named(source) or local_path(source) or short_names.get(source, source))


def title_of(source: str) -> str:
    if is_hand_wired(source):
        return Message("Toy (hand-wired)") if is_toy(source) else TITLE
    if source.startswith(PREFIX):
        return Message("A tiny model")
    if source in CATALOG:
        return CATALOG[source].title
    if source.startswith(IN_MEMORY):
        return source.removeprefix(IN_MEMORY)
    repo = hub_repo(source)
    if repo and repo.revision != "main":
        return f"{Path(repo.id).name}@{repo.revision}"
    return Path(repo.id if repo else source).name or source


def needs_download(source: str) -> bool:
    repo = hub_repo(source)
    return repo is not None and cached_model(repo) is None


def cached_folder(repo: Repo, name: str) -> Path | None:
    """The folder in the hub's cache that holds this file. Makes no network call."""
    paths = (_look_up_in_cache(alias, name) for alias in _aliases(repo))
    return next((Path(path).parent for path in paths if isinstance(path, str)), None)


def cached_model(repo: Repo) -> Path | None:
    """A model's folder in the hub's cache, if all of the model is there."""
    return next(filter(None, map(_cached_model, _aliases(repo))), None)


def _aliases(repo: Repo) -> list[Repo]:
    """Returns the repo and any old id: GPT-2 and DistilGPT-2 are also cached with no owner."""
    old_ids = [name for name, entry in CATALOG.items() if entry.repo == repo.id and "gpt2" in name]
    return [repo, *(repo._replace(id=name) for name in old_ids)]


def _look_up_in_cache(repo: Repo, name: str) -> object:
    """Looks a file up in the hub's cache: a path, None if unknown, or the hub's "no such file"."""
    from huggingface_hub import try_to_load_from_cache  # slow to import

    try:
        return try_to_load_from_cache(repo.id, name, revision=repo.revision)
    except (OSError, ValueError):
        return None


def _cached_model(repo: Repo) -> Path | None:
    config = _look_up_in_cache(repo, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    if not has_tokenizer(folder) and _look_up_in_cache(repo, "tokenizer.json") is None:
        return None
    try:
        return folder if all(path.is_file() for path in tensor_files(folder)) else None
    except HeadscopeError:
        return None


def has_tokenizer(folder: Path) -> bool:
    has_bpe_files = all((folder / name).is_file() for name in BPE_FILES)
    names = ("tokenizer.json", "meta.pkl", "words.json", "tiktoken.json", *SINGLE_FILE_TOKENIZERS)
    return has_bpe_files or any((folder / name).is_file() for name in names)


def tokenizer_files(names: list[str]) -> list[str]:
    """Returns those of a repository's files that make up its tokenizer."""
    if "tokenizer.json" in names:
        wanted = ["tokenizer.json"]
    elif set(BPE_FILES) <= set(names):
        wanted = ["added_tokens.json", *BPE_FILES]
    else:
        wanted = [name for name in SINGLE_FILE_TOKENIZERS if name in names][:1]
    if not wanted:
        return []
    settings_files = ["tokenizer_config.json", SPECIAL_TOKENS_FILE, CHAT_TEMPLATE_FILE]
    return [name for name in [*settings_files, *wanted] if name in names]


def shard_index(shard: Path) -> Path | None:
    """Finds the index for a shard's file type, in a folder that may hold indexes for both types."""
    indexes = (
        shard.with_name(name)
        for name in TENSOR_FILES
        if name.endswith(f"{shard.suffix}.index.json")
    )
    return next(filter(Path.is_file, indexes), None)


def holds_tensors(path: Path) -> bool:
    """Whether a file seems to be a whole model's weights. macOS leaves `._` files beside those."""
    is_other = path.name.startswith((".", "optim", "scheduler", "rng", "training_args"))
    if path.suffix not in TENSOR_SUFFIXES or is_other or "-of-" in path.name:
        return False
    return path.suffix != ".bin" or path.name in TENSOR_FILES or not _is_raw_export(path)


def _is_raw_export(path: Path) -> bool:
    """Whether a .bin holds bare numbers, as llama2.c's export does, and is not a torch file."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError:
        return False
    return len(magic) == 4 and not magic.startswith((b"PK", b"\x80\x02\x8a\x0a", b"vers"))


def custom_checkpoint(folder: Path) -> Path | None:
    """Returns the one weights file of a folder that has none under the names of transformers."""
    if any(os.path.isfile(folder / name) for name in TENSOR_FILES):  # noqa: PTH113
        return None
    try:
        files = sorted(path for path in folder.iterdir() if holds_tensors(path) and path.is_file())
    except OSError:
        return None
    if len(files) > 1:
        names = ", ".join(file.name for file in files[:3])
        if len(files) > 3:
            names = Message("{names} and more", names=names)
        raise HeadscopeError(
            "{folder} has several weights files: {names}. Open one of them.",
            folder=folder,
            names=names,
        )
    return files[0] if files else None


def tensor_files(folder: Path, chosen_file: Path | None = None) -> list[Path]:
    """Returns the files of a model's weights: one file, or the shards that an index lists."""
    path = chosen_file or next(
        (folder / name for name in TENSOR_FILES if (folder / name).is_file()), None
    )
    if path is None:
        raise HeadscopeError(
            "{folder} has no weights. It needs a file such as model.safetensors or model.pth.",
            folder=folder,
        )
    return [folder / name for name in shard_names(path)] if path.suffix == ".json" else [path]


def shard_names(index: Path) -> list[str]:
    try:
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        if strays := [name for name in names if Path(name).name != name]:
            raise HeadscopeError(
                "{index} points outside its folder, at {stray}.",
                index=index,
                stray=brief(strays[0]),
            )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HeadscopeError(
            "{index} is damaged. Save or download it again.", index=index
        ) from error
    return names
