"""Chooses the reader for a config.json by its model family."""

from collections.abc import Mapping

from headscope.models.core.config import Config
from headscope.models.formats import book, gemma, gpt2, llama, native, neo, neox
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout

FAMILIES = {
    "gpt2": gpt2.read,
    "gpt_neo": neo.read,
    "gpt_neox": neox.read,
    "llama": llama.read,
    "qwen2": llama.read,
    "qwen3": llama.read,
    "gemma3_text": gemma.read,
    "gpjtgpt2": book.read,
    "headscope": native.read,
}
WITHOUT_START = ("qwen2", "qwen3")  # their makers say that they take no start token


def is_of_transformers(config: Mapping[str, object]) -> bool:
    """Whether a config names a family. If not, it has a learner's own names for the settings."""
    is_mingpts = str(config.get("model_type")).startswith(("gpt-", "gpt2-", "gopher-"))  # a size
    return config.get("model_type") not in (None, "", "minimind") and not is_mingpts


def describe(settings: Settings) -> tuple[Config, Layout]:
    read = settings.choice("model_type", FAMILIES)
    settings.require(quantization_config=None, pruned_heads={}, is_causal=True)
    # auto_map points at the model's own code, which may do anything and which we never run.
    if read is not book.read:  # that code is known to be the book's
        settings.require(auto_map=None)
    return read(settings)
