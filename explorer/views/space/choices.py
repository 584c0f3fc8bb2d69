"""What the user can choose in the Q·K space view."""

from dataclasses import dataclass

from headscope.explorer.document.fields import Count, Whole


@dataclass(frozen=True)
class SpaceChoices:
    """The rank of the Q·K space view's approximation, and the axes of its plane."""

    rank: Count = 4
    # Two named dimensions. By default the x axis is the query's direction.
    axes: tuple[Whole, Whole] | None = None


CHOICES = SpaceChoices
