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
POLL_INTERVAL = 0.05  # seconds between chances to cancel
QUIET = 5.0  # seconds without a message, after which the user is told that it is waiting
SILENT = 45.0  # seconds without a message, after which the download fails
MIRROR_ADVICE = Message("If huggingface.co is blocked where you are, set HF_ENDPOINT to a mirror.")


class _XetError(HeadscopeError):
    """Raised when a download over Xet fails, whose servers a mirror or a firewall may not reach."""


def list_files(repo: Repo) -> Work[list[str]]:
    names: list[str] = yield from _fetch(repo, [])
    return names


def download(repo: Repo, names: list[str]) -> Work[Path]:
    """Downloads files into the hub's cache, and returns the folder that they are in."""
    try:
        return Path((yield from _fetch(repo, names)))
    except _XetError:
        return Path((yield from _fetch(repo, names, HF_HUB_DISABLE_XET="1")))


def _fetch(repo: Repo, names: list[str], **extra_environment: str) -> Work[Any]:
    """Runs fetch.py, yields its progress and returns its result."""
    # -P keeps the working folder, with whatever the user named their files, off the import path.
    command = [sys.executable, "-P", "-m", "headscope.models.loading.fetch", *repo, *names]
    child = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_environment() | extra_environment,
    )
    messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_read_messages, args=(child.stdout, messages), daemon=True).start()
    progress = Progress(Message("Contacting the hub"))
    name = ""
    error_type = HeadscopeError
    silent_seconds = 0.0
    trouble = ""
    try:
        while True:
            if trouble or silent_seconds > QUIET:
                yield progress._replace(doing=Message("Waiting for the hub"))
            else:
                yield progress
            try:
                message = messages.get(timeout=POLL_INTERVAL)
            except queue.Empty:
                silent_seconds += POLL_INTERVAL
                if silent_seconds > SILENT:
                    no_answer = Message(
                        "The hub has not answered for {seconds:.0f} seconds. {mirror}",
                        seconds=SILENT,
                        mirror=MIRROR_ADVICE,
                    )
                    raise error_type(
                        Message(
                            "{repo} was not downloaded. {trouble}",
                            repo=repo.id,
                            trouble=trouble or no_answer,
                        )
                    ) from None
                continue
            if "trouble" not in message:
                silent_seconds = 0.0
                trouble = ""
            match message:
                case {"result": result}:
                    return result
                case {"error": [template, values]}:
                    raise error_type(Message(template, **values))
                case {"xet": True}:
                    error_type = _XetError
                case {"trouble": [template, values]}:
                    trouble = Message(template, **values)
                case {"file": name}:
                    progress = Progress(Message("Downloading {name}", name=name))
                case {"done": done, "total": total} if total:
                    done_text = size_text(done)
                    total_text = size_text(total)
                    progress = Progress(
                        Message(
                            "Downloading {name}, {part} of {whole}",
                            name=name,
                            part=done_text,
                            whole=total_text,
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


def _read_messages(lines: IO[bytes], messages: queue.SimpleQueue[dict[str, Any]]) -> None:
    with lines:
        for line in lines:
            if line.startswith(b"{") and line.endswith(b"\n"):
                messages.put(json.loads(line))
    stopped = Message("The download stopped unexpectedly. Retry it.")
    messages.put({"error": [stopped.template, {}]})
