"""The status of model loading, as one value, and the transition function that changes it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from headscope.explorer.document.model_choice import ModelChoice
from headscope.models.toy_words import TOY

STAND_IN = ModelChoice(TOY)  # is shown while the wanted model downloads, or if it cannot open


class Load(NamedTuple):
    """One attempt to load a model."""

    choice: ModelChoice
    attempt: int  # so that trying again is another load


class LoadFailure(NamedTuple):
    """A load that failed or was cancelled."""

    choice: ModelChoice
    error: Exception | None  # none if the user cancelled


@dataclass(frozen=True)
class ModelStatus:
    """Which model is wanted, which is open and which is loading."""

    wanted: ModelChoice | None = None  # what the State names, or is to fall back to
    open: ModelChoice | None = None
    loading: Load | None = None
    failure: LoadFailure | None = None  # how the last load failed, until there is another
    is_toy_fallback: bool = False  # the toy is open or opening, since the wanted one is not
    attempts: int = 0

    @property
    def awaited(self) -> ModelChoice | None:
        """Returns the wanted model while it is loading, and otherwise None."""
        return self.wanted if self.loading and self.loading.choice == self.wanted else None


@dataclass(frozen=True)
class Chosen:
    """The event that the State names this model."""

    choice: ModelChoice


@dataclass(frozen=True)
class Retried:
    """The event that this model is to be loaded, even if it is the open one."""

    choice: ModelChoice


@dataclass(frozen=True)
class Loaded:
    """The event that this model has finished loading."""

    choice: ModelChoice


@dataclass(frozen=True)
class Stopped:
    """The event that the load failed or was cancelled."""

    error: Exception | None = None


Event: TypeAlias = Chosen | Retried | Loaded | Stopped


def next_status(status: ModelStatus, event: Event) -> ModelStatus:
    """Returns the status after an event."""
    match event:
        case Chosen(choice) if choice == status.wanted:
            return status
        case Chosen(choice) if choice == status.open:
            return ModelStatus(choice, choice, attempts=status.attempts)
        case Chosen(choice) | Retried(choice):
            standing_in = status.is_toy_fallback and choice != status.open
            return _start_loading(
                replace(status, wanted=choice, failure=None, is_toy_fallback=standing_in), choice
            )
        case Loaded(choice) if status.wanted in (choice, None):
            return ModelStatus(choice, choice, attempts=status.attempts)
        case Loaded(choice):
            loading = status.loading if status.awaited else None
            return replace(status, open=choice, loading=loading, is_toy_fallback=True)
        case Stopped(error) if status.loading:
            choice = status.loading.choice
            status = replace(status, loading=None, failure=LoadFailure(choice, error))
            if status.open is None and choice != STAND_IN:
                return _start_loading(replace(status, is_toy_fallback=True), STAND_IN)
            if status.open and not status.is_toy_fallback:
                return replace(status, wanted=status.open)
    return status


def _start_loading(status: ModelStatus, choice: ModelChoice) -> ModelStatus:
    return replace(status, loading=Load(choice, status.attempts), attempts=status.attempts + 1)
