"""Settings that a model's files may omit. The user is told what was assumed, and can change it."""

import re
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple, TypeAlias

from headscope.models.errors import HeadscopeError, brief


class Activation(StrEnum):
    """The activation function of a model's MLPs."""

    GELU = "gelu"
    GELU_TANH = "gelu_tanh"
    RELU = "relu"
    SILU = "silu"


class Setting(Enum):
    """A setting that a model may need from the user in order to load."""

    HEADS = auto()
    TOKENIZER = auto()
    ACTIVATION = auto()
    START = auto()
    WINDOW = auto()
    ROTARY = auto()
    DIVISOR = auto()
    IGNORE = auto()
    MEMORY = auto()
    CODE = auto()  # leave to run a script


class Assumption(NamedTuple):
    """A sentence that tells the user what was assumed for one setting."""

    setting: Setting
    sentence: str
    given: bool = False  # the user gave the value, so the sentence is only a reminder


Windows: TypeAlias = tuple[int, ...]
"""How many keys a query sees in each layer, with 0 for all. It repeats to cover the layers."""


def parse_windows(text: str) -> Windows:
    """Parses window sizes written as `256` or `256,256,0`."""
    text = text.replace(" ", "")
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9}){0,999}", text):
        raise HeadscopeError(
            "{text} is not a window. Give a number of tokens, or 0 for no window. If the "
            "layers differ, list them, as in 256,256,0.",
            text=brief(text),
        )
    return tuple(map(int, text.split(",")))


def parse_rotary(text: str) -> tuple[float, ...]:
    """Parses a rotary base, and after it any factor of Llama 3's scaling, as in `500000,32`."""
    numbers = [_positive_or_zero(part) for part in text.split(",")]
    if len(numbers) > 2 or not all(numbers) or numbers[0] < 2 or numbers[-1] < 1:
        raise HeadscopeError(
            "{text} is not a rotary base. Give a number such as 10000 or 1e6, with no "
            "separators. For Llama 3's scaling, add its factor, as in 500000,32.",
            text=brief(text),
        )
    return tuple(numbers)


def parse_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def parse_divisor(text: str) -> float:
    number = _positive_or_zero(text)
    if not number:
        raise HeadscopeError(
            "{text} is not a divisor. Give a positive number, such as 8.", text=brief(text)
        )
    return number


def _positive_or_zero(text: str) -> float:
    """Returns a positive number of a sensible size, or else 0."""
    try:
        number = float(text)
    except ValueError:
        return 0
    return number if 1e-6 <= number <= 1e12 else 0


class NeedsError(HeadscopeError):
    """Raised when a model would open if the user gave the right value of a setting."""

    def __init__(self, setting: Setting, message: str = "") -> None:
        super().__init__(message)
        self.setting = setting


class UnknownSettingsError(NeedsError):
    """Raised when a checkpoint records settings that may change its maths."""

    def __init__(self, names: tuple[str, ...], message: str) -> None:
        super().__init__(Setting.IGNORE, message)
        self.names = names


@dataclass(frozen=True)
class LoadOptions:
    """The settings that the user gives when loading a model, beside what its files say."""

    n_heads: int | None = None
    tokenizer: object = None  # a name, a path or a tokenizer from transformers
    activation: Activation | None = None
    start_id: int | None = None
    check_memory: bool = True
    window: Windows | None = None
    rotary: tuple[float, ...] | None = None  # as `parse_rotary` gives it
    divisor: float | None = None  # of the scores
    ignore: tuple[str, ...] = ()  # recorded settings that the user says change nothing
