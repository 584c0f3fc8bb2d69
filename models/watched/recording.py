"""Records every torch call of one run, with the earlier calls that its arguments came from."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from headscope.models.watched.products import Product
from headscope.models.watched.watching import Address, Watcher, module_frames

# Functions that take from some arguments only a shape or a type, with how many come before those.
N_VALUES_TAKEN: dict[Any, int] = {
    **dict.fromkeys((torch.zeros_like, torch.ones_like, torch.empty_like, torch.full_like), 0),
    **dict.fromkeys((Tensor.new_zeros, Tensor.new_ones, Tensor.new_empty, Tensor.new_full), 0),
    **dict.fromkeys((Tensor.to, Tensor.type_as), 1),
    **dict.fromkeys((Tensor.expand_as, Tensor.view_as, Tensor.reshape_as), 1),
}


@dataclass(frozen=True, eq=False)
class Call:
    """One call that gave or changed a tensor."""

    address: Address
    order: int
    arguments: list[Tensor]
    result: Tensor  # the first, if there are several
    parents: tuple["Call", ...]  # those that depend on the ids
    depends_on_ids: bool
    product: Product | None
    modules: tuple[nn.Module, ...]  # that a product was made within, the outermost first

    def ancestors(self, stop_at: Callable[["Call"], bool] = lambda _: False) -> list["Call"]:
        """Returns the calls that this one depends on, the latest first.

        It looks no further back than a call that `stop_at` accepts.
        """
        found: set[Call] = set()
        waiting = list(self.parents)
        while waiting:
            call = waiting.pop()
            if call not in found:
                found.add(call)
                waiting += () if stop_at(call) else call.parents
        return sorted(found, key=lambda call: -call.order)


class Recording(Watcher):
    """The calls of one run. It keeps all their tensors, so it is for a short text."""

    def __init__(self) -> None:
        super().__init__(None)
        self.calls: list[Call] = []
        self._sources: dict[int, Call] = {}  # by a tensor's id, if it depends on the ids
        self._kept: list[Tensor] = []  # so that no id is used twice

    def source_of(self, tensor: Tensor) -> Call | None:
        """Returns the call that last wrote a tensor, if that depends on the ids."""
        return self._sources.get(id(tensor))

    def seen(self, address: Address, args: Any, kwargs: dict[str, Any]) -> Any:
        output = self.call(address.func, args, kwargs)
        is_assignment = address.func is Tensor.__setitem__
        results = list(_tensors_in([args[0] if is_assignment else output]))
        if not results:
            return output
        arguments = list(_tensors_in([*args, *kwargs.values()][: N_VALUES_TAKEN.get(address.func)]))
        is_write = is_assignment or re.fullmatch(
            r"[a-z]\w*_", getattr(address.func, "__name__", "")
        )
        if is_write and (viewed := results[0]._base) is not None:
            results.append(viewed)
        parents = tuple(filter(None, map(self.source_of, arguments)))
        product = Product.of(address.func, args, kwargs)
        owners = [frame.f_locals.get("self") for frame in module_frames()] if product else []
        call = Call(
            address,
            len(self.calls),
            arguments,
            results[0],
            parents,
            depends_on_ids=bool(parents) or any(x is self.ids for x in arguments),
            product=product,
            modules=tuple(owner for owner in owners[::-1] if isinstance(owner, nn.Module)),
        )
        self.calls.append(call)
        self._kept += results
        if call.depends_on_ids:
            self._sources |= dict.fromkeys(map(id, results), call)
        return output


def _tensors_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple | list):
            yield from _tensors_in(value)
