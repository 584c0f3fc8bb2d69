"""A model in memory: a torch module, or a state dict. It is copied, and left as it was."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.overrides import TorchFunctionMode

from headscope.language import Message
from headscope.models.assumptions import Activation, NeedsError, Setting, Windows
from headscope.models.core.config import Config
from headscope.models.core.half_precision import HALF_DTYPES
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.checkpoint import Shapes, recorded_windows
from headscope.models.formats.families import is_of_transformers
from headscope.models.formats.files import Readers, unwrapped
from headscope.models.formats.recorded import (
    BASES,
    CONTEXTS,
    EPSILONS,
    HEAD_COUNTS,
    SCALINGS,
    TOKEN_IDS,
    WINDOW_SIZES,
    WINDOW_STRIDES,
)
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout
from headscope.models.limits import MAX_TOKENS
from headscope.models.loading import catalog
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.vocabulary import named_tokenizer
from headscope.models.runs.model import Model
from headscope.models.work import Work

PROBE = 128  # how many tokens the logits are compared on
RECORDED = (*HEAD_COUNTS, *CONTEXTS, *EPSILONS, *TOKEN_IDS, *BASES, *SCALINGS)
CONFIGS = ("config", "cfg", "params", "args")  # where modules keep their settings
CLOSE = 1e-3  # as a share of the logits' spread
CLOSE_IN_16_BITS = 3e-2


def from_state(assembly: Assembly, saved: Mapping[Any, Any]) -> Work[Model]:
    tensors = unwrapped(saved, Message("The dict"))
    config, layout = assembly.read_checkpoint(assembly.title, _shapes(tensors), saved)
    return _from_tensors(assembly, config, layout, tensors)


def from_module(assembly: Assembly, module: nn.Module) -> Work[Model]:
    tensors = unwrapped(module.state_dict(), assembly.title)
    configs: list[Any] = [getattr(each, "config", None) for each in module.modules()]
    config = next(
        (
            x
            for x in configs
            if hasattr(x, "to_dict")
            and is_of_transformers({"model_type": getattr(x, "model_type", None)})
        ),
        None,
    )
    if config is not None:
        writing = (getattr(each, "generation_config", None) for each in module.modules())
        ends = getattr(next(filter(None, writing), None), "eos_token_id", None)
        model = yield from _from_transformers(assembly, config, tensors, ends)
        return _checked(module, model, [model.config])
    told = _recorded(module)
    own, layout = assembly.read_checkpoint(assembly.title, _shapes(tensors), told, is_checked=True)
    # The module's own logits tell more surely than any trial.
    unsaid = assembly.unsaid
    assembly.unsaid = set()
    model = yield from _from_tensors(assembly, own, layout, tensors)
    windows = [assembly.given.window] if assembly.given.window else _windows(module, own.n_layers)
    possible = product(_possible(model.config, unsaid, module), windows)
    return _checked(module, model, list(dict.fromkeys(x.with_windows(y) for x, y in possible)))


def _windows(module: nn.Module, layers: int) -> list[Windows]:
    """Returns the sliding windows that a module may have. A size may also be only its cache's."""
    by_layer = {
        int(number[1]): size
        for name, part in module.named_modules()
        if (number := re.fullmatch(r"\D*\.(\d+)", name))
        for _, size in _settings(part, WINDOW_SIZES)
        if type(size) is int
    }
    of_whole = recorded_windows(dict(_settings(module, (*WINDOW_SIZES, *WINDOW_STRIDES))))
    return [(0,), tuple(max(by_layer.get(n, 0), 0) for n in range(layers)), of_whole or (0,)]


def _settings(module: nn.Module, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields what a module, its parts or their configs hold under some names."""
    parts = list(module.modules())
    configs = (getattr(part, name, None) for part in parts for name in CONFIGS)
    owners = [*parts, *(each for each in configs if each is not None)]
    for name, owner in product(names, owners):
        value = owner.get(name) if isinstance(owner, dict) else getattr(owner, name, None)
        if type(value) in (int, float, dict):
            yield name, value


def _recorded(module: nn.Module) -> dict[str, Any]:
    """Returns a module's settings, as a checkpoint might have recorded them."""
    found = dict(reversed([*_settings(module, (*RECORDED, "heads"))]))
    return {"n_head": found.get("heads")} | found if not found.keys() & HEAD_COUNTS else found


def _possible(config: Config, unsaid: Set[Setting], module: nn.Module) -> Iterator[Config]:
    """Yields the configs that a module may have, given what it does not say."""
    counts = config.possible_head_counts if Setting.HEADS in unsaid else [config.n_heads]
    activations = [config.activation] if config.gated else list(Activation)
    divisors = [None, math.sqrt(config.d_model)] if Setting.DIVISOR in unsaid else [config.divisor]
    for count, activation, divisor in product(counts, activations, divisors):
        each = replace(config.with_heads(count), activation=activation, divisor=divisor)
        yield each
        if Setting.ROTARY in unsaid:
            for base in _bases(module, each.d_head):
                yield from (each.with_rotary(x) for x in ((base,), (base, 8), (base, 32)))


def _bases(module: nn.Module, width: int) -> list[float]:
    """Returns the rotary base that a module's own table of sines shows, or else the usual ones."""
    for name, table in module.named_buffers():
        is_sines = name.endswith("sin") and table.dtype == torch.float32 and table.ndim == 2
        if is_sines and min(table.shape) > 1 and 0 < (sine := float(table[1, 1])) < 0.84:
            exponent = -math.log(math.asin(sine)) * width / 2  # from the second pair's speed
            return [float(f"{math.exp(min(exponent, 27)):.4g}")]
    return [1e4, 1e5, 5e5, 1e6]


def _from_tensors(
    assembly: Assembly, config: Config, layout: Layout, tensors: Mapping[str, Tensor]
) -> Work[Model]:
    assembly.check(config)
    tokenizer = yield from assembly.tokenizer(config, None)
    return (yield from assembly.model(config, layout, _copies(tensors), tokenizer))


def _from_transformers(
    assembly: Assembly, their: Any, tensors: Mapping[str, Tensor], ends: object
) -> Work[Model]:
    """Loads a model from a `transformers` module's config and tensors.

    Its own code has run already, and the logits are compared, so an auto_map is no obstacle.
    """
    assembly.narrow = _shapes(tensors).is_narrow
    config, layout = assembly.describe(Settings(their.to_dict() | {"auto_map": None}))
    assembly.ends = assembly.ends if ends is None else ends
    origin = getattr(their, "name_or_path", "")
    repo = catalog.hub_repo(origin)
    folder = catalog.local_path(origin)
    if repo and assembly.given.tokenizer is None:
        try:
            tokenizer = yield from named_tokenizer(origin)
        except NeedsError:
            tokenizer = yield from assembly.tokenizer(config, None)
    else:
        tokenizer = yield from assembly.tokenizer(config, folder)
    return (yield from assembly.model(config, layout, _copies(tensors), tokenizer))


def _shapes(tensors: Mapping[str, Tensor]) -> Shapes:
    return Shapes.of({name: partial(tensors.__getitem__, name) for name in tensors})


def _copies(tensors: Mapping[str, Tensor]) -> Readers:
    return {name: tensor.detach().clone for name, tensor in tensors.items()}


def _checked(module: nn.Module, model: Model, configs: Sequence[Config]) -> Model:
    """Returns the model with the config that gives the module's logits. Raises if none does."""
    config = model.config
    parameters = model.transformer.parameters
    limit = min(config.n_ctx, MAX_TOKENS)
    sizes = (size for each in configs for size in each.window_sizes if size < limit)
    is_in_doubt = len({each.window_sizes for each in configs}) > 1
    length = min(PROBE + (max(sizes, default=0) if is_in_doubt else 0), limit)  # past any window
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(config.vocab_size, (1, length), generator=generator)
    theirs = _their_logits(module, ids, model.transformer)

    def logits(transformer: Transformer, nudge: float = 0) -> Tensor:
        x = transformer.embed(ids.to(transformer.device))
        x = x * (1 + nudge * torch.randn(x.shape, generator=generator).to(x))
        for activations in transformer.blocks(x):
            x = activations.output
        return transformer.logits(x[0, -len(theirs) :]).cpu()

    gaps = {
        each: _gap(logits(each), theirs) for each in (Transformer(x, parameters) for x in configs)
    }
    best, gap = min(gaps.items(), key=lambda each: each[1])
    exact = all(x.dtype in (torch.float32, torch.float64) for x in module.parameters())
    # Some models magnify rounding, so a wide gap is set against what rounding alone does.
    close = gap <= (CLOSE if exact else CLOSE_IN_16_BITS)
    if not (close or gap <= 10 * _gap(logits(best, 1e-7), logits(best))):
        raise HeadscopeError(
            "{model} does not compute what its weights' layout says: its logits differ by "
            "{gap:.1%} of their spread. Its architecture has been changed, or its head count "
            "is not the one read. Open an unmodified model, or give n_heads.",
            model=model.about.title,
            gap=gap,
        )
    proven = Setting.HEADS, Setting.ACTIVATION, Setting.ROTARY, Setting.DIVISOR
    left = tuple(each for each in model.about.assumptions if each.setting not in proven)
    return Model(best, model.tokenizer, replace(model.about, assumptions=left))


def _gap(ours: Tensor, theirs: Tensor) -> float:
    ours, theirs = (x - x.mean(-1, keepdim=True) for x in (ours, theirs))
    return float((ours - theirs).norm() / theirs.norm().clamp(min=1e-12))


class _InFloat32(TorchFunctionMode):
    """Turns each cast to 16 bits into one to float32, so that no rounding hides a difference."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widened(value: object) -> object:
            is_half = isinstance(value, torch.dtype) and value in HALF_DTYPES
            return torch.float32 if is_half else value

        if func in (Tensor.half, Tensor.bfloat16):
            func = Tensor.float
        return func(*map(widened, args), **{x: widened(y) for x, y in (kwargs or {}).items()})


def _their_logits(module: nn.Module, ids: Tensor, ours: Transformer) -> Tensor:
    """Returns the module's float32 logits, [tokens, vocabulary], for all tokens or the last."""
    tensors = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    widened = {
        name: x.float() for name, x in tensors.items() if x.is_floating_point() and x.itemsize < 4
    }
    ids = ids.to(next(module.parameters()).device)
    failure = None
    vocabulary = ours.config.vocab_size
    for given in (ids, ids[0]):  # most take a batch
        try:
            with evaluating(module), torch.no_grad(), _InFloat32():
                output = functional_call(module, widened, (given,)) if widened else module(given)
            if not hasattr(output, "logits") and hasattr(output, "last_hidden_state"):
                output = ours.unembed(output.last_hidden_state.float().to(ours.device))  # tied
            output = getattr(output, "logits", output)
            logits: Tensor = output if isinstance(output, Tensor) else output[0]
            if logits.shape[-1] != vocabulary or logits.numel() > ids.numel() * vocabulary:
                raise ValueError(Message("it gave the shape {shape}", shape=list(logits.shape)))
            return logits.reshape(-1, vocabulary).float().cpu()
        except Exception as error:  # the user's own code may raise anything
            failure = failure or error
    assert failure
    raise HeadscopeError(
        "The module could not be run on token ids, to compare its logits ({reason}). Give the "
        "whole language model, or its state_dict() to skip the comparison.",
        reason=first_line(failure),
    ) from failure


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    before = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, training in before.items():
            each.training = training
