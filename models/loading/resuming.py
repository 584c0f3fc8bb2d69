"""Makes huggingface_hub resume an interrupted download, which by itself it starts again.

It gives each partial file a random name and deletes it on failure. So its one function that writes
a file over HTTP is wrapped, to write to a fixed name. The library's lock covers that file too.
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
    temp_path = Path(temp_file.name)
    etag = temp_path.name.partition(".")[0]
    resumable_path = temp_path.with_name(etag + SUFFIX)
    with resumable_path.open("ab") as file:
        resume_size = file.tell()
        if resume_size > (options.get("expected_size") or 0):
            file.truncate(0)
            resume_size = file.seek(0)
        _http_get(url, file, resume_size=resume_size, **options)
    if resume_size and not _matches_etag(resumable_path, etag):
        resumable_path.unlink()
        _http_get(url, temp_file, **options)
        return
    temp_file.close()  # Windows cannot replace an open file
    resumable_path.replace(temp_path)


def _matches_etag(path: Path, etag: str) -> bool:
    """Checks a file against its ETag: the SHA-256 of weights, or git's hash of a small file."""
    git_blob_hash = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256" if len(etag) == 64 else lambda: git_blob_hash)
    return digest.hexdigest() == etag
