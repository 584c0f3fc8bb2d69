"""A run, which computes only what earlier runs cannot give."""

from collections.abc import Sequence

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.hooks import WeightsRecorder
from headscope.models.core.network import Activations
from headscope.models.core.side_by_side import BlockInput, block_side_by_side
from headscope.models.masks import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.masking import Masking
from headscope.models.runs.pages import Layer, PagedKVCache, paginate, reusable_pages
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

# With up to this many new tokens their attention weights are cached, as thumbnails need them next.
MAX_CACHED_QUERIES = 4
MAX_SHARED_TOKENS = 16  # on more, a pass is bound by arithmetic, and not by reading the weights


def run_work(
    model: LoadedModel, tokens: Tokens, masks: Masks, earlier_runs: Sequence[Sequence[Layer]] = ()
) -> Work[Trace]:
    masking = yield from model.masking(tokens, masks)
    run = ForwardPass(model, tokens, masking)
    while not run.is_done:
        run.advance(earlier_runs)
        yield Progress(Message("Computing"), len(run.layers) / model.config.n_layers)
    return run.trace


class ForwardPass:
    """A forward pass in progress, which computes one layer at a time."""

    def __init__(self, model: LoadedModel, tokens: Tokens, masking: Masking) -> None:
        self.model = model
        self.tokens = tokens
        self.masking = masking
        self.layers: list[Layer] = []
        self._last_output: Tensor | None = None  # for the tokens that the last layer computed
        self._whole_run: list[Layer] = []  # of a network that computes all its layers at once

    @property
    def is_done(self) -> bool:
        return not self.tokens or len(self.layers) == self.model.config.n_layers

    @property
    def trace(self) -> Trace:
        """The trace of the layers computed so far."""
        return Trace(self.model, self.tokens, self.masking, tuple(self.layers))

    @property
    def run_key(self) -> RunKey:
        return RunKey(self.model, self.tokens.ids, self.masking.masks)

    @torch.inference_mode()  # it makes every small call cheaper
    def advance(
        self, earlier_runs: Sequence[Sequence[Layer]], beside: "ForwardPass | None" = None
    ) -> None:
        """Computes the next layer, reusing what tokens it can from earlier runs, even partial.

        A pass `beside` it, of the same text, advances too if they can share their products.
        """
        if not self.model.network.can_resume:
            self._whole_run = self._whole_run or self._run_whole(earlier_runs)
            self.layers.append(self._whole_run[len(self.layers)])
            return
        if not self.model.config.causal:
            earlier_runs = ()  # any token may change all the others
        past = self._reusable_past(earlier_runs)
        if past.count == len(self.tokens):
            self._record(past, None, None)
        elif beside and (other_past := self._past_to_share(past, beside, earlier_runs)):
            self._compute({self: past, beside: other_past})
        else:
            self._compute({self: past})

    def _past_to_share(
        self, past: PagedKVCache, other: "ForwardPass", earlier_runs: Sequence[Sequence[Layer]]
    ) -> PagedKVCache | None:
        """Returns what another pass can reuse, if the same few tokens are then left to it."""
        layer = len(self.layers)
        if len(other.layers) != layer or len(self.tokens) - past.count > MAX_SHARED_TOKENS:
            return None
        other_past = other._reusable_past(earlier_runs)
        n_in_common = reusable_tokens(self.run_key, other.run_key, layer)
        # With more in common, it does better to reuse this very layer afterwards.
        return other_past if other_past.count == past.count >= n_in_common else None

    def _compute(self, pasts: dict["ForwardPass", PagedKVCache]) -> None:
        """Computes the next layer of this pass and of any beside it, each after its own past."""
        layer = len(self.layers)
        past = pasts[self]
        n_new = len(self.tokens) - past.count
        recorders = {run: WeightsRecorder() for run in pasts}
        inputs = [
            BlockInput(run._next_input(past.count), run.masking.then(recorders[run]), pasts[run])
            for run in pasts
        ]
        results = block_side_by_side(self.model.transformer, layer, inputs)
        for run, activations in zip(pasts, results, strict=True):
            weights = recorders[run].last if n_new <= MAX_CACHED_QUERIES else None
            run._record(pasts[run], activations, weights)

    def _reusable_past(self, earlier_runs: Sequence[Sequence[Layer]]) -> PagedKVCache:
        return PagedKVCache(reusable_pages(len(self.layers), self.run_key, earlier_runs))

    def _record(self, past: PagedKVCache, new: Activations | None, weights: Tensor | None) -> None:
        self._last_output = new.output if new else None
        newest = None if weights is None else weights[0]
        self.layers.append(Layer(len(self.layers), self.run_key, paginate(past.pages, new), newest))

    def _run_whole(self, earlier_runs: Sequence[Sequence[Layer]]) -> list[Layer]:
        run_key = self.run_key
        for run in earlier_runs:
            if [layer.run_key for layer in run] == [run_key] * self.model.config.n_layers:
                return list(run)
        layers = self.model.network.run(torch.tensor([run_key.ids]), self.masking)
        return [Layer(number, run_key, (page,)) for number, page in enumerate(layers)]

    def _next_input(self, first: int) -> Tensor:
        """Returns [1, new, d_model]: the next layer's input, for the tokens from `first` on."""
        transformer = self.model.transformer
        ids = self.tokens.ids
        if not self.layers:
            return transformer.embed(torch.tensor([ids], device=transformer.device), first)
        if self._last_output is not None and self._last_output.shape[1] == len(ids) - first:
            return self._last_output
        return self.layers[-1].read(lambda page: page.output, first)
