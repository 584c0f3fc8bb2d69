"""Which converter reads a config.json."""

from pathlib import Path

from headscope.models.core.config import Config
from headscope.models.formats import gpt2, llama, neox
from headscope.models.formats.settings import Settings, read_json
from headscope.models.formats.tensors import Layout

FAMILIES = {
    "gpt2": gpt2.read,
    "gpt_neox": neox.read,
    "llama": llama.read,
    "qwen2": llama.read,
    "qwen3": llama.read,
}


def read_config(path: Path) -> tuple[Config, Layout]:
    settings = Settings(read_json(path))
    read = settings.choice("model_type", FAMILIES)
    # auto_map points at the model's own code, which may do anything and which we never run.
    settings.require(quantization_config=None, auto_map=None, pruned_heads={}, is_causal=True)
    return read(settings)
