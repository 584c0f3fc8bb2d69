from dataclasses import dataclass

from headscope.explorer.document.codec import Count


@dataclass(frozen=True)
class SpaceChoices:
    rank: Count = 4
    axes: tuple[int, int] | None = None  # two named dimensions, in place of the query's direction


CHOICES = SpaceChoices
