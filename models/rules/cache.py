"""Measurements kept on disk by the parameters' fingerprint. Any fault in it costs only time.

Those of the models in the menu come with headscope: `scripts/ship_measurements.py` makes them.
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
from headscope.models.core.parameters import tensors_in
from headscope.models.core.transformer import Transformer
from headscope.models.places import cache_folder
from headscope.models.rules.passages import Reference
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, ResumableWork, Work

HASHED_AT_ONCE = 4_000_000  # numbers
BOUND = 100_000_000  # bytes, past which the files that were used longest ago go
UNREADABLE = OSError, ValueError, LookupError, TypeError, RecursionError, EOFError, zlib.error
OURS = "[0-9a-f]" * 32 + "-*.json"
SHIPPED = Path(__file__).with_name("shipped")
LOOKING = Message("Looking for earlier measurements")


class MeasurementCache:
    """A disk cache of one model's measurements on the reference text."""

    def __init__(self, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self.reference = reference = Reference(tokenizer, transformer.config)
        self._fingerprint = ResumableWork(lambda: _hash(transformer, tokenizer, reference))

    def cached(
        self,
        name: str,
        measure: Callable[[], Work[Any]],
        seconds: Callable[[], float] | None = None,
    ) -> Work[Any]:
        """Returns `measure`'s result as JSON values, cached on disk. A new method needs a new name.

        If it has to measure, it first says how many `seconds` that will take.
        """
        path = cache_folder() / f"{(yield from self._fingerprint.work())}-{name}.json"
        with suppress(*UNREADABLE):
            return _content(gzip.decompress((SHIPPED / f"{path.name}.gz").read_bytes()))
        with suppress(*UNREADABLE):
            content = _content(path.read_bytes())
            with suppress(OSError):
                os.utime(path)
            return content
        if seconds:
            yield Progress(LOOKING, seconds=seconds())
        content = yield from measure()
        with suppress(OSError):
            _write(path, json.dumps({"checksum": checksum(content), "content": content}))
            _prune(path.parent)
        return content


def _content(data: bytes) -> Any:
    saved = json.loads(data)
    if saved["checksum"] != checksum(saved["content"]):
        raise ValueError("damaged")
    return saved["content"]


def checksum(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _hash(transformer: Transformer, tokenizer: Tokenizer, reference: Reference) -> Work[str]:
    """Hashes the config, the reference tokens and all weights: a fine-tune may change very few."""
    read = [tokenizer.split(text, 0)[0] for text in reference.texts]
    digest = hashlib.sha256(
        json.dumps([transformer.config.as_saved(), read], sort_keys=True).encode()
    )
    for tensor in tensors_in(transformer.parameters):
        for part in tensor.flatten().split(HASHED_AT_ONCE):
            digest.update(part.cpu().float().numpy().data)
            yield Progress(LOOKING)
    return digest.hexdigest()[:32]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{uuid4().hex}")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    total = 0
    files = [(path.stat(), path) for path in folder.glob(OURS)]
    for stat, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if (total := total + stat.st_size) > BOUND:
            path.unlink(missing_ok=True)
