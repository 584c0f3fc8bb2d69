"""The child process that talks to the hub. It reports in lines of JSON.

python -m headscope.models.loading.fetch REPO REVISION           lists the files
python -m headscope.models.loading.fetch REPO REVISION FILE...   downloads them into the cache

It ends when its input is closed.
"""

import errno
import json
import logging
import os
import re
import shutil
import sys
import sysconfig
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from huggingface_hub import HfApi, constants, errors, get_token, hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

from headscope.language import Message
from headscope.models.errors import first_line
from headscope.models.loading import leftovers, resuming
from headscope.models.loading.hub import OPTIONAL

T = TypeVar("T")

CHUNK_SIZE = 16_384  # bytes; progress comes once a chunk, and a download with none is given up
REPORT_EVERY = 0.05  # seconds
# This environment variable names the one mirror that may be sent the user's token.
TRUSTED_MIRROR_VARIABLE = "HEADSCOPE_TRUSTED_MIRROR"


class TokenWithheldError(Exception):
    """Raised when a mirror refuses a model, and the user has not allowed it to have their token."""


def send(**message: object) -> None:
    """Sends a line to the parent. A sentence goes as its template and values, to be translated."""
    payload = {
        name: [value.template, value.values] if isinstance(value, Message) else value
        for name, value in message.items()
    }
    print(json.dumps(payload), flush=True)


class Counter(tqdm):
    """A progress bar that draws nothing and reports its bytes.

    Over Xet, bytes arrive and are written at different times. Having `update_transfer` gets
    both counts sent to one bar, which reports the one that is ahead.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]
        self._bytes_written = options.get("initial") or 0
        self._total = options.get("total")
        self._bytes_received: float = 0
        self._last_report_time = -REPORT_EVERY

    def update(self, n: float | None = 1) -> None:
        self._bytes_written += n or 0
        self._report()

    def update_transfer(self, n: float | None = 1) -> None:
        self._bytes_received += n or 0
        self._report()

    def set_transfer_postfix_str(self, *_: object, **__: object) -> None:
        pass

    def _report(self) -> None:
        done = max(self._bytes_written, self._bytes_received)
        is_complete = done >= (self._total or 0) > 0
        if is_complete or time.monotonic() - self._last_report_time >= REPORT_EVERY:
            self._last_report_time = time.monotonic()
            send(done=min(done, self._total or done), total=self._total)


class RetryReporter(logging.Handler):
    """Reports why the hub's library is waiting to try again, which it only logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if re.match("HTTP Error 429|Rate limited", record.getMessage()):
            send(trouble=rate_limit_message())


def rate_limit_message() -> str:
    return Message(
        "The hub is limiting requests from your address. Wait a few minutes, or log in with "
        "`{command}`.",
        command=login_command(),
    )


def login_command() -> str:
    """Returns how to log in. The command is often only in headscope's own environment."""
    bundled = shutil.which("hf", path=sysconfig.get_path("scripts"))
    if shutil.which("hf") or not bundled:
        command = "hf"
    elif " " in bundled:
        command = f'"{bundled}"'
    else:
        command = bundled
    return f"{command} auth login"


def explain(repo: str, error: BaseException) -> str:
    """Returns a message that says why a download failed, and what to do about it."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    error_numbers = {cause.errno for cause in causes if isinstance(cause, OSError)}
    statuses = {
        cause.response.status_code for cause in causes if isinstance(cause, errors.HfHubHTTPError)
    }
    cache = constants.HF_HUB_CACHE
    if caused_by(TokenWithheldError):
        return Message(
            "The mirror does not give {repo} without a login, or has no such model. Your token was "
            "not sent to it. To allow that, set {setting}={mirror} and start again.",
            repo=repo,
            setting=TRUSTED_MIRROR_VARIABLE,
            mirror=constants.ENDPOINT,
        )
    if caused_by(errors.GatedRepoError):  # it is a kind of RepositoryNotFoundError
        return Message(
            "{repo} is gated. Accept its terms on huggingface.co, then log in with `{command}`.",
            repo=repo,
            command=login_command(),
        )
    if 429 in statuses:
        return rate_limit_message()
    if 401 in statuses and any(
        re.search("Invalid (cred|user token)|expired", str(cause)) for cause in causes
    ):
        return Message(
            "The hub refuses your token. Unset HF_TOKEN, or log in with `{command}` again.",
            command=login_command(),
        )
    if caused_by(errors.RevisionNotFoundError):
        return Message(
            "{repo} has no such revision. Its page on huggingface.co lists those that it has.",
            repo=repo,
        )
    if 401 in statuses or caused_by(errors.RepositoryNotFoundError, errors.HFValidationError):
        return Message(
            "No file, folder or public hub model is called {repo}. Check the spelling. If it is "
            "private, log in with `{command}`.",
            repo=repo,
            command=login_command(),
        )
    if caused_by(errors.RemoteEntryNotFoundError):
        return Message("A file of {repo} is missing from the hub. Choose another model.", repo=repo)
    if caused_by(errors.OfflineModeIsEnabled):
        return Message(
            "{repo} is not downloaded, and HF_HUB_OFFLINE is set. Unset it and retry.", repo=repo
        )
    # Xet's errors come from Rust, with the cause only in their text.
    is_disk_full = any(
        re.search("No space left|not enough space|quota exceeded", str(cause)) for cause in causes
    )
    if is_disk_full or error_numbers & {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
        return Message(
            "The disk is full, so {repo} cannot be saved. Make room in {cache} and retry.",
            repo=repo,
            cache=cache,
        )
    if error_numbers & {errno.EACCES, errno.EROFS, errno.ENOTDIR}:
        return Message(
            "{cache} cannot be written to. Set HF_HOME to a folder that can, and retry.",
            cache=cache,
        )
    if any("Timeout" in type(cause).__name__ for cause in causes):
        return Message(
            "The download of {repo} stalled. Check the connection and retry. If huggingface.co is "
            "blocked where you are, set HF_ENDPOINT to a mirror.",
            repo=repo,
        )
    reason = first_line(error)
    return Message(
        "{repo} could not be downloaded ({reason}). Check the connection and retry. If "
        "huggingface.co is blocked where you are, set HF_ENDPOINT to a mirror.",
        repo=repo,
        reason=reason,
    )


def _audit_hook(event: str, details: tuple[Any, ...]) -> None:
    """Records the partial files that the library opens, and reports if it starts to use Xet."""
    if event == "import" and details[0] == "hf_xet":
        send(xet=True)
    if event == "open" and str(details[0]).endswith(leftovers.PARTIAL_SUFFIX):
        leftovers.record(str(details[0]))


def _take_stdin() -> int:
    """Moves stdin to a descriptor of its own. On Windows, a DLL's loading can wait for its read."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    leftovers.clear(include_own=True)
    os._exit(1)  # the download may be deep in a library that no exception reaches


def _request_with_token_policy(request: Callable[..., T]) -> T:
    """Makes a request. A mirror gets the token only if it asks for one, and the user trusts it."""
    if urlsplit(constants.ENDPOINT).hostname == "huggingface.co":
        return request()
    try:
        return request(token=False)
    except errors.RepositoryNotFoundError as error:  # a gated or private model gives this
        if not get_token():
            raise
        if os.environ.get(TRUSTED_MIRROR_VARIABLE, "").rstrip("/") != constants.ENDPOINT:
            raise TokenWithheldError from error
    return request(token=True)


def main(repo: str, revision: str, *names: str) -> None:
    sys.addaudithook(_audit_hook)
    constants.DOWNLOAD_CHUNK_SIZE = CHUNK_SIZE
    resuming.install()
    logger = logging.getLogger("huggingface_hub")
    logger.setLevel(logging.WARNING)
    logger.addHandler(RetryReporter())
    threading.Thread(target=_exit_with_parent, args=(_take_stdin(),), daemon=True).start()
    try:
        if not names:
            list_files = partial(HfApi().list_repo_files, repo, revision=revision)
            send(result=_request_with_token_policy(list_files))
            return
        download = partial(hf_hub_download, repo, revision=revision, tqdm_class=Counter)
        for name in names:
            file_name = name.removeprefix(OPTIONAL)
            send(file=file_name)
            try:
                folder = Path(_request_with_token_policy(partial(download, file_name))).parent
            except errors.RemoteEntryNotFoundError:
                if not name.startswith(OPTIONAL):
                    raise
        send(result=str(folder))
    except Exception as error:
        send(error=explain(repo, error))


if __name__ == "__main__":
    main(*sys.argv[1:])
