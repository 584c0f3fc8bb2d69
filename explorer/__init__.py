"""The application. `show` is its one public name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headscope.explorer.notebook import show

__all__ = ["show"]


def __getattr__(name: str) -> object:
    """Imports `show` on first use, because the command must start without torch."""
    if name != "show":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from headscope.explorer.notebook import show

    return show
