"""The file in which a hand-made model is kept, or handed to another process."""

import json
from dataclasses import asdict
from pathlib import Path

import pydantic.errors  # noqa: F401 (it must come first: see explorer/document)
from pydantic import TypeAdapter, ValidationError

from headscope.models.designs.design import Design
from headscope.models.errors import HeadscopeError, first_line

FILE = "designs.json"


def write_designs(designs: tuple[Design, ...], folder: Path) -> None:
    (folder / FILE).write_text(json.dumps([asdict(design) for design in designs]))


def read_designs(folder: Path) -> tuple[Design, ...]:
    try:
        designs = TypeAdapter(tuple[Design, ...]).validate_json((folder / FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise HeadscopeError(
            "{path} cannot be read: {reason}.", path=folder / FILE, reason=first_line(error)
        ) from error
    sizes = {(design.dimensions, len(design.key_names), design.value_names) for design in designs}
    if len(sizes) != 1:
        raise HeadscopeError(
            "{path} is damaged: its heads must be of one size.", path=folder / FILE
        )
    return designs
