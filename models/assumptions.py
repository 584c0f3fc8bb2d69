"""What a model's files may leave unsaid. Each such thing is stated, and the user can change it."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from headscope.models.errors import HeadscopeError


class Activation(StrEnum):
    GELU = "gelu"
    GELU_TANH = "gelu_tanh"
    RELU = "relu"
    SILU = "silu"


class Setting(Enum):
    HEADS = auto()
    TOKENIZER = auto()
    ACTIVATION = auto()
    START = auto()
    MEMORY = auto()


class Assumption(NamedTuple):
    setting: Setting
    sentence: str
    given: bool = False  # the user said so, and is only reminded


class NeedsError(HeadscopeError):
    """A model would open with the right value of a setting."""

    def __init__(self, setting: Setting, message: str = "") -> None:
        super().__init__(message)
        self.setting = setting


@dataclass(frozen=True)
class Given:
    """What the user says of a model, beside its files."""

    n_heads: int | None = None
    tokenizer: object = None  # a name, a path or a tokenizer from transformers
    activation: Activation | None = None
    start_id: int | None = None
    check_memory: bool = True
