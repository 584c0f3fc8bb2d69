"""Copies a module's tensors or a state dict into our own pass, if that has their maths."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from headscope.language import Message
from headscope.models.assumptions import Activation, NeedsError, Setting, Windows
from headscope.models.core.config import Config
from headscope.models.core.measures import logit_error
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.formats.checkpoint import Shapes, recorded_windows
from headscope.models.formats.families import is_transformers_config
from headscope.models.formats.files import Readers, extract_state_dict
from headscope.models.formats.recorded import (
    EPSILON_KEYS,
    HEAD_COUNT_KEYS,
    N_CTX_KEYS,
    ROTARY_BASE_KEYS,
    ROTARY_SCALING_KEYS,
    TOKEN_ID_KEYS,
    WINDOW_SIZE_KEYS,
    WINDOW_STRIDE_KEYS,
)
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout
from headscope.models.loading import catalog
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.vocabulary import load_tokenizer
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.watched.watching import Float32Mode
from headscope.models.work import Work

N_PROBE_TOKENS = 128  # how many tokens' logits are compared
LIBRARIES = ("torch.", "transformers.")
SETTING_NAMES = (
    *HEAD_COUNT_KEYS,
    *N_CTX_KEYS,
    *EPSILON_KEYS,
    *TOKEN_ID_KEYS,
    *ROTARY_BASE_KEYS,
    *ROTARY_SCALING_KEYS,
)
CONFIG_ATTRIBUTES = ("config", "cfg", "params", "args")  # where modules keep their settings
TOLERANCE = 1e-3  # relative to the logits' spread
HALF_PRECISION_TOLERANCE = 3e-2


class _OtherMathsError(HeadscopeError):
    """Raised for a module whose logits our pass does not give. Its own code is then run."""


def from_state_dict(assembly: Assembly, saved: Mapping[Any, Any]) -> Work[Model]:
    tensors = extract_state_dict(saved, Message("The dict"))
    config, layout = assembly.read_checkpoint(assembly.title, _shapes(tensors), saved)
    return _from_tensors(assembly, config, layout, tensors)


def from_module(assembly: Assembly, module: nn.Module) -> Work[Model]:
    """Loads a copy of a module, and checks that it gives the same logits as the module."""
    tensors = extract_state_dict(module.state_dict(), assembly.title)
    if (hf_config := transformers_config(module)) is not None:
        model = yield from _from_transformers(assembly, module, hf_config, tensors)
        return _match_logits(module, model, [model.config])
    metadata = _module_metadata(module)
    config, layout = assembly.read_checkpoint(
        assembly.title, _shapes(tensors), metadata, will_compare_logits=True
    )
    # The module's own logits decide the unknown settings more surely than a loss on English would.
    unknown_settings = assembly.unknown_settings
    assembly.unknown_settings = set()
    model = yield from _from_tensors(assembly, config, layout, tensors)
    if assembly.options.window:
        window_choices = [assembly.options.window]
    else:
        window_choices = _candidate_windows(module, config.n_layers)
    candidates = (
        candidate.with_windows(windows)
        for candidate in _candidate_configs(model.config, unknown_settings, module)
        for windows in window_choices
    )
    return _match_logits(module, model, list(dict.fromkeys(candidates)))


def transformers_config(module: nn.Module) -> Any:
    """Returns the first `transformers` config in a module or its parts, or None."""
    for part in module.modules():
        config: Any = getattr(part, "config", None)
        model_type = getattr(config, "model_type", None)
        if hasattr(config, "to_dict") and is_transformers_config({"model_type": model_type}):
            return config
    return None


def generation_eos_id(module: nn.Module) -> object:
    configs = (getattr(part, "generation_config", None) for part in module.modules())
    return getattr(next(filter(None, configs), None), "eos_token_id", None)


def tokenizer_of(assembly: Assembly, module: nn.Module, config: Config) -> Work[Tokenizer]:
    """Finds a module's tokenizer. One from `transformers` says where it came from."""
    origin = getattr(transformers_config(module), "name_or_path", "")
    if catalog.hub_repo(origin) and assembly.options.tokenizer is None:
        with suppress(NeedsError):
            return (yield from load_tokenizer(origin))
    folder = catalog.local_path(origin) or assembly.folder
    return (yield from assembly.find_tokenizer(config.vocab_size, folder, bool(config.rotary)))


def _candidate_windows(module: nn.Module, n_layers: int) -> list[Windows]:
    """Returns the sliding windows that a module may have. A size may also be only its cache's."""
    size_by_layer = {}
    for name, part in module.named_modules():
        if layer_match := re.fullmatch(r"\D*\.(\d+)", name):
            for _, size in find_settings(part, WINDOW_SIZE_KEYS):
                if type(size) is int:
                    size_by_layer[int(layer_match[1])] = size
    per_layer = tuple(max(size_by_layer.get(layer, 0), 0) for layer in range(n_layers))
    model_wide = recorded_windows(
        dict(find_settings(module, (*WINDOW_SIZE_KEYS, *WINDOW_STRIDE_KEYS)))
    )
    return [(0,), per_layer, model_wide or (0,)]


def find_settings(module: nn.Module, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields what a module, its parts or their configs hold under some names."""
    parts = list(module.modules())
    configs = (getattr(part, name, None) for part in parts for name in CONFIG_ATTRIBUTES)
    owners = [*parts, *(config for config in configs if config is not None)]
    for name, owner in product(names, owners):
        value = owner.get(name) if isinstance(owner, dict) else getattr(owner, name, None)
        if type(value) in (int, float, dict):
            yield name, value


def _module_metadata(module: nn.Module) -> dict[str, Any]:
    """Returns a module's settings, as a checkpoint might have recorded them."""
    settings = list(find_settings(module, (*SETTING_NAMES, "heads")))
    metadata = dict(reversed(settings))  # the first value of each name wins
    if metadata.keys() & HEAD_COUNT_KEYS:
        return metadata
    return {"n_head": metadata.get("heads")} | metadata


def _candidate_configs(
    config: Config, unknown_settings: Set[Setting], module: nn.Module
) -> Iterator[Config]:
    """Yields the configs that a module may have, with every choice of its unknown settings."""
    counts = config.possible_head_counts if Setting.HEADS in unknown_settings else [config.n_heads]
    activations = [config.activation] if config.gated else list(Activation)
    divisors = (
        [None, math.sqrt(config.d_model)]
        if Setting.DIVISOR in unknown_settings
        else [config.divisor]
    )
    for count, activation, divisor in product(counts, activations, divisors):
        candidate = replace(config.with_heads(count), activation=activation, divisor=divisor)
        yield candidate
        if Setting.ROTARY in unknown_settings:
            for base in _candidate_rotary_bases(module, candidate.d_head):
                yield from (
                    candidate.with_rotary(rotary) for rotary in ((base,), (base, 8), (base, 32))
                )


def _candidate_rotary_bases(module: nn.Module, d_head: int) -> list[float]:
    """Returns the rotary base that a module's own table of sines shows, or else the usual ones."""
    for name, table in module.named_buffers():
        is_sines = name.endswith("sin") and table.dtype == torch.float32 and table.ndim == 2
        if not is_sines or min(table.shape) <= 1:
            continue
        sine = float(table[1, 1])
        if 0 < sine < 0.84:
            exponent = -math.log(math.asin(sine)) * d_head / 2  # from the second pair's frequency
            return [float(f"{math.exp(min(exponent, 27)):.4g}")]
    return [1e4, 1e5, 5e5, 1e6]


def _from_tensors(
    assembly: Assembly, config: Config, layout: Layout, tensors: Mapping[str, Tensor]
) -> Work[Model]:
    assembly.check(config)
    is_rotary = bool(config.rotary)
    tokenizer = yield from assembly.find_tokenizer(config.vocab_size, assembly.folder, is_rotary)
    return (yield from assembly.build_model(config, layout, _cloning_readers(tensors), tokenizer))


def _from_transformers(
    assembly: Assembly, module: nn.Module, hf_config: Any, tensors: Mapping[str, Tensor]
) -> Work[Model]:
    """Loads a model from a `transformers` module's config and tensors.

    Its own code has run already, and the logits are compared, so an auto_map is no obstacle.
    """
    assembly.is_half_precision = _shapes(tensors).is_half_precision
    config, layout = assembly.read_config(Settings(hf_config.to_dict() | {"auto_map": None}))
    if (eos_token_id := generation_eos_id(module)) is not None:
        assembly.eos_token_id = eos_token_id
    tokenizer = yield from tokenizer_of(assembly, module, config)
    return (yield from assembly.build_model(config, layout, _cloning_readers(tensors), tokenizer))


def _shapes(tensors: Mapping[str, Tensor]) -> Shapes:
    return Shapes.from_readers({name: partial(tensors.__getitem__, name) for name in tensors})


def _cloning_readers(tensors: Mapping[str, Tensor]) -> Readers:
    return {name: tensor.detach().clone for name, tensor in tensors.items()}


class _Probe:
    """A text of random ids, and the module's logits at its end."""

    def __init__(self, module: nn.Module, model: Model, length: int) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._ids = torch.randint(model.config.vocab_size, (1, length), generator=self._generator)
        logits = _module_logits(module, self._ids, model.transformer)
        self._expected = logits[-N_PROBE_TOKENS:].clone()
        is_full_precision = all(x.itemsize >= 4 for x in module.parameters())
        self._tolerance = TOLERANCE if is_full_precision else HALF_PRECISION_TOLERANCE

    def best_of(self, transformers: Iterable[Transformer]) -> Transformer:
        """Returns the one that gives the module's logits. Raises if none does."""
        errors = {each: logit_error(self._logits(each), self._expected) for each in transformers}
        best, error = min(errors.items(), key=lambda item: item[1])
        # Some models magnify rounding, so a large error is compared with what rounding alone does.
        if error <= self._tolerance or error <= 10 * self._effect_of_rounding(best):
            return best
        raise _OtherMathsError

    def _effect_of_rounding(self, transformer: Transformer) -> float:
        return logit_error(self._logits(transformer, noise=1e-7), self._logits(transformer))

    def _logits(self, transformer: Transformer, noise: float = 0) -> Tensor:
        x = transformer.embed(self._ids.to(transformer.device))
        x = x * (1 + noise * torch.randn(x.shape, generator=self._generator).to(x))
        for activations in transformer.blocks(x):
            x = activations.output
        return transformer.logits(x[0, -len(self._expected) :]).cpu()


def _longest_probe(module: nn.Module, model: Model, known: int) -> _Probe | None:
    """Probes the longest text that the model is to run, or as much of it as the module takes."""
    length = model.max_tokens
    while length > known:
        with suppress(_OtherMathsError):
            return _Probe(module, model, length)
        length //= 2
    return None


def _match_logits(module: nn.Module, model: Model, configs: Sequence[Config]) -> Model:
    """Returns the model with the config that gives the module's logits. Raises if none does."""
    limit = model.max_tokens
    length = N_PROBE_TOKENS
    if len({candidate.window_sizes for candidate in configs}) > 1:
        # The text must reach past every window to tell them apart.
        sizes = (size for candidate in configs for size in candidate.window_sizes if size < limit)
        length += max(sizes, default=0)
    candidates = (Transformer(config, model.transformer.parameters) for config in configs)
    best = _Probe(module, model, min(length, limit)).best_of(candidates)
    # A user's own code may differ only on long texts, as by a window under a name of its own.
    has_own_code = not all(type(x).__module__.startswith(LIBRARIES) for x in module.modules())
    if has_own_code and (probe := _longest_probe(module, model, length)):
        probe.best_of([best])

    confirmed = Setting.HEADS, Setting.ACTIVATION, Setting.ROTARY, Setting.DIVISOR
    remaining = tuple(
        assumption
        for assumption in model.metadata.assumptions
        if assumption.setting not in confirmed
    )
    return Model(best, model.tokenizer, replace(model.metadata, assumptions=remaining))


def _module_logits(module: nn.Module, ids: Tensor, transformer: Transformer) -> Tensor:
    """Returns the module's float32 logits, [tokens, vocabulary], for all tokens or the last."""
    tensors = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    upcast_tensors = {
        name: tensor.float()
        for name, tensor in tensors.items()
        if tensor.is_floating_point() and tensor.itemsize < 4
    }
    ids = ids.to(next(module.parameters()).device)
    vocab_size = transformer.config.vocab_size
    for module_input in (ids, ids[0]):  # most take a batch
        with suppress(Exception):  # the user's own code may raise anything
            with eval_mode(module), torch.no_grad(), Float32Mode():
                if upcast_tensors:
                    output = functional_call(module, upcast_tensors, (module_input,))
                else:
                    output = module(module_input)
            if not hasattr(output, "logits") and hasattr(output, "last_hidden_state"):
                hidden = output.last_hidden_state.float().to(transformer.device)
                output = transformer.unembed(hidden)  # by the tied embedding
            output = getattr(output, "logits", output)
            logits: Tensor = output if isinstance(output, Tensor) else output[0]
            if logits.shape[-1] == vocab_size and logits.numel() <= ids.numel() * vocab_size:
                return logits.reshape(-1, vocab_size).float().cpu()
    raise _OtherMathsError


@contextmanager
def eval_mode(module: nn.Module) -> Iterator[None]:
    """Puts a module in eval mode, and afterwards restores the mode of each of its parts."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training
