"""Sees each torch call that a module makes, and knows it again in a later run."""

import inspect
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from headscope.models.core.half_precision import HALF_DTYPES
from headscope.models.core.torch_defaults import AUTOCAST_DEVICES
from headscope.models.watched.products import UNFUSED

CASTS = frozenset((Tensor.to, Tensor.type))


class Address(NamedTuple):
    """Names one call by its function, the lines that led to it, and how many such came before.

    Its place among all calls would not do, since experts and chunked scans make more or fewer.
    """

    func: Any
    stack: tuple[object, ...]
    n_before: int


class Float32Mode(TorchFunctionMode):
    """Keeps a module from casting to 16 bits, so that no rounding hides a difference."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.call(func, args, kwargs or {})

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        for device in AUTOCAST_DEVICES:  # the module's own `with` block will restore it
            torch.set_autocast_enabled(device, False)
        if func in (Tensor.half, Tensor.bfloat16):
            return args[0].float()
        if func in CASTS or "dtype" in kwargs:
            return func(*map(_widened, args), **{name: _widened(x) for name, x in kwargs.items()})
        return func(*args, **kwargs)


def _widened(value: object) -> object:
    return torch.float32 if isinstance(value, torch.dtype) and value in HALF_DTYPES else value


class Watcher(Float32Mode):
    """Hands each call of some functions to `seen`. It is entered once, around the module's call."""

    def __init__(self, functions: Collection[Any] | None) -> None:
        """Watches those functions, or with None every one."""
        super().__init__()
        self._functions = functions
        self._counts: defaultdict[object, Iterator[int]] = defaultdict(itertools.count)
        self.ids: Tensor | None = None  # as the module gets them

    def seen(self, address: Address, args: Any, kwargs: dict[str, Any]) -> Any:
        """Makes a watched call, and returns what the module is to get from it."""
        raise NotImplementedError

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in UNFUSED:
            with self:
                return UNFUSED[func](*args, **kwargs)
        if self._functions is None or func in self._functions:
            # A code object would name the file too, but takes long to hash.
            stack = tuple((frame.f_code.co_filename, frame.f_lineno) for frame in module_frames())
            return self.seen(Address(func, stack, next(self._counts[func, stack])), args, kwargs)
        return self.call(func, args, kwargs)

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is Tensor.view and not args[0].is_contiguous():
            try:
                return func(*args, **kwargs)
            except RuntimeError:  # fused attention lays its result out in another way than ours
                return Tensor.reshape(*args, **kwargs)
        return super().call(func, args, kwargs)


def call_watched(mode: TorchFunctionMode, module: Any, *args: Any) -> Any:
    if isinstance(mode, Watcher):
        mode.ids = args[0]
    with mode:
        return module(*args)


def module_frames() -> Iterator[FrameType]:
    """Yields the frames within the current `call_watched`, the innermost first."""
    frame = inspect.currentframe()
    frame = frame and frame.f_back
    while frame and frame.f_code is not call_watched.__code__:
        yield frame
        frame = frame.f_back
