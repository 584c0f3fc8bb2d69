"""Calls a user's module on ids, and reports whatever goes wrong in it as theirs."""

import copy
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from headscope.models.errors import HeadscopeError, first_line
from headscope.models.watched.watching import call_watched

NOT_THEIRS = (Path(torch.__file__).parent, Path(__file__).parents[1], Path(copy.__file__))
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class CodeError(HeadscopeError):
    """An error that the model's own code raised."""


@contextmanager
def as_their_error() -> Iterator[None]:
    """Turns what the user's code raises into a CodeError that names its file and line."""
    try:
        yield
    except HeadscopeError:
        raise
    except (Exception, SystemExit) as error:
        kind = type(error).__name__
        reason = f"{kind}: {first_line(error)}" if str(error) else kind
        if not (place := _place_of(error)):
            raise CodeError("The model's own code failed: {reason}.", reason=reason) from error
        file, line = place
        raise CodeError(
            "The model's own code failed in {file}, line {line}: {reason}.",
            file=Path(file).name,
            line=line,
            reason=reason,
        ) from error


def _place_of(error: BaseException) -> tuple[str, int | None] | None:
    """Returns the innermost line of the user's own files, or else of a library that they use."""
    if isinstance(error, SyntaxError) and error.filename:
        return error.filename, error.lineno
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, NOT_THEIRS))
        and frame.name != "__exit__"
    ]
    own = [frame for frame in frames if not LIBRARY_FOLDERS & set(Path(frame.filename).parts)]
    return next(((frame.filename, frame.lineno) for frame in reversed(own or frames)), None)


class Convention(Enum):
    """How a module takes its ids."""

    BATCH_FIRST = auto()  # [batch, tokens]
    WITH_TARGETS = auto()  # and again as targets, without which nanoGPT gives only the last logits
    TOKENS_FIRST = auto()  # [tokens, batch]
    ONE_TEXT = auto()  # [tokens]


@dataclass(frozen=True)
class Callee:
    """A module, and the way to call it."""

    module: nn.Module
    convention: Convention
    device: torch.device
    # A module may keep a call's tensors on itself, so threads take turns.
    lock: threading.Lock = field(default_factory=threading.Lock)

    def logits(self, ids: Tensor, mode: TorchFunctionMode, *, with_grad: bool = False) -> Tensor:
        """Returns [batch, tokens, vocab_size], or for some modules only the last token's."""
        # A table that the module caches in inference mode could never be used for a gradient.
        with torch.inference_mode(False), torch.set_grad_enabled(with_grad):
            with self.lock, as_their_error():
                output = call_watched(mode, self.module, *self._arguments(ids))
            logits = _logits_in(output)
            if self.convention is Convention.TOKENS_FIRST and logits.shape[0] != len(ids):
                by_token = logits.reshape(-1, len(ids), logits.shape[-1])
                return by_token.transpose(0, 1)
            return logits.reshape(len(ids), -1, logits.shape[-1])

    def _arguments(self, ids: Tensor) -> list[Tensor]:
        ids = ids.to(self.device).clone(memory_format=torch.contiguous_format)
        match self.convention:
            case Convention.BATCH_FIRST:
                return [ids]
            case Convention.WITH_TARGETS:
                return [ids, ids.clone()]
            case Convention.TOKENS_FIRST:
                return [ids.T.contiguous()]
            case Convention.ONE_TEXT:
                return [ids[0]]


def _logits_in(output: Any) -> Tensor:
    """Finds the logits in what a module returns. A loss may come before them."""
    found = (
        output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", output)
    )
    for item in found if isinstance(found, tuple | list) else [found]:
        if isinstance(item, Tensor) and item.is_floating_point() and item.ndim:
            return item
    raise HeadscopeError(
        "The module gives {output}, not logits. Give the whole language model, with its last "
        "layer.",
        output=type(output).__name__,
    )


def private_copy(module: nn.Module, device: torch.device) -> nn.Module:
    """Returns a copy that is ready to be watched, so that the user's own is left as it was."""
    # What is no part of the computation, such as a logger or an open file, may refuse a copy.
    copied = nn.Module, Tensor, dict, list, tuple
    attributes = [value for part in module.modules() for value in vars(part).values()]
    memo = {id(x): x for x in attributes if not (isinstance(x, copied) or callable(x))}
    # Nor can a tensor of an earlier run be copied with its graph.
    memo |= {id(x): x.detach() for x in attributes if isinstance(x, Tensor) and not x.is_leaf}
    with as_their_error():
        return prepared(copy.deepcopy(module, memo), device)


def prepared(module: nn.Module, device: torch.device) -> nn.Module:
    """Puts a module in float32 and eval mode, with nothing compiled, and returns it."""
    module = _unwrapped(module)
    for part in list(module.modules()):
        for name, child in part.named_children():
            if (inner := _unwrapped(child)) is not child:
                setattr(part, name, inner)
    module.float().to(device).requires_grad_(False).eval()
    return module


def _unwrapped(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    return getattr(module, "_orig_mod", module)  # that of torch.compile
