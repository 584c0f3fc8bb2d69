"""Why writing stopped. Imports no torch."""

from enum import Enum, auto


class Ending(Enum):
    END_TOKEN = auto()
    CONTEXT = auto()
    LENGTH = auto()
