"""Products that a module would compute again, as in the layers below a sweep's change."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LINEAR_LAYERS = frozenset((functional.linear, torch.addmm))
MAX_BYTES = 256_000_000


class RepeatedProducts:
    """Each linear layer's last input and result. Only an equal input is given that result."""

    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[Tensor, Tensor]] = {}
        self._n_bytes = 0

    def result(self, func: Callable[..., Tensor], args: Sequence[Any]) -> Tensor:
        """Returns `func(*args)`. What is kept is a copy, since the module may write over it."""
        inputs = [x for x in args if not (x is None or isinstance(x, nn.Parameter))]
        if len(inputs) != 1:
            return func(*args)
        (x,) = inputs
        key = func, *(x.shape if argument is x else id(argument) for argument in args)
        last = self._last.get(key)
        if last and torch.equal(last[0], x):
            return last[1].clone()
        result = func(*args)
        if not last:
            self._n_bytes += x.nbytes + result.nbytes
        if last or self._n_bytes <= MAX_BYTES:
            self._last[key] = x.clone(), result.clone()
        return result
