"""The tour's chapters. Each stop sets a State, points at something and asks for one thing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.example import CAT, DAYS, LIST, word
from headscope.explorer.document.state import ModelChoice, Part, State
from headscope.explorer.panels.base import Landmark
from headscope.explorer.registry import View
from headscope.explorer.shell import tour_words as words
from headscope.explorer.views.circuit.example import CIRCUIT
from headscope.explorer.views.sources.example import INDUCTION
from headscope.explorer.views.space.choices import SpaceChoices
from headscope.explorer.views.training.example import LEARNING
from headscope.explorer.views.write.example import STUTTER
from headscope.models.toy_words import TOY

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

HAND_WIRED = ModelChoice(TOY)
WIRED = State(HAND_WIRED, CAT, head=(0, 0))


class Stop(NamedTuple):
    title: str
    state: State
    look_at: Landmark
    says: Callable[[Frame, Focus], str]
    asks: str
    changes: Part  # what the user changes by doing that


CHAPTERS = {
    "What and where": (
        Stop(
            "The idea in one picture",
            replace(WIRED, view=View.SPACE).choosing(SpaceChoices(axes=(0, 1))),
            Landmark.PLANE,
            words.picture,
            "Click “cat” in the row of tokens. It cannot see the later “the”.",
            "pinned",
        ),
        Stop(
            "A word and its place",
            replace(WIRED, pinned=word(CAT, "cat")),
            Landmark.EMBEDDING,
            words.embedding,
            "Type a word and a space at the front. Only the position changes.",
            "text",
        ),
        Stop(
            "Values carry content",
            WIRED,
            Landmark.CONTEXT,
            words.values,
            "Change the last “the” to “a”. The weights stay, and the context vector changes.",
            "text",
        ),
    ),
    "One head is dumb": (
        Stop(
            "One step back",
            State(text=CAT, head=(4, 11)),
            Landmark.GRID,
            words.previous,
            "Type anything, and see that the pattern stays.",
            "text",
        ),
        Stop(
            "Test a story",
            State(text=CAT, head=(3, 2), pinned=word(CAT, "cat")),
            Landmark.TOKENS,
            words.control,
            "Change the first “The” to “Big”.",
            "text",
        ),
        Stop(
            "A rule in its place",
            State(text=CAT, head=(4, 11)),
            Landmark.MASK,
            words.rule,
            "Press “Rule”.",
            "masks",
        ),
    ),
    "Many heads are clever": (
        Stop(
            "Looking for a repeat",
            State(text=LIST, head=(5, 5)),
            Landmark.TOKENS,
            words.induction,
            "Change “tiger” to another animal.",
            "text",
        ),
        Stop(
            "One head feeds another",
            INDUCTION.state,
            Landmark.WRITERS,
            words.writers,
            "Click 4.11, the head that looks one step back.",
            "head",
        ),
        Stop(
            "A circuit",
            CIRCUIT.state,
            Landmark.CIRCUIT,
            words.circuit,
            "Click a head, to see what feeds it.",
            "head",
        ),
        Stop(
            "Break it",
            replace(STUTTER.state, masks=()),
            Landmark.MASK,
            words.masking,
            "Press “Zero”, and read what the model writes.",
            "masks",
        ),
        Stop(
            "Layer upon layer",
            State(text=DAYS, head=(9, 1), view=View.LAYERS),
            Landmark.LAYERS,
            words.layers,
            "Type “ Friday,” at the end.",
            "text",
        ),
    ),
    "Nobody designs a head": (
        Stop(
            "Training finds it",
            LEARNING.state,
            Landmark.CURVES,
            words.learning,
            "Drag along the curves back to step 0, and watch the heads on the left.",
            "step",
        ),
        Stop(
            "Is one layer enough?",
            LEARNING.state,
            Landmark.CURVES,
            words.learning,
            "Set Layers to 1, and press Train.",
            "model",
        ),
    ),
}
STOPS = [stop for stops in CHAPTERS.values() for stop in stops]
