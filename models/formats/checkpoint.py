"""Reads a checkpoint with no config.json of transformers. Its tensors' shapes give the sizes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from headscope.language import Message, join_sentences, join_with_and
from headscope.models.assumptions import (
    Activation,
    Assumption,
    LoadOptions,
    NeedsError,
    Setting,
    Windows,
)
from headscope.models.core.config import Config, Rotary
from headscope.models.errors import HeadscopeError, UnsupportedError, brief
from headscope.models.formats import namings
from headscope.models.formats.files import Readers
from headscope.models.formats.namings import HEAD_PLACEHOLDER, Naming
from headscope.models.formats.pickles import Inert, attributes
from headscope.models.formats.recorded import (
    ACTIVATION_KEYS,
    D_MODEL_KEYS,
    EPSILON_KEYS,
    HEAD_COUNT_KEYS,
    KNOWN_ACTIVATIONS,
    N_CTX_KEYS,
    ROTARY_BASE_KEYS,
    ROTARY_SCALING_KEYS,
    TIED_KEYS,
    WINDOW_SIZE_KEYS,
    WINDOW_STRIDE_KEYS,
    find_recorded,
)
from headscope.models.formats.reminders import describe_options
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import (
    Layout,
    missing_tensor_error,
    normalize_names,
    unsupported_error,
)
from headscope.models.limits import MAX_TOKENS

MINGPT_HEADS = {"gpt-nano": 3, "gpt-micro": 4, "gpt-mini": 6, "gopher-44m": 16}  # by model_type
MINIMIND_VOCAB_SIZE = 6400
LLAMA_2_VOCAB_SIZE = 32000
LLAMA_3_VOCAB_SIZE = 128256
QWEN_VOCAB_SIZE = 151936


class Checkpoint(NamedTuple):
    """What could be read from a checkpoint with no config, and which settings are still unknown."""

    config: Config  # an unknown setting has a placeholder here, until it has been inferred
    layout: Layout
    unknown_settings: set[Setting]  # those that neither the file nor the user has given
    reminders: list[Assumption]  # a sentence for each setting that only the user has given
    has_default_rotary: bool  # a published model of this kind gives the rotary placeholder
    may_have_window: bool  # its tensors are those of the book's variants, one of which has a window
    remark: str  # says whose forward pass it is assumed to have


class Shapes(dict[str, tuple[int, ...]]):
    """The shape of each tensor in a checkpoint, by name."""

    is_half_precision = False  # every matrix is in 16 bits
    mask_width: int | None = None  # of a saved causal mask, which is as wide as the context

    @classmethod
    def from_readers(cls, readers: Readers) -> "Shapes":
        tensors = {name: read() for name, read in normalize_names(readers).items()}
        shapes = cls({name: tuple(tensor.shape) for name, tensor in tensors.items()})
        item_sizes = {tensor.itemsize for tensor in tensors.values() if tensor.ndim == 2}
        shapes.is_half_precision = item_sizes == {2}
        mask_shapes = (read().shape for name, read in readers.items() if name.endswith(".mask"))
        shapes.mask_width = next((shape[-1] for shape in mask_shapes if shape), None)
        return shapes

    @property
    def naming(self) -> Naming | None:
        """The naming that the tensors follow. GPT-2 has nanoGPT's names, but is transposed."""
        naming = namings.detect_naming(self)
        qkv_shape = self.get("h.0.attn.c_attn.weight", ())
        is_transposed = len(qkv_shape) == 2 and qkv_shape[1] == 3 * qkv_shape[0]
        return namings.GPT2 if naming and is_transposed else naming

    @property
    def is_from_transformers(self) -> bool:
        """Whether a config.json of transformers may describe these weights."""
        return self.naming in (None, namings.GPT2, namings.LLAMA)

    def matrix_shape(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise missing_tensor_error(name)
        if len(self[name]) != 2 or 0 in self[name]:
            raise HeadscopeError(
                "The tensor {name} is not a matrix. Save the model again.", name=name
            )
        return self[name]

    def count_modules(self, prefix: str) -> int:
        """Returns how many numbered modules lie under a prefix."""
        inner_names = (name.removeprefix(prefix) for name in self if name.startswith(prefix))
        return len({name.split(".")[0] for name in inner_names})


def read_checkpoint(
    title: str, shapes: Shapes, metadata: Mapping[Any, Any], options: LoadOptions
) -> Checkpoint:
    """Works out a checkpoint's config and layout. `metadata` is what was saved with the weights."""
    naming = shapes.naming
    if naming is None:
        raise UnsupportedError(
            "{model} is not from {known}: it starts with {tensor}. Weights of another family "
            "of transformers need their own config.json beside them.",
            model=title,
            known=namings.KNOWN_SOURCES,
            tensor=brief(next(iter(shapes), "")),
        )
    _check_parts(title, shapes, naming)
    config = _config_from_shapes(shapes, naming, metadata)
    config, unrecorded = _with_head_count(config, shapes, naming, metadata, options)

    windows = recorded_windows(metadata)
    if not windows and naming in (namings.BOOK, namings.BOOK_FAST):
        unrecorded.add(Setting.WINDOW)
    if not windows or windows == (0,):
        windows = options.window or (0,)

    activation = (
        _recorded_activation(metadata) or naming.activation or _default_activation(naming, metadata)
    )
    if not activation:
        unrecorded.add(Setting.ACTIVATION)
    config = replace(config, activation=activation or options.activation or Activation.GELU)

    if naming is namings.LECTURE and config.n_heads > 1:
        config = replace(config, divisor=options.divisor)
        unrecorded.add(Setting.DIVISOR)

    default_rotary = _default_rotary(config, naming, metadata)
    if config.rotary and (rotary := _recorded_rotary(config.rotary, metadata)):
        config = replace(config, rotary=rotary)
    elif config.rotary:
        config = config.with_rotary(options.rotary or default_rotary or (config.rotary.base,))
        unrecorded.add(Setting.ROTARY)

    user_settings = describe_options(title, config, options)
    reminders = [
        Assumption(setting, message, given=True)
        for setting, message in user_settings.items()
        if setting in unrecorded
    ]
    config = config.with_windows(windows)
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
        unknown_settings=unrecorded - user_settings.keys(),
        reminders=reminders,
        has_default_rotary=bool(default_rotary),
        may_have_window=naming is namings.BOOK and shapes.mask_width is None,
        remark=remark,
    )


def _check_parts(title: str, shapes: Shapes, naming: Naming) -> None:
    """Raises if a part is missing altogether, as in another architecture with the same names."""
    first_weight = naming.first_block_weight
    position_modules = [naming.position_embedding] if naming.position_embedding else []
    parts = {
        Message("table of positions"): position_modules,
        Message("layer for queries, keys and values"): [first_weight(naming.qkv[0])],
        Message("MLP"): [first_weight(naming.up[0])],
        Message("norm's weights"): [first_weight(naming.attention_norm), naming.final_norm],
    }
    modules = {name.rpartition(".")[0] for name in shapes}
    missing_parts = []
    for part, names in parts.items():
        expected = [name.removesuffix(".weight") for name in names]
        if expected and modules.isdisjoint(expected):
            missing_parts.append(Message("no {part} ({name})", part=part, name=expected[0]))
    if missing_parts:
        raise UnsupportedError(
            "{model} has names like those of {author}, but {lacking}. So it is another "
            "architecture, which headscope does not implement.",
            model=title,
            author=naming.author,
            lacking=join_with_and(missing_parts),
        )


def settings_match_shapes(settings: Mapping[Any, Any], shapes: Shapes) -> bool:
    """Whether a settings file beside a checkpoint may belong to it, judging by d_model."""
    naming = shapes.naming
    embedding_shape = shapes.get(f"{naming.token_embedding}.weight", ()) if naming else ()
    d_model = find_recorded(settings, D_MODEL_KEYS)
    return d_model is None or d_model in embedding_shape[1:]


def recorded_windows(metadata: Mapping[Any, Any]) -> Windows | None:
    """Returns the window sizes that a checkpoint records, or None.

    In the book's variant, a stride of K means K layers with a window and then one without.
    """
    size = find_recorded(metadata, WINDOW_SIZE_KEYS)
    stride = find_recorded(metadata, WINDOW_STRIDE_KEYS)
    if find_recorded(metadata, ["use_sliding_window"]) is False:
        return (0,)
    if type(size) is not int or size < 0:
        return None
    if type(stride) is int and stride >= 0:
        return (size,) * min(stride, 1000) + (0,)
    return (size,)


def _recorded_activation(metadata: Mapping[Any, Any]) -> Activation | None:
    return KNOWN_ACTIVATIONS.get(str(find_recorded(metadata, ACTIVATION_KEYS)).lower())


def _recorded_heads(metadata: Mapping[Any, Any]) -> object:
    return find_recorded(metadata, HEAD_COUNT_KEYS) or MINGPT_HEADS.get(
        str(find_recorded(metadata, ["model_type"]))
    )


def _recorded_rotary(rotary: Rotary, metadata: Mapping[Any, Any]) -> Rotary | None:
    base = find_recorded(metadata, ROTARY_BASE_KEYS)
    if base is None or find_recorded(metadata, ["use_scaled_rope"]):
        return None
    rotary = replace(rotary, base=Settings({"rope_theta": base}).positive_float("rope_theta"))
    scaling = attributes(find_recorded(metadata, ROTARY_SCALING_KEYS))
    if not scaling or scaling.get("rope_type") == "default":
        return rotary
    if "low_freq_factor" not in scaling:
        raise unsupported_error(Message("a rotary scaling"), brief(scaling))
    original_n_ctx = scaling.get(
        "original_context_length", scaling.get("original_max_position_embeddings")
    )
    rope = {"rope_type": "llama3", "original_max_position_embeddings": original_n_ctx}
    scaled = Settings({"rope_scaling": {**scaling, **rope}}).rotary(rotary.d_rotary, rotary.base)
    return replace(scaled, interleaved=rotary.interleaved)


def _default_rotary(
    config: Config, naming: Naming, metadata: Mapping[Any, Any]
) -> tuple[float, ...]:
    """Returns the rotary base and any scaling of the published model that this resembles, or ()."""
    if config.vocab_size == MINIMIND_VOCAB_SIZE or (
        config.qk_norm and naming is namings.BOOK_LLAMA
    ):
        return (1e6,)
    if naming is namings.LLAMA:  # too many models have its names
        return ()
    if config.vocab_size == LLAMA_2_VOCAB_SIZE or "model_args" in metadata:
        return (1e4,)
    if config.vocab_size == LLAMA_3_VOCAB_SIZE and config.d_model < 4096:
        return (5e5, 32)
    return ()


def _default_activation(naming: Naming, metadata: Mapping[Any, Any]) -> Activation | None:
    """Infers the activation from what else the training script saved, or returns None."""
    is_mingpt = find_recorded(metadata, ["embd_pdrop"]) is not None
    if naming is namings.GPT2 or is_mingpt:
        return Activation.GELU_TANH
    if "model_args" in metadata:
        return Activation.GELU
    if isinstance(metadata.get("config"), Inert) and {"step", "val_loss"} <= metadata.keys():
        return Activation.GELU_TANH  # build-nanogpt
    return None


def _config_from_shapes(shapes: Shapes, naming: Naming, metadata: Mapping[Any, Any]) -> Config:
    """Returns the config that the shapes give, with as few heads as they allow."""

    def out_features(module: str) -> int:
        rows, columns = shapes.matrix_shape(naming.first_block_weight(module))
        return columns if naming.transposed else rows

    vocab_size, d_model = shapes.matrix_shape(f"{naming.token_embedding}.weight")
    output_shape = shapes.get(f"{naming.unembedding}.weight", (vocab_size,))
    n_outputs = output_shape[0] if output_shape else 0
    if n_outputs != vocab_size:
        raise unsupported_error(
            Message("a classifier head"),
            Message("{output} has {outputs} outputs", output=naming.unembedding, outputs=n_outputs),
        )
    if len(naming.qkv) == 1:
        query_width = max(out_features(naming.qkv[0]) // 3, 1)
        key_width = query_width
    else:
        query_width = out_features(naming.qkv[0])
        key_width = out_features(naming.qkv[1])
    if query_width % key_width:
        raise unsupported_error(
            Message("keys of another width than its queries"),
            join_with_and([str(key_width), str(query_width)]),
        )
    is_rotary = naming.position_embedding is None
    context = find_recorded(metadata, N_CTX_KEYS) or shapes.mask_width
    settings = Settings({"context": context, "eps": find_recorded(metadata, EPSILON_KEYS)})
    has_qk_norm = _d_head_from_norm(shapes, naming) is not None
    is_minimind = (
        vocab_size == MINIMIND_VOCAB_SIZE or find_recorded(metadata, ["model_type"]) == "minimind"
    )
    is_tied = is_minimind or find_recorded(metadata, TIED_KEYS) is True
    d_mlp = out_features(naming.up[0])
    if is_rotary:
        n_ctx = settings.positive_int("context", MAX_TOKENS)
    else:
        n_ctx, _ = shapes.matrix_shape(f"{naming.position_embedding}.weight")
    return Config(
        n_layers=shapes.count_modules(f"{naming.blocks}."),
        n_heads=query_width // key_width,
        n_kv_heads=1,
        d_model=d_model,
        d_head=key_width,
        d_value=key_width,
        d_mlp=d_mlp,
        vocab_size=vocab_size,
        n_ctx=n_ctx,
        start_id=None,
        tied=naming.tied or is_tied,
        norm="rms" if is_rotary else "layer",
        epsilon=settings.positive_float("eps", 1e-6 if has_qk_norm else 1e-5),
        gated=len(naming.up) > 1,
        qk_norm=has_qk_norm,
        rotary=Rotary(key_width, 1e4, interleaved=naming.interleaved) if is_rotary else None,
    )


def _with_head_count(
    config: Config,
    shapes: Shapes,
    naming: Naming,
    metadata: Mapping[Any, Any],
    options: LoadOptions,
) -> tuple[Config, set[Setting]]:
    """Returns the config with its head count, and {Setting.HEADS} if the file does not tell it."""
    if HEAD_PLACEHOLDER in naming.qkv[0]:
        head_list = naming.qkv[0].partition(HEAD_PLACEHOLDER)[0]
        n_modules = shapes.count_modules(f"{naming.blocks}.0.{head_list}")
        return replace(config, n_heads=n_modules, n_kv_heads=n_modules), set()
    total = config.n_heads * config.d_head
    d_head = _d_head_from_norm(shapes, naming)
    recorded_count = total // d_head if d_head else _recorded_heads(metadata)
    counts = config.possible_head_counts
    n_heads = options.n_heads
    if recorded_count:
        n_heads = Settings({"n_head": recorded_count}).positive_int("n_head")
    if not counts or (n_heads and n_heads not in counts):
        advice = Message("Choose a divisor that fits: {counts}.", counts=brief(counts, 80))
        problem = (
            Message("{heads} heads cannot share a width of {total}.", heads=n_heads, total=total)
            if n_heads
            else Message("Its heads cannot share a width of {total}.", total=total)
        )
        raise NeedsError(Setting.HEADS, join_sentences(problem, advice))
    unrecorded = set() if recorded_count else {Setting.HEADS}
    return config.with_heads(n_heads or counts[0]), unrecorded


def _d_head_from_norm(shapes: Shapes, naming: Naming) -> int | None:
    """Returns the size of the norm on the queries, which is d_head, or None if there is none."""
    name = naming.first_block_weight(naming.qk_norms[0]) if naming.qk_norms else ""
    shape = shapes.get(name) or shapes.get(name.replace(".weight", ".scale"))
    if not shape:
        return None
    return shape[-1] or None
