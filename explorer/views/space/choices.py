from dataclasses import dataclass

from headscope.explorer.document.fields import Count, Whole


@dataclass(frozen=True)
class SpaceChoices:
    rank: Count = 4
    axes: tuple[Whole, Whole] | None = (
        None  # two named dimensions, in place of the query's direction
    )


CHOICES = SpaceChoices
