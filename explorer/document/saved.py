"""The .headscope file: a whole State as JSON. docs/files.md describes it.

Every later release must open what this one saves. A field that a file lacks takes its default,
so fields can be added freely; any other change needs a new VERSION and a migration.
"""

import json
import os
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from headscope.explorer.document import codec
from headscope.explorer.document.disk import read_text, write_whole
from headscope.explorer.document.state import Side, State
from headscope.explorer.registry import View
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import MAX_BYTES, MAX_PAIRS, check_text

SUFFIX = ".headscope"
VERSION = 2
MARK = re.compile(r'"format"\s*:\s*"headscope"')  # a saved file may have been given any name


def _layout() -> dict[str, Any]:
    """The type of each field: the State's own, then each view's choices under the view's name."""
    own = {name: hint for name, hint in codec.hints(State).items() if name != "choices"}
    return own | {view.value: view.choices for view in View if view.choices}


def encode(state: State) -> bytes:
    values = {"format": "headscope", "version": VERSION}
    for name, hint in _layout().items():
        values[name] = codec.write(hint, state.part(hint if name in tuple(View) else name))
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
        parts = codec.read_fields(_layout(), _from_version_1(values) if version == 1 else values)
        if len(parts.get("pairs", ())) > MAX_PAIRS:
            raise HeadscopeError(f"it has more than {MAX_PAIRS} pairs.")
    except codec.UnknownError as error:
        raise HeadscopeError(
            f"{name} cannot be opened: {error} A newer headscope may have written it: "
            "update to open it."
        ) from error
    except HeadscopeError as error:
        raise HeadscopeError(f"{name} is damaged: {error}") from error
    choices = [parts.pop(view) for view in View if view in parts]
    return State(**parts).choosing(*choices)


def save(state: State, path: Path) -> None:
    data = encode(state)
    if len(data) > MAX_BYTES:
        raise HeadscopeError(
            "That file would be over 1 MB, too large to open. Shorten the text, or the one that "
            "Evidence searches."
        )
    write_whole(path, data)


def check_replaceable(path: Path) -> None:
    """Where nobody can be asked, a file is replaced only if it is ours, or empty."""
    if os.path.isfile(path) and path.stat().st_size:  # noqa: PTH113 (pathlib's can raise)
        try:
            ours = _is_marked(read_text(path))
        except HeadscopeError:
            ours = False
        if not ours:
            raise HeadscopeError(
                f"{path} is not a headscope file, and is left as it is. Save under another name."
            )


def read_file(path: Path) -> State | str:
    """The State in a saved file, or the text of any other file."""
    text = read_text(path)
    if path.suffix.lower() in (SUFFIX, ".json") or _is_marked(text):
        state = decode(text, path.name)
        model, folder = state.model, path.absolute().parent
        tokenizer = model.tokenizer and _found_beside(model.tokenizer, folder)
        model = replace(model, source=_found_beside(model.source, folder), tokenizer=tokenizer)
        return replace(state, model=model)
    check_text(text)
    return text


def opened(content: State | str, state: State) -> State:
    """What `state` becomes. Marks in the old text mean nothing in a new one."""
    if isinstance(content, State):
        return content
    question = replace(state.question, position=None)
    unmarked = replace(state, kept=(), pinned=None, second=None, question=question)
    return replace(unmarked, text=content, side=Side.A)


def _from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    """“Which heads matter” held the question and a second sentence, and read at the pin."""
    effects = dict(codec.items(values.get("effects", {})))
    other = effects.pop("donor", "")
    question = {name: effects.pop(name) for name in ("target", "rival") if name in effects}
    question["average"] = other != "" and not question.get("rival")
    question["position"] = values.get("pinned")
    return values | {
        "effects": effects,
        "question": question,
        "other": None if other == "" else other,
    }


def _is_marked(text: str) -> bool:
    return text.lstrip().startswith("{") and bool(MARK.search(text))


def _found_beside(source: str, folder: Path) -> str:
    """A model that is gone from its path may have moved with the file, even to another system."""
    path = PureWindowsPath(source)  # which reads both kinds of slash
    if not path.root or os.path.exists(source):  # noqa: PTH110 (pathlib's can raise)
        return source
    parts = path.parts[1:][-32:]
    places = (str(folder.joinpath(*parts[n:])) for n in range(len(parts)))
    return next(filter(os.path.exists, places), source)
