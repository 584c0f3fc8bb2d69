"""Telling one set of weights from another. Saved files hold the result, so it must never change."""

import hashlib
import zlib
from collections.abc import Iterable

import torch
from torch import Tensor


def checksum_of(tensor: Tensor) -> int:
    return zlib.crc32(tensor.cpu().contiguous().view(torch.uint8).numpy().data)


def fingerprint_of(checksums: Iterable[int]) -> str:
    """Hashes tensors' checksums. Names, order and a tied tensor stored twice make no difference."""
    return hashlib.sha256(" ".join(map(str, sorted(set(checksums)))).encode()).hexdigest()[:16]
