"""Downloads from the hub. They run in a child process, so they can be stopped at any moment."""

import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from headscope.language import Message
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.loading import leftovers
from headscope.models.loading.catalog import Repo
from headscope.models.work import Progress, Work

OPTIONAL = "?"  # in front of the name of a file that may not be there
HEARTBEAT = 0.05  # seconds between chances to cancel
QUIET = 5.0  # seconds with no news, until that is said
SILENT = 45.0  # seconds with no news, until it gives up
MIRROR = Message("If huggingface.co is blocked where you are, set HF_ENDPOINT to a mirror.")


class _XetError(HeadscopeError):
    """Raised when a download over Xet fails, whose servers a mirror or a firewall may not reach."""


def list_files(repo: Repo) -> Work[list[str]]:
    names: list[str] = yield from _fetch(repo, [])
    return names


def download(repo: Repo, names: list[str]) -> Work[Path]:
    """Bring files into the hub's cache, and give the folder that they are in."""
    try:
        return Path((yield from _fetch(repo, names)))
    except _XetError:
        return Path((yield from _fetch(repo, names, HF_HUB_DISABLE_XET="1")))


def _fetch(repo: Repo, names: list[str], **settings: str) -> Work[Any]:
    # -P keeps the working folder, with whatever the user named their files, off the import path.
    command = [sys.executable, "-P", "-m", "headscope.models.loading.fetch", *repo, *names]
    child = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_environment() | settings,
    )
    messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(child.stdout, messages), daemon=True).start()
    progress = Progress(Message("Contacting the hub"))
    name = ""
    failure = HeadscopeError
    silence = 0.0
    trouble = ""
    try:
        while True:
            is_waiting = trouble or silence > QUIET
            yield (
                progress._replace(doing=Message("Waiting for the hub")) if is_waiting else progress
            )
            try:
                message = messages.get(timeout=HEARTBEAT)
            except queue.Empty:
                if (silence := silence + HEARTBEAT) > SILENT:
                    quiet = Message(
                        "The hub has not answered for {seconds:.0f} seconds. {mirror}",
                        seconds=SILENT,
                        mirror=MIRROR,
                    )
                    raise failure(
                        Message(
                            "{repo} was not downloaded. {trouble}",
                            repo=repo.id,
                            trouble=trouble or quiet,
                        )
                    ) from None
                continue
            if "trouble" not in message:
                silence = 0.0
                trouble = ""
            match message:
                case {"result": result}:
                    return result
                case {"error": [template, values]}:
                    raise failure(Message(template, **values))
                case {"xet": True}:
                    failure = _XetError
                case {"trouble": [template, values]}:
                    trouble = Message(template, **values)
                case {"file": name}:
                    progress = Progress(Message("Downloading {name}", name=name))
                case {"done": done, "total": total} if total:
                    part = size_text(done)
                    whole = size_text(total)
                    progress = Progress(
                        Message(
                            "Downloading {name}, {part} of {whole}",
                            name=name,
                            part=part,
                            whole=whole,
                        ),
                        done / total,
                    )
    finally:
        assert child.stdin
        child.stdin.close()  # this ends the child, as the death of this process would
        try:
            child.wait(timeout=1)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        leftovers.clear()


def _environment() -> dict[str, str]:
    """Returns the environment. Desktops write a proxy as socks://, which httpx calls socks5://."""
    return {
        name: value.replace("socks://", "socks5://") if name.lower().endswith("_proxy") else value
        for name, value in os.environ.items()
    }


def _listen(lines: IO[bytes], messages: queue.SimpleQueue[dict[str, Any]]) -> None:
    with lines:
        for line in lines:
            if line.startswith(b"{") and line.endswith(b"\n"):
                messages.put(json.loads(line))
    stopped = Message("The download stopped unexpectedly. Retry it.")
    messages.put({"error": [stopped.template, {}]})
