"""Measurements kept on disk by the parameters' fingerprint. Any fault in it costs only time."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import uuid4

from torch import Tensor

from headscope.models.core.parameters import tensors_in
from headscope.models.core.transformer import Transformer
from headscope.models.places import cache_folder
from headscope.models.rules.passages import cut_passages, reference_text
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, Work

HASHED_AT_ONCE = 4_000_000  # numbers


class Cache:
    def __init__(self, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self._transformer, self._tokenizer = transformer, tokenizer
        self._fingerprint = ""

    @cached_property
    def passages(self) -> Tensor:
        return cut_passages(reference_text(), self._tokenizer, self._transformer.config)

    def kept(self, name: str, measure: Callable[[], Work[Any]]) -> Work[Any]:
        """What `measure` gives, as plain JSON values. A new method needs a new `name`."""
        self._fingerprint = self._fingerprint or (yield from self._hash())
        path = cache_folder() / f"{self._fingerprint}-{name}.json"
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            saved = json.loads(path.read_bytes())
            if saved["checksum"] == _checksum(saved["content"]):
                return saved["content"]
        content = yield from measure()
        partial = path.with_suffix(f".{uuid4().hex}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_text(json.dumps({"checksum": _checksum(content), "content": content}))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        return content

    def _hash(self) -> Work[str]:
        """Of every number: a fine-tuned model may differ from its parent in very few."""
        config = self._transformer.config
        digest = hashlib.sha256(repr((config, self.passages.tolist())).encode())
        for tensor in tensors_in(self._transformer.parameters):
            for part in tensor.flatten().split(HASHED_AT_ONCE):
                digest.update(part.cpu().numpy().data)
                yield Progress("Looking for earlier measurements")
        return digest.hexdigest()[:32]


def _checksum(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
