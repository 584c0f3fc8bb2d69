"""Makes the hub's library go on with a broken download, which by itself it begins anew.

It gives each partial file a random name and deletes it on failure. So its one function that writes
a file over HTTP is wrapped, to write to a name of ours. The library's lock covers that too.
"""

import hashlib
import re
from pathlib import Path
from typing import Any, BinaryIO

from huggingface_hub import file_download

SUFFIX = ".headscope-part"
SHA256 = re.compile("[0-9a-f]{64}")

_http_get = file_download.http_get


def install() -> None:
    file_download.http_get = _resuming_get


def _resuming_get(url: str, temp_file: BinaryIO, **options: Any) -> None:
    theirs = Path(temp_file.name)
    if theirs.suffix == SUFFIX:  # the library calls itself to retry
        _http_get(url, temp_file, **options)
        return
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
    """Checks a file against its ETag, which for weights is their SHA-256."""
    with path.open("rb") as file:
        return not SHA256.fullmatch(etag) or hashlib.file_digest(file, "sha256").hexdigest() == etag
