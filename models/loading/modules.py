"""A model in memory: a torch module, or a state dict. It is copied, and left as it was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from headscope.models.assumptions import Activation, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.checkpoint import HEAD_COUNTS, WINDOW_SIZES, Shapes
from headscope.models.formats.files import Readers, unwrapped
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout
from headscope.models.loading import catalog
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.trials import HOW_TO_GIVE_A_WINDOW
from headscope.models.loading.vocabulary import named_tokenizer
from headscope.models.runs.model import Model
from headscope.models.work import Work

PROBE = 128  # how many tokens the logits are compared on
CLOSE, CLOSE_IN_16_BITS = 1e-3, 3e-2  # as a share of the logits' spread


def from_state(assembly: Assembly, saved: Mapping[Any, Any]) -> Work[Model]:
    tensors = unwrapped(saved, "The dict")
    config, layout = assembly.read_checkpoint(assembly.title, _shapes(tensors), saved)
    return _from_tensors(assembly, config, layout, tensors)


def from_module(assembly: Assembly, module: nn.Module) -> Work[Model]:
    tensors = unwrapped(module.state_dict(), assembly.title)
    configs: list[Any] = [getattr(each, "config", None) for each in module.modules()]
    config = next(
        (each for each in configs if hasattr(each, "model_type") and hasattr(each, "to_dict")), None
    )
    if config is not None:
        writing = (getattr(each, "generation_config", None) for each in module.modules())
        ends = getattr(next(filter(None, writing), None), "eos_token_id", None)
        model = yield from _from_transformers(assembly, config, tensors, ends)
        return _checked(module, model, [model.config])
    owners = [*module.modules(), *configs]
    counts = (getattr(owner, name, None) for name in (*HEAD_COUNTS, "heads") for owner in owners)
    heads = next((count for count in counts if type(count) is int), None)
    own, layout = assembly.read_checkpoint(assembly.title, _shapes(tensors), {"n_head": heads})
    for name, size in ((x, getattr(owner, x, None)) for x in WINDOW_SIZES for owner in owners):
        if type(size) is int and 0 < size < own.context and not assembly.given.window:
            told = f"{assembly.title} has a sliding window ({name} = {size})."
            raise NeedsError(Setting.WINDOW, f"{told} {HOW_TO_GIVE_A_WINDOW}")
    # The module's own logits tell more surely than any trial.
    choices = own.head_counts if Setting.HEADS in assembly.unsaid else [own.heads]
    assembly.unsaid = set()
    model = yield from _from_tensors(assembly, own, layout, tensors)
    by_heads = (model.config.with_heads(count) for count in choices)
    return _checked(module, model, [replace(x, activation=a) for x in by_heads for a in Activation])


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
    repo, folder = catalog.hub_repo(origin), catalog.local_path(origin)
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
    config, parameters = model.config, model.transformer.parameters
    shape, generator = (1, min(PROBE, config.context)), torch.Generator().manual_seed(0)
    ids = torch.randint(config.vocabulary, shape, generator=generator)
    theirs = _their_logits(module, ids, config.vocabulary)

    def logits(transformer: Transformer, nudge: float = 0) -> Tensor:
        x = transformer.embed(ids.to(transformer.device))
        x = x * (1 + nudge * torch.randn(x.shape, generator=generator).to(x))
        for activations in transformer.blocks(x):
            x = activations.output
        return transformer.unembed(transformer.final(x[0, -len(theirs) :])).cpu()

    gaps = {
        each: _gap(logits(each), theirs) for each in (Transformer(x, parameters) for x in configs)
    }
    best, gap = min(gaps.items(), key=lambda each: each[1])
    exact = all(x.dtype in (torch.float32, torch.float64) for x in module.parameters())
    # Some models magnify rounding, so a wide gap is set against what rounding alone does.
    close = gap <= (CLOSE if exact else CLOSE_IN_16_BITS)
    if not (close or gap <= 10 * _gap(logits(best, 1e-7), logits(best))):
        raise HeadscopeError(
            f"{model.about.title} does not compute what its weights' layout says: its logits "
            f"differ by {gap:.1%} of their spread. Its architecture has been changed, or its head "
            "count is not the one read. Open an unmodified model, or give n_heads."
        )
    proven = Setting.HEADS, Setting.ACTIVATION
    left = tuple(each for each in model.about.assumptions if each.setting not in proven)
    return Model(best, model.tokenizer, replace(model.about, assumptions=left))


def _gap(ours: Tensor, theirs: Tensor) -> float:
    ours, theirs = (x - x.mean(-1, keepdim=True) for x in (ours, theirs))
    return float((ours - theirs).norm() / theirs.norm().clamp(min=1e-12))


def _their_logits(module: nn.Module, ids: Tensor, vocabulary: int) -> Tensor:
    """Returns the module's float32 logits, [tokens, vocabulary], for all tokens or the last."""
    tensors = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    widened = {
        name: x.float() for name, x in tensors.items() if x.is_floating_point() and x.itemsize < 4
    }
    ids, failure = ids.to(next(module.parameters()).device), None
    for given in (ids, ids[0]):  # most take a batch
        try:
            with evaluating(module), torch.no_grad():
                output = functional_call(module, widened, (given,)) if widened else module(given)
            output = getattr(output, "logits", output)
            logits: Tensor = output if isinstance(output, Tensor) else output[0]
            if logits.shape[-1] != vocabulary or logits.numel() > ids.numel() * vocabulary:
                raise ValueError(f"it gave the shape {list(logits.shape)}")
            return logits.reshape(-1, vocabulary).float().cpu()
        except Exception as error:  # the user's own code may raise anything
            failure = failure or error
    assert failure
    raise HeadscopeError(
        f"The module could not be run on token ids, to compare its logits ({first_line(failure)}). "
        "Give the whole language model, or its state_dict() to skip the comparison."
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
