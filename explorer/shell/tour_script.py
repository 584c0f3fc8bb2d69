"""The tour's chapters. Each stop sets a State, points at something and asks for one thing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.example import CAT, DAYS, JORDAN, LIST, word
from headscope.explorer.document.state import Fold, ModelChoice, State
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.words import bare
from headscope.explorer.registry import View
from headscope.explorer.shell import tour_words as words
from headscope.explorer.views.circuit.choices import CIRCUIT
from headscope.explorer.views.sources.choices import INDUCTION
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.explorer.views.training.choices import LEARNING
from headscope.models.masks import Mode
from headscope.models.toy_words import TOY

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

HAND_WIRED = ModelChoice(TOY)
WIRED = State(HAND_WIRED, CAT, head=(0, 0))


class Stop(NamedTuple):
    """One stop of the tour: its State, what it points at, what it says and what it asks."""

    title: str
    state: State
    look_at: Landmark
    says: Callable[[Frame, Focus], str]
    asks: str
    is_done: Callable[[Frame, Focus], bool]  # whether the user has done what it asks
    changes_model: bool = False


def _words(frame: Frame) -> list[str]:
    return frame.state.text.lower().split()


def _chosen(frame: Frame, focus: Focus) -> str:
    return bare(frame.tokens.labels[focus.position])


def _has_another_animal(frame: Frame, _: Focus) -> bool:
    now, before = _words(frame), LIST.lower().split()
    return len(now) == len(before) and [x for x in before if x not in now] == ["tiger"]


def _is_at_another_box(frame: Frame, focus: Focus) -> bool:
    from headscope.explorer.views.circuit.compute import CircuitResult  # it needs torch

    outline = focus.view.outline if isinstance(focus.view, CircuitResult) else None
    nodes = [member.node for member in outline.members] if outline else []
    has_clicked = frame.state.pinned is not None
    return has_clicked and (*frame.state.head, focus.position) in nodes


def _has_one_layer(frame: Frame, _: Focus) -> bool:
    return bool(frame.timeline and frame.timeline.recipe and frame.timeline.recipe.layers == 1)


CHAPTERS = {
    "What and where": (
        Stop(
            "The idea in one picture",
            replace(WIRED, view=View.SPACE).choosing(SpaceChoices(axes=(0, 1))),
            Landmark.PLANE,
            words.picture,
            "Click “cat” in the row of tokens. It cannot see the later “the”.",
            lambda frame, focus: _chosen(frame, focus) == "cat",
        ),
        Stop(
            "A word and its place",
            replace(WIRED, pinned=word(CAT, "cat")),
            Landmark.EMBEDDING,
            words.embedding,
            "Type a word and a space at the front. Only the position changes.",
            lambda frame, _: frame.state.text.endswith(f" {CAT}"),
        ),
        Stop(
            "Values carry content",
            WIRED.unfolding(Fold.ARITHMETIC),
            Landmark.CONTEXT,
            words.values,
            "Change the last “the” to “a”. The weights stay, and the context vector changes.",
            lambda frame, _: _words(frame)[-2:] == ["a", "mat"],
        ),
    ),
    "One head is dumb": (
        Stop(
            "One step back",
            State(text=CAT, head=(4, 11)),
            Landmark.GRID,
            words.previous,
            "Type anything, and see that the pattern stays.",
            lambda frame, _: frame.state.text != CAT,
        ),
        Stop(
            "Test a story",
            State(text=CAT, head=(3, 2), pinned=word(CAT, "cat")),
            Landmark.TOKENS,
            words.control,
            "Change the first “The” to “Big”.",
            lambda frame, _: _words(frame)[:3] == ["big", "fat", "cat"],
        ),
        Stop(
            "A rule in its place",
            State(text=CAT, head=(4, 11)).unfolding(Fold.CARD),
            Landmark.MASK,
            words.rule,
            "Press “Rule”.",
            lambda frame, _: frame.head_value is Mode.RULE,
        ),
    ),
    "Many heads are clever": (
        Stop(
            "Looking for a repeat",
            State(text=LIST, head=(5, 5)),
            Landmark.TOKENS,
            words.induction,
            "Change “tiger” to another animal.",
            _has_another_animal,
        ),
        Stop(
            "One head feeds another",
            INDUCTION.state,
            Landmark.WRITERS,
            words.writers,
            "Click 4.11, the head that looks one step back.",
            lambda frame, _: frame.state.head == (4, 11),
        ),
        Stop(
            "A circuit",
            CIRCUIT.state,
            Landmark.CIRCUIT,
            words.circuit,
            "Click a head, to see what feeds it.",
            _is_at_another_box,
        ),
        Stop(
            "Break it",
            State(text=JORDAN, head=(0, 7)),
            Landmark.SWITCH,
            words.masking,
            "Switch this head off, and watch the next token.",
            lambda frame, _: frame.masks.heads.get((0, 7)) in (Mode.ZERO, Mode.MEAN),
        ),
        Stop(
            "Layer upon layer",
            State(text=DAYS, head=(9, 1), view=View.LAYERS),
            Landmark.LAYERS,
            words.layers,
            "Type “ Friday,” at the end.",
            lambda frame, _: _words(frame)[-2:] == ["thursday,", "friday,"],
        ),
    ),
    "Nobody designs a head": (
        Stop(
            "Training finds it",
            LEARNING.state,
            Landmark.CURVES,
            words.learning,
            "Drag along the curves back to step 0, and watch the heads on the left.",
            lambda frame, _: frame.state.step == 0,
        ),
        Stop(
            "Is one layer enough?",
            LEARNING.state,
            Landmark.CURVES,
            words.learning,
            "Set Layers to 1, and press Train.",
            _has_one_layer,
            changes_model=True,
        ),
    ),
}
STOPS = [stop for stops in CHAPTERS.values() for stop in stops]
