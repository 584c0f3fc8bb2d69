"""The views. Each is a line here, and a folder of the same name under views/, which holds:

    choices.py   `CHOICES`, a frozen dataclass of what the user can choose in it, or None
    compute.py   `compute(inputs)`, which runs on the worker
    panel.py     `PANEL`, the `ViewOf` that draws the result
    export.py    `script(frame, result)`, its lines for “Copy as Python”

A part is imported when it is first needed, so the window comes up without torch or pyqtgraph.
"""

from enum import StrEnum
from importlib import import_module
from types import ModuleType
from typing import Literal, Self


class View(StrEnum):
    STEPS = "steps", "Step by step", "Follow the chosen token through the chosen head"
    SPACE = "space", "Q·K space", "See the query and the keys in one plane"
    LAYERS = "layers", "Layers", "See what each layer makes of the chosen token"
    EFFECTS = "effects", "Which heads matter", "Find the heads behind one prediction"

    caption: str
    tip: str

    def __new__(cls, name: str, caption: str = "", tip: str = "") -> Self:
        view = str.__new__(cls, name)
        view._value_, view.caption, view.tip = name, caption, tip
        return view

    def part(self, name: Literal["choices", "compute", "panel", "export"]) -> ModuleType:
        return import_module(f"headscope.explorer.views.{self}.{name}")

    @property
    def choices(self) -> type | None:
        kind: type | None = self.part("choices").CHOICES
        return kind
