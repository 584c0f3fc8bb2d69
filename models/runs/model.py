"""The model that `load` gives, and its runs, which compute only what changed."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

import torch

from headscope.models.core.transformer import Transformer
from headscope.models.core.usual import usual_torch
from headscope.models.errors import HeadscopeError, HeadscopeWarning, check_type
from headscope.models.heads import Head, Masks, parse_mode
from headscope.models.rules.rule import Rule
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masks import Masking
from headscope.models.runs.pages import Layer, PagedPast, paginate, reusable, token_count
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work, finish


class Model(LoadedModel):
    @usual_torch()
    def run(
        self,
        text: str,
        *,
        start_token: bool = True,
        masks: Mapping[Head, str] | None = None,
        reuse: Trace | None = None,
    ) -> Trace:
        """Run the model on `text`. `masks` maps a head to "zero", "mean" or "rule".

        `reuse` is any earlier trace. It changes the time taken, and the result only by rounding.
        """
        checked = self.check_masks(masks)
        if reuse is not None:
            check_type("reuse", reuse, Trace, "model.run()")
        tokens = self.tokenize(text, start_token)
        self.check_fits(tokens)
        if tokens.dropped:
            warnings.warn(tokens.dropped_sentence, HeadscopeWarning, stacklevel=3)
        earlier = reuse.layers if reuse is not None and reuse.model is self else ()
        return finish(run_work(self, tokens, checked, [earlier]))

    def check_masks(self, masks: Mapping[Head, str] | None) -> Masks:
        if not isinstance(masks, Mapping | None):
            raise HeadscopeError('masks must be a dict, such as {(3, 2): "zero"}.')
        return {self.config.check_head(h): parse_mode(m) for h, m in (masks or {}).items()}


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


@usual_torch()
def head_rules(model: Model) -> dict[Head, Rule]:
    """Every head's rule, the safest to replace first. Fitted on first use, and then cached."""
    check_type("model", model, Model, "load()")
    rules = finish(model.rules.work())
    return {head: rules[head] for head in finish(model.safest.work())}
