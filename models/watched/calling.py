"""Calls a user's module on ids, and reports whatever goes wrong in it as theirs."""

import copy
import inspect
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from headscope.models.core.scoring import MIN_WEIGHT
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.watched.watching import call_watched

NOT_THEIRS = (Path(torch.__file__).parent, Path(__file__).parents[1], Path(copy.__file__))
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# A module may keep a call's tensors on itself, and the compiler has one stance for all threads.
_turn = threading.Lock()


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
    own = [frame for frame in frames if not _is_library(Path(frame.filename))]
    return next(((frame.filename, frame.lineno) for frame in reversed(own or frames)), None)


def _is_library(file: Path) -> bool:
    return file.is_relative_to(STANDARD_LIBRARY) or not LIBRARY_FOLDERS.isdisjoint(file.parts)


def check_signature(module: nn.Module) -> None:
    """Raises if the module's `forward` needs more than the ids as its first argument."""
    try:
        signature = inspect.signature(module.forward)
        signature.bind("ids")
    except ValueError:  # it has none that can be read
        pass
    except TypeError:
        raise HeadscopeError(
            "This module cannot be called on ids alone, since its forward takes {names}. Wrap it "
            "in a module that fills in the rest.",
            names=", ".join(signature.parameters),
        ) from None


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

    def logits(self, ids: Tensor, mode: TorchFunctionMode, *, with_grad: bool = False) -> Tensor:
        """Returns [batch, tokens, vocab_size], or for some modules only the last token's."""
        # A table that the module caches in inference mode could never be used for a gradient.
        with torch.inference_mode(False), torch.set_grad_enabled(with_grad):
            with _turn, _uncompiled(), as_their_error():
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


def _uncompiled() -> AbstractContextManager[object]:
    """Has `torch.compile` leave functions as they are. Its module is slow to import."""
    is_in_use = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_in_use else nullcontext()


def _logits_in(output: Any) -> Tensor:
    """Finds the logits in what a module returns. A loss may come before them."""
    if isinstance(output, Mapping):
        names = sorted((name for name in output if "logits" in str(name)), key=len)
        found = [output[name] for name in names]
    else:
        found = getattr(output, "logits", output)
    for item in found if isinstance(found, tuple | list) else [found]:
        if isinstance(item, Tensor) and item.is_floating_point() and item.ndim:
            return item.clamp(min=MIN_WEIGHT).log() if _are_probabilities(item) else item
    raise HeadscopeError(
        "The module gives {output}, not logits. Give the whole language model, with its last "
        "layer.",
        output=type(output).__name__,
    )


def _are_probabilities(output: Tensor) -> bool:
    row = output[(0,) * (output.ndim - 1)].detach()
    return bool(row.min() >= 0) and abs(float(row.sum()) - 1) < 1e-4
