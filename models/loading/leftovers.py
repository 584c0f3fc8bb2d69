"""Records the partial files of headscope's downloads, so that a killed one's can be deleted.

Other programs use the hub's cache too, and their partial files are left alone.
"""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from headscope.models.cache_paths import cache_folder

PARTIAL_SUFFIX = ".incomplete"


def record(path: str) -> None:
    """Adds a partial file to this process's ledger."""
    with suppress(OSError):
        folder = cache_folder() / "downloads"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / str(os.getpid())).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{path}\n")


def is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def clear(*, include_own: bool = False) -> None:
    """Deletes the partial files of finished processes and, with `include_own`, of this one."""
    for ledger in (cache_folder() / "downloads").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            pid = int(ledger.name)
            if (include_own and pid == os.getpid()) or not is_running(pid):
                for path in ledger.read_text(encoding="utf-8").splitlines():
                    if path.endswith(PARTIAL_SUFFIX):
                        Path(path).unlink(missing_ok=True)
                ledger.unlink()
