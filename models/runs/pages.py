"""One layer's activations, kept in pages that traces share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from headscope.models.core.hooks import KVCache
from headscope.models.core.transformer import Activations
from headscope.models.runs.reuse import RunKey, reusable_tokens

PAGE = 32  # tokens; an edit copies less than one page of each layer


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer's activations and their run's key, so a later run can tell what it may reuse."""

    number: int
    run_key: RunKey
    pages: tuple[Activations, ...]
    newest: Tensor | None = None  # [heads, new, all] the weights, if only a few tokens were new

    def read(
        self, part: Callable[[Activations], Tensor], start: int = 0, stop: int | None = None
    ) -> Tensor:
        """A copy of one part of the activations, for the tokens from `start` to `stop`."""
        stop = len(self.run_key.ids) if stop is None else stop
        first = start // PAGE
        pages = self.pages[first : max(first + 1, -(-stop // PAGE))]
        joined = torch.cat([part(page) for page in pages], dim=-2)
        return joined[..., start - first * PAGE : stop - first * PAGE, :]

    def before(self, count: int) -> list[Activations]:
        """The pages of the first `count` tokens, the last one cut short."""
        whole, rest = divmod(count, PAGE)
        pages = list(self.pages[:whole])
        if rest:
            pages.append(Activations(*(part[..., :rest, :] for part in self.pages[whole])))
        return pages


class PagedKVCache(KVCache):
    """A KV cache made of the pages that one layer reuses from an earlier run."""

    def __init__(self, pages: list[Activations]) -> None:
        self.pages = pages
        self.count = PAGE * (len(pages) - 1) + pages[-1].output.shape[-2] if pages else 0

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        keys = torch.cat([*(page.key for page in self.pages), key], dim=-2)
        values = torch.cat([*(page.value for page in self.pages), value], dim=-2)
        return keys, values


def reusable_pages(
    number: int, key: RunKey, earlier: Sequence[Sequence[Layer]]
) -> list[Activations]:
    """The pages of the longest start of this text that any earlier run has for a layer."""
    known = [run[number] for run in earlier if number < len(run)]
    usable = [(reusable_tokens(old.run_key, key, number), old) for old in known]
    count, source = max(usable, key=lambda pair: pair[0], default=(0, None))
    return source.before(count) if source else []


def paginate(past: list[Activations], new: Activations | None) -> tuple[Activations, ...]:
    """The pages of `past` followed by `new`. Each owns its memory, so it can be freed alone."""
    if new is None:
        return tuple(past)
    pages = list(past)
    count, start = new.output.shape[-2], 0
    if pages and (start := PAGE - pages[-1].output.shape[-2]):
        pairs = zip(pages[-1], new, strict=True)
        pages[-1] = Activations(*(torch.cat([a, b[..., :start, :]], dim=-2) for a, b in pairs))
    for first in range(start, count, PAGE):
        parts = (part[..., first : first + PAGE, :] for part in new)
        pages.append(Activations(*(p.clone(memory_format=torch.contiguous_format) for p in parts)))
    return tuple(pages)
