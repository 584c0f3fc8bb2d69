"""The settings that were saved with a checkpoint: finding one, and finding those not understood.

A learner's script names its settings as it likes, so they are told apart by the words in them.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from headscope.language import Message, join_with_and
from headscope.models.assumptions import Assumption, Setting, UnknownSettingsError
from headscope.models.errors import brief
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.settings import ACTIVATIONS, NATIVE_ACTIVATIONS

MAX_DEPTH = 3  # levels of dicts and objects that are searched

HEAD_COUNT_KEYS = ("n_head", "n_heads", "num_heads", "num_attention_heads")
D_MODEL_KEYS = ("n_embd", "emb_dim", "dim", "hidden_size", "d_model")
N_CTX_KEYS = ("max_seq_len", "context_length", "max_position_embeddings")
EPSILON_KEYS = (
    "rms_norm_eps",
    "norm_eps",
    "eps",
    "variance_epsilon",
    "layer_norm_epsilon",
    "layer_norm_eps",
)
ACTIVATION_KEYS = ("activation", "hidden_act", "activation_function", "act_fn")
WINDOW_SIZE_KEYS = ("sliding_window_size", "sliding_window", "window_size")
WINDOW_STRIDE_KEYS = ("sliding_window_stride",)
TIED_KEYS = ("tie_word_embeddings", "tie_weights", "weight_tying", "tie_embeddings")
TOKEN_ID_KEYS = ("bos_token_id", "eos_token_id")
ROTARY_BASE_KEYS = ("rope_theta", "rope_base")
ROTARY_SCALING_KEYS = ("rope_freq", "rope_scaling")

KNOWN_ACTIVATIONS = ACTIVATIONS | NATIVE_ACTIVATIONS

HANDLED_KEYS = {
    *HEAD_COUNT_KEYS,
    *EPSILON_KEYS,
    *ACTIVATION_KEYS,
    *WINDOW_SIZE_KEYS,
    *WINDOW_STRIDE_KEYS,
    *TIED_KEYS,
    *TOKEN_ID_KEYS,
    "model_type",
    "use_sliding_window",
}
HANDLED_ROTARY_KEYS = {*ROTARY_BASE_KEYS, *ROTARY_SCALING_KEYS, "use_scaled_rope"}
# These have no bearing on what a loaded model computes.
HARMLESS_KEYS = {
    "architectures",
    "auto_map",
    "scoring_func",
    "kv_window_size",
    "norm_topk_prob",
    "chars",
    "itos",
    "stoi",
    "vocab",
}


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name with one of these is about training, or about what the tensors show, whatever else it has.
TRAINING_WORDS = _word_set(
    "adam aux drop dropout eval experts flash grad gradient init initializer learning loss lr moe "
    "optim optimizer pdrop router scaler scheduler wandb"
)
# So is one with any of these, unless it also has one of the ARCHITECTURE_WORDS.
BOOKKEEPING_WORDS = _word_set(
    "acc accuracy amp backend batch best beta1 beta2 betas bpb cache checkpoint ckpt clip comment "
    "compile compiled created cuda data datamodule dataset date ddp debug decay description device "
    "devices dir dtype ema epoch epochs experiment file flops fused git gpu gpus history id ids "
    "interval iter iterations iters log logging losses metric metrics mfu momentum name notes out "
    "output pad path patience perplexity pin ppl precision project prompt rank resume rng run "
    "sample samples save schedule seed seen shuffle split step steps stride system temperature "
    "time timestamp tokenizer tokens top train trainer training val valid validation verbose "
    "version vocab wd warmdown warmup workers world"
)
# A whole number with a name of only these is a size, which the tensors' shapes show.
SIZE_WORDS = _word_set(
    "attention bias block blocks channels context count ctx d dim emb embd embed embedding "
    "embeddings ff ffn groups head heads hidden inner intermediate key kv layer layers len length "
    "max mlp model mult multiple multiplier n num number of parameters params position positions "
    "qk qkv ratio seq sequence size use value width"
)
# These name an optional feature of a model, which changes nothing where it is switched off.
FEATURE_WORDS = _word_set(
    "alibi geglu lora parallel qknorm rms rmsnorm rope rotary sink sinks sinusoidal softcap "
    "softcapping swiglu yarn"
)
# Outside a section of model settings, only a name with one of these is checked.
ARCHITECTURE_WORDS = FEATURE_WORDS | _word_set(
    "activation attn causal logit logits norm pos positional postnorm prenorm qkv scale"
)
SETTINGS_SECTION = re.compile(r"args|cfg|conf|params|parameters|settings|\.json", re.IGNORECASE)


def find_recorded(
    metadata: Mapping[Any, Any], names: Sequence[str], depth: int = MAX_DEPTH
) -> object:
    """Finds a value by any of its names in the saved arguments or config, or returns None."""
    has_optimizer_settings = any(
        _split_name(str(name)) & {"lr", "learning", "betas"} for name in metadata
    )
    for name in names:
        value = metadata.get(name)
        is_optimizer_epsilon = name == "eps" and has_optimizer_settings
        if not (value is None or isinstance(value, Inert) or is_optimizer_epsilon):
            return value
    if not depth:
        return None
    for name, section in metadata.items():
        if _may_describe_model(name, section):
            value = find_recorded(attributes(section), names, depth - 1)
            if value is not None:
                return value
    return None


def check_understood(
    title: str, metadata: Mapping[Any, Any], ignored: Collection[str], *, is_rotary: bool
) -> list[Assumption]:
    """Asks about each recorded setting that is not understood, unless the user has ignored it."""
    unknown = _unknown_settings(metadata, is_rotary)
    settings_text = join_with_and(f"{name} = {brief(value, 30)}" for name, value in unknown.items())
    if unknown.keys() - set(ignored):
        raise UnknownSettingsError(
            tuple(unknown),
            Message(
                "{model} records {settings}, which headscope does not understand. If that changes "
                "what the model computes, every number would be wrong. If it does not, use "
                "--ignore {names}, ignore= or “Ignore and open”.",
                model=title,
                settings=settings_text,
                names=",".join(unknown),
            ),
        )
    message = Message(
        "{model} records {settings}, which is ignored.", model=title, settings=settings_text
    )
    return [Assumption(Setting.IGNORE, message)] if unknown else []


def _unknown_settings(metadata: Mapping[Any, Any], is_rotary: bool) -> dict[str, object]:
    """Returns the recorded settings that may change the maths in a way that is not implemented."""
    settings = _settings_to_check(metadata, is_model_section=False, depth=MAX_DEPTH)
    return {name: value for name, value in settings if not _is_understood(name, value, is_rotary)}


def _settings_to_check(
    metadata: Mapping[Any, Any], *, is_model_section: bool, depth: int
) -> Iterator[tuple[str, object]]:
    """Yields every entry in a section of model settings, and others with an architecture word."""
    is_model_section = is_model_section or any(
        name in metadata for name in (*HEAD_COUNT_KEYS, *D_MODEL_KEYS)
    )
    for name, value in metadata.items():
        if not isinstance(name, str) or isinstance(value, Tensor) or name in HARMLESS_KEYS:
            continue
        section = attributes(value)
        if not section or name in ROTARY_SCALING_KEYS:
            if is_model_section or _split_name(name) & ARCHITECTURE_WORDS:
                yield name, value
        elif depth and not _split_name(name) & TRAINING_WORDS:
            is_settings = is_model_section or bool(SETTINGS_SECTION.search(name))
            is_for_model = is_settings and _may_describe_model(name, value)
            yield from _settings_to_check(section, is_model_section=is_for_model, depth=depth - 1)


def _is_understood(name: str, value: object, is_rotary: bool) -> bool:
    words = _split_name(name)
    if value is None:
        return True
    if name in ACTIVATION_KEYS:
        activation = str(value).lower()
        return activation in KNOWN_ACTIVATIONS or (is_rotary and activation == "swiglu")
    if name in WINDOW_SIZE_KEYS:
        return type(value) is int or value is False
    is_bookkeeping = words & BOOKKEEPING_WORDS and not words & ARCHITECTURE_WORDS
    if name in HANDLED_KEYS or words & TRAINING_WORDS or is_bookkeeping:
        return True
    if words <= SIZE_WORDS:
        is_mlp_ratio = type(value) is float and bool(words & {"ff", "ffn", "mlp"})
        return type(value) is int or is_mlp_ratio or (type(value) is bool and "bias" in words)
    if is_rotary:
        is_qk_norm = words - {"use"} == {"qk", "norm"}  # the weights show whether it has one
        if name in HANDLED_ROTARY_KEYS or is_qk_norm:
            return True
        if words - {"use"} in ({"rope"}, {"rotary"}, {"rmsnorm"}, {"swiglu"}):
            return value is True
    return not value and (bool(words & FEATURE_WORDS) or {"qk", "norm"} <= words)


def _may_describe_model(name: object, value: object) -> bool:
    """Whether a saved section may be the model's, and not the data's, optimizer's or the like."""
    has_sizes = any(key in attributes(value) for key in (*HEAD_COUNT_KEYS, *D_MODEL_KEYS))
    return has_sizes or not _split_name(str(name)) & (TRAINING_WORDS | BOOKKEEPING_WORDS)


def _split_name(name: str) -> frozenset[str]:
    """Returns the lower-case words of a snake_case or camelCase name."""
    snake_case = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return frozenset(re.findall("[a-z][a-z0-9]*", snake_case))
