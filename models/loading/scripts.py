"""Models that are the user's own code: a script's, or one that `show` handed to this process.

A script runs only once the user has handed it over, in this process: by a call, a flag or a dialog.
That is never saved, so a file that merely names a script cannot run it. Imports no torch.
"""

import ast
import os
import re
from pathlib import Path
from typing import NamedTuple

from headscope.language import Message
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.errors import HeadscopeError

SUFFIX = ".py"
IN_MEMORY = "memory:"  # begins the source of a module from `show`

_handed_over: set["Script"] = set()
_pickles: dict[str, bytes] = {}  # by source; they come through a pipe, and never from a file


class Script(NamedTuple):
    """A Python file, and the name in it of a module or of a function that returns one."""

    path: Path
    name: str

    @classmethod
    def named(cls, source: str) -> "Script | None":
        """Reads a source of the form `file.py:name`."""
        match = re.fullmatch(r"(.+\.py):(\w+)", source, re.IGNORECASE | re.DOTALL)
        if not match:
            return None
        path = os.path.abspath(os.path.expanduser(match[1]))  # noqa: PTH100, PTH111 (never raise)
        return cls(Path(path), match[2])

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"

    def check_may_run(self) -> None:
        if not os.path.isfile(self.path):  # noqa: PTH113 (pathlib's can raise)
            raise HeadscopeError("There is no script at {path}.", path=self.path)
        if self not in _handed_over:
            raise NeedsError(Setting.CODE, self.refusal)

    @property
    def refusal(self) -> str:
        return Message(
            "This model is made by the program {path}, which runs only if you say so. If you "
            "trust it, you can give it as {script} to --model or --compare-model.",
            path=self.path,
            script=f"{self.path.name}:{self.name}",
        )


def awaiting_consent(source: str) -> Script | None:
    """Returns the script that a source names, if the user has yet to hand it over."""
    script = Script.named(source)
    is_there = script and os.path.isfile(script.path)  # noqa: PTH113 (pathlib's can raise)
    return script if is_there and script not in _handed_over else None


def hand_over(source: str) -> None:
    """Lets a source run, if it is a script. Call it only for what the user has just named."""
    if script := Script.named(source):
        _handed_over.add(script)


def likely_names(path: Path) -> list[str]:
    """Returns a script's variables and its functions of no arguments, the last first.

    The script is only read. If it cannot be, opening it will say why.
    """
    try:
        statements = ast.parse(path.read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return []
    names = []
    for statement in reversed(statements):
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call()):
                names.append(name)
            case ast.FunctionDef(name=name, args=args) if len(args.args) == len(args.defaults):
                names.append(name)
    return sorted(dict.fromkeys(names), key=lambda name: "model" not in name.lower())


def keep_in_memory(source: str, pickled: bytes) -> None:
    _pickles[source] = pickled


def from_memory(source: str) -> bytes:
    if source not in _pickles:
        raise HeadscopeError(
            "{name} was a module in a Python session, which no file can hold. Call show on it "
            "again, or give its script to --model.",
            name=source.removeprefix(IN_MEMORY),
        )
    return _pickles[source]
