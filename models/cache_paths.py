"""The cache folders, which hold only what can be recreated."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("HEADSCOPE_CACHE") or user_cache_path("headscope"))


def shown_folder() -> Path:
    """Returns the folder where `show` saves a model for its window to open."""
    return cache_folder() / "shown"


def is_shown_copy(source: str) -> bool:
    return Path(source).is_relative_to(shown_folder().absolute())
