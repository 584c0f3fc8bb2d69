"""What the tour says. Each step sets a State, and every number in it comes from the live run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.examples import CAT, DAYS, DRINK, LIST, word
from headscope.explorer.panels.base import percent, quoted
from headscope.explorer.state import ModelChoice, State, View
from headscope.models.heads import head_name
from headscope.models.sources.catalog import TOY

if TYPE_CHECKING:
    from headscope.explorer.frames.frame import Focus, Frame

HAND_WIRED = ModelChoice(TOY)
LETTER = (
    "The ship left the harbour at dawn, and by noon the sailors could no longer see the land. "
    "The captain stood on the deck and watched the clouds."
)


class Step(NamedTuple):
    title: str
    state: State
    part: str  # the accessible name of the widget to look at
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
    n = int(guesses.plain.argmax())
    masked = f" With your masks it gets {percent(guesses.masked[n])}." if frame.masks else ""
    return (
        "Heads work side by side, and most can be switched off unnoticed. Not this one. The model "
        f"expects {quoted(guesses.labels[n])}, at {percent(guesses.plain[n])}.{masked}"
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


STEPS = (
    Step(
        "A token and its place",
        State(HAND_WIRED, CAT, head=(0, 0), pinned=word(CAT, "cat")),
        "Input embedding",
        _embedding,
        "Type a word and a space at the front: the token row stays, and the position row changes.",
        _typed,
    ),
    Step(
        "Queries meet keys",
        State(HAND_WIRED, CAT, head=(0, 0), view=View.SPACE),
        "Q·K plane",
        _matching,
        "Click “cat” in the row of tokens, to see it find its own article.",
        _chose,
    ),
    Step(
        "Values carry the content",
        State(HAND_WIRED, CAT, head=(0, 0)),
        "Context vector",
        _values,
        "Change the last “the” to “a”: the weights stay, and the context vector changes.",
        _typed,
    ),
    Step(
        "A real article head",
        State(text=CAT, head=(3, 2)),
        "Tokens",
        _real_head,
        "Click “cat”.",
        _chose,
    ),
    Step(
        "The previous token",
        State(text=CAT, head=(4, 11)),
        "Attention grid",
        _previous,
        "Type anything, and watch the diagonal hold.",
        _typed,
    ),
    Step(
        "An induction head",
        State(text=LIST, head=(5, 5)),
        "Next token",
        _induction,
        "Click the top prediction to append it, and see the list go on.",
        _typed,
    ),
    Step(
        "Masking a head",
        State(text=DRINK, head=(0, 10)),
        "Mask",
        _masking,
        "Press “Zero” to mask head 0.10.",
        lambda before, now: bool(now.masks),
    ),
    Step(
        "Rules in place of heads",
        State(text=LETTER),
        "Heads replaced by their rules",
        _slider,
        "Drag the slider to the middle.",
        lambda before, now: now.rule_heads > 0,
    ),
    Step(
        "Layer upon layer",
        State(text=DAYS, head=(9, 1), view=View.LAYERS),
        "Layers",
        _layers,
        "Type “ Friday,” at the end, and watch the count grow.",
        _typed,
    ),
)
