"""One layer's activations, kept in pages that traces share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from headscope.models.core.hooks import KVCache
from headscope.models.core.pieces import Pieces
from headscope.models.core.transformer import Activations
from headscope.models.runs.reuse import RunKey, reusable_tokens

# In tokens. A text starts with long pages, so that attention has few to read, and ends with short
# ones, so that typing at its end copies little.
PAGE_SIZES = (512, 256, 128, 64, 32)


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
        pieces = self.pieces(part, start, len(self.run_key.ids) if stop is None else stop)
        return torch.cat([*pieces] or [part(self.pages[0])[..., :0, :]], dim=-2)

    def pieces(self, part: Callable[[Activations], Tensor], start: int, stop: int) -> Pieces:
        """The same without a copy, as a piece from each page. They must not be changed."""
        return [part(page)[..., rows, :] for page, rows in _overlaps(self.pages, start, stop)]


class PagedKVCache(KVCache):
    """A KV cache made of the pages that one layer reuses from an earlier run."""

    def __init__(self, pages: list[Activations]) -> None:
        self.pages = pages
        self.count = sum(map(_length, pages))

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        return [*(x.key for x in self.pages), key], [*(x.value for x in self.pages), value]


def reusable_pages(
    number: int, key: RunKey, earlier: Sequence[Sequence[Layer]]
) -> list[Activations]:
    """The pages of the longest start of this text that any earlier run has for a layer."""
    known = [run[number] for run in earlier if number < len(run)]
    usable = [(reusable_tokens(old.run_key, key, number), old) for old in known]
    count, source = max(usable, key=lambda pair: pair[0], default=(0, None))
    return _cut(source.pages, 0, count) if source else []


def paginate(past: list[Activations], new: Activations | None) -> tuple[Activations, ...]:
    """The pages of `past` followed by `new`. A new page owns its memory, and is freed alone."""
    known = sum(map(_length, past))
    every = [*past, new] if new else past
    total = sum(map(_length, every))
    start = 0
    pages: list[Activations] = []
    while left := total - start:
        stop = start + next((size for size in PAGE_SIZES if size <= left), left)
        parts = _cut(every, start, stop)
        if len(parts) > 1 or stop > known:
            parts = [Activations(*(torch.cat(each, dim=-2) for each in zip(*parts, strict=True)))]
        pages = pages + parts
        start = stop
    return tuple(pages)


def _length(page: Activations) -> int:
    return page.output.shape[-2]


def _cut(pages: Sequence[Activations], start: int, stop: int) -> list[Activations]:
    """The pages of the tokens from `start` to `stop`. Those at the two ends may be cut short."""
    return [
        page if rows == slice(0, _length(page)) else Activations(*(x[..., rows, :] for x in page))
        for page, rows in _overlaps(pages, start, stop)
    ]


def _overlaps(
    pages: Sequence[Activations], start: int, stop: int
) -> Iterator[tuple[Activations, slice]]:
    """Yields each page that has any of the tokens from `start` to `stop`, and their rows in it."""
    for page in pages:
        length = _length(page)
        if (first := max(start, 0)) < (end := min(stop, length)):
            yield page, slice(first, end)
        if (stop := stop - length) <= 0:
            return
        start -= length
