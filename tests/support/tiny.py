"""Tiny random models of every family and option, saved by `transformers` itself."""

import json
from dataclasses import replace
from functools import cache

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from headscope.models import load
from headscope.models.core.transformer import Transformer
from headscope.models.rules.passages import reference_text
from headscope.models.runs.model import Model

VOCABULARY = 900
SIZES = {
    "vocab_size": VOCABULARY + 4,  # padded, as Pythia's is
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 200,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
MLP = {"intermediate_size": 48}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "rope_theta": 300.0, "factor": 4.0}
HALF = {"rope_type": "default", "rope_theta": 50.0, "partial_rotary_factor": 0.5}

# One variant of each family. Whatever is tested in every family takes this list.
FAMILIES = ["gpt2", "neox", "llama-biased-wide", "qwen2", "qwen3", "neo", "gemma"]
GEMMA = MLP | {
    "num_key_value_heads": 2,
    "head_dim": 12,
    "query_pre_attn_scalar": 20,
    "pad_token_id": VOCABULARY,  # transformers gives the pad token's row no gradient
    "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "rope_parameters": {
        "full_attention": LINEAR,
        "sliding_attention": {"rope_type": "default", "rope_theta": 40.0},
    },
}
WINDOWS = (4, None, 4)
DIVISOR = 1.5

VARIANTS = {
    "gpt2": ("gpt2", {}),
    "gpt2-untied-relu": (
        "gpt2",
        {"tie_word_embeddings": False, "activation_function": "relu", "n_inner": 40},
    ),
    "gpt2-bin": ("gpt2", {"layer_norm_epsilon": 0.1}),
    "neox": ("gpt_neox", MLP),
    "neox-serial-tied": (
        "gpt_neox",
        MLP
        | {"use_parallel_residual": False, "tie_word_embeddings": True, "attention_bias": False},
    ),
    "neox-float16": ("gpt_neox", MLP | {"rope_parameters": HALF, "hidden_act": "gelu_fast"}),
    "neox-old-config": ("gpt_neox", MLP | {"rope_parameters": HALF}),
    "llama": ("llama", MLP | {"num_key_value_heads": 2}),
    "llama-biased-wide": (
        "llama",
        MLP | {"attention_bias": True, "mlp_bias": True, "head_dim": 12},
    ),
    "llama-linear": ("llama", MLP | {"rope_parameters": LINEAR}),
    "llama-linear-old-config": ("llama", MLP | {"rope_parameters": LINEAR}),
    "llama3": ("llama", MLP | {"rope_parameters": LLAMA3, "head_dim": 16}),
    "llama3-old-config": ("llama", MLP | {"rope_parameters": LLAMA3, "head_dim": 16}),
    "llama-bfloat16-sharded": ("llama", MLP | {"tie_word_embeddings": True}),
    "llama-32-heads": (
        "llama",
        MLP | {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 4},
    ),
    "neo": (
        "gpt_neo",
        {"attention_types": [[["global", "local"], 1], [["local"], 1]], "window_size": 5},
    ),
    "gemma": ("gemma3_text", GEMMA),
    "gemma-old-config": ("gemma3_text", GEMMA | {"attention_bias": True}),
    "qwen2": ("qwen2", MLP | {"num_key_value_heads": 1}),
    "qwen3": ("qwen3", MLP | {"num_key_value_heads": 2, "head_dim": 16}),
    "qwen3-biased": (
        "qwen3",
        MLP | {"num_key_value_heads": 4, "head_dim": 8, "attention_bias": True},
    ),
}


@cache
def tokenizer():
    made = ByteLevelBPETokenizer()
    made.train_from_iterator(
        [reference_text()], VOCABULARY, special_tokens=["<|endoftext|>"], show_progress=False
    )
    return made


def scrambled(module):
    """Fresh biases and norms are 0 and 1, which would hide a mix-up between them."""
    torch.manual_seed(0)
    for parameter in module.requires_grad_(False).parameters():
        parameter.normal_(0, 0.25) if parameter.ndim > 1 else parameter.normal_(0.5, 0.3)
    return module.eval()


def save_variant(name, folder):
    family, options = VARIANTS[name]
    values = json.loads(json.dumps(SIZES | options))
    if family == "gpt_neo":
        values["num_layers"] = values.pop("num_hidden_layers")
        values["num_heads"] = values.pop("num_attention_heads")
    config = transformers.AutoConfig.for_model(family, **values)
    model = scrambled(transformers.AutoModelForCausalLM.from_config(config))
    for dtype in {"float16", "bfloat16"} & set(name.split("-")):
        model.to(getattr(torch, dtype))
    model.save_pretrained(folder, max_shard_size="20KB" if "sharded" in name else "1GB")
    tokenizer().save(str(folder / "tokenizer.json"))
    if "bin" in name:
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if "old-config" in name:
        _write_old_config(folder, family)
    return folder


def save_small_gpt2(folder):
    """GPT-2's tokens, context and first five layers' heads, with few and random weights."""
    config = transformers.GPT2Config(n_embd=24, n_layer=5, n_head=12, n_inner=24)
    scrambled(transformers.GPT2LMHeadModel(config)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(folder)
    return folder


def windowed(folder, divisor=DIVISOR):
    """A model whose outer layers see only the latest keys, and whose scores have another scale."""
    model = load(folder)
    config = replace(model.config, windows=WINDOWS, divisor=divisor)
    return Model(Transformer(config, model.transformer.parameters), model.tokenizer, model.metadata)


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes))


def _write_old_config(folder, family):
    rope = json.loads((folder / "config.json").read_text("utf-8"))["rope_parameters"]
    if family == "gemma3_text":
        old = {"rope_theta": 300.0, "rope_scaling": {"rope_type": "linear", "factor": 4.0}}
        old |= {"rope_local_base_freq": 40.0, "sliding_window_pattern": 2}
        change_config(folder, rope_parameters=None, layer_types=None, **old)
        return
    base = rope.pop("rope_theta")
    if family == "gpt_neox":
        old = {"rotary_emb_base": base, "rotary_pct": rope["partial_rotary_factor"]}
    else:
        old = {"rope_theta": base, "rope_scaling": {"type": rope.pop("rope_type"), **rope}}
    change_config(folder, rope_parameters=None, **old)
