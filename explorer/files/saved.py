"""The .headscope file: a whole State as JSON. docs/files.md describes it.

Every later release must open what this one saves. A field that a file lacks takes its default,
so fields can be added freely; any other change needs a new VERSION and a migration.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias

from headscope.explorer import state as choices
from headscope.explorer.files.disk import read_text, write_whole
from headscope.explorer.state import State
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.heads import head_name, parse_head, parse_mode
from headscope.models.limits import MAX_BYTES, check_text
from headscope.models.tokenizers.base import Anchor

SUFFIX = ".headscope"
VERSION = 1
MARK = re.compile(r'"format"\s*:\s*"headscope"')  # a saved file may have been given any name

Reader: TypeAlias = Callable[[Any], Any]


def encode(state: State) -> bytes:
    values = {"format": "headscope", "version": VERSION} | asdict(state)
    values["masks"] = {head_name(head): mode for head, mode in state.masks}
    values["head"] = head_name(state.head)
    values["pinned"] = state.pinned and state.pinned._asdict()
    values["second"] = state.second and state.second._asdict()
    return (json.dumps(values, ensure_ascii=False, indent=2) + "\n").encode(errors="replace")


def decode(text: str, name: str) -> State:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HeadscopeError(
            f"{name} is damaged, or not a headscope file: {first_line(error)}."
        ) from error
    if not isinstance(values, dict) or values.pop("format", None) != "headscope":
        raise HeadscopeError(f"{name} is not a headscope file. Open one that headscope saved.")
    version = values.pop("version", None)
    if type(version) is int and version > VERSION:
        raise HeadscopeError(
            f"{name} is from a newer headscope (format {brief(version)}). Update to open it."
        )
    try:
        if type(version) is not int or version < 1 or "text" not in values:
            raise HeadscopeError("it needs a text, and a whole number as its version.")
        state: State = _read_state(values)
    except HeadscopeError as error:
        raise HeadscopeError(f"{name} is damaged: {error}") from error
    return state


def save(state: State, path: Path) -> None:
    data = encode(state)
    if len(data) > MAX_BYTES:
        raise HeadscopeError("That file would be over 1 MB, too large to open. Shorten the text.")
    write_whole(path, data)


def read_file(path: Path) -> State | str:
    """The State in a saved file, or the text of any other file."""
    text = read_text(path)
    if path.suffix.lower() in (SUFFIX, ".json") or (text.startswith("{") and MARK.search(text)):
        return decode(text, path.name)
    check_text(text)
    return text


def opened(content: State | str, state: State) -> State:
    """What `state` becomes. Marks in the old text mean nothing in a new one."""
    if isinstance(content, State):
        return content
    return replace(state, text=content, pinned=None, second=None)


def _expect(value: object, fits: bool, wanted: str) -> Any:
    if not fits:
        raise HeadscopeError(f"{brief(value)} should be {wanted}.")
    return value


def _flag(value: object) -> Any:
    return _expect(value, isinstance(value, bool), "true or false")


def _text(value: Any) -> Any:
    check_text(_expect(value, isinstance(value, str), "text in quotes"))
    return value


def _whole(least: int) -> Reader:
    return lambda v: _expect(v, type(v) is int and least <= v < 2**31, f"a number from {least} up")


def _one_of(kind: type[StrEnum]) -> Reader:
    return lambda value: kind(_expect(value, value in tuple(kind), f"one of {', '.join(kind)}"))


def _optional(read: Reader) -> Reader:
    return lambda value: None if value is None else read(value)


def _items(value: object) -> Any:
    return _expect(value, isinstance(value, dict), "an object in braces").items()


def _masks(value: object) -> Any:
    return tuple(sorted({parse_head(h): parse_mode(mode) for h, mode in _items(value)}.items()))


def _axes(value: Any) -> Any:
    _expect(value, isinstance(value, list) and len(value) == 2, "a pair")
    return tuple(map(_whole(0), value))


def _group(make: Callable[..., object], **readers: Reader) -> Reader:
    def read(value: object) -> object:
        fields = {}
        for name, each in _items(value):
            _expect(name, name in readers, f"one of {', '.join(readers)}")
            try:
                fields[name] = readers[name](each)
            except HeadscopeError as error:
                raise HeadscopeError(f"in {name}, {error}") from None
        return make(**fields)

    return read


_anchor = _optional(
    _group(
        lambda character=-1, piece=0: Anchor(character, piece),
        character=_whole(-1),
        piece=_whole(0),
    )
)

_read_state = _group(
    State,
    model=_group(choices.ModelChoice, source=_text, n_heads=_optional(_whole(1))),
    text=_text,
    start_token=_flag,
    masks=_masks,
    rule_heads=_whole(0),
    head=lambda value: parse_head(_text(value)),
    pinned=_anchor,
    second=_anchor,
    hide_start=_flag,
    view=_one_of(choices.View),
    grid=_group(
        choices.GridChoices, stage=_one_of(choices.Stage), pattern=_one_of(choices.Pattern)
    ),
    wall=_group(choices.WallChoices, show=_one_of(choices.Show)),
    steps=_group(choices.StepsChoices, centre_keys=_flag),
    space=_group(choices.SpaceChoices, rank=_whole(1), axes=_optional(_axes)),
    effects=_group(
        choices.EffectsChoices,
        method=_one_of(choices.Method),
        target=_text,
        rival=_text,
        donor=_text,
    ),
)
