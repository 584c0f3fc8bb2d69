"""Controls when glibc returns freed memory to the system. Other allocators need no such help."""

import ctypes
import sys

import numpy as np

LARGEST_REUSED = 30_000_000  # bytes; glibc never reuses blocks of more than 32 MiB

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def reuse_large_blocks() -> None:
    """Makes glibc keep large scratch arrays' memory for the next ones.

    Fresh memory can make unpacking a matrix ten times slower. glibc keeps about twice as much as
    the largest block that has been freed, so this frees a large one, without ever touching it.
    """
    np.empty(LARGEST_REUSED, np.uint8)


def release_freed_memory() -> None:
    """Makes glibc give back the holes that scratch arrays leave between long-lived arrays.

    They come to hundreds of megabytes.
    """
    if _malloc_trim:
        _malloc_trim(0)
