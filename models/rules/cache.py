"""A disk cache of measurements, by the weights' fingerprint. A fault in it costs only time.

The measurements of the menu's models ship with headscope: see `scripts/ship_measurements.py`.
"""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from headscope.language import Message
from headscope.models.cache_paths import cache_folder
from headscope.models.core.network import Network
from headscope.models.rules.passages import Reference
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, ResumableWork, Work

HASH_CHUNK_SIZE = 4_000_000  # numbers
BOUND = 100_000_000  # past this size, the least recently used files are deleted
READ_ERRORS = OSError, ValueError, LookupError, TypeError, RecursionError, EOFError, zlib.error
OURS = "[0-9a-f]" * 32 + "-*.json"
SHIPPED = Path(__file__).with_name("shipped")
PROGRESS_TEXT = Message("Looking for earlier measurements")


class MeasurementCache:
    """A disk cache of one model's measurements on the reference text."""

    def __init__(self, network: Network, tokenizer: Tokenizer) -> None:
        reference = Reference(tokenizer, network.config)
        self.reference = reference
        self._fingerprint = ResumableWork(lambda: _fingerprint_work(network, tokenizer, reference))

    def cached(
        self,
        name: str,
        measure: Callable[[], Work[Any]],
        seconds: Callable[[], float] | None = None,
    ) -> Work[Any]:
        """Returns `measure`'s result as JSON values, cached on disk. A new method needs a new name.

        If it has to measure, it first says how many `seconds` that will take.
        """
        if (content := (yield from self.stored(name))) is not None:
            return content
        path = yield from self._path(name)
        if seconds:
            yield Progress(PROGRESS_TEXT, seconds=seconds())
        content = yield from measure()
        with suppress(OSError):
            _write_atomically(path, json.dumps({"checksum": checksum(content), "content": content}))
            _prune(path.parent)
        return content

    def stored(self, name: str) -> Work[Any]:
        """Returns a measurement that is shipped or cached, or else None."""
        path = yield from self._path(name)
        with suppress(*READ_ERRORS):
            return _parse(gzip.decompress((SHIPPED / f"{path.name}.gz").read_bytes()))
        with suppress(*READ_ERRORS):
            content = _parse(path.read_bytes())
            with suppress(OSError):
                os.utime(path)  # marks it as recently used
            return content
        return None

    def _path(self, name: str) -> Work[Path]:
        folder = cache_folder()
        fingerprint = yield from self._fingerprint.work()
        return folder / f"{fingerprint}-{name}.json"


def _parse(data: bytes) -> Any:
    """Returns the content of a cache file, and raises if its checksum is wrong."""
    saved = json.loads(data)
    if saved["checksum"] != checksum(saved["content"]):
        raise ValueError("damaged")
    return saved["content"]


def checksum(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _fingerprint_work(network: Network, tokenizer: Tokenizer, reference: Reference) -> Work[str]:
    """Hashes the config, the reference tokens and all weights: a fine-tune may change very few."""
    reference_ids = [tokenizer.split(text, 0)[0] for text in reference.texts]
    digest = hashlib.sha256(
        json.dumps([network.config.as_saved(), reference_ids], sort_keys=True).encode()
    )
    for tensor in network.tensors():
        for chunk in tensor.flatten().split(HASH_CHUNK_SIZE):
            digest.update(chunk.cpu().float().numpy().data)
            yield Progress(PROGRESS_TEXT)
    return digest.hexdigest()[:32]


def _write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid4().hex}")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """Deletes the least recently used files, until the rest fit in the cache's size."""
    total_bytes = 0
    stats = {path: path.stat() for path in folder.glob(OURS)}
    for path in sorted(stats, key=lambda path: -stats[path].st_mtime):
        total_bytes += stats[path].st_size
        if total_bytes > BOUND:
            path.unlink(missing_ok=True)
