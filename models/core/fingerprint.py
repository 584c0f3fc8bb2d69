"""A hash that identifies a set of weights. Saved files hold it, so it must never change."""

import hashlib
import zlib
from collections.abc import Iterable

import torch
from torch import Tensor


def checksum_of(tensor: Tensor) -> int:
    return zlib.crc32(tensor.cpu().contiguous().view(torch.uint8).numpy().data)


def fingerprint_of(checksums: Iterable[int]) -> str:
    """Hashes tensors' checksums. Names, order and a tied tensor stored twice make no difference."""
    joined = " ".join(str(checksum) for checksum in sorted(set(checksums)))
    return hashlib.sha256(joined.encode()).hexdigest()[:16]
