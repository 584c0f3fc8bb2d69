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
from contextlib import suppress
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

CHUNK = 16_384  # bytes; progress comes once a chunk, and a download with none is given up
REPORT_EVERY = 0.05  # seconds
TRUSTED = "HEADSCOPE_TRUSTED_MIRROR"  # names the one mirror that may be sent the user's token


class TokenWithheldError(Exception):
    """Raised when a mirror refuses a model, and the user has not allowed it to have their token."""


def say(**message: object) -> None:
    """Sends a line to the parent. A sentence goes as its template and values, to be translated."""
    sent = {
        name: [x.template, x.values] if isinstance(x, Message) else x for name, x in message.items()
    }
    print(json.dumps(sent), flush=True)


class Counter(tqdm):
    """A progress bar that draws nothing and reports its bytes.

    Over Xet, bytes arrive and are written at different times. Having `update_transfer` gets
    both counts sent to one bar, which reports the one that is ahead.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]
        self._done = options.get("initial") or 0
        self._total = options.get("total")
        self._arrived: float = 0
        self._reported = -REPORT_EVERY

    def update(self, n: float | None = 1) -> None:
        self._done += n or 0
        self._report()

    def update_transfer(self, n: float | None = 1) -> None:
        self._arrived += n or 0
        self._report()

    def set_transfer_postfix_str(self, *_: object, **__: object) -> None:
        pass

    def _report(self) -> None:
        done = max(self._done, self._arrived)
        if done >= (self._total or 0) > 0 or time.monotonic() - self._reported >= REPORT_EVERY:
            self._reported = time.monotonic()
            say(done=min(done, self._total or done), total=self._total)


class Retries(logging.Handler):
    """Reports why the hub's library is waiting to try again, which it only logs."""

    def emit(self, record: logging.LogRecord) -> None:
        if re.match("HTTP Error 429|Rate limited", record.getMessage()):
            say(trouble=limited())


def limited() -> str:
    return Message(
        "The hub is limiting requests from your address. Wait a few minutes, or log in with "
        "`{command}`.",
        command=log_in(),
    )


def log_in() -> str:
    """Returns how to log in. The command is often only in headscope's own environment."""
    own = shutil.which("hf", path=sysconfig.get_path("scripts"))
    command = "hf" if shutil.which("hf") or not own else f'"{own}"' if " " in own else own
    return f"{command} auth login"


def explain(repo: str, error: BaseException) -> str:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)

    def among(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    codes = {cause.errno for cause in causes if isinstance(cause, OSError)}
    statuses = {x.response.status_code for x in causes if isinstance(x, errors.HfHubHTTPError)}
    cache = constants.HF_HUB_CACHE
    if among(TokenWithheldError):
        return Message(
            "The mirror does not give {repo} without a login, or has no such model. Your token was "
            "not sent to it. To allow that, set {setting}={mirror} and start again.",
            repo=repo,
            setting=TRUSTED,
            mirror=constants.ENDPOINT,
        )
    if among(errors.GatedRepoError):  # it is a kind of RepositoryNotFoundError
        return Message(
            "{repo} is gated. Accept its terms on huggingface.co, then log in with `{command}`.",
            repo=repo,
            command=log_in(),
        )
    if 429 in statuses:
        return limited()
    if 401 in statuses and any(
        re.search("Invalid (cred|user token)|expired", str(x)) for x in causes
    ):
        return Message(
            "The hub refuses your token. Unset HF_TOKEN, or log in with `{command}` again.",
            command=log_in(),
        )
    if among(errors.RevisionNotFoundError):
        return Message(
            "{repo} has no such revision. Its page on huggingface.co lists those that it has.",
            repo=repo,
        )
    if 401 in statuses or among(errors.RepositoryNotFoundError, errors.HFValidationError):
        return Message(
            "No file, folder or public hub model is called {repo}. Check the spelling. If it is "
            "private, log in with `{command}`.",
            repo=repo,
            command=log_in(),
        )
    if among(errors.RemoteEntryNotFoundError):
        return Message("A file of {repo} is missing from the hub. Choose another model.", repo=repo)
    if among(errors.OfflineModeIsEnabled):
        return Message(
            "{repo} is not downloaded, and HF_HUB_OFFLINE is set. Unset it and retry.", repo=repo
        )
    # Xet's errors come from Rust, with the cause only in their words.
    is_full = any(
        re.search("No space left|not enough space|quota exceeded", str(x)) for x in causes
    )
    if is_full or codes & {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
        return Message(
            "The disk is full, so {repo} cannot be saved. Make room in {cache} and retry.",
            repo=repo,
            cache=cache,
        )
    if codes & {errno.EACCES, errno.EROFS, errno.ENOTDIR}:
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
    why = first_line(error)
    return Message(
        "{repo} could not be downloaded ({reason}). Check the connection and retry. If "
        "huggingface.co is blocked where you are, set HF_ENDPOINT to a mirror.",
        repo=repo,
        reason=why,
    )


def _watch(event: str, details: tuple[Any, ...]) -> None:
    """Notes the partial files that the library makes, and whether it turns to Xet."""
    if event == "import" and details[0] == "hf_xet":
        say(xet=True)
    if event == "open" and str(details[0]).endswith(leftovers.PARTIAL):
        leftovers.note(str(details[0]))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    leftovers.clear(own=True)
    os._exit(1)  # the download may be deep in a library that no exception reaches


def _with_token_if_due(request: Callable[..., T]) -> T:
    """Makes a request. A mirror gets the token only if it asks for one, and the user trusts it."""
    if urlsplit(constants.ENDPOINT).hostname == "huggingface.co":
        return request()
    try:
        return request(token=False)
    except errors.RepositoryNotFoundError as error:  # a gated or private model gives this
        if not get_token():
            raise
        if os.environ.get(TRUSTED, "").rstrip("/") != constants.ENDPOINT:
            raise TokenWithheldError from error
    return request(token=True)


def main(repo: str, revision: str, *names: str) -> None:
    sys.addaudithook(_watch)
    constants.DOWNLOAD_CHUNK_SIZE = CHUNK
    resuming.install()
    logger = logging.getLogger("huggingface_hub")
    logger.setLevel(logging.WARNING)
    logger.addHandler(Retries())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        if not names:
            say(
                result=_with_token_if_due(partial(HfApi().list_repo_files, repo, revision=revision))
            )
            return
        download = partial(hf_hub_download, repo, revision=revision, tqdm_class=Counter)
        for name in names:
            say(file=name.removeprefix(OPTIONAL))
            with suppress(*[errors.RemoteEntryNotFoundError] * name.startswith(OPTIONAL)):
                folder = Path(
                    _with_token_if_due(partial(download, name.removeprefix(OPTIONAL)))
                ).parent
        say(result=str(folder))
    except Exception as error:
        say(error=explain(repo, error))


if __name__ == "__main__":
    main(*sys.argv[1:])
