"""The settings that were saved with a checkpoint: finding one, and finding those not understood.

A learner's script names its settings as it likes, so they are told apart by the words in them.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from headscope.language import Message, listed
from headscope.models.assumptions import Assumption, Setting, UnknownSettingsError
from headscope.models.errors import brief
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.settings import ACTIVATIONS, NATIVE_ACTIVATIONS

DEEPEST = 3  # levels of dicts and objects that are searched

HEAD_COUNTS = ("n_head", "n_heads", "num_heads", "num_attention_heads")
WIDTHS = ("n_embd", "emb_dim", "dim", "hidden_size", "d_model")
CONTEXTS = ("max_seq_len", "context_length", "max_position_embeddings")
EPSILONS = (
    "rms_norm_eps",
    "norm_eps",
    "eps",
    "variance_epsilon",
    "layer_norm_epsilon",
    "layer_norm_eps",
)
ACTIVATION_NAMES = ("activation", "hidden_act", "activation_function", "act_fn")
WINDOW_SIZES = ("sliding_window_size", "sliding_window", "window_size")
WINDOW_STRIDES = ("sliding_window_stride",)
TIES = ("tie_word_embeddings", "tie_weights", "weight_tying", "tie_embeddings")
TOKEN_IDS = ("bos_token_id", "eos_token_id")
BASES = ("rope_theta", "rope_base")
SCALINGS = ("rope_freq", "rope_scaling")

KNOWN_ACTIVATIONS = ACTIVATIONS | NATIVE_ACTIVATIONS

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
HARMLESS = {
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


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name with one of these is about training, or about what the tensors show, whatever else it has.
OF_TRAINING = _words(
    "adam aux drop dropout eval experts flash grad gradient init initializer learning loss lr moe "
    "optim optimizer pdrop router scaler scheduler wandb"
)
# So is one with any of these, unless it also has a word of MATHS.
OF_BOOKKEEPING = _words(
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
MATHS = ADDITIONS | _words(
    "activation attn causal logit logits norm pos positional postnorm prenorm qkv scale"
)
OF_SETTINGS = re.compile(r"args|cfg|conf|params|parameters|settings|\.json", re.IGNORECASE)


def recorded(beside: Mapping[Any, Any], names: Sequence[str], depth: int = DEEPEST) -> object:
    """Finds a value by any of its names in the saved arguments or config, or returns None."""
    has_optimizers = any(_words_in(str(name)) & {"lr", "learning", "betas"} for name in beside)
    for name in names:
        value = beside.get(name)
        if not (value is None or isinstance(value, Inert) or (name == "eps" and has_optimizers)):
            return value
    inner = (attributes(x) for name, x in beside.items() if depth and _may_be_of_model(name, x))
    found = (recorded(each, names, depth - 1) for each in inner)
    return next((value for value in found if value is not None), None)


def check_understood(
    title: str, beside: Mapping[Any, Any], ignored: Collection[str], *, is_rotary: bool
) -> list[Assumption]:
    """Asks about each recorded setting that is not understood, unless the user has ignored it."""
    unknown = _not_understood(beside, is_rotary)
    shown = listed(f"{name} = {brief(value, 30)}" for name, value in unknown.items())
    if unknown.keys() - set(ignored):
        raise UnknownSettingsError(
            tuple(unknown),
            Message(
                "{model} records {settings}, which headscope does not understand. If that changes "
                "what the model computes, every number would be wrong. If it does not, use "
                "--ignore {names}, ignore= or “Ignore and open”.",
                model=title,
                settings=shown,
                names=",".join(unknown),
            ),
        )
    told = Message("{model} records {settings}, which is ignored.", model=title, settings=shown)
    return [Assumption(Setting.IGNORE, told)] if unknown else []


def _not_understood(beside: Mapping[Any, Any], is_rotary: bool) -> dict[str, object]:
    """Returns the recorded settings that may change the maths in a way that is not implemented."""
    found = _candidates(beside, is_settings=False, depth=DEEPEST)
    return {name: value for name, value in found if not _is_understood(name, value, is_rotary)}


def _candidates(
    saved: Mapping[Any, Any], *, is_settings: bool, depth: int
) -> Iterator[tuple[str, object]]:
    """Yields every entry of a model's settings, and any other that is named for some maths."""
    is_settings = is_settings or any(name in saved for name in (*HEAD_COUNTS, *WIDTHS))
    for name, value in saved.items():
        if not isinstance(name, str) or isinstance(value, Tensor) or name in HARMLESS:
            continue
        inner = attributes(value)
        if not inner or name in SCALINGS:
            if is_settings or _words_in(name) & MATHS:
                yield name, value
        elif depth and not _words_in(name) & OF_TRAINING:
            are_settings = is_settings or bool(OF_SETTINGS.search(name))
            are_models = are_settings and _may_be_of_model(name, value)
            yield from _candidates(inner, is_settings=are_models, depth=depth - 1)


def _is_understood(name: str, value: object, is_rotary: bool) -> bool:
    words = _words_in(name)
    if value is None:
        return True
    if name in ACTIVATION_NAMES:
        return str(value).lower() in (*KNOWN_ACTIVATIONS, *(["swiglu"] if is_rotary else []))
    if name in WINDOW_SIZES:
        return type(value) is int or value is False
    if name in READ or words & OF_TRAINING or (words & OF_BOOKKEEPING and not words & MATHS):
        return True
    if words <= SIZES:
        is_mlps_share = type(value) is float and bool(words & {"ff", "ffn", "mlp"})
        return type(value) is int or is_mlps_share or (type(value) is bool and "bias" in words)
    if is_rotary:
        if name in READ_IF_ROTARY or words - {"use"} == {"qk", "norm"}:  # its weights show that
            return True
        if words - {"use"} in ({"rope"}, {"rotary"}, {"rmsnorm"}, {"swiglu"}):
            return value is True
    return not value and (bool(words & ADDITIONS) or {"qk", "norm"} <= words)


def _may_be_of_model(name: object, value: object) -> bool:
    """Whether some saved settings are not plainly those of the data, the optimizer or the like."""
    has_sizes = any(each in attributes(value) for each in (*HEAD_COUNTS, *WIDTHS))
    return has_sizes or not _words_in(str(name)) & (OF_TRAINING | OF_BOOKKEEPING)


def _words_in(name: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z][a-z0-9]*", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))
