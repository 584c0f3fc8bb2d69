"""Ctrl+C, a closed terminal and a plain kill all mean the same: keep the work, and end."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self

NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # no system has all of them
SIGNALS = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]


class Interrupts:
    """Holds a signal back until there is a callback to handle it.

    An exception in the middle of importing Qt or torch may be swallowed, or abort the process.
    """

    def __init__(self) -> None:
        self._previous_handlers: dict[int, Any] = {}
        self._held_signal: int | None = None
        self._callback: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            return self  # only the main thread may set handlers
        for number in SIGNALS:
            # An ignored signal stays ignored, as under nohup.
            if signal.getsignal(number) is not signal.SIG_IGN:
                self._previous_handlers[number] = signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        self._held_signal = None
        self.release()

    def connect(self, callback: Callable[[], object]) -> None:
        self._callback = callback
        if self._held_signal is not None:
            callback()

    def release(self) -> None:
        """Restores the usual signal handlers, and raises again any signal that was held back."""
        while self._previous_handlers:
            number, handler = self._previous_handlers.popitem()
            signal.signal(number, handler)
        if self._held_signal is not None:
            signal.raise_signal(self._held_signal)

    def _on_signal(self, number: int, _: object) -> None:
        self._held_signal = number
        if self._callback:
            self._callback()
