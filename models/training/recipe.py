"""All that decides a training run. Imports no torch."""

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
        if not isinstance(task, str) or task not in tuple(TinyTask):
            raise HeadscopeError(
                "{task} is not a task. Use one of: {names}.",
                task=brief(task),
                names=", ".join(TinyTask),
            )
        usual_layers, usual_width = (2, 16) if task == TinyTask.COPY else (1, 4)
        numbers = (
            usual_layers if layers is None else layers,
            heads,
            usual_width if width is None else width,
            seed,
        )
        for (name, allowed), value in zip(RANGES.items(), numbers, strict=True):
            if not is_integer(value) or int(value) not in allowed:
                raise HeadscopeError(
                    "{name} must be from {first} to {last:,}, not {value}.",
                    name=name,
                    first=allowed[0],
                    last=allowed[-1],
                    value=brief(value),
                )
        return cls(TinyTask(task), *map(int, numbers))

    @classmethod
    def named(cls, source: str) -> Self | None:
        """The recipe that a model's source names, such as `tiny:copy,layers=1`, if it is one."""
        if not source.startswith(PREFIX):
            return None
        task, *rest = source.removeprefix(PREFIX).split(",")
        options = [re.fullmatch(rf"({'|'.join(RANGES)})=([0-9]{{1,10}})", each) for each in rest]
        if not all(options):
            raise HeadscopeError(
                "{source} is no recipe. Write {example}.",
                source=brief(source),
                example=cls.of("copy").source,
            )
        return cls.of(task, **{each[1]: int(each[2]) for each in options if each})

    @property
    def source(self) -> str:
        return ",".join([PREFIX + self.task, *(f"{x}={getattr(self, x)}" for x in RANGES)])

    @property
    def title(self) -> str:
        return (
            Message("Tiny copy model")
            if self.task is TinyTask.COPY
            else Message("Tiny article model")
        )
