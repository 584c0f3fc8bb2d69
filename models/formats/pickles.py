"""Reading pickles without running them. Each class that one names is given an inert stand-in."""

import pickle
import warnings
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import serialization

from headscope.language import Message


class Inert:
    """A stand-in for a pickled object, which keeps its attributes and runs none of its code."""

    attributes: Mapping[Any, Any] = {}

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.attributes = state if isinstance(state, dict) else {}


class _InertDict:
    """A stand-in for a pickled dict class. It makes a real dict, as torch fills no other kind."""

    def __new__(cls, *arguments: object) -> Any:
        return {}


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(
            Message(
                "it names {module}.{name}, and may hold only plain data", module=module, name=name
            )
        )


def load_checkpoint(path: Path, map_location: str) -> object:
    class_names = []
    with suppress(ValueError):  # torch's old format cannot be searched for class names
        class_names = serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = []
    for name in class_names:
        base = _InertDict if name.lower().endswith("dict") else Inert
        stand_ins.append((type("Inert", (base,), {}), name))
    with warnings.catch_warnings(action="ignore"), serialization.safe_globals(stand_ins):
        return torch.load(path, map_location, weights_only=True)


def load_plain_data(path: Path) -> object:
    with path.open("rb") as file:
        return _PlainDataUnpickler(file).load()


def attributes(value: object) -> Mapping[Any, Any]:
    """Returns the items of a saved dict or the attributes of a saved object, or else nothing."""
    if isinstance(value, Inert):
        return value.attributes
    if isinstance(value, Namespace | SimpleNamespace) or is_dataclass(value):
        return getattr(value, "__dict__", {})
    return value if isinstance(value, dict) else {}
