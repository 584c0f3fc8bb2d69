"""From a source to a Model, refusing as early as possible what cannot work."""

import os
from pathlib import Path

import psutil
import torch

from headscope.models.core.config import Config
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, brief, first_line, size_text
from headscope.models.formats.checkpoint import read_checkpoint
from headscope.models.formats.families import read_config
from headscope.models.formats.files import Readers, open_weights
from headscope.models.formats.tensors import Layout, Tensors
from headscope.models.runs.loaded import About
from headscope.models.runs.model import Model
from headscope.models.sources import catalog, hub
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.bpe import GPT2_SIZE, read_tokenizer
from headscope.models.toy import build_toy
from headscope.models.work import Progress, Work, finish


def load(
    source: str | os.PathLike[str],
    *,
    n_heads: int | None = None,
    device: str | torch.device = "cpu",
) -> Model:
    """A model from a short name, a hub id, a folder or a checkpoint file.

    `n_heads` gives the head count of a checkpoint that does not record it.
    """
    with torch.inference_mode(False):  # no gradient could pass through tensors made in that mode
        return finish(load_work(source, n_heads, device))


def load_work(
    source: str | os.PathLike[str], n_heads: int | None, device: str | torch.device
) -> Work[Model]:
    if not isinstance(source, str | os.PathLike):
        raise HeadscopeError(f"{brief(source)} is not a model. Give a name or a path.")
    if n_heads is not None and (type(n_heads) is not int or n_heads < 1):
        raise HeadscopeError(f"The head count must be 1 or more, not {brief(n_heads)}.")
    source = source if isinstance(source, str) else str(Path(source).absolute())
    loading = _Loading(catalog.title_of(source), n_heads, _check_device(device))
    if source == catalog.TOY:
        model = build_toy(loading.title, loading.device)
        loading.check(model.config)
        return model
    if repo := catalog.hub_repo(source):
        folder = catalog.cached_model(repo) or (yield from loading.download(repo))
        return (yield from loading.folder(folder))
    path = catalog.local_path(source)
    if path is None:
        raise HeadscopeError(
            f"There is no model at {brief(source, 200)}. Give a file, a folder, a hub id or one "
            f"of: {', '.join([*catalog.CATALOG, catalog.TOY])}."
        )
    if path.is_dir():
        return (yield from loading.folder(path))
    part_of_folder = path.name in ("config.json", *catalog.WEIGHT_FILES) or "-of-" in path.name
    if part_of_folder and (path.parent / "config.json").is_file():
        return (yield from loading.folder(path.parent))
    return (yield from loading.checkpoint(path))


class _Loading:
    def __init__(self, title: str, n_heads: int | None, device: torch.device) -> None:
        self.title, self.n_heads, self.device = title, n_heads, device

    def download(self, repo: str) -> Work[Path]:
        """The small files first, so a model that cannot open is refused before its weights."""
        names = yield from hub.list_files(repo)
        weights = next((name for name in catalog.WEIGHT_FILES if name in names), None)
        tokenizer = (
            ["tokenizer.json"] if "tokenizer.json" in names else ["vocab.json", "merges.txt"]
        )
        small = ["config.json", *tokenizer]
        if weights is None or not set(small) <= set(names):
            raise HeadscopeError(
                f"{repo} is not a model that headscope can open. It needs config.json, "
                "tokenizer.json, and model.safetensors or pytorch_model.bin."
            )
        sharded = weights.endswith(".json")
        folder = yield from hub.download(repo, [*small, weights] if sharded else small)
        self.check(read_config(folder / "config.json")[0])
        shards = catalog.shard_names(folder / weights) if sharded else [weights]
        return (yield from hub.download(repo, shards))

    def folder(self, folder: Path) -> Work[Model]:
        if not os.path.isfile(folder / "config.json"):  # noqa: PTH113 (pathlib's can raise)
            raise HeadscopeError(
                f"{folder} has no config.json. Open a folder that transformers saved, or the "
                "checkpoint file itself."
            )
        config, layout = read_config(folder / "config.json")
        self.check(config)
        paths = catalog.weight_files(folder)
        if catalog.has_tokenizer(folder):
            tokenizer = read_tokenizer(folder)
        elif config.vocabulary == GPT2_SIZE and not config.rotary:
            tokenizer = yield from _gpt2_tokenizer()
        else:
            raise HeadscopeError(
                f"{folder} has no tokenizer.json. Add it with tokenizer.save_pretrained(folder)."
            )
        return (yield from self._assemble(config, layout, paths, tokenizer, About(self.title)))

    def checkpoint(self, path: Path) -> Work[Model]:
        config, layout, heads_in_file = read_checkpoint(path, self.n_heads)
        self.check(config)
        tokenizer = yield from _gpt2_tokenizer()
        about = About(self.title, heads_in_file=heads_in_file)
        return (yield from self._assemble(config, layout, [path], tokenizer, about))

    def check(self, config: Config) -> None:
        if self.n_heads not in (None, config.heads):
            raise HeadscopeError(
                f"{self.title} records {config.heads} heads, not {self.n_heads}. "
                "Give a head count only for a file that lacks one."
            )
        if config.size > (free := _free_memory(self.device)):
            raise HeadscopeError(
                f"{self.title} needs {size_text(config.size)} in float32, and {size_text(free)} "
                "of memory is free. Choose a smaller model, or close other programs."
            )

    def _assemble(
        self, config: Config, layout: Layout, paths: list[Path], tokenizer: Tokenizer, about: About
    ) -> Work[Model]:
        if tokenizer.size > config.vocabulary:
            raise HeadscopeError(
                f"The tokenizer has {tokenizer.size:,} tokens, and the model only "
                f"{config.vocabulary:,}. Use the tokenizer that the model was trained with."
            )
        readers: Readers = {}
        for path in paths:
            yield Progress("Reading the weights")
            readers |= open_weights(path)[0]
        parameters = yield from layout.convert(config, Tensors(readers, self.device))
        return Model(Transformer(config, parameters), tokenizer, about)


def _gpt2_tokenizer() -> Work[Tokenizer]:
    repo, name = catalog.CATALOG["gpt2"].repo, "tokenizer.json"
    folder = catalog.cached_folder(repo, name) or (yield from hub.download(repo, [name]))
    return read_tokenizer(folder)


def _check_device(name: str | torch.device) -> torch.device:
    try:
        torch.ones(1, device=name).item()
    except Exception as error:  # each backend fails in its own way
        raise HeadscopeError(
            f"The device {brief(str(name))} cannot be used ({first_line(error)}). Try cpu."
        ) from error
    return torch.device(name)


def _free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available
