"""The settings that determine a training run. Imports no torch."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, is_integer

PREFIX = "tiny:"
RANGES = {"layers": range(1, 5), "heads": range(1, 9), "width": range(1, 33), "seed": range(2**31)}


class TinyTask(StrEnum):
    """What a tiny model is to learn. Users know it as the task."""

    ARTICLE = "article"
    COPY = "copy"


@dataclass(frozen=True)
class Recipe:
    """The task, the sizes and the seed of a tiny model's training run."""

    task: TinyTask
    layers: int
    heads: int
    width: int  # of a query and a key
    seed: int

    @classmethod
    def of(
        cls,
        task: str,
        layers: int | None = None,
        heads: int = 2,
        width: int | None = None,
        seed: int = 0,
    ) -> Self:
        """Checks a caller's settings, and fills in the task's default sizes."""
        if not isinstance(task, str) or task not in tuple(TinyTask):
            raise HeadscopeError(
                "{task} is not a task. Use one of: {names}.",
                task=brief(task),
                names=", ".join(TinyTask),
            )
        if layers is None:
            layers = 2 if task == TinyTask.COPY else 1
        if width is None:
            width = 16 if task == TinyTask.COPY else 4
        settings = {"layers": layers, "heads": heads, "width": width, "seed": seed}
        for name, value in settings.items():
            allowed = RANGES[name]
            if not is_integer(value) or int(value) not in allowed:
                raise HeadscopeError(
                    "{name} must be from {first} to {last:,}, not {value}.",
                    name=name,
                    first=allowed[0],
                    last=allowed[-1],
                    value=brief(value),
                )
        return cls(TinyTask(task), int(layers), int(heads), int(width), int(seed))

    @classmethod
    def named(cls, source: str) -> Self | None:
        """The recipe that a model's source names, such as `tiny:copy,layers=1`, if it is one."""
        if not source.startswith(PREFIX):
            return None
        task, *options = source.removeprefix(PREFIX).split(",")
        pattern = rf"({'|'.join(RANGES)})=([0-9]{{1,10}})"
        matches = [re.fullmatch(pattern, option) for option in options]
        if not all(matches):
            raise HeadscopeError(
                "{source} is no recipe. Write {example}.",
                source=brief(source),
                example=cls.of("copy").source,
            )
        return cls.of(task, **{match[1]: int(match[2]) for match in matches if match})

    @property
    def source(self) -> str:
        options = [f"{name}={getattr(self, name)}" for name in RANGES]
        return ",".join([PREFIX + self.task, *options])

    @property
    def title(self) -> str:
        if self.task is TinyTask.COPY:
            return Message("Tiny copy model")
        return Message("Tiny article model")
