"""One text under one set of masks: its traces, and the results computed from them."""

import time
from collections.abc import Hashable

from headscope.explorer.compute.memo import Memo, arguments_key, cache_key
from headscope.language import Message
from headscope.models.analysis.one_head.swaps import Swap
from headscope.models.analysis.one_head.vectors import HeadArrays, HeadCache
from headscope.models.core.heap import release_freed_memory
from headscope.models.heads import Head
from headscope.models.masks import NO_MASKS, Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.pages import Layer
from headscope.models.runs.reuse import RunKey, reusable_tokens
from headscope.models.runs.running import ForwardPass
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

# Seconds of computing, after which there is scratch memory worth releasing. Doing so slows the
# next layer, which has to allocate it again.
RELEASE_MEMORY_SECONDS = 0.3
RELEASE_MEMORY_TOKENS = 256  # to be computed, before which what other work left is released too


class TextRun(Memo):
    """The traces of one text, with and without masks, and a cache of results from them.

    While the run is under way, the traces have only the first layers.
    """

    def __init__(self, trace: Trace, plain: Trace, head_cache: HeadCache) -> None:
        super().__init__()
        self.trace = trace  # with the masks
        self.unmasked = plain  # without; the same trace if there are none
        self._head_cache = head_cache

    def head_arrays(self, head: Head) -> HeadArrays:
        return self.cached(self._head_cache.of, self.trace, head)

    def matches(self, tokens: Tokens, masks: Masks) -> bool:
        return self.trace.tokens == tokens and self.trace.masks == masks

    def n_hidden_tokens(self, hide_start: bool) -> int:
        """Returns 1 if colour scales and thumbnails leave out the start token, and else 0."""
        tokens = self.trace.tokens
        return 1 if hide_start and tokens.has_start and len(tokens) > 1 else 0


@cache_key.register
def _trace_key(trace: Trace) -> Hashable:
    return trace.run_key


@cache_key.register
def _text_run_key(text_run: TextRun) -> Hashable:
    return cache_key(text_run.trace)


@cache_key.register
def _swap_key(swap: Swap) -> Hashable:
    return arguments_key(swap)


class Runner:
    """Runs one text as it changes, computing only what cannot be reused from earlier runs."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self.text_run: TextRun | None = None
        self._passes: list[ForwardPass] = []  # without the masks and, if there are any, with them
        # For each pass, the latest result of each layer, so that a run that a keystroke interrupts
        # is not wasted.
        self._latest_layers: tuple[list[Layer], list[Layer]] = [], []
        self._head_cache = HeadCache()
        self._memory_released_at = 0.0

    def begin(self, tokens: Tokens, masks: Masks) -> Work[TextRun]:
        """Starts a new run, which has no layers until `run_layers` is called."""
        last_key = self.text_run.trace.run_key if self.text_run else None
        n_reused = reusable_tokens(last_key, RunKey(self._model, tokens.ids, masks))
        if len(tokens) - n_reused >= RELEASE_MEMORY_TOKENS:
            release_freed_memory()
        self.text_run = None  # so each old layer is freed as its successor is made
        passes = []
        mask_sets = (NO_MASKS, masks) if masks else (NO_MASKS,)
        for pass_masks in mask_sets:
            masking = yield from self._model.masking(tokens, pass_masks)
            passes.append(ForwardPass(self._model, tokens, masking))
        self._passes = passes
        self._memory_released_at = time.monotonic()
        self.text_run = TextRun(*self._traces(), self._head_cache)
        return self.text_run

    def run_layers(self, n_layers: int, other_runner: "Runner") -> Work[None]:
        """Runs until `n_layers` layers are done, reusing the other text's layers where it can."""
        for forward_pass in self._passes:
            masked_pass = self._passes[-1]
            while len(forward_pass.layers) < n_layers and not forward_pass.is_done:
                earlier_runs = [*self._latest_layers, *other_runner._latest_layers]
                forward_pass.advance(
                    earlier_runs, None if forward_pass is masked_pass else masked_pass
                )
                self._take_new_layers()
                if time.monotonic() - self._memory_released_at > RELEASE_MEMORY_SECONDS:
                    release_freed_memory()
                    self._memory_released_at = time.monotonic()
                yield Progress(Message("Computing"), n_layers / self._model.config.n_layers)

    def _take_new_layers(self) -> None:
        assert self.text_run
        for forward_pass, latest in zip(self._passes, self._latest_layers, strict=False):
            latest[: len(forward_pass.layers)] = forward_pass.layers
        if len(self._passes[0].layers) == len(self._passes[-1].layers):
            self.text_run.trace, self.text_run.unmasked = self._traces()

    def _traces(self) -> tuple[Trace, Trace]:
        """Returns the masked trace and the unmasked one. Without masks, they are one object."""
        traces = [forward_pass.trace for forward_pass in self._passes]
        return traces[-1], traces[0]
