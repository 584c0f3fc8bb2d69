"""One layer's activations, stored in pages that traces share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from headscope.models.core.hooks import KVCache
from headscope.models.core.network import Activations
from headscope.models.core.pieces import Pieces
from headscope.models.runs.reuse import RunKey, reusable_tokens

# Pages get shorter towards the end of a text, so that attention has few to read and typing copies
# little. A page is merged with the tokens after it unless it has:
MIN_PAGE_TOKENS = 32
MIN_PAGE_RATIO = 4  # times as many tokens as those

_value_norms = WeakTensorKeyDictionary()


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer's activations and their run's key, so a later run can tell what it may reuse."""

    number: int
    run_key: RunKey
    pages: tuple[Activations, ...]
    newest: Tensor | None = None  # [n_heads, new, all] attention weights, if few tokens were new

    def read(
        self, part: Callable[[Activations], Tensor], start: int = 0, stop: int | None = None
    ) -> Tensor:
        """Returns a copy of one part of the activations, for the tokens from `start` to `stop`."""
        if stop is None:
            stop = len(self.run_key.ids)
        chunks = list(self.pieces(part, start, stop))
        if not chunks:
            chunks = [part(self.pages[0])[..., :0, :]]  # no tokens, but the right shape
        return torch.cat(chunks, dim=-2)

    def value_norms(self) -> Tensor:
        """Returns [n_kv_heads, T]. Every keystroke needs them, so they last as long as a page."""
        for page in self.pages:
            if page.value not in _value_norms:
                _value_norms[page.value] = page.value[0].norm(dim=-1)
        return torch.cat([_value_norms[page.value] for page in self.pages], dim=-1)

    def recorded_weights(self, heads: slice, start: int, stop: int) -> Tensor | None:
        """Returns a view of `Activations.weights` for some queries. It is all in one page."""
        weights = self.pages[0].weights
        return None if weights is None else weights[:, heads, start:stop, :stop]

    def pieces(self, part: Callable[[Activations], Tensor], start: int, stop: int) -> Pieces:
        """Returns what `read` does, but as a view of each page. The views must not be changed."""
        return [part(page)[..., rows, :] for page, rows in _overlaps(self.pages, start, stop)]


class PagedKVCache(KVCache):
    """A KV cache made of the pages that one layer reuses from an earlier run."""

    def __init__(self, pages: list[Activations]) -> None:
        self.pages = pages
        self.count = sum(map(_n_tokens, pages))

    def join(self, layer: int, key: Tensor, value: Tensor) -> tuple[Pieces, Pieces]:
        keys = [page.key for page in self.pages]
        values = [page.value for page in self.pages]
        return [*keys, key], [*values, value]


def reusable_pages(
    layer: int, run_key: RunKey, earlier_runs: Sequence[Sequence[Layer]]
) -> list[Activations]:
    """Returns a layer's pages for the longest prefix of this text that any earlier run can give."""
    records = [run[layer] for run in earlier_runs if layer < len(run)]
    if not records:
        return []
    counts = [reusable_tokens(record.run_key, run_key, layer) for record in records]
    longest = max(counts)
    return _slice_pages(records[counts.index(longest)].pages, 0, longest)


def paginate(past: list[Activations], new: Activations | None) -> tuple[Activations, ...]:
    """Returns `past` and then `new` as pages. A new page owns its memory, so it is freed alone."""
    pages = list(past)
    merged = [new] if new else []
    while pages and not _stays_whole(pages[-1], sum(map(_n_tokens, merged))):
        merged.insert(0, pages.pop())
    return (*pages, Activations.concatenate(merged)) if merged else tuple(pages)


def _stays_whole(page: Activations, n_tokens_after: int) -> bool:
    """Whether a page need not be copied. One that is cut short still holds all its old memory."""
    is_mostly_cut = 2 * page.key.nbytes < page.key.untyped_storage().nbytes()
    least = max(MIN_PAGE_TOKENS, MIN_PAGE_RATIO * n_tokens_after) if n_tokens_after else 0
    return _n_tokens(page) >= least and not is_mostly_cut


def _n_tokens(page: Activations) -> int:
    return page.output.shape[-2]


def _slice_pages(pages: Sequence[Activations], start: int, stop: int) -> list[Activations]:
    """The pages of the tokens from `start` to `stop`. Those at the two ends may be cut short."""
    return [
        page if rows == slice(0, _n_tokens(page)) else page.of_tokens(rows)
        for page, rows in _overlaps(pages, start, stop)
    ]


def _overlaps(
    pages: Sequence[Activations], start: int, stop: int
) -> Iterator[tuple[Activations, slice]]:
    """Yields each page that has any of the tokens from `start` to `stop`, and their rows in it."""
    for page in pages:
        length = _n_tokens(page)
        first_row = max(start, 0)
        end_row = min(stop, length)
        if first_row < end_row:
            yield page, slice(first_row, end_row)
        start -= length
        stop -= length
        if stop <= 0:
            return
