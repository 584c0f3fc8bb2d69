"""What a short memory saves and costs, in words and curves, and the band that sets it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.base import Landmark, StoreObserver
from headscope.explorer.session.store import Store
from headscope.explorer.views.read.choices import ReadChoices, Tint, memory_lengths
from headscope.language import Message, join_sentences, tr
from headscope.models.core.scoring import Memory
from headscope.models.masks import memory_name
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import format_short, whole_percent
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.curves import Curves
from headscope.widgets.charts.curves_figure import Curve, CurvesData, Plot
from headscope.widgets.controls.buttons import slider, toggle
from headscope.widgets.controls.labels import ElidedLabel, Label, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.read.compute import MemoryResult, ReadResult

MIN_NOTED_RATIO = 1.25  # of the perplexities without the first token and with it
MIN_NOTED_SHARE = 0.15  # of all attention, for the first token to be called a resting place
FIRST_TOKEN_MATTERS = Message(
    "The first token matters: the perplexity is {without} without it, and {with_it} with it."
)
FIRST_TOKENS_MATTER = Message(
    "The first {count:,} tokens matter: the perplexity is {without} without them, and {with_it} "
    "with them."
)
TIP = Message("How far back every head may look. At the right end, they see the whole text.")


def headline(frame: Frame, result: ReadResult) -> str:
    assert frame.masks.memory
    setting = memory_name(frame.masks.memory)
    if frame.masks.entries:
        setting = tr("{memory}, and your other masks", memory=setting)
    return tr(
        "With {setting}, the perplexity goes from {before} to {after}.",
        setting=setting,
        before=format_short(result.unmasked.perplexity, 1),
        after=format_short(result.masked.perplexity, 1),
    )


def detail(frame: Frame, result: MemoryResult) -> str:
    cost = result.costs[frame.masks.memory]
    full = result.costs[None]
    savings = tr(
        "It keeps {kept_share} of the keys and values ({kept:,} numbers), and computes "
        "{scores_share} of the scores ({scores:,}).",
        kept_share=whole_percent(cost.n_kept / full.n_kept),
        kept=cost.n_kept,
        scores_share=whole_percent(cost.n_scores / full.n_scores),
        scores=cost.n_scores,
    )
    return join_sentences(savings, _first_token_sentence(frame, result))


def _first_token_sentence(frame: Frame, result: MemoryResult) -> str:
    """Says why the first token matters, if real runs show that it does."""
    assert frame.masks.memory
    first, last = frame.masks.memory
    without, with_it = (result.perplexities.get(Memory(n, last), math.nan) for n in (0, first or 1))
    if not without >= MIN_NOTED_RATIO * with_it:
        return ""
    numbers = {"without": format_short(without, 1), "with_it": format_short(with_it, 1)}
    if first > 1:
        return FIRST_TOKENS_MATTER.filled(count=first, **numbers)
    measured = FIRST_TOKEN_MATTERS.filled(**numbers)
    if result.first_share is None or result.first_share < MIN_NOTED_SHARE:
        return measured
    reason = tr(
        "Heads with nothing to look for rest on it, with {share} of all attention. Without it, "
        "that share must go to words.",
        share=whole_percent(result.first_share),
    )
    return join_sentences(measured, reason)


def curves_data(frame: Frame, result: MemoryResult) -> CurvesData:
    """Returns the perplexity, on a scale of logarithms, and the cost, for each length."""
    assert frame.masks.memory
    first, last = frame.masks.memory
    lengths = memory_lengths(len(frame.tokens), frame.masks.memory)

    def memories(n_first: int) -> list[Memory | None]:
        return [*(Memory(n_first, length) for length in lengths), None]

    def log_perplexities(n_first: int) -> np.ndarray:
        values = [result.perplexities.get(memory, np.nan) for memory in memories(n_first)]
        return np.log10(values).astype(np.float32)

    own = log_perplexities(first)
    other = log_perplexities(0 if first else 1)
    other_name = tr("without the first") if first else tr("with the first")
    costs = np.array([result.costs[memory] for memory in memories(first)], np.float32)
    kept, scores = (costs / costs[-1]).T
    steps = [*(f"{length:,}" for length in lengths), tr("all")]
    plots = [
        Plot(
            tr("Perplexity"),
            [Curve("", own, "danger"), Curve(other_name, other, "muted", dashed=True)],
            top=math.ceil(np.nan_to_num([own, other]).max(initial=1)),
            format_value=lambda value: format_short(10**value, 1 if value % 1 else 0),
        ),
        Plot(
            tr("Keys and values kept"),
            [Curve("", kept, "attention"), Curve(tr("scores"), scores, "muted", dashed=True)],
            top=1,
            format_value=whole_percent,
        ),
    ]

    def describe(step: int) -> str:
        memory = memories(first)[step]
        return memory_name(memory) if memory else tr("the whole text")

    chosen = lengths.index(last)
    return CurvesData(steps, plots, chosen, chosen, frozenset(), describe)


class MemoryBand(StoreObserver):
    """The slider for how far back the heads may look, and above it what that does."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.setProperty("band", True)
        self._lengths: list[int] = []
        self.slider = slider(tr("Memory"), TIP, self._choose_length)
        self.count = ElidedLabel(look="muted")
        self.keep_first = toggle(
            tr("Keep the first token"),
            tr("Let every head see the text's first token too"),
            self._keep_first,
        )
        self.keep_first.setProperty("small", True)
        self.headline = Label(look="title")
        self.detail = Label(look="note")
        self.curves = Curves(tr("What a memory costs"), TIP)
        self.curves.background = "band"
        apply_scaled(self.count.setFixedWidth, 104)
        apply_scaled(self.curves.setFixedSize, 300, 150)
        Landmark.MEMORY.mark(self.slider)
        # The slider is lowest, so that it stays under the mouse as the rest appears.
        layout = column(
            row(column(self.headline, self.detail, None), self.curves, spacing=16),
            row(PlainLabel(tr("Memory"), "title"), self.slider, self.count, self.keep_first),
        )
        apply_scaled(layout.setContentsMargins, 10, 6, 10, 6)
        self.setLayout(layout)
        self.curves.chosen.connect(self._choose_length)

    def show_state(self, state: State) -> None:
        memory = state.memory
        frame = self.store.latest
        self._lengths = memory_lengths(len(frame.tokens) if frame else 0, memory)
        self.slider.setMaximum(len(self._lengths))
        self.slider.setPageStep(1)
        self.slider.setValue(self._lengths.index(memory.last) if memory else len(self._lengths))
        self.count.setText(
            tr("the last {count:,}", count=memory.last) if memory else tr("the whole text")
        )
        self.keep_first.setEnabled(bool(memory))
        self.keep_first.setChecked(bool(memory and memory.first))
        for widget in (self.headline, self.detail, self.curves):
            widget.setVisible(bool(memory))

    def show_result(self, frame: Frame, result: ReadResult) -> None:
        self.show_state(self.store.shown)
        if result.memory is None:
            self.clear()
        else:
            self.headline.setText(headline(frame, result))
            self.detail.setText(detail(frame, result.memory))
            self.curves.show_curves(curves_data(frame, result.memory))

    def clear(self) -> None:
        self.headline.setText("")
        self.detail.setText("")
        self.curves.show_curves(None)

    def _choose_length(self, step: int) -> None:
        state = self.store.state
        memory = None
        if step < len(self._lengths):
            memory = Memory(state.memory.first if state.memory else 0, self._lengths[step])
        if memory and not state.memory:
            state = state.choosing(replace(state.of(ReadChoices), tint=Tint.HARM))
        self.store.set(replace(state, memory=memory))

    def _keep_first(self, is_kept: bool) -> None:
        if memory := self.store.state.memory:
            self.store.update(memory=memory._replace(first=1 if is_kept else 0))
