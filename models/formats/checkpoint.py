"""Reads a checkpoint that has no config of transformers. Its tensors' shapes give the sizes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from headscope.language import Message, listed, sentences
from headscope.models.assumptions import (
    Activation,
    Assumption,
    LoadOptions,
    NeedsError,
    Setting,
    Windows,
)
from headscope.models.core.config import Config, Rotary
from headscope.models.errors import HeadscopeError, brief
from headscope.models.formats import namings
from headscope.models.formats.files import Readers
from headscope.models.formats.namings import HEAD, Naming
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.recorded import (
    ACTIVATION_NAMES,
    BASES,
    CONTEXTS,
    EPSILONS,
    HEAD_COUNTS,
    KNOWN_ACTIVATIONS,
    SCALINGS,
    TIES,
    WIDTHS,
    WINDOW_SIZES,
    WINDOW_STRIDES,
    recorded,
)
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, missing_tensor, other_model, plain_names
from headscope.models.limits import MAX_TOKENS

MINGPT_HEADS = {"gpt-nano": 3, "gpt-micro": 4, "gpt-mini": 6, "gopher-44m": 16}  # by model_type
MINIMIND_WORDS = 6400
LLAMA_2_WORDS = 32000
LLAMA_3_WORDS = 128256
QWEN_WORDS = 151936


class Checkpoint(NamedTuple):
    """What could be read from a checkpoint with no config, and which settings are still unknown."""

    config: Config  # what is unsaid has a placeholder here, until it has been measured
    layout: Layout
    unsaid: set[Setting]  # what neither the file nor the user has said
    reminders: list[Assumption]  # a sentence for each setting that only the user has given
    is_usual: bool  # an unsaid rotation's placeholder is that of the published model of this kind
    may_have_window: bool  # its tensors are those of the book's variants, one of which has a window
    remark: str  # on whose maths it is taken to have


class Shapes(dict[str, tuple[int, ...]]):
    """The shape of each tensor in a checkpoint, by name."""

    is_narrow = False  # every matrix is in 16 bits
    mask_width: int | None = None  # of a saved causal mask, which is as wide as the context

    @classmethod
    def of(cls, readers: Readers) -> "Shapes":
        tensors = {name: read() for name, read in plain_names(readers).items()}
        shapes = cls({name: tuple(tensor.shape) for name, tensor in tensors.items()})
        shapes.is_narrow = {x.itemsize for x in tensors.values() if x.ndim == 2} == {2}
        masks = (read().shape for name, read in readers.items() if name.endswith(".mask"))
        shapes.mask_width = next((shape[-1] for shape in masks if shape), None)
        return shapes

    @property
    def naming(self) -> Naming | None:
        """Whose names these are. transformers has nanoGPT's for GPT-2, but transposed."""
        naming = namings.naming_of(self)
        shape = self.get("h.0.attn.c_attn.weight", ())
        return namings.GPT2 if naming and len(shape) == 2 and shape[1] == 3 * shape[0] else naming

    @property
    def is_from_transformers(self) -> bool:
        """Whether a config.json of transformers may describe these weights."""
        return self.naming in (None, namings.GPT2, namings.LLAMA)

    def matrix(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise missing_tensor(name)
        if len(self[name]) != 2 or 0 in self[name]:
            raise HeadscopeError(
                "The tensor {name} is not a matrix. Save the model again.", name=name
            )
        return self[name]

    def count(self, prefix: str) -> int:
        """Returns how many numbered modules lie under a prefix."""
        return len({x.removeprefix(prefix).split(".")[0] for x in self if x.startswith(prefix)})


def read_checkpoint(
    title: str, shapes: Shapes, beside: Mapping[Any, Any], given: LoadOptions
) -> Checkpoint:
    """Works out a checkpoint's config and layout. `beside` is what was saved with the weights."""
    if (naming := shapes.naming) is None:
        raise HeadscopeError(
            "{model} is not from {known}: it starts with {tensor}. Weights of another family "
            "of transformers need their own config.json beside them.",
            model=title,
            known=namings.KNOWN,
            tensor=brief(next(iter(shapes), "")),
        )
    _check_parts(title, shapes, naming)
    config, unrecorded = _with_heads(_config(shapes, naming, beside), shapes, naming, beside, given)
    is_books = naming in (namings.BOOK, namings.BOOK_FAST)
    windows = recorded_windows(beside) or (None if is_books else (0,))
    unrecorded |= set() if windows else {Setting.WINDOW}
    activation = (
        _recorded_activation(beside) or naming.activation or _usual_activation(naming, beside)
    )
    unrecorded |= set() if activation else {Setting.ACTIVATION}
    config = replace(config, activation=activation or given.activation or Activation.GELU)
    if naming is namings.LECTURE and config.n_heads > 1:
        config = replace(config, divisor=given.divisor)
        unrecorded = unrecorded | {Setting.DIVISOR}
    usual = _usual_rotary(config, naming, beside)
    if config.rotary and (rotary := _recorded_rotary(config.rotary, beside)):
        config = replace(config, rotary=rotary)
    elif config.rotary:
        config = config.with_rotary(given.rotary or usual or (config.rotary.base,))
        unrecorded.add(Setting.ROTARY)
    said = _given_sentences(title, config, given)
    reminders = [
        Assumption(setting, x, given=True) for setting, x in said.items() if setting in unrecorded
    ]
    own = given.window if Setting.WINDOW in unrecorded or windows == (0,) else windows
    config = config.with_windows(own or (0,))
    unsaid = {x for x in unrecorded if x not in said}
    remark = Message(
        "{model} is taken to have the maths of {author}, whose names it has. A file cannot show a "
        "changed forward pass. To check yours, give your module to load(), which compares the "
        "logits.",
        model=title,
        author=naming.author,
    )
    return Checkpoint(
        config=config,
        layout=namings.layout(naming, config),
        unsaid=unsaid,
        reminders=reminders,
        is_usual=bool(usual),
        may_have_window=naming is namings.BOOK and shapes.mask_width is None,
        remark=remark,
    )


def _check_parts(title: str, shapes: Shapes, naming: Naming) -> None:
    """Raises if a part is missing altogether, as in another architecture with the same names."""
    parts = {
        Message("table of positions"): [naming.positions] if naming.positions else [],
        Message("layer for queries, keys and values"): [naming.first(naming.qkv[0])],
        Message("MLP"): [naming.first(naming.up[0])],
        Message("norm's weights"): [naming.first(naming.norms[0]), naming.final_norm],
    }
    modules = {name.rpartition(".")[0] for name in shapes}
    lacking = []
    for part, names in parts.items():
        missing = [
            x.removesuffix(".weight") for x in names if x.removesuffix(".weight") not in modules
        ]
        if missing and len(missing) == len(names):
            lacking.append(Message("no {part} ({name})", part=part, name=missing[0]))
    if lacking:
        raise HeadscopeError(
            "{model} has names like those of {author}, but {lacking}. So it is another "
            "architecture, which headscope does not implement.",
            model=title,
            author=naming.author,
            lacking=listed(lacking),
        )


def is_about(beside: Mapping[Any, Any], shapes: Shapes) -> bool:
    """Whether some settings that lie beside a checkpoint may be its own, by their width."""
    tokens = shapes.get(f"{shapes.naming.tokens}.weight", ()) if shapes.naming else ()
    return recorded(beside, WIDTHS) in (None, *tokens[1:])


def _given_sentences(title: str, config: Config, given: LoadOptions) -> dict[Setting, str]:
    """Returns a reminder of each setting that the user gave."""
    said: dict[Setting, str] = {}
    if given.rotary and config.rotary:
        said[Setting.ROTARY] = Message(
            "{model} does not record its rotary base, and is read with {rotary}.",
            model=title,
            rotary=rotary_text(config),
        )
    if given.divisor:
        said[Setting.DIVISOR] = Message(
            "{model} does not record what its scores are divided by, and is read with {divisor:g}.",
            model=title,
            divisor=given.divisor,
        )
    if given.n_heads:
        said[Setting.HEADS] = Message(
            "{model} does not record its head count, and is read with {heads}.",
            model=title,
            heads=heads_text(config),
        )
    if given.activation:
        said[Setting.ACTIVATION] = Message(
            "{model} does not record its activation, and is read with {activation}.",
            model=title,
            activation=given.activation,
        )
    if given.window:
        sizes = ",".join(map(str, given.window))
        said[Setting.WINDOW] = (
            Message(
                "{model} does not record whether it has a sliding window, and is read with one of "
                "{sizes} tokens.",
                model=title,
                sizes=sizes,
            )
            if any(given.window)
            else Message(
                "{model} does not record whether it has a sliding window, and is read with none.",
                model=title,
            )
        )
    return said


def rotary_text(config: Config) -> str:
    assert config.rotary
    base = config.rotary.base
    factor = config.rotary.factor
    if config.rotary.ramp:
        return Message(
            "a base of {base:,.0f}, Llama 3's scaling by {factor:g} and a norm epsilon of "
            "{epsilon:g}",
            base=base,
            factor=factor,
            epsilon=config.epsilon,
        )
    return Message(
        "a base of {base:,.0f} and a norm epsilon of {epsilon:g}", base=base, epsilon=config.epsilon
    )


def heads_text(config: Config) -> str:
    count = config.n_heads
    width = config.d_head
    return (
        Message("1 head of width {width}", width=width)
        if count == 1
        else Message("{count} heads of width {width}", count=count, width=width)
    )


def recorded_windows(beside: Mapping[Any, Any]) -> Windows | None:
    """Returns the window sizes that a checkpoint records, or None.

    In the book's variant, a stride of K means K layers with a window and then one without.
    """
    size = recorded(beside, WINDOW_SIZES)
    stride = recorded(beside, WINDOW_STRIDES)
    if recorded(beside, ["use_sliding_window"]) is False:
        return (0,)
    if type(size) is not int or size < 0:
        return None
    return (size,) * min(stride, 1000) + (0,) if type(stride) is int and stride >= 0 else (size,)


def _recorded_activation(beside: Mapping[Any, Any]) -> Activation | None:
    return KNOWN_ACTIVATIONS.get(str(recorded(beside, ACTIVATION_NAMES)).lower())


def _recorded_heads(beside: Mapping[Any, Any]) -> object:
    return recorded(beside, HEAD_COUNTS) or MINGPT_HEADS.get(str(recorded(beside, ["model_type"])))


def _recorded_rotary(rotary: Rotary, beside: Mapping[Any, Any]) -> Rotary | None:
    if (base := recorded(beside, BASES)) is None or recorded(beside, ["use_scaled_rope"]):
        return None
    rotary = replace(rotary, base=Settings({"rope_theta": base}).number("rope_theta"))
    scaling = attributes(recorded(beside, SCALINGS))
    if not scaling or scaling.get("rope_type") == "default":
        return rotary
    if "low_freq_factor" not in scaling:
        raise other_model(Message("a rotary scaling"), brief(scaling))
    length = scaling.get("original_context_length", scaling.get("original_max_position_embeddings"))
    rope = {"rope_type": "llama3", "original_max_position_embeddings": length}
    read = Settings({"rope_scaling": {**scaling, **rope}}).rotary(rotary.d_rotary, rotary.base)
    return replace(read, interleaved=rotary.interleaved)


def _usual_rotary(config: Config, naming: Naming, beside: Mapping[Any, Any]) -> tuple[float, ...]:
    """Returns the rotation of the published model that this seems to be, or else ()."""
    if config.vocab_size == MINIMIND_WORDS or (config.qk_norm and naming is namings.BOOK_LLAMA):
        return (1e6,)
    if naming is namings.LLAMA:  # too many models have its names
        return ()
    if config.vocab_size == LLAMA_2_WORDS or "model_args" in beside:
        return (1e4,)
    return (5e5, 32) if config.vocab_size == LLAMA_3_WORDS and config.d_model < 4096 else ()


def _usual_activation(naming: Naming, beside: Mapping[Any, Any]) -> Activation | None:
    """Infers the activation from what else the training script saved, or returns None."""
    is_mingpts = recorded(beside, ["embd_pdrop"]) is not None
    if naming is namings.GPT2 or is_mingpts:
        return Activation.GELU_TANH
    if "model_args" in beside:
        return Activation.GELU
    if isinstance(beside.get("config"), Inert) and {"step", "val_loss"} <= beside.keys():
        return Activation.GELU_TANH  # build-nanogpt
    return None


def _config(shapes: Shapes, naming: Naming, beside: Mapping[Any, Any]) -> Config:
    """Returns the config that the shapes give, with as few heads as they allow."""
    vocabulary, width = shapes.matrix(f"{naming.tokens}.weight")
    if (outputs := shapes.get(f"{naming.output}.weight", (vocabulary,))[:1]) != (vocabulary,):
        raise other_model(
            Message("a classifier head"),
            Message("{output} has {outputs} outputs", output=naming.output, outputs=sum(outputs)),
        )
    queries, keys = (
        shapes.matrix(naming.first(x))[naming.transposed] for x in (naming.qkv * 2)[:2]
    )
    if len(naming.qkv) == 1:
        queries = keys = max(queries // 3, 1)
    if queries % keys:
        raise other_model(
            Message("keys of another width than its queries"), listed([str(keys), str(queries)])
        )
    is_rotary = naming.positions is None
    context = recorded(beside, CONTEXTS) or shapes.mask_width
    told = Settings({"context": context, "eps": recorded(beside, EPSILONS)})
    qk_norm = _head_width(shapes, naming) is not None
    is_minimind = vocabulary == MINIMIND_WORDS or recorded(beside, ["model_type"]) == "minimind"
    is_tied = is_minimind or recorded(beside, TIES) is True
    return Config(
        n_layers=shapes.count(f"{naming.blocks}."),
        n_heads=queries // keys,
        n_kv_heads=1,
        d_model=width,
        d_head=keys,
        d_value=keys,
        d_mlp=shapes.matrix(naming.first(naming.up[0]))[naming.transposed],
        vocab_size=vocabulary,
        n_ctx=told.count("context", MAX_TOKENS)
        if is_rotary
        else shapes.matrix(f"{naming.positions}.weight")[0],
        start_id=None,
        tied=naming.tied or is_tied,
        norm="rms" if is_rotary else "layer",
        epsilon=told.number("eps", 1e-6 if qk_norm else 1e-5),
        gated=len(naming.up) > 1,
        qk_norm=qk_norm,
        rotary=Rotary(keys, 1e4, interleaved=naming.interleaved) if is_rotary else None,
    )


def _with_heads(
    config: Config, shapes: Shapes, naming: Naming, beside: Mapping[Any, Any], given: LoadOptions
) -> tuple[Config, set[Setting]]:
    """Returns the config with its head count, and that setting if the file does not tell it."""
    if HEAD in naming.qkv[0]:
        count = shapes.count(naming.first(naming.qkv[0].partition(HEAD)[0]).removesuffix(".weight"))
        return replace(config, n_heads=count, n_kv_heads=count), set()
    total = config.n_heads * config.d_head
    width = _head_width(shapes, naming)
    told = total // width if width else _recorded_heads(beside)
    counts = config.possible_head_counts
    heads = Settings({"n_head": told}).count("n_head") if told else given.n_heads
    if not counts or (heads and heads not in counts):
        fitting = Message("Choose a divisor that fits: {counts}.", counts=brief(counts, 80))
        fault = (
            Message("{heads} heads cannot share a width of {total}.", heads=heads, total=total)
            if heads
            else Message("Its heads cannot share a width of {total}.", total=total)
        )
        raise NeedsError(Setting.HEADS, sentences(fault, fitting))
    return config.with_heads(heads or counts[0]), set() if told else {Setting.HEADS}


def _head_width(shapes: Shapes, naming: Naming) -> int | None:
    """Returns a head's width if it has a norm on its queries, whose size tells."""
    name = naming.first(naming.qk_norms[0]) if naming.qk_norms else ""
    shape = shapes.get(name) or shapes.get(name.replace(".weight", ".scale"))
    return shape[-1] or None if shape else None
