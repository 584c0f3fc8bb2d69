"""One text under one set of masks: its traces, and what has been worked out from them."""

import time
from collections.abc import Hashable

from headscope.explorer.compute.memo import Memo, known_as
from headscope.language import Message
from headscope.models.core.heap import release_freed_memory
from headscope.models.masks import NO_MASKS, Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.pages import Layer
from headscope.models.runs.running import Pass
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Progress, Work

# Seconds of computing, after which there is scratch memory worth giving back. Doing so slows the
# next layer, which has to ask for it again.
HEAVY = 0.7


class TextRun(Memo):
    """The traces of one text, with and without masks, and a cache of results from them.

    While the run is under way, the traces have only the first layers.
    """

    def __init__(self, trace: Trace, plain: Trace) -> None:
        super().__init__()
        self.trace = trace  # with the masks
        self.plain = plain  # without; the same trace if there are none

    def shows(self, tokens: Tokens, masks: Masks) -> bool:
        return self.trace.tokens == tokens and self.trace.masks == masks

    def hidden(self, hide_start: bool) -> int:
        """Returns 1 if colour scales and thumbnails leave out the start token, and else 0."""
        tokens = self.trace.tokens
        return int(hide_start and tokens.has_start and len(tokens) > 1)


@known_as.register
def _trace_name(trace: Trace) -> Hashable:
    return trace.run_key


@known_as.register
def _text_run_name(text_run: TextRun) -> Hashable:
    return known_as(text_run.trace)


class Runner:
    """Follows one text as it changes, computing only what the runs before cannot give."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self.text_run: TextRun | None = None
        self._passes: list[Pass] = []  # without the masks and, if there are any, with them
        # The latest result of each layer, so that a run broken off by a keystroke is not wasted.
        self._latest: tuple[list[Layer], list[Layer]] = [], []
        self._tidied = 0.0

    def begin(self, tokens: Tokens, masks: Masks) -> Work[TextRun]:
        self.text_run = None
        passes = []  # so each old layer is freed as its successor is made
        for each in (NO_MASKS, masks) if masks else (NO_MASKS,):
            masking = yield from self._model.masking(tokens, each)
            passes.append(Pass(self._model, tokens, masking))
        self._passes = passes
        self._tidied = time.monotonic()
        self.text_run = TextRun(*self._traces())
        return self.text_run

    def deepen(self, depth: int, helper: "Runner") -> Work[None]:
        """Runs until `depth` layers are done, reusing `helper`'s run of the other text."""
        for run, latest in zip(self._passes, self._latest, strict=False):
            while len(run.layers) < depth and not run.is_done:
                assert self.text_run
                layer = run.advance([*self._latest, *helper._latest])
                latest[layer.number : layer.number + 1] = [layer]
                if run is self._passes[-1]:
                    self.text_run.trace, self.text_run.plain = self._traces()
                if time.monotonic() - self._tidied > HEAVY:
                    release_freed_memory()
                    self._tidied = time.monotonic()
                yield Progress(Message("Computing"), depth / self._model.config.n_layers)

    def _traces(self) -> tuple[Trace, Trace]:
        traces = [run.trace for run in self._passes]
        return traces[-1], traces[0]
