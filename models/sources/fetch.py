"""The child process that talks to the hub. It reports in lines of JSON.

python -m headscope.models.sources.fetch REPO           lists the files
python -m headscope.models.sources.fetch REPO FILE...   downloads them into the hub's cache
"""

import errno
import json
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, errors, hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

from headscope.models.errors import first_line


def say(**message: object) -> None:
    print(json.dumps(message), flush=True)


class Counter(tqdm):
    """A progress bar that draws nothing and reports its bytes."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]
        self._done, self._total = options.get("initial") or 0, options.get("total")

    def update(self, n: float | None = 1) -> None:
        self._done += n or 0
        say(done=self._done, total=self._total)


def explain(repo: str, error: BaseException) -> str:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)

    def among(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    codes = {cause.errno for cause in causes if isinstance(cause, OSError)}
    cache = constants.HF_HUB_CACHE
    if among(errors.GatedRepoError):  # it is a kind of RepositoryNotFoundError
        return f"{repo} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    if among(errors.RepositoryNotFoundError, errors.HFValidationError):
        return f"No file, folder or hub model is called {repo}. Check the spelling."
    if among(errors.RemoteEntryNotFoundError):
        return f"A file of {repo} is missing from the hub. Choose another model."
    if among(errors.OfflineModeIsEnabled):
        return f"{repo} is not downloaded, and HF_HUB_OFFLINE is set. Unset it and retry."
    if codes & {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
        return f"The disk is full, so {repo} cannot be saved. Make room in {cache} and retry."
    if codes & {errno.EACCES, errno.EROFS, errno.ENOTDIR}:
        return f"{cache} cannot be written to. Set HF_HOME to a folder that can, and retry."
    if any("Timeout" in type(cause).__name__ for cause in causes):
        return f"The download of {repo} stalled. Check the connection and retry."
    return f"{repo} could not be downloaded ({first_line(error)}). Check the connection and retry."


def main(repo: str, *names: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # lets the hub tidy its partial file
    try:
        if not names:
            say(result=HfApi().list_repo_files(repo))
            return
        download = partial(hf_hub_download, repo, tqdm_class=Counter)
        for name in names:
            say(file=name)
            folder = Path(download(name)).parent
        say(result=str(folder))
    except Exception as error:
        say(error=explain(repo, error))


if __name__ == "__main__":
    main(*sys.argv[1:])
