"""Rows of products that a module would compute again: those before what an analysis changes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

LINEAR_LAYERS = {functional.linear: 0, torch.addmm: 1}  # each with the place of its input
MAX_BYTES = 256_000_000

Multiply: TypeAlias = Callable[[Callable[..., Tensor], Sequence[Any]], Tensor]


class _Key(NamedTuple):
    """Names the same product in every call of the module."""

    text_shape: tuple[int, ...]
    input_shape: tuple[int, ...]
    parameter_ids: tuple[int, ...]
    n_uses: int  # of those so far in the call, since a module may fill them anew for each


class RepeatedProducts:
    """Each linear layer's last input and result. Only an equal row is given its old result."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        # Any other matrix may be made anew in each call. Holding these keeps their ids their own.
        self._parameters = {id(each): each for each in (None, *parameters)}
        self._last: dict[_Key, tuple[Tensor, Tensor]] = {}

    def forget(self) -> None:
        self._last = {}

    def for_call(self, text: Tensor) -> Multiply:
        """Returns what gives `func(*args)` during one call of the module."""
        return partial(self._result, text.shape, Counter())

    def _result(
        self,
        text_shape: tuple[int, ...],
        uses: Counter[tuple[int, ...]],
        func: Callable[..., Tensor],
        args: Sequence[Any],
    ) -> Tensor:
        place = LINEAR_LAYERS[func]
        before = args[:place]
        x = args[place]
        after = args[place + 1 :]
        parameter_ids = tuple(map(id, (*before, *after)))
        is_layer = all(each in self._parameters for each in parameter_ids)
        if not (is_layer and x.ndim > 1 and all(bias.ndim == 1 for bias in before)):
            return func(*args)
        uses[parameter_ids] += 1
        key = _Key(text_shape, x.shape, parameter_ids, uses[parameter_ids])
        if last := self._last.get(key):
            last_input, last_result = last
            is_new = (x != last_input).any(-1)
            result = last_result.clone()
            if not is_new.any():
                return result
            result[is_new] = func(*before, x[is_new], *after)
        else:
            result = func(*args)
            if not self._make_room(x.nbytes + result.nbytes, text_shape):
                return result
        self._last[key] = x.clone(), result.clone()  # since the module may write over them
        return result

    def _make_room(self, n_bytes: int, text_shape: tuple[int, ...]) -> bool:
        """Returns whether so much more fits, if need be without what other shapes of text left."""
        if self.n_bytes + n_bytes <= MAX_BYTES:
            return True
        self._last = {key: x for key, x in self._last.items() if key.text_shape == text_shape}
        return self.n_bytes + n_bytes <= MAX_BYTES

    @property
    def n_bytes(self) -> int:
        return sum(x.nbytes + result.nbytes for x, result in self._last.values())
