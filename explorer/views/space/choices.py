"""What the user can choose in the Q·K space view."""

from dataclasses import dataclass

from headscope.explorer.document.fields import Count, Whole


@dataclass(frozen=True)
class SpaceChoices:
    """How many directions the Q·K space view keeps, and the axes of its plane."""

    rank: Count = 4
    axes: tuple[Whole, Whole] | None = (
        None  # two named dimensions, in place of the query's direction
    )


CHOICES = SpaceChoices
