"""Torch's ways to multiply two tensors, all read as one kind of einsum."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Labels: TypeAlias = tuple[Hashable, ...]
"""A name for each axis of a tensor. Those that broadcast are numbered from the right."""

# Where each function's two factors are among its arguments, and their keywords.
_FACTORS: dict[Any, tuple[int, tuple[str, str]]] = {
    **dict.fromkeys((torch.matmul, torch.linalg.matmul), (0, ("input", "other"))),
    **dict.fromkeys((Tensor.matmul, Tensor.__matmul__), (0, ("input", "other"))),
    **dict.fromkeys((torch.mm, Tensor.mm, torch.bmm, Tensor.bmm), (0, ("input", "mat2"))),
    **dict.fromkeys((torch.baddbmm, Tensor.baddbmm), (1, ("batch1", "batch2"))),
    **dict.fromkeys((torch.addmm, Tensor.addmm), (1, ("mat1", "mat2"))),
    functional.linear: (0, ("input", "weight")),
    torch.einsum: (1, ("", "")),
}
PRODUCTS = frozenset(_FACTORS)


class Product(NamedTuple):
    """One call that multiplies two tensors."""

    factors: tuple[Tensor, Tensor]
    labels: tuple[Labels, Labels]
    result_labels: Labels

    @classmethod
    def of(cls, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> "Product | None":
        """Reads a call, or returns None if it is no product of two matrices or stacks of them."""
        if func not in PRODUCTS:
            return None
        first, keywords = _FACTORS[func]
        if func is torch.einsum:
            factors = args[1] if isinstance(args[1], list | tuple) else args[1:]
        else:
            factors = [*args[first : first + 2], *(kwargs[x] for x in keywords if x in kwargs)]
        if len(factors) != 2 or not all(isinstance(x, Tensor) and x.ndim > 1 for x in factors):
            return None
        if func is torch.einsum:
            equation = args[0]
        else:
            equation = "...ij,kj->...ik" if func is functional.linear else "...ij,...jk->...ik"
        if not isinstance(equation, str) or "->" not in equation:
            return None
        left, right = factors
        inputs, output = equation.replace(" ", "").split("->")
        left_labels, right_labels = map(_labels, inputs.split(","), (left.ndim, right.ndim))
        n_broadcast = len({x for x in left_labels + right_labels if isinstance(x, int)})
        result_labels = _labels(output, len(output.replace("...", "")) + n_broadcast)
        return cls((left, right), (left_labels, right_labels), result_labels)

    @property
    def sizes(self) -> dict[Hashable, int]:
        sizes: dict[Hashable, int] = {}
        for factor, labels in zip(self.factors, self.labels, strict=True):
            for label, size in zip(labels, factor.shape, strict=True):
                sizes[label] = max(size, sizes.get(label, 1))
        return sizes

    def arranged(self, index: int, lead: Labels, last_two: Labels, batch_size: int) -> Tensor:
        """Returns a factor as [batch, heads, ·, ·]. The `lead` axes become the first two."""
        sizes = self.sizes
        order = lead + last_two
        tensor = permuted(self.factors[index], self.labels[index], order)
        tensor = tensor.expand([sizes[label] for label in order])
        return tensor.reshape(batch_size, -1, *tensor.shape[-2:])


def _labels(subscripts: str, n_axes: int) -> Labels:
    before, dots, after = subscripts.partition("...")
    n_broadcast = n_axes - len(before) - len(after) if dots else 0
    return (*before, *range(-n_broadcast, 0), *after)


def permuted(tensor: Tensor, labels: Labels, order: Labels) -> Tensor:
    """Returns a view with its axes in an order. An axis that it lacks gets the size 1."""
    missing = tuple(label for label in order if label not in labels)
    labels = missing + labels
    return tensor[(None,) * len(missing)].permute([labels.index(label) for label in order])


def _plain_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Computes `scaled_dot_product_attention` by two products that can be watched."""
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = (query @ key.mT).mul_(1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    if is_causal:
        scores += scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attn_mask, -torch.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:  # as in torch, a query that sees no key gets weights of 0
        sees_none = scores.amax(-1, keepdim=True) == -torch.inf
        weights = scores.masked_fill(sees_none, 0).softmax(-1) * ~sees_none
    return functional.dropout(weights, dropout_p) @ value


def _without_dispatch(function: Any) -> Callable[..., Any]:
    """Returns a copy of one of torch's Python functions that a mode sees into, call by call."""
    names = function.__globals__ | {"has_torch_function": lambda _: False}
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


# Functions that hide their products, each with one that shows them.
UNFUSED: dict[Any, Callable[..., Any]] = {
    functional.scaled_dot_product_attention: _plain_attention,
    functional.multi_head_attention_forward: _without_dispatch(
        functional.multi_head_attention_forward
    ),
}
