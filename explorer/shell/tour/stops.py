"""The tour's chapters. Each stop sets a State, points at something and asks for one thing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Flag, auto
from typing import TYPE_CHECKING, NamedTuple

from headscope.explorer.document.example import CAT, FIRST_SCREEN, JORDAN
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Landmark
from headscope.explorer.registry import View
from headscope.explorer.shell.tour import checks, narration
from headscope.explorer.views.answer.choices import ONE_LINK
from headscope.explorer.views.hand.choices import TASKS
from headscope.explorer.views.layers.choices import TAKING_OVER
from headscope.explorer.views.read.choices import KEEPER
from headscope.explorer.views.steps.choices import TABLES
from headscope.explorer.views.training.choices import training_state
from headscope.language import Message
from headscope.models.designs.starts import ANY_ARTICLE, BLANK
from headscope.models.toy_words import TOY
from headscope.models.training.recipe import Recipe

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

TOY_MODEL = ModelChoice(TOY)
MAX_GUESS_OPTIONS = 3
WINDOW = f"{CAT} and looked out of the window at the birds in the garden"
KEYS_ONLY_TASK = TASKS[0]._replace(design=replace(BLANK, key=ANY_ARTICLE.key))


class Part(Flag):
    """The panels that a stop can show, beside the text."""

    HEADS = auto()
    VIEW = auto()
    GRID = auto()
    UNDER_GRID = auto()  # under the grid: the next token, and any panel of the view's own


class Guess(NamedTuple):
    """A question to answer before trying. The run decides which option is right."""

    question: str
    options: tuple[str, ...]
    outcome: Callable[[Frame, Focus], int]  # returns the index of the right option


class Stop(NamedTuple):
    """One stop of the tour: its State, what it shows and points at, what it says and asks."""

    title: str
    state: State
    shows: Part
    landmark: Landmark  # the widget to highlight
    narrate: Callable[[Frame, Focus], str]
    asks: str
    is_done: Callable[[Frame, Focus], bool]  # whether the user has done what it asks
    guess: Guess | None = None


CHAPTERS = {
    Message("What a head does"): (
        Stop(
            Message("A word looks back"),
            State(text=CAT),
            Part.GRID,
            Landmark.TOKENS,
            narration.attention,
            Message("Click “cat” in the row of words."),
            checks.is_at_cat,
        ),
        Stop(
            Message("A head as a table"),
            TABLES[0].state,
            Part.VIEW | Part.UNDER_GRID,
            Landmark.TABLE,
            narration.table,
            Message("Click another word in the table, and watch the next token."),
            checks.has_another_word,
            Guess(
                Message("With another word there, is the next word still “Spanish”?"),
                (Message("Yes"), Message("No")),
                checks.language_outcome,
            ),
        ),
        Stop(
            Message("One head of 144"),
            State(text=JORDAN, head=(0, 7)),
            Part.HEADS | Part.UNDER_GRID,
            Landmark.SWITCH,
            narration.ablation,
            Message("Press “On”, to switch this head off, and watch the next token."),
            checks.has_ablated_head,
            Guess(
                Message("Without this head, “basketball” keeps…"),
                (Message("Nearly all"), Message("Over half"), Message("Under half")),
                checks.ablation_outcome,
            ),
        ),
    ),
    Message("One head is dumb"): (
        Stop(
            Message("Wire it by hand"),
            KEYS_ONLY_TASK.applied_to(State(head=(0, 0), view=View.HAND)),
            Part.VIEW | Part.GRID,
            Landmark.SHEET,
            narration.hand_wiring,
            Message("In W query, click where “noun” meets “kind”, type 4 and press Enter."),
            checks.has_solved_task,
        ),
        Stop(
            Message("Training finds it"),
            replace(training_state(Recipe.of("article")), head=(0, 1)),
            Part.HEADS | Part.VIEW,
            Landmark.CURVES,
            narration.learning,
            Message("Drag along the curves back to step 0, and watch the heads on the left."),
            checks.is_at_first_step,
        ),
        Stop(
            Message("A rule for every head"),
            State(text=WINDOW, view=View.READ),
            Part.VIEW,
            Landmark.RULES,
            narration.rules,
            Message("Drag the slider at the bottom all the way to the right."),
            checks.has_replaced_all_heads,
            Guess(
                Message("With only rules, how well does it read?"),
                (Message("As before"), Message("In between"), Message("Hardly at all")),
                checks.rules_outcome,
            ),
        ),
    ),
    Message("Many heads are clever"): (
        Stop(
            Message("Up through the layers"),
            TAKING_OVER.state,
            Part.VIEW,
            Landmark.STACK,
            narration.layers,
            Message("Press Play, to follow “fluent” up the model."),
            checks.has_followed_token,
        ),
        Stop(
            Message("One link joins a name"),
            ONE_LINK.state,
            Part.VIEW,
            Landmark.LINKS,
            narration.link,
            Message(
                "Click the first link in the list, and press “Mute it”, so that it carries nothing."
            ),
            checks.has_muted_name_link,
        ),
        Stop(
            Message("What it costs to remember"),
            State(text=KEEPER, view=View.READ),
            Part.VIEW,
            Landmark.MEMORY,
            narration.memory,
            Message("Drag Memory down to the last 16 tokens."),
            checks.has_short_memory,
        ),
        Stop(
            Message("Four things"),
            FIRST_SCREEN,
            ~Part(0),
            Landmark.TOKENS,
            narration.summary,
            Message("Type a sentence of your own."),
            checks.has_own_text,
        ),
    ),
}
STOPS = [stop for stops in CHAPTERS.values() for stop in stops]
