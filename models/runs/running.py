"""A run, which computes only what earlier runs cannot give."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import torch

from headscope.models.core.transformer import Transformer
from headscope.models.heads import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masks import Masking
from headscope.models.runs.pages import Layer, PagedPast, paginate, reusable, token_count
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work


def run_work(
    model: LoadedModel,
    tokens: Tokens,
    masks: Masks,
    earlier: Sequence[Sequence[Layer]] = (),
    finished: Callable[[Layer], object] = lambda _: None,
) -> Work[Trace]:
    """Each layer keeps as many tokens as any earlier run, even a broken-off one, can give."""
    masking = yield from model.masking(tokens, masks)
    layers: list[Layer] = []
    for layer in _layers(model.transformer, tokens.ids, masking, earlier) if tokens else ():
        layers.append(layer)
        finished(layer)
        yield Progress("Computing", len(layers) / model.config.layers)
    return Trace(model, tokens, masking, tuple(layers))


def _layers(
    transformer: Transformer,
    ids: tuple[int, ...],
    masking: Masking,
    earlier: Sequence[Sequence[Layer]],
) -> Iterator[Layer]:
    """Neighbouring layers that keep equally many tokens go through the pass together."""
    numbers = range(transformer.config.layers)
    pages = {n: reusable(n, ids, masking.up_to(n), earlier) for n in numbers}
    below: Layer | None = None
    for count, group in groupby(numbers, lambda n: token_count(pages[n])):
        together = list(group)
        span = range(together[0], together[-1] + 1)
        blocks = None
        if count < len(ids):
            if below:
                x = below.read(lambda page: page.output, count)  # [1, new, width]
            else:
                x = transformer.embed(torch.tensor([ids], device=transformer.device), count)
            blocks = transformer.blocks(x, span, masking, PagedPast(pages, count))
        for n in span:
            new = next(blocks) if blocks else None
            below = Layer(n, ids, masking.up_to(n), paginate(pages.pop(n), new))
            yield below
