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
NO_START_TOKEN_PREFIX = "qwen"  # of the families whose makers say that they take none


def is_transformers_config(config: Mapping[str, object]) -> bool:
    """Whether a config names a family of transformers. If not, its keys are its author's own."""
    is_mingpt_size = str(config.get("model_type")).startswith(("gpt-", "gpt2-", "gopher-"))
    return config.get("model_type") not in (None, "", "minimind") and not is_mingpt_size


def read_transformers_config(settings: Settings) -> tuple[Config, Layout]:
    """Returns the Config that a config.json describes, and the Layout of its weights."""
    read = settings.choice("model_type", FAMILIES)
    settings.require(quantization_config=None, pruned_heads={}, is_causal=True)
    # auto_map points at the model's own code, which may do anything and which we never run.
    if read is not book.read:  # that code is known to be the book's
        settings.require(auto_map=None)
    return read(settings)
