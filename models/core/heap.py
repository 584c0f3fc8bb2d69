"""Giving freed memory back to the system."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """Makes glibc give back the holes that scratch arrays leave between long-lived arrays.

    They come to hundreds of megabytes. Other allocators need no such help.
    """
    if _trim:
        _trim(0)
