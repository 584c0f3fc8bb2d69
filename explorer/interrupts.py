"""Ctrl+C, a closed terminal and a plain kill all mean the same: keep the work, and end."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self

SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Interrupts:
    """Holds a signal back until there is something to act on it.

    An exception in the middle of importing Qt or torch may be swallowed, or abort the process.
    """

    def __init__(self) -> None:
        self._before: dict[int, Any] = {}
        self._held: int | None = None
        self._act: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            # An ignored signal stays ignored, as under nohup.
            if signal.getsignal(number) is not signal.SIG_IGN:
                self._before[number] = signal.signal(number, self._heard)
        return self

    def __exit__(self, *_: object) -> None:
        self._held = None
        self.release()

    def connect(self, act: Callable[[], object]) -> None:
        self._act = act
        if self._held is not None:
            act()

    def release(self) -> None:
        """Restores the usual signal handlers, and raises again any signal that was held back."""
        while self._before:
            signal.signal(*self._before.popitem())
        if self._held is not None:
            signal.raise_signal(self._held)

    def _heard(self, number: int, _: object) -> None:
        self._held = number
        if self._act:
            self._act()
