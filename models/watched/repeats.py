"""Rows of products that a module would compute again: those before what an analysis changes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LINEAR_LAYERS = {functional.linear: 0, torch.addmm: 1}  # each with the place of its input
MAX_BYTES = 256_000_000


class RepeatedProducts:
    """Each linear layer's last input and result. Only an equal row is given its old result."""

    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[Tensor, Tensor]] = {}
        self._n_bytes = 0

    def result(self, func: Callable[..., Tensor], args: Sequence[Any]) -> Tensor:
        """Returns `func(*args)`. What is kept is a copy, since the module may write over it."""
        place = LINEAR_LAYERS[func]
        before = args[:place]
        x = args[place]
        after = args[place + 1 :]
        is_layer = all(isinstance(each, nn.Parameter | None) for each in (*before, *after))
        if not (is_layer and x.ndim > 1 and all(bias.ndim == 1 for bias in before)):
            return func(*args)
        key = x.shape, *map(id, (*before, *after))
        if last := self._last.get(key):
            last_input, last_result = last
            is_new = (x != last_input).any(-1)
            result = last_result.clone()
            if not is_new.any():
                return result
            result[is_new] = func(*before, x[is_new], *after)
        else:
            result = func(*args)
            self._n_bytes += x.nbytes + result.nbytes
        if last or self._n_bytes <= MAX_BYTES:
            self._last[key] = x.clone(), result.clone()
        return result
