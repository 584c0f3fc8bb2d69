"""What the tour says. Each stop sets a State, and every number in it comes from the live run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.example import CAT, DAYS, DRINK, LIST, word
from headscope.explorer.document.state import ModelChoice, State
from headscope.explorer.panels.base import Landmark, percent, quoted
from headscope.explorer.registry import View
from headscope.models.heads import head_name
from headscope.models.sources.catalog import TOY

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

HAND_WIRED = ModelChoice(TOY)
LETTER = (
    "The ship left the harbour at dawn, and by noon the sailors could no longer see the land. "
    "The captain stood on the deck and watched the clouds."
)


class Stop(NamedTuple):
    title: str
    state: State
    look_at: Landmark
    says: Callable[[Frame, Focus], str]
    asks: str
    done: Callable[[State, State], bool]  # from the State as it was set, and as it is now


def _strongest(frame: Frame, focus: Focus) -> str:
    weights, labels = focus.head.attention[focus.position], frame.tokens.labels
    key = int(weights.argmax())
    return (
        f"In head {head_name(frame.state.head)}, {quoted(labels[focus.position])} gives "
        f"{weights[key]:.0%} of its attention to {quoted(labels[key])}."
    )


def _embedding(frame: Frame, focus: Focus) -> str:
    return (
        "This model is wired by hand, so each of its numbers has a name. "
        f"{quoted(frame.tokens.labels[focus.position])} enters as {frame.opened.config.width} "
        f"numbers: some for what the word is, plus some for being at position {focus.position}."
    )


def _matching(frame: Frame, focus: Focus) -> str:
    return (
        "A head turns each token into a query (what I look for) and a key (what I am), in one "
        "space. The farther a key lies along the query, the higher its score (their dot product). "
        f"A token sees only itself and what came before. {_strongest(frame, focus)}"
    )


def _values(frame: Frame, focus: Focus) -> str:
    config = frame.opened.config
    return (
        f"That space has just {config.key_width} dimensions, as it only does the matching. "
        f"The content travels in the values, which have {config.value_width}. "
        "Mixed by the weights, they make the context vector."
    )


def _real_head(frame: Frame, focus: Focus) -> str:
    return (
        "Nobody wired GPT-2, yet training gave it a head much like ours. It is less tidy: it likes "
        f"any determiner, and parks spare attention on the start token. {_strongest(frame, focus)}"
    )


def _previous(frame: Frame, focus: Focus) -> str:
    behind = focus.head.attention.diagonal(-1)
    share = f" It averages {behind.mean():.0%} on the token before." if behind.size else ""
    return f"One head is dumb. This one does the same thing whatever the words mean.{share}"


def _induction(frame: Frame, focus: Focus) -> str:
    return (
        "Stacked, dumb heads get clever. Earlier heads told each token what came before it, so "
        f"this one can find what followed this word last time. {_strongest(frame, focus)} "
        f"The model now expects {quoted(focus.predictions.labels[0])}."
    )


def _masking(frame: Frame, focus: Focus) -> str:
    guesses = focus.predictions
    n = int(guesses.beside.argmax())
    masked = f" With your masks it gets {percent(guesses.shown[n])}." if frame.masks else ""
    return (
        "Heads work side by side, and most can be switched off unnoticed. Not this one. The model "
        f"expects {quoted(guesses.labels[n])}, at {percent(guesses.beside[n])}.{masked}"
    )


def _slider(frame: Frame, focus: Focus) -> str:
    text = "If heads are dumb, a one-sentence rule should be able to stand in for many of them."
    if score := frame.perplexity:
        text += (
            f" With {frame.state.rule_heads} replaced, the perplexity (lower is better) is "
            f"{score.masked:.1f}, against {score.untouched:.1f} untouched."
        )
    return text


def _layers(frame: Frame, focus: Focus) -> str:
    count, width = len(frame.tokens), frame.opened.config.width
    return (
        f"Each layer enriches the last, until the answer is {quoted(focus.predictions.labels[0])}. "
        f"What a layer hands on is {count} × {width} = {count * width:,} numbers. That grows with "
        "the text, so nothing is squeezed through a fixed size."
    )


def _typed(before: State, now: State) -> bool:
    return now.text != before.text


def _chose(before: State, now: State) -> bool:
    return now.pinned != before.pinned


STOPS = (
    Stop(
        "A token and its place",
        State(HAND_WIRED, CAT, head=(0, 0), pinned=word(CAT, "cat")),
        Landmark.EMBEDDING,
        _embedding,
        "Type a word and a space at the front: the token row stays, and the position row changes.",
        _typed,
    ),
    Stop(
        "Queries meet keys",
        State(HAND_WIRED, CAT, head=(0, 0), view=View.SPACE),
        Landmark.PLANE,
        _matching,
        "Click “cat” in the row of tokens, to see it find its own article.",
        _chose,
    ),
    Stop(
        "Values carry the content",
        State(HAND_WIRED, CAT, head=(0, 0)),
        Landmark.CONTEXT,
        _values,
        "Change the last “the” to “a”: the weights stay, and the context vector changes.",
        _typed,
    ),
    Stop(
        "A real article head",
        State(text=CAT, head=(3, 2)),
        Landmark.TOKENS,
        _real_head,
        "Click “cat”.",
        _chose,
    ),
    Stop(
        "The previous token",
        State(text=CAT, head=(4, 11)),
        Landmark.GRID,
        _previous,
        "Type anything, and watch the diagonal hold.",
        _typed,
    ),
    Stop(
        "An induction head",
        State(text=LIST, head=(5, 5)),
        Landmark.NEXT_TOKEN,
        _induction,
        "Click the top prediction to append it, and see the list go on.",
        _typed,
    ),
    Stop(
        "Masking a head",
        State(text=DRINK, head=(0, 10)),
        Landmark.MASK,
        _masking,
        "Press “Zero” to mask head 0.10.",
        lambda before, now: bool(now.masks),
    ),
    Stop(
        "Rules in place of heads",
        State(text=LETTER),
        Landmark.SLIDER,
        _slider,
        "Drag the slider to the middle.",
        lambda before, now: now.rule_heads > 0,
    ),
    Stop(
        "Layer upon layer",
        State(text=DAYS, head=(9, 1), view=View.LAYERS),
        Landmark.LAYERS,
        _layers,
        "Type “ Friday,” at the end, and watch the count grow.",
        _typed,
    ),
)
