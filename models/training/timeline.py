"""One model at the steps of its training."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

from headscope.models.runs.model import Model
from headscope.models.work import Work


class Timeline(ABC):
    """The steps of a model's training, each of which can be opened as a model."""

    title: str
    steps: list[int]  # in order, the damaged ones too
    damaged: dict[int, str]  # what is wrong with each damaged step

    @abstractmethod
    def open(self, step: int) -> Work[Model | None]:
        """Returns the model at a step, or None if the step turns out to be damaged."""

    def refresh(self) -> None:  # noqa: B027 (most have all their steps from the start)
        """Adopts the steps that `poll` found."""

    def scan(self) -> bool:
        """Whether `refresh` would change anything. It reads the disk, on any thread."""
        return False

    def stamp(self, step: int) -> Hashable:
        """Returns a value that changes when a step is written again."""
        return step

    def is_downloaded(self, step: int) -> bool:
        """Whether a step opens without a download."""
        return True

    def seconds(self, step: int) -> float:
        """Estimates the seconds that a step takes to open."""
        return 0.0

    @property
    def remarks(self) -> list[str]:
        """Sentences that tell the user what to know about the steps."""
        return []

    @property
    def usable(self) -> list[int]:
        return [
            step for step in self.steps if step not in self.damaged and self.is_downloaded(step)
        ]

    def nearest(self, requested: int | None) -> int | None:
        """Returns the last usable step up to the requested one, or else the first usable step."""
        usable = self.usable
        before = [step for step in usable if requested is None or step <= requested]
        return before[-1] if before else next(iter(usable), None)
