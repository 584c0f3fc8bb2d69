"""The rooms and their views. A view is a line here, and a folder under views/, which holds:

    choices.py   `CHOICES`, a frozen dataclass of what the user can choose in it, or None;
                 and its examples
    compute.py   `COMPUTATION`, which runs on the worker and gives the view's result
    panel.py     `PANEL`, the `ResultView` that draws the result
    export.py    `script`, `figure` and `table` of a result: Python, a picture and CSV

A part is imported when it is first needed, so the window comes up without torch or pyqtgraph.
"""

from enum import Enum, Flag, StrEnum, auto
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, Self

from headscope.language import Message


class Room(Enum):
    """A group of views, with its caption and tooltip."""

    ONE = Message("One head"), Message("What does one head do?")
    MANY = Message("Many heads"), Message("How do heads work together?")
    TEXT = Message("Whole text"), Message("What do the heads do for a whole text?")
    MAKE = Message("Make a head"), Message("Wire a head yourself, or watch one being learnt")

    def __init__(self, caption: str, tip: str) -> None:
        self.caption = caption
        self.tip = tip

    @property
    def views(self) -> list["View"]:
        return [view for view in View if view.room is self and not view.is_fold]


class Pane(Flag):
    """The panels and controls that a view wants around it."""

    TOKENS = auto()
    HEADS = auto()
    QUESTION = auto()
    PAIRS = auto()
    RULES = auto()  # the slider that replaces heads by their rules
    GRID = auto()  # the attention grid
    NEXT = auto()  # the next token, under the grid


_GRID_PANES = Pane.GRID | Pane.NEXT
_ONE_HEAD_PANES = Pane.TOKENS | Pane.HEADS | _GRID_PANES
_STUDY_PANES = Pane.QUESTION | Pane.PAIRS | _GRID_PANES
_TRAINING_PANES = Pane.HEADS | _GRID_PANES
_WHOLE_TEXT_PANES = Pane.HEADS | Pane.RULES


class View(StrEnum):
    """A view of the centre panel, with its room, its panes, its caption and its tooltip."""

    STEPS = (
        "steps",
        Room.ONE,
        _ONE_HEAD_PANES,
        Message("Step by step"),
        Message("Follow one link through the head"),
    )
    SPACE = (
        "space",
        Room.ONE,
        _ONE_HEAD_PANES,
        Message("Q·K space"),
        Message("The words that were tried, as a map of their keys"),
    )
    EVIDENCE = (
        "evidence",
        Room.ONE,
        _ONE_HEAD_PANES,
        Message("Where it matters"),
        Message("Passages that need this head"),
    )
    ANSWER = (
        "answer",
        Room.MANY,
        Pane.QUESTION,
        Message("Why this word?"),
        Message("The links behind a prediction"),
    )
    LAYERS = (
        "layers",
        Room.MANY,
        Pane.QUESTION,
        Message("Layers"),
        Message("One token's way up the whole model"),
    )
    EFFECTS = (
        "effects",
        Room.MANY,
        _STUDY_PANES,
        Message("Which heads matter"),
        Message("The heads behind an answer"),
    )
    CIRCUIT = (
        "circuit",
        Room.MANY,
        _STUDY_PANES,
        Message("Circuit"),
        Message("Which heads feed which, to the answer"),
    )
    READ = (
        "read",
        Room.TEXT,
        _WHOLE_TEXT_PANES,
        Message("Read"),
        Message("The text, tinted by surprise or attention"),
    )
    WRITE = (
        "write",
        Room.TEXT,
        _WHOLE_TEXT_PANES,
        Message("Write"),
        Message("The model goes on, untouched and masked"),
    )
    HAND = (
        "hand",
        Room.MAKE,
        Pane.GRID,
        Message("By hand"),
        Message("Set every number of a head yourself"),
    )
    TRAINING = (
        "training",
        Room.MAKE,
        _TRAINING_PANES,
        Message("By training"),
        Message("Watch a head being learnt"),
    )
    # These are folds of STEPS.
    PROBE = (
        "probe",
        Room.ONE,
        _ONE_HEAD_PANES,
        Message("What and where"),
        Message("Try other words in each place"),
    )
    SOURCES = (
        "sources",
        Room.ONE,
        _ONE_HEAD_PANES,
        Message("Why there?"),
        Message("Who made this head look where it does"),
    )

    room: Room
    panes: Pane
    caption: str
    tip: str

    def __new__(cls, name: str, *details: Any) -> Self:
        view = str.__new__(cls, name)
        view._value_ = name
        view.room, view.panes, view.caption, view.tip = details
        return view

    @property
    def tab(self) -> "View":
        """Returns the view that has this one as a fold, or else this one."""
        return View.STEPS if self in (View.PROBE, View.SOURCES) else self

    @property
    def is_fold(self) -> bool:
        return self.tab is not self

    def part(self, name: Literal["choices", "compute", "panel", "export"]) -> ModuleType:
        """Imports and returns one of the modules in this view's folder."""
        return import_module(f"headscope.explorer.views.{self}.{name}")

    @property
    def choices(self) -> type | None:
        """Returns the dataclass of what the user can choose in this view, if it has one."""
        kind: type | None = self.part("choices").CHOICES
        return kind
