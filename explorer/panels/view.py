"""What the centre's views share: when they draw, and what they show when there is no result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, TypeVar, cast

from PySide6.QtWidgets import QWidget

from headscope.explorer.compute.results import NoResult
from headscope.explorer.panels.base import Follower
from headscope.explorer.session.store import Store

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.panels.finding import Finding
    from headscope.explorer.registry import View

R = TypeVar("R")


class ViewOf(Follower, Generic[R]):
    """One of the centre's views, which draws the R that its Computation gives."""

    view: View
    aside: QWidget | None = None  # a panel of its own, for the column beside it

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.numbers = [self]

    def show_result(self, frame: Frame, focus: Focus, result: R, /) -> None:
        raise NotImplementedError

    def explain(self, frame: Frame, why: NoResult) -> None:
        """Says why there is no result. The view has been emptied already."""
        self.show_nothing(f"{why.headline} {why.problem}")

    def has_part(self, frame: Frame) -> bool:
        return frame.state.view is not self.view or bool(frame.focus and frame.focus.view)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if isinstance(focus.view, NoResult):
            self.blank("")
            self.explain(frame, focus.view)
        else:  # `show_frame` lets only this view's own results through
            self.show_result(frame, focus, cast("R", focus.view))

    def show_frame(self, frame: Frame | None) -> None:
        if frame and frame.state.view is not self.view:  # only the view on screen is computed
            self.blank("")  # or its old numbers would show for a moment when it returns
        else:
            super().show_frame(frame)


class FindingView(ViewOf[R]):
    """A view that states its result in a sentence at its top."""

    finding: Finding

    def blank(self, hint: str) -> None:
        self.finding.clear()
        super().blank(hint)

    def explain(self, frame: Frame, why: NoResult) -> None:
        self.finding.explain(why)
