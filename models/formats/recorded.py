"""The settings that were saved with a checkpoint: finding one, and finding those not understood.

A learner's script names its settings as it likes, so they are told apart by the words in them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from headscope.models.formats.pickles import Inert, attributes

DEEPEST = 3  # levels of dicts and objects that are searched

HEAD_COUNTS = ("n_head", "n_heads", "num_heads", "num_attention_heads")
WIDTHS = ("n_embd", "emb_dim", "dim", "hidden_size", "d_model")
CONTEXTS = ("max_seq_len", "context_length", "max_position_embeddings")
EPSILONS = ("rms_norm_eps", "norm_eps", "eps", "variance_epsilon", "layer_norm_epsilon")
ACTIVATION_NAMES = ("activation", "hidden_act", "activation_function", "act_fn")
WINDOW_SIZES = ("sliding_window_size", "sliding_window", "window_size")
WINDOW_STRIDES = ("sliding_window_stride",)
TIES = ("tie_word_embeddings", "tie_weights", "weight_tying")
TOKEN_IDS = ("bos_token_id", "eos_token_id")
BASES = ("rope_theta", "rope_base")
SCALINGS = ("rope_freq", "rope_scaling")

READ = {
    *(
        *HEAD_COUNTS,
        *EPSILONS,
        *ACTIVATION_NAMES,
        *WINDOW_SIZES,
        *WINDOW_STRIDES,
        *TIES,
        *TOKEN_IDS,
    ),
    *("model_type", "use_sliding_window"),
}
READ_IF_ROTARY = {*BASES, *SCALINGS, "use_scaled_rope"}
# These have no bearing on what a loaded model computes.
HARMLESS = {"architectures", "auto_map", "scoring_func", "kv_window_size", "eos", "bos", "chars"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name with any of these is about training or bookkeeping, or about what the tensors show.
BESIDE_THE_MATHS = _words(
    "acc accuracy adam amp aux backend batch best beta1 beta2 betas bpb cache callbacks checkpoint "
    "ckpt clip comment compile compiled created cuda data dataset date ddp debug decay description "
    "device devices dir drop dropout dtype ema epoch epochs eval experiment experts file flash "
    "flops fused git gpu gpus grad gradient history id ids init initializer interval iter "
    "iterations iters itos learning log logging loops loss losses lr metric metrics mfu moe "
    "momentum name notes optim optimizer out output pad path patience pdrop perplexity ppl "
    "precision project prompt rank resume rng router run sample samples save scaler schedule "
    "scheduler schedulers seed seen split state step steps stoi system time timestamp tokenizer "
    "tokens topk train trainer training val valid validation verbose version vocab wandb warmdown "
    "warmup workers world"
)
# A name of only these gives a size, which the tensors' shapes show.
SIZES = _words(
    "attention bias block blocks channels context count ctx d dim emb embd embed embedding "
    "embeddings ff ffn groups head heads hidden inner intermediate key kv layer layers len length "
    "max mlp model mult multiple multiplier n num number of parameters params position positions "
    "qk qkv ratio seq sequence size use value width"
)
# An addition to the plain model, which changes nothing where it is switched off.
ADDITIONS = _words(
    "alibi geglu lora parallel qknorm rms rmsnorm rope rotary sink sinks sinusoidal softcap "
    "softcapping swiglu yarn"
)
# Outside a set of settings, only a name with one of these is looked at.
MATHS = ADDITIONS | _words("activation attn causal norm pos positional postnorm prenorm scale")
OF_SETTINGS = re.compile(r"args|cfg|conf|params|parameters|settings|\.json", re.IGNORECASE)


def recorded(beside: Mapping[Any, Any], names: Sequence[str], depth: int = DEEPEST) -> object:
    """Finds a value by any of its names in the saved arguments or config, or returns None."""
    for name in names:
        if beside.get(name) is not None and not isinstance(beside[name], Inert):
            return beside[name]
    inner = (attributes(x) for name, x in beside.items() if depth and not _is_of_optimizer(name))
    found = (recorded(each, names, depth - 1) for each in inner)
    return next((value for value in found if value is not None), None)


def not_understood(beside: Mapping[Any, Any], *, is_rotary: bool) -> dict[str, object]:
    """Returns the recorded settings that may change the maths in a way that is not implemented."""
    found = _candidates(beside, is_settings=False, depth=DEEPEST)
    return {name: value for name, value in found if not _is_understood(name, value, is_rotary)}


def _candidates(
    saved: Mapping[Any, Any], *, is_settings: bool, depth: int
) -> Iterator[tuple[str, object]]:
    is_settings = is_settings or any(name in saved for name in (*HEAD_COUNTS, *WIDTHS))
    for name, value in saved.items():
        if not isinstance(name, str) or isinstance(value, Tensor):
            continue
        inner = attributes(value)
        if not inner or name in SCALINGS or name in HARMLESS:
            if is_settings or _words_in(name) & MATHS:
                yield name, value
        elif depth and not _is_of_optimizer(name):
            is_named_so = bool(OF_SETTINGS.search(name))
            if is_named_so or not _words_in(name) & BESIDE_THE_MATHS:
                yield from _candidates(
                    inner, is_settings=is_settings or is_named_so, depth=depth - 1
                )


def _is_understood(name: str, value: object, is_rotary: bool) -> bool:
    words = _words_in(name)
    if value is None or name in READ or name in HARMLESS or words & BESIDE_THE_MATHS:
        return True
    if words <= SIZES:
        return True
    if is_rotary:
        is_llamas = words - {"use"} in ({"rope"}, {"rotary"}, {"rmsnorm"}, {"swiglu"})
        if name in READ_IF_ROTARY or is_llamas:
            return name in READ_IF_ROTARY or value is True
        if words - {"use"} == {"qk", "norm"}:  # its weights are there, if it is on
            return True
    return not value and (bool(words & ADDITIONS) or {"qk", "norm"} <= words)


def _is_of_optimizer(name: object) -> bool:
    """An optimizer has an `eps` of its own, which is no norm's."""
    return "optim" in str(name).lower()


def _words_in(name: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z][a-z0-9]*", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))
