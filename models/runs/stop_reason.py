"""The reasons why generating text can stop. Imports no torch."""

from enum import Enum, auto


class StopReason(Enum):
    """Why generating text stopped: an end token, a full context, or the length asked for."""

    END_TOKEN = auto()
    CONTEXT = auto()
    LENGTH = auto()
