"""What the centre's views share: when they draw, and what they show when there is no result."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar, cast

from PySide6.QtWidgets import QWidget

from headscope.explorer.compute.results import NoResult
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.language import join_sentences

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.compute.scheduler import Task
    from headscope.explorer.document.model_choice import ModelChoice
    from headscope.explorer.registry import View

R = TypeVar("R")


class ViewContext(Protocol):
    """All that a view may use of the application. The Session provides it."""

    store: Store

    def start(self, task: Task) -> None:
        """Starts long work that is waiting to be asked for."""

    def cancel(self) -> None:
        """Stops the long work that is running."""

    def open(self, choice: ModelChoice) -> None:
        """Opens another model."""

    def reload(self) -> None:
        """Opens the chosen model again, from the start."""

    def save_model(self, folder: Path) -> None:
        """Writes the open model to a folder."""


class ResultView(StoreObserver, Generic[R]):
    """One of the centre's views, which draws the R that its Computation gives."""

    view: View
    aside: QWidget | None = None  # any panel that the view adds to the column beside it

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.numbers = [self]

    def show_result(self, frame: Frame, focus: Focus, result: R, /) -> None:
        raise NotImplementedError

    def explain(self, frame: Frame, no_result: NoResult) -> None:
        """Says why there is no result. The view has been emptied already."""
        self.show_nothing(join_sentences(no_result.headline, no_result.problem))

    def add_fold(self, panel: ResultView[object]) -> None:
        """Takes in the panel of a view that is a fold of this one."""
        raise NotImplementedError

    def has_part(self, frame: Frame) -> bool:
        return not self._is_shown(frame) or bool(
            frame.focus and self._own_result(frame, frame.focus)
        )

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        result = self._own_result(frame, focus)
        if isinstance(result, NoResult):
            self.blank("")
            self.explain(frame, result)
        else:  # `show_frame` lets only this view's own results through
            self.show_result(frame, focus, cast("R", result))

    def show_frame(self, frame: Frame | None) -> None:
        if frame and not self._is_shown(frame):  # only the view on screen is computed
            self.blank("")  # or its old numbers would show for a moment when it returns
        else:
            super().show_frame(frame)

    def _is_shown(self, frame: Frame) -> bool:
        return self.view in (frame.state.view, frame.state.view.tab)

    def _own_result(self, frame: Frame, focus: Focus) -> object:
        return focus.view if frame.state.view is self.view else focus.tab
