"""A passage where a head matters. Imports no torch."""

from dataclasses import dataclass

from headscope.models.analysis.quoted_link import QuotedLink


@dataclass(frozen=True, repr=False)
class Passage(QuotedLink):
    """A text after which a head changes a token's probability, and the link that does most."""

    target: int
    target_label: str
    chance: float  # the target's probability after the last token
    without: float  # the same, with the head set to its mean

    @property
    def effect(self) -> float:
        """The probability that the head adds. It is negative where the head works against."""
        return self.chance - self.without

    def __repr__(self) -> str:
        return (
            f"<{self.text!r} → {self.target_label}: {self.chance:.0%}, "
            f"and {self.without:.0%} without>"
        )
