"""One text under one set of masks: its traces, and what has been worked out from them."""

import time
from collections.abc import Hashable

from headscope.explorer.compute.heap import release_freed_memory
from headscope.explorer.compute.memo import Memo, known_as
from headscope.models.heads import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.pages import Layer
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.work import Work

HEAVY = 0.4  # seconds of computing, after which there is scratch memory worth giving back


class Scene(Memo):
    def __init__(self, trace: Trace, plain: Trace) -> None:
        super().__init__()
        self.trace = trace  # with the masks
        self.plain = plain  # without; the same trace if there are none

    def shows(self, tokens: Tokens, masks: Masks) -> bool:
        return self.trace.tokens == tokens and self.trace.masking.masks == masks

    def hidden(self, hide_start: bool) -> int:
        """How many tokens colour scales and thumbnails leave out: the start token, or none."""
        tokens = self.trace.tokens
        return int(hide_start and tokens.has_start and len(tokens) > 1)


@known_as.register
def _trace_name(trace: Trace) -> Hashable:
    return trace.tokens.ids, frozenset(trace.masking.masks.items())


@known_as.register
def _scene_name(scene: Scene) -> Hashable:
    return known_as(scene.trace)


class Runner:
    """Follows one text as it changes, computing only what the runs before cannot give."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self.scene: Scene | None = None
        # The latest of each layer. A run that is broken off by the next keystroke is not wasted.
        self._plain: list[Layer] = []
        self._masked: list[Layer] = []

    def run(self, tokens: Tokens, masks: Masks, helper: "Runner") -> Work[Scene]:
        """What the helper has computed of the other text may serve too."""
        earlier = [self._plain, self._masked, helper._plain, helper._masked]
        self.scene = None  # so each old layer is freed as its successor is made
        plain = yield from self._run(tokens, {}, earlier, self._plain)
        trace = (yield from self._run(tokens, masks, earlier, self._masked)) if masks else plain
        self.scene = Scene(trace, plain)
        return self.scene

    def _run(
        self, tokens: Tokens, masks: Masks, earlier: list[list[Layer]], latest: list[Layer]
    ) -> Work[Trace]:
        since = time.monotonic()

        def remember(layer: Layer) -> None:
            nonlocal since
            latest[layer.number : layer.number + 1] = [layer]
            if time.monotonic() - since > HEAVY:
                release_freed_memory()
                since = time.monotonic()

        return run_work(self._model, tokens, masks, earlier, remember)
