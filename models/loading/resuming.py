"""Makes the hub's library go on with a broken download, which by itself it begins anew.

It gives each partial file a random name and deletes it on failure. So its one function that writes
a file over HTTP is wrapped, to write to a name of ours. The library's lock covers that too.
"""

import hashlib
from pathlib import Path
from typing import Any, BinaryIO

from huggingface_hub import file_download

SUFFIX = ".headscope-part"

_http_get = file_download.http_get


def install() -> None:
    file_download.http_get = _resuming_get


def _resuming_get(url: str, temp_file: BinaryIO, **options: Any) -> None:
    if "resume_size" in options:  # the library is calling itself, to retry
        _http_get(url, temp_file, **options)
        return
    theirs = Path(temp_file.name)
    etag = theirs.name.partition(".")[0]
    ours = theirs.with_name(etag + SUFFIX)
    with ours.open("ab") as file:
        had = file.tell()
        if had > (options.get("expected_size") or 0):
            had = file.seek(file.truncate(0))
        _http_get(url, file, resume_size=had, **options)
    if had and not _has_digest(ours, etag):
        ours.unlink()
        _http_get(url, temp_file, **options)
        return
    temp_file.close()  # Windows cannot replace an open file
    ours.replace(theirs)


def _has_digest(path: Path, etag: str) -> bool:
    """Checks a file against its ETag: the SHA-256 of weights, or git's hash of a small file."""
    as_in_git = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256" if len(etag) == 64 else lambda: as_in_git)
    return digest.hexdigest() == etag
