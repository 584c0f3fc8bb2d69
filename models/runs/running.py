"""A run, which computes only what earlier runs cannot give."""

from collections.abc import Sequence

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.hooks import LastWeights
from headscope.models.masks import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import Masking
from headscope.models.runs.pages import Layer, PagedKVCache, paginate, reusable_pages
from headscope.models.runs.reuse import RunKey
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

FEW = 4  # with this few new tokens the weights are kept, since the thumbnails want them next


def run_work(
    model: LoadedModel, tokens: Tokens, masks: Masks, earlier: Sequence[Sequence[Layer]] = ()
) -> Work[Trace]:
    run = Pass(model, tokens, (yield from model.masking(tokens, masks)))
    while not run.is_done:
        run.advance(earlier)
        yield Progress(Message("Computing"), len(run.layers) / model.config.n_layers)
    return run.trace


class Pass:
    """A run under way, a layer at a time."""

    def __init__(self, model: LoadedModel, tokens: Tokens, masking: Masking) -> None:
        self.model = model
        self.tokens = tokens
        self.masking = masking
        self.layers: list[Layer] = []
        self._handed_on: Tensor | None = None  # for the tokens that the last layer computed

    @property
    def is_done(self) -> bool:
        return not self.tokens or len(self.layers) == self.model.config.n_layers

    @property
    def trace(self) -> Trace:
        """The trace of the layers computed so far."""
        return Trace(self.model, self.tokens, self.masking, tuple(self.layers))

    @torch.inference_mode()  # it makes every small call cheaper
    def advance(self, earlier: Sequence[Sequence[Layer]]) -> Layer:
        """Computes the next layer, reusing what tokens it can from earlier runs, even partial."""
        number = len(self.layers)
        ids = self.tokens.ids
        new = None
        key = RunKey(self.model, ids, self.masking.masks)
        earlier = earlier if self.model.config.causal else ()  # or any token may change all others
        past = PagedKVCache(reusable_pages(number, key, earlier))
        seen = LastWeights()
        edit = self.masking.then(seen)
        if past.count < len(ids):
            new = self.model.transformer.block(number, self._input(past.count), edit, past)
        self._handed_on = new.output if new else None
        newest = seen.last[0] if seen.last is not None and len(ids) - past.count <= FEW else None
        self.layers.append(Layer(number, key, paginate(past.pages, new), newest))
        return self.layers[-1]

    def _input(self, first: int) -> Tensor:
        """Returns [1, new, width]: the next layer's input, for the tokens from `first` on."""
        transformer = self.model.transformer
        ids = self.tokens.ids
        if not self.layers:
            return transformer.embed(torch.tensor([ids], device=transformer.device), first)
        if self._handed_on is not None and self._handed_on.shape[1] == len(ids) - first:
            return self._handed_on
        return self.layers[-1].read(lambda page: page.output, first)
