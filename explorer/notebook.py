"""Opening the window from a script or a notebook.

It runs in a process of its own. A window inside a kernel would freeze with it, and could kill it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from headscope.explorer import system
from headscope.explorer.document.state import State
from headscope.models.cache_paths import shown_folder
from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats import native
from headscope.models.limits import check_text
from headscope.models.loading import catalog
from headscope.models.loading.load import Source, load
from headscope.models.loading.scripts import IN_MEMORY
from headscope.models.runs.model import Model
from headscope.models.runs.web import HtmlPage
from headscope.models.watched.network import WatchedNetwork

KEPT = 3  # copies of models, which a window may reload or come back to
# A line of arguments comes through a pipe, since a text may be longer than a command line. A module
# that needs its own code follows it there, with the folders that it imports from.
CHILD_SCRIPT = """
import json, sys, headscope.explorer.cli as cli, headscope.models.loading.scripts as scripts
arguments, source, folders = json.loads(sys.stdin.buffer.readline())
if pickled := sys.stdin.buffer.read():
    scripts.keep_in_memory(source, pickled)
    sys.path += folders
sys.exit(cli.main(arguments))
"""

_windows: list[subprocess.Popen[bytes]] = []


def show(model: Model | Source, text: str | None = None) -> HtmlPage | None:
    """Open the window on anything that `load` takes or gives, and return at once.

    With no display it gives a page of the text's attention, which a notebook shows.
    """
    check_text("" if text is None else text)
    if obstacle := system.qt_start_problem():
        print(f"headscope: {obstacle.split('. ')[0]}, so here is a page.", file=sys.stderr)
        loaded = model if isinstance(model, Model) else load(model)
        return loaded.run(State().text if text is None else text).page()
    if isinstance(model, str | os.PathLike):
        source = catalog.full_name(model if isinstance(model, str) else str(Path(model).absolute()))
        handover = _Handover(source)
    else:
        handover = _handed_over(model if isinstance(model, Model) else load(model))
    window = subprocess.Popen(
        [sys.executable, "-P", "-c", CHILD_SCRIPT],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        # These two keep it open when the kernel is interrupted, on POSIX and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert window.stdin
    arguments = [f"--model={handover.source}", *handover.flags]
    if text is not None:
        arguments += ["--", text]
    with window.stdin as pipe:
        folders = [str(Path(folder).absolute()) for folder in sys.path]
        pipe.write(json.dumps([arguments, handover.source, folders]).encode() + b"\n")
        pipe.write(handover.pickled)
    still_open = [process for process in _windows if process.poll() is None]
    _windows[:] = [*still_open, window]
    return None


class _Handover(NamedTuple):
    """How the window is to get a model."""

    source: str
    flags: Sequence[str] = ()
    pickled: bytes = b""


def _handed_over(model: Model) -> _Handover:
    if model.metadata.built_as:
        return _Handover(model.metadata.built_as)
    if not isinstance(model.network, WatchedNetwork):
        return _Handover(_in_new_folder(model, partial(native.write, model)))
    try:
        pickled = cloudpickle.dumps(model.network.callee.module)
    except Exception as error:  # any attribute may refuse, in its own way
        raise HeadscopeError(
            "The module cannot be sent to the window ({reason}). Build it in a script, and give "
            "show the source file.py:name.",
            reason=first_line(error),
        ) from error
    flags = [f"--tokenizer={_in_new_folder(model, model.tokenizer.save)}"]
    if model.config.start_id is not None:
        flags.append(f"--start-id={model.config.start_id}")
    return _Handover(IN_MEMORY + model.metadata.title, flags, pickled)


def _in_new_folder(model: Model, write: Callable[[Path], None]) -> str:
    """Writes some of a model to a folder of the cache, and returns that."""
    root = shown_folder()
    try:
        root.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            newest_first = sorted(root.iterdir(), key=lambda path: -path.stat().st_mtime)
            for old in newest_first[KEPT - 1 :]:  # this leaves room for the new copy
                shutil.rmtree(old)
        name = "".join(
            char if char.isalnum() or char in " -" else "_" for char in model.metadata.title
        )
        folder = Path(tempfile.mkdtemp(dir=root), name[:60])
        folder.mkdir()
        write(folder)
    except Exception as error:  # safetensors raises its own error type for a full disk
        raise HeadscopeError(
            "The model could not be written to {root} ({reason}). Make room there, or set "
            "HEADSCOPE_CACHE.",
            root=root,
            reason=first_line(error),
        ) from error
    return str(folder)
