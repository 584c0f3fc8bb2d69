"""One text under one set of masks: its traces, and what has been worked out from them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from headscope.models.runs.trace import Trace
from headscope.models.work import Work

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Scene:
    trace: Trace  # with the masks
    plain: Trace  # without; the same trace if there are none
    _kept: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def keep(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """The last thing made under this name, if its key is the same. Panels skip those."""
        if not self._has(name, key):
            self._kept[name] = key, make()
        made: T = self._kept[name][1]
        return made

    def keep_steps(self, name: str, key: Hashable, make: Callable[[], Work[T]]) -> Work[T]:
        if not self._has(name, key):
            self._kept[name] = key, (yield from make())
        made: T = self._kept[name][1]
        return made

    def _has(self, name: str, key: Hashable) -> bool:
        return name in self._kept and self._kept[name][0] == key
