"""Downloads from the hub. They run in a child process, so they can be stopped at any moment."""

import json
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading import leftovers
from headscope.models.loading.catalog import Repo
from headscope.models.work import Progress, Work

OPTIONAL = "?"  # in front of the name of a file that may not be there
HEARTBEAT = 0.05  # seconds between chances to cancel


def list_files(repo: Repo) -> Work[list[str]]:
    names: list[str] = yield from _fetch(repo, [])
    return names


def download(repo: Repo, names: list[str]) -> Work[Path]:
    """Bring files into the hub's cache, and give the folder that they are in."""
    return Path((yield from _fetch(repo, names)))


def _fetch(repo: Repo, names: list[str]) -> Work[Any]:
    # -P keeps the working folder, with whatever the user named their files, off the import path.
    command = [sys.executable, "-P", "-m", "headscope.models.loading.fetch", *repo, *names]
    child = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(child.stdout, messages), daemon=True).start()
    progress, name = Progress("Contacting the hub"), ""
    try:
        while True:
            yield progress
            try:
                message = messages.get(timeout=HEARTBEAT)
            except queue.Empty:
                continue
            match message:
                case {"result": result}:
                    return result
                case {"error": error}:
                    raise HeadscopeError(error)
                case {"file": name}:
                    progress = Progress(f"Downloading {name}")
                case {"done": done, "total": total} if total:
                    amount = f"{size_text(done)} of {size_text(total)}"
                    progress = Progress(f"Downloading {name}, {amount}", done / total)
    finally:
        assert child.stdin
        child.stdin.close()  # this ends the child, as the death of this process would
        try:
            child.wait(timeout=1)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        leftovers.clear()


def _listen(lines: IO[bytes], messages: queue.SimpleQueue[dict[str, Any]]) -> None:
    with lines:
        for line in lines:
            if line.startswith(b"{") and line.endswith(b"\n"):
                messages.put(json.loads(line))
    messages.put({"error": "The download stopped unexpectedly. Retry it."})
